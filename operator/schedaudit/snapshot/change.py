"""A change is a set of manifests, perhaps with the earlier set that they replace."""

from collections.abc import Sequence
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
    ignored_workloads: Sequence[str] = ()
    """This holds one digest for each workload that was left out, because Kubernetes does not serve its kind or a later
    manifest replaces it. An empty file counts as one too."""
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
    def deleted_namespaces(self) -> list[str]:
        return [ref.name for ref in self.deleted if ref.kind == "Namespace"]

    @cached_property
    def _old_digests(self) -> set[str]:
        base = self.base or Manifests(Snapshot.of())
        return {*(each.digest for each in base.unrendered), *base.ignored_workloads} - {""}

    @property
    def edited_unrendered(self) -> list[Unrendered]:
        """These unrendered parts may hold workloads, and differ from the base."""
        return [
            each
            for each in self.new.unrendered
            # Without a base, the workloads that it alters are counted themselves.
            if (any(map(makes_pods, each.kinds)) or (each.alters_workloads and self.base))
            and each.digest not in self._old_digests
        ]

    @property
    def unjudged_workloads(self) -> int:
        """This many of the changed parts may hold workloads, but cannot be judged."""
        return len(self.edited_unrendered) + sum(each not in self._old_digests for each in self.new.ignored_workloads)


def is_kept(obj: ClusterObject) -> bool:
    return any(text in obj.annotation(key) for key, text in NOT_PRUNED.items())
