from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.clock import LASTING_TIME
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.storage import PersistentVolumeClaim
from schedaudit.cluster.workloads.deployment import Deployment
from schedaudit.diagnosis.diagnosis import Culprit
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.fixes import replicas, rollout_strategy
from schedaudit.rules.base import Rule, StaticFinding
from schedaudit.rules.nodes.dead_node_findings import blaming_nodes
from schedaudit.scheduler.state.pod_index import CLAIM, index_keys
from schedaudit.snapshot.workload import Workload


class _Wait(NamedTuple):
    pod: Pod
    node: str
    claim: PersistentVolumeClaim
    holder: Pod
    holder_node: str


class MultiAttach(Rule):
    name = "multi-attach"
    title = "Pods on different nodes share a ReadWriteOnce volume"
    description = (
        "A pod has been placed, or would be, on one node while a pod on another has its ReadWriteOnce volume attached. "
        "Volumes that need no attachment, such as NFS, are left out."
    )
    impact = "The scheduler does not look at ReadWriteOnce. The pod has a node, and stays in ContainerCreating."
    example = "Three replicas, one to a node, mount one claim for a cloud disk."
    remediation = (
        "Use a ReadWriteMany volume, or a StatefulSet with a claim for each pod. With one replica, use Recreate."
    )

    def stuck_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        for victim in context.unsettled():
            pods = context.unstarted_pods(victim)
            if waits := [wait for pod, node in pods for wait in islice(_waits(pod, node, victim, context), 1)]:
                yield _finding(victim, waits, context)


def _waits(pod: Pod, number: int, victim: Workload, context: LintContext) -> Iterator[_Wait]:
    placement = context.state.placement
    if not pod.shape.demands.has_volumes or (pod.node and not context.is_overdue(pod)):
        return
    node = placement.nodes.names[number]
    for use in placement.storage.claims(pod):
        if use.claim and not use.is_ephemeral and placement.storage.attaches_to_one_node(use.claim):
            holders = _holders(use.claim, pod, victim, context)
            if len(set(holders.values())) == 1 and node not in holders.values():  # Otherwise the mode is not enforced.
                yield _Wait(pod, node, use.claim, *next(iter(holders.items())))


def _holders(claim: PersistentVolumeClaim, pod: Pod, victim: Workload, context: LintContext) -> dict[Pod, str]:
    """Find the pods that have the volume attached, or else the first that will, each with its node."""
    state, placement = context.state, context.state.placement
    key = CLAIM, (claim.namespace, claim.name)

    def mounts(other: Pod) -> bool:
        return other.phase == "Running" and key in index_keys(other.shape)

    placed = {user: placement.nodes.names[node] for user, node in placement.index.holding(key)}
    # The simulation assumes that every bound pod becomes ready and every termination ends. It has therefore removed
    # old pods and stuck ones that still have the volume.
    model = state.peek(victim)
    stays = pod.node and isinstance(victim.obj, Deployment) and model.surge_and_unavailable()[1] < model.wanted
    gone = [*(p for p in victim.pods if stays and not p.terminating), *context.dead_nodes.stuck_pods]
    running = {other: other.node for other in (*placed, *gone) if mounts(other)}
    return running or dict(sorted(placed.items(), key=lambda user: (not user[0].node, user[0].name))[:1])


def _finding(victim: Workload, waits: list[_Wait], context: LintContext) -> StaticFinding:
    state, audience, name = context.state, context.audience(victim), victim.ref.name
    pod, node, claim, holder, holder_node = waits[0]
    volume = f"the ReadWriteOnce PersistentVolumeClaim {claim.name}"
    is_apart = any(state.placement.selects(term.pods, holder.shape) for term in pod.shape.anti_affinity)
    is_lasting = bool(pod.node) and context.clock.is_older(pod.created, LASTING_TIME)
    found = StaticFinding(
        victim,
        f"so {volume} stays attached there, and {name}'s pod on {node} cannot use it",
        [Culprit(claim.ref, "spec.accessModes", 0, "ReadWriteOnce", "attaches to one node at a time")],
        missing=len(waits),
        trigger=Trigger.NOW,
        is_certain=is_lasting or (is_apart and claim.is_bound),
    )
    if holder.node in context.dead_nodes:
        return blaming_nodes(found, [holder.node], context)
    other, is_old = state.workloads.of(holder), holder not in state.placement.node_of
    who = "another of its pods" if other is victim else f"a pod of {audience.name((other or holder).ref)}"
    if pod.node:
        attached = f"{'its old pod' if is_old else who} has attached to {holder_node}"
        summary = f"{name}'s pod on {node} waits for {volume}, which {attached}"
    else:
        both = f"two pods of {name}" if other is victim else f"a pod of {name} and {who}"
        summary = f"{both} {'must' if is_apart else 'may'} run on different nodes, and both mount {volume}"
    candidates = rollout_strategy.stop_old_pods_first(victim) if is_old else replicas.scale_down(victim, 1, audience)
    advice = (
        "The access mode of a claim cannot be changed. Move the data to a ReadWriteMany volume, give each pod a claim "
        "of its own, or keep the pods on one node."
    )
    holders = (
        [Culprit(other.ref, other.field("spec.volumes"), 0, claim.name, "also mounts it")]
        if other and other is not victim
        else []
    )
    return found._replace(
        summary=summary,
        culprits=[*found.culprits, *holders],
        candidates=list(candidates),
        advice=[] if is_old else [advice],
    )
