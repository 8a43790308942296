"""This module tracks a pod's PersistentVolumeClaims, the volumes that they have or could get, and attachments."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from schedaudit.cluster.meta import Metadata
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.selectors import NodeSelector
from schedaudit.cluster.storage import (
    MIGRATED_PLUGINS,
    CSIDriver,
    CSINode,
    CSIStorageCapacity,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
    VolumeAttachment,
)
from schedaudit.memo import Memo
from schedaudit.scheduler.features import Feature
from schedaudit.scheduler.state import csi_migration
from schedaudit.scheduler.state.node_table import NodeTable
from schedaudit.scheduler.state.pod_index import VOLUMES
from schedaudit.scheduler.state.topology import Counts, Mask
from schedaudit.snapshot.snapshot import Snapshot

if TYPE_CHECKING:
    from schedaudit.scheduler.state.placement import Placement

_KINDS = (CSIDriver, CSINode, CSIStorageCapacity, PersistentVolume, PersistentVolumeClaim, StorageClass)


Attachment = tuple[str, str]
"""An attachment is a CSI driver's name and the ID of one of its volumes."""


class AttachedVolumes:
    """This counts the volumes that each CSI driver has attached to each node."""

    def __init__(self) -> None:
        self._taken: dict[str, Counts] = {}
        self._users: dict[Attachment, dict[int, int]] = {}
        self._recorded: set[tuple[Attachment, int]] = set()

    def taken(self, driver: str, nodes: int) -> Counts:
        """Count the driver's volumes on each of the first `nodes`. The array changes with the placement."""
        taken = self._taken.get(driver)
        if taken is None:
            taken = self._taken[driver] = np.zeros(nodes, dtype=np.int64)
        elif len(taken) < nodes:
            taken = self._taken[driver] = np.pad(taken, (0, 2 * nodes - len(taken)))
        return taken[:nodes]

    def in_use_on(self, attachment: Attachment) -> Collection[int]:
        return self._users.get(attachment, ())

    def record(self, attachment: Attachment, node: int) -> None:
        """Record a VolumeAttachment, which outlasts its pods. Record them all before the first call to `use`."""
        if (attachment, node) not in self._recorded:
            self._recorded.add((attachment, node))
            self.taken(attachment[0], node + 1)[node] += 1

    def use(self, attachment: Attachment, node: int, sign: int) -> None:
        """Record that a pod with the volume arrives (1) or leaves (-1)."""
        users = self._users.setdefault(attachment, {})
        before = users.pop(node, 0)
        if before + sign:
            users[node] = before + sign
        elif not users:
            del self._users[attachment]
        if not (before and before + sign) and (attachment, node) not in self._recorded:
            self.taken(attachment[0], node + 1)[node] += sign


class ClaimUse(NamedTuple):
    name: str
    claim: PersistentVolumeClaim | None
    field: str
    is_ephemeral: bool


