"""This module indexes a StatefulSet's pods by ordinal, so that a sync need not visit each of thousands."""

from collections.abc import Iterable, Iterator
from itertools import filterfalse

from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.state.undo import UndoLog


def ordinal_of(pod: Pod) -> int:
    suffix = pod.name.rpartition("-")[2]
    return int(suffix) if suffix.isdecimal() else -1


class PodsByOrdinal:
    """It changes only through the undo log."""

    def __init__(self, pods: Iterable[Pod], wanted: range, undo: UndoLog) -> None:
        self._undo = undo
        self._pods = {ordinal_of(pod): pod for pod in pods}
        self._wanted = wanted
        self._condemned = self._beyond(wanted)
        self._end = self._first_absent(wanted.start)
        self._removed: dict[int, None] = {}
        """Every ordinal from the first wanted one up to `_end` has a pod, except these."""

    def _beyond(self, wanted: range) -> dict[int, Pod]:
        return {ordinal: pod for ordinal, pod in self._pods.items() if ordinal not in wanted}

    def _first_absent(self, ordinal: int) -> int:
        while ordinal in self._pods:
            ordinal += 1
        return ordinal

    def get(self, ordinal: int) -> Pod | None:
        return self._pods.get(ordinal)

    @property
    def wanted_count(self) -> int:
        """This many of the wanted ordinals have a pod."""
        return len(self._pods) - len(self._condemned)

    @property
    def has_gaps(self) -> bool:
        """This is false if the pods have exactly the first few of the wanted ordinals."""
        end_without_gaps = self._wanted.start + len(self._pods)
        return bool(self._condemned) or next(self.absent(), self._wanted.stop) < end_without_gaps

    def condemned(self) -> list[Pod]:
        """List the pods whose ordinals are not wanted, from the highest ordinal down."""
        return [self._condemned[ordinal] for ordinal in sorted(self._condemned, reverse=True)]

    def absent(self) -> Iterator[int]:
        """Yield the wanted ordinals that have no pod, in order."""
        yield from sorted(filter(self._wanted.__contains__, self._removed))
        yield from filterfalse(self._pods.__contains__, range(self._end, self._wanted.stop))

    def absent_among(self, ordinals: Iterable[int]) -> set[int]:
        return set(filter(self._wanted.__contains__, filterfalse(self._pods.__contains__, ordinals)))

    def want(self, wanted: range) -> None:
        """The first ordinal must stay the same."""
        self._undo.assign(self, "_wanted", wanted)
        self._undo.assign(self, "_condemned", self._beyond(wanted))

    def add(self, pods: Iterable[Pod]) -> None:
        """Their ordinals must be wanted."""
        for pod in pods:
            self._undo.put(self._pods, ordinal := ordinal_of(pod), pod)
            self._undo.drop(self._removed, ordinal)
        self._undo.assign(self, "_end", self._first_absent(self._end))

    def remove(self, pod: Pod) -> None:
        ordinal = ordinal_of(pod)
        self._undo.drop(self._pods, ordinal)
        self._undo.drop(self._condemned, ordinal)
        if self._wanted.start <= ordinal < self._end:
            self._undo.put(self._removed, ordinal, None)
