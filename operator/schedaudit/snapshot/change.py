"""A change is a set of manifests, perhaps with the earlier set that they replace."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from schedaudit.api.findings import Unrendered
from schedaudit.cluster.annotations import NOT_PRUNED
from schedaudit.cluster.kinds import makes_pods
from schedaudit.cluster.meta import Ref
from schedaudit.snapshot.encode import encode
from schedaudit.snapshot.snapshot import ClusterObject, Snapshot


@dataclass(frozen=True)
class Manifests:
    snapshot: Snapshot
    unrendered: Sequence[Unrendered] = ()
    unserved_workloads: Sequence[str] = ()
    """These are the digests of the workloads whose kind or apiVersion Kubernetes does not serve."""
    without_namespace: Sequence[Ref] = ()
    """These objects name no namespace, and were put in the default one."""


@dataclass(frozen=True)
class Change:
    new: Manifests
    base: Manifests | None = None

    @cached_property
    def objects(self) -> list[ClusterObject]:
        return list(self.new.snapshot.objects())

    @cached_property
    def edited(self) -> set[Ref]:
        """These objects differ from the base. Without a base, all do."""
        old = self.base.snapshot if self.base else Snapshot.of()
        return {obj.ref for obj in self.objects if not ((was := old.get(*obj.ref[:3])) and encode(was) == encode(obj))}

    @cached_property
    def dropped(self) -> list[ClusterObject]:
        """The base has these objects, and the change does not."""
        new, with_variables = self.new.snapshot, {each.subject for each in self.new.unrendered}
        old = self.base.snapshot.objects() if self.base else ()
        return [obj for obj in old if new.get(*obj.ref[:3]) is None and obj.ref not in with_variables]

    @cached_property
    def deleted(self) -> list[Ref]:
        return [obj.ref for obj in self.dropped if not is_kept(obj)]

    @property
    def unjudged_workloads(self) -> int:
        """So many of the changed parts may hold workloads, but cannot be judged."""
        base = self.base or Manifests(Snapshot.of())
        old = {*(each.digest for each in base.unrendered), *base.unserved_workloads} - {""}
        return sum(digest not in old for digest in (*self._digests_of_unrendered(), *self.new.unserved_workloads))

    def _digests_of_unrendered(self) -> Iterator[str]:
        for each in self.new.unrendered:
            # Without a base, the workloads that it alters are counted themselves.
            if any(map(makes_pods, each.kinds)) or (each.alters_workloads and self.base):
                yield each.digest


def is_kept(obj: ClusterObject) -> bool:
    return any(text in obj.annotation(key) for key, text in NOT_PRUNED.items())