class Storage:
    """A PersistentVolumeClaim that is not live is one that a manifest or a controller is about to create."""

    def __init__(self, placement: "Placement") -> None:
        self._placement = placement
        self.assumed: dict[tuple[str, str], PersistentVolume] = {}
        """A simulation has bound these volumes. The key is the namespace and name of the PVC."""
        self._attached: AttachedVolumes | None = None
        self._memos: WeakKeyDictionary[NodeTable, Memo] = WeakKeyDictionary()

    @property
    def memo(self) -> Memo:
        """It holds what depends on both the nodes and the storage objects, and is freed when either changes."""
        return self._memos.setdefault(self._placement.nodes, Memo())

    @staticmethod
    def is_same(one: Snapshot, other: Snapshot, namespaces: Iterable[str]) -> bool:
        return all(one.table(k, n) is other.table(k, n) for n in namespaces for k in (*_KINDS, VolumeAttachment))

    def claims(self, pod: Pod) -> list[ClaimUse]:
        existing = self._placement.snapshot.table(PersistentVolumeClaim, pod.namespace)
        uses = []
        for index, volume in enumerate(pod.shape.spec.volumes):
            if volume.persistent_volume_claim:
                name = volume.persistent_volume_claim.claim_name
                claim = existing.get(name) or pod.shape.new_claims.get(name)
            elif volume.ephemeral:
                name = f"{pod.name}-{volume.name}"
                template = volume.ephemeral.volume_claim_template
                metadata = Metadata(name, pod.namespace, annotations=template.metadata.annotations)
                claim = existing.get(name) if pod.uid else PersistentVolumeClaim(template.spec, metadata=metadata)
            else:
                continue
            uses.append(ClaimUse(name, claim, f"volumes[{index}]", volume.ephemeral is not None))
        return uses

    def class_name(self, claim: PersistentVolumeClaim) -> str:
        if claim.class_name is None and not claim.is_live:
            return self._default_class
        return claim.class_name or ""

    @cached_property
    def _default_class(self) -> str:
        defaults = [c for _, c in sorted(self._placement.snapshot.table(StorageClass).items()) if c.is_default]
        return max(defaults, key=lambda c: c.creation_order).name if defaults else ""

    def class_of(self, claim: PersistentVolumeClaim) -> StorageClass | None:
        return self._placement.snapshot.table(StorageClass).get(self.class_name(claim))

    def is_bound(self, claim: PersistentVolumeClaim) -> bool:
        if claim.is_bound or (claim.namespace, claim.name) in self.assumed:
            return True
        if claim.is_live or not claim.spec.volume_name:
            return False
        volume = self.volume_of(claim)
        return not (volume and volume.is_held_from(claim))

    def withheld_volume(self, claim: PersistentVolumeClaim) -> PersistentVolume | None:
        """Return the volume that an unbound PVC is meant to get, if its claimRef still names another claim."""
        if claim.spec.volume_name:
            named = self.volume_of(claim)
            return named if named and named.is_held_from(claim) else None
        storage_class, class_name = self.class_of(claim), self.class_name(claim)
        released = [
            volume
            for volume in (() if storage_class and storage_class.provisions else self._unbound)
            if volume.status.phase == "Released"
            and volume.class_name == class_name
            and volume.spec.size >= claim.spec.size
        ]
        return min(released, key=lambda v: not (v.spec.claim_ref and v.spec.claim_ref.name == claim.name), default=None)

    def volume_of(self, claim: PersistentVolumeClaim) -> PersistentVolume | None:
        volumes = self._placement.snapshot.table(PersistentVolume)
        return self.assumed.get((claim.namespace, claim.name)) or volumes.get(claim.spec.volume_name)

    def is_for_one_node(self, claim: PersistentVolumeClaim) -> bool:
        """Return whether the volume attaches to one node at a time, which kube-scheduler does not check."""
        volume = self.volume_of(claim)
        return {*claim.spec.access_modes, *(volume.spec.access_modes if volume else ())} == {"ReadWriteOnce"}

    def attaches_to_one_node(self, claim: PersistentVolumeClaim) -> bool:
        """Return whether the access mode is enforced, which it is not for volumes that need no attachment."""
        volume, storage_class = self.volume_of(claim), self.class_of(claim)
        if volume:
            plugin = csi_migration.plugin_of(volume.spec)
            driver = volume.spec.csi.driver if volume.spec.csi else plugin.driver if plugin else ""
        else:
            driver = csi_migration.driver_of(storage_class) if storage_class else ""
        described = self._placement.snapshot.table(CSIDriver).get(driver)
        is_attached = (
            bool(driver) and csi_migration.is_csi(driver) and (described is None or described.spec.attach_required)
        )
        return is_attached and self.is_for_one_node(claim)

    def usable_nodes(self, volume: PersistentVolume) -> Mask:
        """Return the nodes that the volume's node affinity allows."""
        plugin = csi_migration.plugin_of(volume.spec)
        if plugin is None or not plugin.zone_key or volume.status.phase != "Bound":
            return self._labelled(volume.node_selector)
        migrated = self._migrated_nodes(plugin.name)
        by_driver = self._labelled(csi_migration.migrated_affinity(volume, plugin.zone_key))
        return (migrated & by_driver) | (~migrated & self._labelled(volume.node_selector))

    def affinity(self, volume: PersistentVolume, node: int) -> NodeSelector | None:
        """Return the volume's node affinity as it applies to this node, which may use CSI migration."""
        plugin = csi_migration.plugin_of(volume.spec)
        if plugin and plugin.zone_key and self._migrated_nodes(plugin.name)[node]:
            return csi_migration.migrated_affinity(volume, plugin.zone_key)
        return volume.node_selector

    def _labelled(self, selector: NodeSelector | None) -> Mask:
        """Match a volume's node affinity, which sees only the labels of a node."""
        nodes = self._placement.nodes
        return nodes.memo.get(("volume", selector), lambda: nodes.matching(selector, use_fields=False))

    def _migrated_nodes(self, plugin: str) -> Mask:
        nodes, described = self._placement.nodes, self._placement.snapshot.table(CSINode).values()
        return self.memo.get(
            ("migrated", plugin),
            lambda: nodes.named(n.name for n in described if plugin in n.annotation(MIGRATED_PLUGINS).split(",")),
        )

    @cached_property
    def _unbound(self) -> list[PersistentVolume]:
        volumes = self._placement.snapshot.table(PersistentVolume).values()
        return sorted((v for v in volumes if v.status.phase != "Bound"), key=lambda v: (v.spec.size, v.name))

    def suitable_volumes(
        self, claim: PersistentVolumeClaim, other_than: str = ""
    ) -> tuple[list[PersistentVolume], bool]:
        """Return the existing volumes that the PVC could take, smallest first, and whether one is reserved for it."""
        taken = {other_than, *(volume.name for volume in self.assumed.values())}
        class_name, found = self.class_name(claim), []
        selector = claim.spec.selector.compile() if claim.spec.selector else None
        for volume in self._unbound:
            spec = volume.spec
            if volume.class_name != class_name or volume.name in taken or volume.metadata.deletion_timestamp:
                continue
            if spec.size < claim.spec.size or spec.volume_mode != claim.spec.volume_mode:
                continue
            if spec.claim_ref:
                same_name = (spec.claim_ref.namespace, spec.claim_ref.name) == (claim.namespace, claim.name)
                if same_name and spec.claim_ref.uid in ("", claim.metadata.uid):
                    return [volume], True
            elif (
                (volume.status.phase == "Available" or not volume.is_live)
                and (selector is None or selector.matches(volume.labels))
                and set(claim.spec.access_modes) <= set(spec.access_modes)
            ):
                found.append(volume)
        return found, False

    def bind_claims(self, pod: Pod, node: int) -> None:
        """Give the pod's unbound PVCs the existing volumes that they would get on this node."""
        claims = [use.claim for use in self.claims(pod) if use.claim and not self.is_bound(use.claim)]
        for claim in sorted(claims, key=lambda claim: claim.spec.size):
            volume = next((v for v in self.suitable_volumes(claim)[0] if self.usable_nodes(v)[node]), None)
            if volume:
                self._placement.undo.put(self.assumed, (claim.namespace, claim.name), volume)

    @cached_property
    def limits(self) -> dict[str, dict[str, int]]:
        """This maps each CSI driver to the number of volumes that it can attach to each node with a limit."""
        limits: dict[str, dict[str, int]] = {}
        for node in self._placement.snapshot.table(CSINode).values():
            for driver in node.spec.drivers:
                if driver.allocatable and driver.allocatable.count is not None:
                    limits.setdefault(driver.name, {})[node.name] = driver.allocatable.count
        return limits

    def attachments(self, pod: Pod) -> set[Attachment]:
        found = {csi_migration.attachment_of(volume) for volume in pod.shape.spec.volumes if volume.disk}
        volumes = self._placement.snapshot.table(PersistentVolume)
        for _, claim, _, _ in self.claims(pod):
            if claim is None:
                continue
            if volume := volumes.get(claim.spec.volume_name):
                csi = volume.spec.csi
                found.add((csi.driver, csi.volume_handle) if csi else csi_migration.attachment_of(volume.spec))
            elif storage_class := self.class_of(claim):
                found.add((csi_migration.driver_of(storage_class), f"{claim.namespace}/{claim.name}"))
        return {attachment for attachment in found if attachment}

    @property
    def attached(self) -> AttachedVolumes:
        if self._attached is None:
            self._attached, index = AttachedVolumes(), self._placement.index
            for attachment, node in self._recorded():
                self._attached.record(attachment, node)
            users = dict(user for inline in (False, True) for user in index.holding((VOLUMES, inline)))
            for pod, node in users.items():
                self.note(pod, node, 1)
        return self._attached

    def _recorded(self) -> Iterator[tuple[Attachment, int]]:
        placement = self._placement
        counted = placement.supports(Feature.VOLUME_ATTACHMENTS_IN_LIMITS)
        for attachment in placement.snapshot.table(VolumeAttachment).values() if counted else ():
            spec = attachment.spec
            volume = placement.snapshot.table(PersistentVolume).get(spec.source.persistent_volume_name)
            if volume and volume.spec.csi and spec.node_name in placement.nodes.index:
                yield (spec.attacher, volume.spec.csi.volume_handle), placement.nodes.index[spec.node_name]

    def note(self, pod: Pod, node: int, sign: int) -> None:
        if self._attached is not None:
            for attachment in self.attachments(pod):
                self._attached.use(attachment, node, sign)
