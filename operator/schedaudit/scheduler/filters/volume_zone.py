"""This filter checks the zone and region labels of bound PersistentVolumes."""

from collections.abc import Iterator

from schedaudit.cluster.node import ZONE
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.selectors import Requirement
from schedaudit.scheduler.filters.base import Cause, Obstacle, Refusal, Stage, StaticFilter
from schedaudit.scheduler.state.csi_migration import OLD_REGION, OLD_ZONE, REGION
from schedaudit.scheduler.state.placement import Placement

_SUCCESSORS = {OLD_ZONE: ZONE, OLD_REGION: REGION}
_KEYS = (*_SUCCESSORS, *_SUCCESSORS.values())


class VolumeZone(StaticFilter):
    """A refusal's subject is the PersistentVolume and its label's key or, if the volume is missing, the PVC."""

    def refusals(self, pod: Pod, placement: Placement) -> Iterator[Refusal]:
        nodes, storage = placement.nodes, placement.storage
        for use in storage.claims(pod) if pod.shape.demands.has_volumes else ():
            if use.claim is None or use.is_ephemeral or not storage.is_bound(use.claim):
                continue
            volume = storage.volume_of(use.claim)
            if volume is None:
                reason = f'persistentvolume "{use.claim.spec.volume_name}" not found'
                yield self.static_refusal(Cause.CLAIM, reason, nodes.everywhere, use.claim, Stage.REJECT)
                continue
            for key in _KEYS:
                values = tuple(value.strip() for value in volume.labels.get(key, "").split("__"))
                if all(values):
                    inside = nodes.meeting(Requirement(key, "In", values))
                    if key in _SUCCESSORS:
                        inside = inside | (
                            ~nodes.topology(key).has & nodes.meeting(Requirement(_SUCCESSORS[key], "In", values))
                        )
                    zoned = ~nodes.meeting_all(Requirement(any_key, "DoesNotExist") for any_key in _KEYS)
                    reason = "node(s) had no available volume zone"
                    yield self.static_refusal(Cause.VOLUME_LOCATION, reason, zoned & ~inside, (volume, key))

    def obstacles(self, pod: Pod, placement: Placement, refusal: Refusal, node: int) -> Iterator[Obstacle]:
        if refusal.cause is Cause.CLAIM:
            claim = refusal.subject
            detail = f"is bound to the PersistentVolume {claim.spec.volume_name}, which does not exist"
            yield Obstacle(Cause.CLAIM, claim.ref, "spec.volumeName", claim.name, detail)
        else:
            volume, key = refusal.subject
            where = f"{key}={volume.labels[key]}"
            yield Obstacle(refusal.cause, volume.ref, "metadata.labels", where, f"is tied to nodes with {where}")
