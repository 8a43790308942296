"""This module deletes objects from a snapshot, as the API server and the garbage collector would."""

from collections.abc import Collection, Iterator
from dataclasses import replace as replace_fields

from msgspec.structs import replace

from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.storage import PersistentVolume, PersistentVolumeClaim
from schedaudit.snapshot.snapshot import ClusterObject, Deletion, Snapshot


def pruned(snapshot: Snapshot, refs: Collection[Ref], now: str) -> Snapshot:
    """Delete the objects with all that they own. A claim or a volume that is in use stays, as its finalizer ensures."""
    if not refs:
        return snapshot
    gone = _with_dependents(snapshot, refs)
    after = snapshot.apply(map(Deletion, gone))
    in_use = [kept for ref in refs if (kept := _if_in_use(snapshot.get(*ref[:3]), after))]
    after = after.apply(replace(obj, metadata=replace(obj.metadata, deletion_timestamp=now)) for obj in in_use)
    return after.with_coverage(replace_fields(after.coverage, deleted=frozenset(refs)))


def _with_dependents(snapshot: Snapshot, refs: Collection[Ref]) -> set[Ref]:
    dependents: dict[Ref, list[Ref]] = {}
    for obj in snapshot.objects():
        for owner in _owners(obj):
            dependents.setdefault(owner, []).append(obj.ref)
    gone, pending = set(refs), list(refs)
    while pending:
        found = set(dependents.get(pending.pop(), ())) - gone
        gone |= found
        pending += found
    return gone


def _owners(obj: ClusterObject) -> Iterator[Ref]:
    yield Ref("Namespace", "", obj.namespace)
    if isinstance(obj, Pod):
        yield Ref("Node", "", obj.node)
    if owner := obj.owner if isinstance(obj, Pod) else obj.metadata.controller:
        yield owner.ref(obj.namespace)


def _if_in_use(obj: ClusterObject | None, after: Snapshot) -> PersistentVolume | PersistentVolumeClaim | None:
    if isinstance(obj, PersistentVolumeClaim):
        pods = (pod for pod in after.table(Pod, obj.namespace).values() if pod.node and not pod.finished)
        sources = (volume.persistent_volume_claim for pod in pods for volume in pod.shape.spec.volumes)
        return obj if any(source and source.claim_name == obj.name for source in sources) else None
    if isinstance(obj, PersistentVolume) and (claim := obj.spec.claim_ref):
        return obj if after.get("PersistentVolumeClaim", claim.namespace, claim.name) else None
    return None
