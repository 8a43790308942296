"""This module tracks how much of each ResourceQuota is used as pods come and go."""

from collections import Counter
from collections.abc import Iterator

from schedaudit.apiserver.denial import Denial
from schedaudit.apiserver.resource_quota import FINISHED_POD_USAGE, Quota, usage
from schedaudit.cluster.namespace_objects import ResourceQuota
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.scheduler.state.undo import UndoLog
from schedaudit.snapshot.snapshot import Scope, Snapshot


def _used_in(scope: Scope) -> dict[Quota, dict[str, int]]:
    quotas = [Quota(written) for _, written in sorted(scope.table(ResourceQuota).items())]
    pods = scope.table(Pod).values() if quotas else ()
    used: dict[Quota, dict[str, int]] = {quota: dict.fromkeys(quota.hard, 0) for quota in quotas}
    for (shape, finished), count in Counter((pod.shape, pod.finished) for pod in pods if pod.is_live).items():
        needs = FINISHED_POD_USAGE if finished else usage(shape.spec)
        for quota, sums in used.items():
            for name in sums if quota.counts(shape.spec) else ():
                sums[name] += count * needs.get(name, 0)
    return used


class Quotas:
    def __init__(self, snapshot: Snapshot, undo: UndoLog) -> None:
        self._snapshot = snapshot
        self._undo = undo
        self._used: dict[Quota, dict[str, int]] = {}

    def copy(self) -> "Quotas":
        """Return a copy that no later step changes."""
        copy = Quotas(self._snapshot, UndoLog())
        copy._used = dict(self._used)
        return copy

    def _at_start(self, namespace: str) -> dict[Quota, dict[str, int]]:
        scope = self._snapshot.scope(namespace)
        return scope.memo.get(Quotas, lambda: _used_in(scope)) if scope.table(ResourceQuota) else {}

    def used_in(self, namespace: str) -> list[dict[str, int]]:
        return [self._used.get(quota, at_start) for quota, at_start in self._at_start(namespace).items()]

    def counting(self, shape: PodShape) -> Iterator[tuple[Quota, dict[str, int]]]:
        for quota, at_start in self._at_start(shape.namespace).items():
            if quota.counts(shape.spec):
                yield quota, self._used.get(quota, at_start)

    def denial(self, shape: PodShape) -> Denial | None:
        return next(filter(None, (quota.denial(shape.spec, used) for quota, used in self.counting(shape))), None)

    def allowed(self, shape: PodShape, most: int) -> int:
        """Return how many more such pods the quotas admit, up to `most`."""
        counts = (quota.remaining_pods(shape.spec, used) for quota, used in self.counting(shape))
        return min([most, *(count for count in counts if count is not None)])

    def charge(self, shape: PodShape, sign: int) -> None:
        for quota, used in self.counting(shape):
            needs = usage(shape.spec)
            self._undo.put(self._used, quota, {name: sum_ + sign * needs.get(name, 0) for name, sum_ in used.items()})
