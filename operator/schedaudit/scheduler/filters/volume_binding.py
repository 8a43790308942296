"""This filter checks that a pod's PersistentVolumeClaims have, or can get, volumes that a node can use."""

from collections.abc import Iterator

import numpy as np

from schedaudit.cluster.pod import Pod
from schedaudit.cluster.quantity import format_milli_units, milli_units
from schedaudit.cluster.storage import (
    SELECTED_NODE,
    CSIDriver,
    CSIStorageCapacity,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
)
from schedaudit.scheduler.capacity import Capacity
from schedaudit.scheduler.features import Feature
from schedaudit.scheduler.filters.base import Cause, Filter, Obstacle, Refusal, Stage
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.pod_index import ALWAYS_KEPT
from schedaudit.scheduler.state.topology import Mask
from schedaudit.scheduler.state.volumes import ClaimUse
from schedaudit.text import listing

UNBOUND = "pod has unbound immediate PersistentVolumeClaims"
_NO_VOLUME = "node(s) didn't find available persistent volumes to bind"
_NO_SPACE = "node(s) did not have enough free storage"
_LOST = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"
_ELSEWHERE = "node(s) didn't match PersistentVolume's node affinity"
_OLD_ELSEWHERE = "node(s) had volume node affinity conflict"


class VolumeBinding(Filter):
    """A refusal's subject is a PersistentVolume or a ClaimUse."""

    is_incremental = True
    reports_every_reason = True

    def refusals(self, pod: Pod, placement: Placement) -> Iterator[Refusal]:
        if not pod.shape.demands.has_volumes:
            return
        storage, everywhere = placement.storage, placement.nodes.everywhere
        uses = storage.claims(pod)
        rejections = [(use, reason) for use in uses if (reason := self._rejection(use, placement))]
        for use, reason in sorted(rejections, key=lambda rejection: rejection[1] == UNBOUND)[:ALWAYS_KEPT]:
            yield self.static_refusal(Cause.CLAIM, reason, everywhere, use, Stage.REJECT)
        if rejections:
            return
        waiting = []
        for use in uses:
            assert use.claim is not None
            if not storage.is_bound(use.claim):
                waiting.append((use, use.claim))
            elif volume := storage.volume_of(use.claim):
                reason = _ELSEWHERE if placement.supports(Feature.VOLUME_AFFINITY_REWORDED) else _OLD_ELSEWHERE
                yield self.static_refusal(Cause.VOLUME_LOCATION, reason, ~storage.usable_nodes(volume), volume)
            else:
                yield self.static_refusal(Cause.CLAIM, _LOST, everywhere, use)
        yield from self._waiting(waiting, placement)

    def _rejection(self, use: ClaimUse, placement: Placement) -> str | None:
        claim, storage = use.claim, placement.storage
        if claim is None and use.is_ephemeral:
            return f'waiting for ephemeral volume controller to create the persistentvolumeclaim "{use.name}"'
        if claim is None:
            return f'persistentvolumeclaim "{use.name}" not found'
        if claim.status.phase == "Lost":
            volume = claim.spec.volume_name
            return f'persistentvolumeclaim "{use.name}" bound to non-existent persistentvolume "{volume}"'
        if claim.metadata.deletion_timestamp:
            return f'persistentvolumeclaim "{use.name}" is being deleted'
        storage_class = storage.class_of(claim)
        waits = storage_class and storage_class.waits_for_consumer and not claim.spec.volume_name
        if waits or storage.is_bound(claim):
            return None
        # For a PVC that is yet to be created, predict whether the volume controller will bind it.
        provisions = storage_class and storage_class.provisions
        is_open = not claim.is_live and not claim.spec.volume_name
        return None if is_open and (provisions or storage.suitable_volumes(claim)[0]) else UNBOUND

    def _waiting(self, claims: list[tuple[ClaimUse, PersistentVolumeClaim]], placement: Placement) -> Iterator[Refusal]:
        nodes, storage = placement.nodes, placement.storage
        taken: dict[str, Mask] = {}  # On these nodes, an earlier PVC of this pod takes the volume.
        undecided = nodes.everywhere  # kube-scheduler stops at the first PVC that it cannot provision on a node.
        for use, claim in claims:
            if selected := claim.annotation(SELECTED_NODE):
                elsewhere = ~nodes.named([selected])
                undecided = undecided & ~elsewhere
                yield self.static_refusal(Cause.CLAIM, _NO_VOLUME, elsewhere, use)
        for use, claim in sorted(
            claims, key=lambda pair: 0 if pair[1].annotation(SELECTED_NODE) else pair[1].spec.size
        ):
            unmatched = nodes.everywhere
            if not claim.annotation(SELECTED_NODE):
                volumes, is_reserved = storage.suitable_volumes(claim)
                if is_reserved and volumes[0].name in taken:  # kube-scheduler wants a volume for each mention of a PVC.
                    volumes = storage.suitable_volumes(claim, other_than=volumes[0].name)[0]
                for volume in volumes:
                    takes = unmatched & storage.usable_nodes(volume) & ~taken.get(volume.name, nodes.nowhere)
                    taken[volume.name] = taken.get(volume.name, nodes.nowhere) | takes
                    unmatched = unmatched & ~takes
            storage_class = storage.class_of(claim)
            allowed = has_space = nodes.nowhere
            if storage_class and storage_class.provisions:
                allowed = nodes.matching(storage_class.node_selector)
                has_space = self._with_capacity(claim, storage_class, placement)
            needs_volume = unmatched & undecided
            yield self.static_refusal(Cause.CLAIM, _NO_VOLUME, needs_volume & ~allowed, use)
            yield self.static_refusal(Cause.CLAIM, _NO_SPACE, needs_volume & allowed & ~has_space, use)
            undecided = undecided & ~(needs_volume & ~(allowed & has_space))

    def _with_capacity(self, claim: PersistentVolumeClaim, storage_class: StorageClass, placement: Placement) -> Mask:
        driver, nodes = placement.snapshot.table(CSIDriver).get(storage_class.provisioner), placement.nodes
        if not (driver and driver.spec.storage_capacity and claim.spec.size):
            return nodes.everywhere
        has_space = np.zeros(nodes.size, dtype=bool)
        for report in placement.snapshot.every(CSIStorageCapacity):
            largest = report.capacity if report.maximum_volume_size is None else report.maximum_volume_size
            suits = report.storage_class_name == storage_class.name and milli_units(largest or 0) >= claim.spec.size
            if suits and report.node_topology:
                has_space |= nodes.meeting_all(report.node_topology.compile().requirements)
        return has_space

    def obstacles(self, pod: Pod, placement: Placement, refusal: Refusal, node: int) -> Iterator[Obstacle]:
        subject, storage = refusal.subject, placement.storage
        if isinstance(subject, PersistentVolume):
            where = str(storage.affinity(subject, node))
            yield Obstacle(refusal.cause, subject.ref, "spec.nodeAffinity", where, f"is tied to nodes with {where}")
            return
        claim = subject.claim
        if claim is None:
            detail = f"mounts the PersistentVolumeClaim {subject.name}, which does not exist"
            yield Obstacle(Cause.CLAIM, None, subject.field, subject.name, detail)
            return
        storage_class = storage.class_of(claim)
        allowed = storage_class.node_selector if storage_class else None
        if refusal.reason == _NO_VOLUME and storage_class and not placement.nodes.matching(allowed)[node]:
            detail = f"provisions volumes only for nodes with {allowed}"
            yield Obstacle(Cause.CLAIM, storage_class.ref, "allowedTopologies", str(allowed), detail)
        elif not storage.is_bound(claim) and (held := storage.withheld_volume(claim)) and held.spec.claim_ref:
            yield Obstacle(Cause.CLAIM, held.ref, "spec.claimRef", claim.name, _still_claimed(held, claim))
        else:
            field, detail = _why_unbound(claim, refusal, placement)
            yield Obstacle(Cause.CLAIM, claim.ref, field, claim.name, detail)

    def limit_capacity(self, capacity: Capacity, refusals: list[Refusal]) -> None:
        storage = capacity.placement.storage
        for use in storage.claims(capacity.pod) if capacity.pod.shape.demands.has_volumes else ():
            if use.claim and not storage.is_bound(use.claim) and storage.suitable_volumes(use.claim)[0]:
                capacity.limit_unpredictably()  # The node of each pod decides which existing volume is used up.


