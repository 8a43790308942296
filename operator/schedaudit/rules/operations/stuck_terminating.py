import re
from collections.abc import Iterator

from schedaudit.api.trigger import Trigger
from schedaudit.apiserver.admitted_pod import current_revision
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.workloads.deployment import Deployment
from schedaudit.cluster.workloads.stateful_set import StatefulSet
from schedaudit.diagnosis.dead_nodes import why_terminating
from schedaudit.diagnosis.diagnosis import Culprit
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.rules.base import Rule, StaticFinding
from schedaudit.rules.nodes.dead_node_findings import blaming_nodes
from schedaudit.scheduler.filters.base import Cause, Refusal
from schedaudit.simulation.controllers.ordinals import ordinal_of
from schedaudit.snapshot.workload import Workload


class StuckTerminating(Rule):
    name = "stuck-terminating"
    title = "A pod that stays Terminating keeps its replacement from starting"
    description = (
        "A deleted pod is on a dead node, or is 15 minutes past its grace period. A StatefulSet, a Deployment with "
        "the Recreate strategy or a Job with podReplacementPolicy Failed waits for it to go, or it "
        "keeps a Pending pod off the nodes."
    )
    impact = (
        "Only a kubelet can confirm that a pod has stopped. Until it does, the workload is short and "
        "nothing is failing."
    )
    example = "A node loses power. A Deployment's pod is replaced after five minutes, and a StatefulSet's never is."
    remediation = (
        "Bring the node back, or power it off and taint it as out-of-service. On a healthy node, see to the finalizer."
    )

    def stuck_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        for victim in context.unsettled():
            own = [pod for pod in (*victim.pods, *victim.finished_pods) if context.dead_nodes.never_ends(pod)]
            for pods, found in _awaited(victim, own, context) or _in_the_way(victim, context):
                yield _blaming(pods, found, context)


_Found = list[tuple[list[Pod], StaticFinding]]


def _awaited(victim: Workload, own: list[Pod], context: LintContext) -> _Found:
    """Find the pods that the victim's controller waits for."""
    obj, name, wanted = victim.obj, victim.ref.name, context.state.peek(victim).wanted if own else 0
    if isinstance(obj, StatefulSet):
        pods = [pod for pod in own if 0 <= ordinal_of(pod) - obj.spec.first_ordinal < wanted]
        effect = f"{name} creates no replacement meanwhile"
        found = StaticFinding(victim, effect, missing=len(pods), trigger=Trigger.NOW, is_certain=True)
    elif isinstance(obj, Deployment) and obj.strategy.type == "Recreate":
        running = [pod for pod in own if not pod.finished]
        old = [pod for pod in running if pod.labels.get(victim.revision_label) != current_revision(victim)]
        pods, trigger = old or running, Trigger.NOW if old else Trigger.ROLLOUT
        effect = f"with the Recreate strategy {name} {'starts' if old else 'would start'} no new revision meanwhile"
        found = StaticFinding(victim, effect, missing=wanted, trigger=trigger, is_certain=bool(old))
    elif victim.jobs:
        waiting = {job.name for job in victim.jobs if job.spec.pod_replacement_policy == "Failed" and not job.has_ended}
        pods = [pod for pod in own if pod.owner and pod.owner.name in waiting and not pod.finished][:wanted]
        effect = f"with podReplacementPolicy Failed {name} creates no replacement meanwhile"
        found = StaticFinding(victim, effect, missing=len(pods), trigger=Trigger.NOW, is_certain=True)
    else:  # An operator that numbers its pods usually treats them as a StatefulSet does.
        pods = [pod for pod in own if obj is None and re.search(r"-\d{1,3}$", pod.name) and not pod.finished]
        found = StaticFinding(
            victim, f"the operator of {name} may be waiting for that", missing=len(pods), trigger=Trigger.NOW
        )
    return [(pods, found)] if pods and found.trigger in context.triggers else []


def _in_the_way(victim: Workload, context: LintContext) -> _Found:
    """Find the pods without which the victim's Pending pods fit. The simulation has let them go."""
    state, stuck = context.state, context.dead_nodes.stuck_pods
    placement = state.placement
    pending = [pod for pod in victim.pods if pod.is_refused and pod in placement.node_of] if stuck else []
    if not pending:
        return []
    with state.without(pending):
        for pod in stuck:
            placement.add(pod, placement.nodes.index[pod.node])
        feasibility = state.feasibility(pending[0])
        if feasibility.feasible.any():
            return []
        index = placement.nodes.index
        refusals = [refusal for refusal in feasibility.refusals if refusal.depends_on]
        pods = [
            pod for pod in stuck if any(_takes_part(pod, index[pod.node], refusal, context) for refusal in refusals)
        ]
    effect = f"{context.audience(victim).clause([pod.ref for pod in pending], 'fits', 'fit')} on no node meanwhile"
    return [(pods, StaticFinding(victim, effect, missing=len(pending), trigger=Trigger.NOW))] if pods else []


def _takes_part(pod: Pod, node: int, refusal: Refusal, context: LintContext) -> bool:
    assert refusal.depends_on is not None
    if refusal.is_local and (pod.node in context.dead_nodes or not refusal.nodes[node]):
        return False
    is_counted = refusal.cause is not Cause.SPREAD and refusal.nodes.any()
    return bool(is_counted) and refusal.depends_on.includes(pod.shape, context.state.placement)


def _blaming(pods: list[Pod], found: StaticFinding, context: LintContext) -> StaticFinding:
    dead, audience = context.dead_nodes, context.audience(found.victim)
    stays = audience.clause([pod.ref for pod in pods], "stays", "stay")
    has_lasted = any(dead.has_lasted(pod.node) or dead.is_long_overdue(pod) for pod in pods)
    found = found._replace(is_certain=found.is_certain and has_lasted)
    if names := [pod.node for pod in pods if pod.node in dead]:
        summary = f"so {stays} Terminating there, and {found.summary}"
        return blaming_nodes(found._replace(summary=summary), names, context)
    first = pods[0]
    if audience.hides(first):
        return found._replace(summary=f"{stays} Terminating, and {found.summary}")
    has_finalizers = bool(first.termination and first.termination.finalizers)
    field, why = "metadata.finalizers" if has_finalizers else "metadata.deletionTimestamp", why_terminating(first, dead)
    return found._replace(
        summary=f"{stays} Terminating, since {why}, and {found.summary}",
        culprits=[Culprit(pod.ref, field, 0, "", "stays Terminating") for pod in pods],
        advice=[
            "No fix is offered, because removing the pod by force skips whatever has not finished. "
            + (
                "Check the controller that owns the finalizer."
                if has_finalizers
                else f"Read the kubelet's log on {first.node}."
            )
        ],
    )
