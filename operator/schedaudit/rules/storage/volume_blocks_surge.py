from collections.abc import Iterator

from schedaudit.cluster.node import HOSTNAME
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.storage import PersistentVolumeClaim
from schedaudit.cluster.workloads.deployment import Deployment
from schedaudit.diagnosis.diagnosis import Culprit
from schedaudit.diagnosis.lint_context import LintContext, replicas_of
from schedaudit.rules.base import Rule, StaticFinding


class VolumeBlocksSurge(Rule):
    name = "volume-blocks-surge"
    title = "A rollout can start its new pod away from its ReadWriteOnce volume"
    description = (
        "A Deployment mounts a ReadWriteOnce PersistentVolumeClaim, keeps an old pod until a new one is ready, and can "
        "use the volume on more than one node."
    )
    impact = (
        "The scheduler does not look at ReadWriteOnce. On another node the new pod waits for the volume "
        "with a Multi-Attach error, while the old pod waits for the new one."
    )
    example = "A dashboard with one replica keeps its data on a cloud disk, and uses the default strategy."
    remediation = "Use the Recreate strategy, or a StatefulSet."

    def static_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        snapshot, storage = context.state.snapshot, context.state.placement.storage
        for victim in context.subjects:
            deployment = victim.obj
            if (
                not isinstance(deployment, Deployment)
                or not deployment.template.spec.volumes
                or victim.ref in context.short
            ):
                continue
            replicas, shape = replicas_of(victim), context.shape(victim)
            if deployment.surge_and_unavailable(replicas)[1] >= replicas:
                continue
            claims = snapshot.table(PersistentVolumeClaim, victim.ref.namespace)
            for source in filter(None, (volume.persistent_volume_claim for volume in shape.spec.volumes)):
                claim = claims.get(source.claim_name)
                if claim and storage.is_for_one_node(claim) and _can_use_another_node(shape, claim, context):
                    culprits = [
                        Culprit(
                            victim.ref, "spec.strategy", 0, claim.name, "keeps an old pod until a new one is ready"
                        ),
                        Culprit(claim.ref, "spec.accessModes", 0, "ReadWriteOnce", "attaches to one node at a time"),
                    ]
                    summary = (
                        f"{victim.ref.name} {culprits[0].detail}, and both mount the ReadWriteOnce "
                        f"PersistentVolumeClaim {claim.name}: a rollout hangs if the new pod lands on another node"
                    )
                    yield StaticFinding(victim, summary, culprits)
                    break


def _can_use_another_node(shape: PodShape, claim: PersistentVolumeClaim, context: LintContext) -> bool:
    placement = context.state.placement
    if shape.spec.node_name or any(term.topology_key == HOSTNAME for term in shape.affinity):
        return False
    if not placement.nodes.size:
        return True
    volume = placement.storage.volume_of(claim)
    nodes = context.fitting_nodes(shape)
    return int((nodes & placement.storage.usable_nodes(volume) if volume else nodes).sum()) > 1