def _still_claimed(volume: PersistentVolume, claim: PersistentVolumeClaim) -> str:
    ref = volume.spec.claim_ref
    is_namesake = ref and (ref.namespace, ref.name) == (claim.namespace, claim.name)
    if volume.status.phase == "Released":
        return (
            f"is Released, and its claimRef still names "
            f"{f'an earlier claim called {claim.name}' if is_namesake else 'a deleted claim'}"
        )
    return f"belongs to another claim, so {claim.name} cannot be bound to it"


def _mismatch(volume: PersistentVolume, claim: PersistentVolumeClaim, class_name: str) -> str:
    lacking = [mode for mode in claim.spec.access_modes if mode not in volume.spec.access_modes]
    reasons = {
        f"holds only {format_milli_units('storage', volume.spec.size)}": volume.spec.size < claim.spec.size,
        f"lacks the access mode {listing(lacking)}": bool(lacking),
        f"has the volumeMode {volume.spec.volume_mode}": volume.spec.volume_mode != claim.spec.volume_mode,
        "has another StorageClass": volume.class_name != class_name,
    }
    return next((reason for reason, holds in reasons.items() if holds), "cannot be bound to it")


def _why_unbound(claim: PersistentVolumeClaim, refusal: Refusal, placement: Placement) -> tuple[str, str]:
    """Return the claim's field at fault, and a phrase that follows the claim's name."""
    storage, class_field = placement.storage, "spec.storageClassName"
    storage_class, class_name = storage.class_of(claim), storage.class_name(claim)
    if class_name and storage_class is None:
        return class_field, f"asks for the StorageClass {class_name}, which does not exist"
    if claim.metadata.deletion_timestamp:
        return class_field, "is being deleted"
    if storage.is_bound(claim):
        return class_field, f"is bound to the PersistentVolume {claim.spec.volume_name}, which does not exist"
    if refusal.reason == _NO_SPACE:
        return class_field, f"asks for more than the StorageClass {class_name} has left there"
    if selected := claim.annotation(SELECTED_NODE):
        gone = "" if selected in placement.nodes.index else ", which no longer exists"
        return f"metadata.annotations.{SELECTED_NODE}", f"is promised to the node {selected}{gone}"
    if claim.spec.volume_name:
        named = storage.volume_of(claim)
        state = _mismatch(named, claim, class_name) if named else "does not exist"
        return "spec.volumeName", f"asks for the PersistentVolume {claim.spec.volume_name}, which {state}"
    if claim.class_name is None and not any(each.is_default for each in placement.snapshot.every(StorageClass)):
        return class_field, "names no StorageClass, and the cluster has no default one"
    if storage_class and storage_class.provisions:
        return class_field, f"has got no volume from {storage_class.provisioner}, the provisioner of {class_name}"
    free = (
        v for v in placement.snapshot.every(PersistentVolume) if v.class_name == class_name and not v.spec.claim_ref
    )
    if nearest := max(free, key=lambda volume: (volume.spec.size, volume.name), default=None):
        return class_field, f"has no suitable PersistentVolume ({nearest.name} {_mismatch(nearest, claim, class_name)})"
    return (
        class_field,
        f"has no PersistentVolume {f'of the StorageClass {class_name}' if class_name else 'and no StorageClass'}",
    )
