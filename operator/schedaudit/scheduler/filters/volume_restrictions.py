"""This filter checks the inline disks and the PersistentVolumeClaims that only one pod may use."""

from collections.abc import Container, Iterator

from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_volumes import Volume
from schedaudit.scheduler.capacity import Capacity
from schedaudit.scheduler.features import Feature
from schedaudit.scheduler.filters.base import Cause, Filter, Obstacle, Refusal, Stage
from schedaudit.scheduler.filters.dependency import PODS_WITH_VOLUMES
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.pod_index import CLAIM, VOLUMES
from schedaudit.scheduler.state.volumes import ClaimUse

_NO_DISK = "node(s) had no available disk"
_IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"
)
_OLD_IN_USE = "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode"


def _clash(one: Volume, other: Volume) -> bool:
    a, b = one.disk, other.disk
    if a is None or b is None:
        return False
    if one.aws_elastic_block_store and other.aws_elastic_block_store:
        return a.volume_id == b.volume_id
    if one.rbd and other.rbd:
        same = (a.pool, a.image) == (b.pool, b.image) and bool(set(a.monitors) & set(b.monitors))
    else:
        same = bool(a.pd_name or a.iqn) and (a.pd_name, a.iqn) == (b.pd_name, b.iqn)
    return same and not (a.read_only and b.read_only)


def _is_exclusive(use: ClaimUse) -> bool:
    return use.claim is not None and not use.is_ephemeral and "ReadWriteOncePod" in use.claim.spec.access_modes


class VolumeRestrictions(Filter):
    """A refusal's subject is an inline Volume or a ClaimUse."""

    is_incremental = True

    def refusals(self, pod: Pod, placement: Placement) -> Iterator[Refusal]:
        volumes, nodes = pod.shape.spec.volumes, placement.nodes
        if not pod.shape.demands.has_volumes:
            return
        for volume in volumes:
            if volume.disk:
                taken = nodes.mask(node for _, node in self._disk_users(volume, placement))
                yield Refusal(self, Cause.EXCLUSIVE_VOLUME, _NO_DISK, taken, volume, PODS_WITH_VOLUMES)
        uses = [use for use in placement.storage.claims(pod) if not use.is_ephemeral]
        for use in uses:
            if use.claim is None:
                reason = f'persistentvolumeclaim "{use.name}" not found'
                yield self.static_refusal(Cause.CLAIM, reason, nodes.everywhere, use, Stage.REJECT)
        exclusive = {use.name: use for use in uses if _is_exclusive(use)}
        held = [use for use in exclusive.values() if self._claim_users(pod, use, placement)]
        if len(held) > self._evicted_with_same_name(pod, exclusive, placement):
            reason = _IN_USE if placement.supports(Feature.READ_WRITE_ONCE_POD_REWORDED) else _OLD_IN_USE
            for use in held:
                yield Refusal(self, Cause.EXCLUSIVE_VOLUME, reason, nodes.everywhere, use, PODS_WITH_VOLUMES)

    def _evicted_with_same_name(self, pod: Pod, claims: Container[str], placement: Placement) -> int:
        """Count the evicted users of same-named PVCs in other namespaces, which kube-scheduler confuses."""
        return -sum(
            sign
            for other, _, sign in placement.assumed
            if other.namespace != pod.namespace
            for volume in other.shape.spec.volumes
            if volume.persistent_volume_claim and volume.persistent_volume_claim.claim_name in claims
        )

    def _disk_users(self, volume: Volume, placement: Placement) -> list[tuple[Pod, int]]:
        users = placement.index.holding((VOLUMES, True))
        return [(pod, node) for pod, node in users if any(_clash(volume, held) for held in pod.shape.spec.volumes)]

    def _claim_users(self, pod: Pod, use: ClaimUse, placement: Placement) -> list[Pod]:
        return [user for user, _ in placement.index.holding((CLAIM, (pod.namespace, use.name)))]

    def obstacles(self, pod: Pod, placement: Placement, refusal: Refusal, node: int) -> Iterator[Obstacle]:
        subject = refusal.subject
        if refusal.cause is Cause.CLAIM:
            detail = f"mounts the PersistentVolumeClaim {subject.name}, which does not exist"
            yield Obstacle(Cause.CLAIM, None, subject.field, subject.name, detail)
        elif isinstance(subject, ClaimUse):
            for user in self._claim_users(pod, subject, placement):
                detail = f"holds the ReadWriteOncePod PersistentVolumeClaim {subject.name}"
                yield Obstacle(refusal.cause, user, "volumes", subject.name, detail)
        else:
            for user, where in self._disk_users(subject, placement):
                if where == node:
                    yield Obstacle(refusal.cause, user, "volumes", subject.name, f"uses the disk of {subject.name}")

    def limit_capacity(self, capacity: Capacity, refusals: list[Refusal]) -> None:
        if any(refusal.cause is Cause.EXCLUSIVE_VOLUME for refusal in refusals):
            capacity.limit_unpredictably()
        pod = capacity.pod
        if pod.shape.demands.has_volumes and any(map(_is_exclusive, capacity.placement.storage.claims(pod))):
            capacity.limit_to_one_pod()
