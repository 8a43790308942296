from collections.abc import Iterator

from schedaudit.cluster.node import ZONE
from schedaudit.cluster.storage import PersistentVolume, StorageClass
from schedaudit.diagnosis.diagnosis import Culprit
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.rules.base import Rule, StaticFinding
from schedaudit.scheduler.state.csi_migration import driver_of
from schedaudit.snapshot.snapshot import Snapshot

# These drivers always create a disk in one zone.
_ZONAL_DRIVERS = ("ebs.csi.aws.com", "pd.csi.storage.gke.io", "cinder.csi.openstack.org")


class ImmediateBinding(Rule):
    name = "immediate-binding"
    title = "A new volume may be created in a zone where its pod cannot run"
    description = (
        "A workload is about to get zonal volumes from a StorageClass that binds at once, and its pod has several "
        "such volumes, cannot use every zone, or must keep apart from other pods."
    )
    impact = "The provisioner picks each zone without looking at the pod, and a volume cannot be moved afterwards."
    example = "A pod's data disk is created in zone a, and its log disk in zone b."
    remediation = "Use a StorageClass with volumeBindingMode: WaitForFirstConsumer."

    def static_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        placement, snapshot = context.state.placement, context.state.snapshot
        zones = placement.nodes.topology(ZONE)
        immediate = {c.name for c in snapshot.every(StorageClass) if zones.size > 1 and _picks_zones(c, snapshot)}
        for victim in context.subjects if immediate else ():
            shape = context.shape(victim)
            pods = context.state.peek(victim).next_pods()[-1:] if shape.demands.has_volumes else []
            claims = (use.claim for pod in pods for use in placement.storage.claims(pod))
            new = [
                c
                for c in claims
                if c and not c.is_live and not c.spec.volume_name and placement.storage.class_name(c) in immediate
            ]
            if not new or victim.ref in context.short:
                continue
            reasons = {
                f"its pod has {len(new)} such volumes": len(new) > 1,
                "it cannot run in every zone": not zones.sum(context.fitting_nodes(shape))[: zones.size].all(),
                "its pods must keep apart": bool(shape.new_claims and (shape.anti_affinity or shape.hard_spreads)),
            }
            if why := next((reason for reason, holds in reasons.items() if holds), None):
                culprit = binding_culprit(snapshot.table(StorageClass)[placement.storage.class_name(new[0])])
                summary = (
                    f"the StorageClass {culprit.owner.name} {culprit.detail}, which can leave "
                    f"{victim.ref.name} with no node: {why}"
                )
                yield StaticFinding(victim, summary, [culprit])


def binding_culprit(storage_class: StorageClass) -> Culprit:
    return Culprit(
        storage_class.ref, "volumeBindingMode", 0, "Immediate", "places each volume before its pod is scheduled"
    )


def _picks_zones(storage_class: StorageClass, snapshot: Snapshot) -> bool:
    if storage_class.waits_for_consumer or not storage_class.provisions or storage_class.allowed_topologies:
        return False
    volumes = (volume for volume in snapshot.every(PersistentVolume) if volume.class_name == storage_class.name)
    return driver_of(storage_class) in _ZONAL_DRIVERS or any("zone" in str(each.node_selector) for each in volumes)
