from collections.abc import Iterator

from schedaudit.api.findings import StalledRollout
from schedaudit.api.trigger import Trigger
from schedaudit.cluster.workloads.daemon_set import DaemonSet
from schedaudit.diagnosis.dead_nodes import DeadNodes
from schedaudit.diagnosis.diagnosis import Culprit
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.fixes.candidate import Candidate, Edit, FixKind
from schedaudit.rules.base import Rule, StaticFinding
from schedaudit.rules.nodes.dead_node_findings import blaming_nodes
from schedaudit.simulation.controllers.daemon_set import daemon_nodes
from schedaudit.snapshot.workload import Workload
from schedaudit.text import count


class DeadNodesStallRollout(Rule):
    name = "dead-nodes-stall-rollout"
    title = "Pods on dead nodes use up a DaemonSet's maxUnavailable"
    description = (
        "As many of a DaemonSet's nodes as its maxUnavailable allows have been unreachable or not ready for 15 "
        "minutes. The finding is Latent, and not certain, while no rollout is under way."
    )
    impact = "The rollout replaces no pod on a healthy node, and nothing is Pending or failing there."
    example = "One node of a hundred has been silent for hours, and a new agent image reaches none of the others."
    remediation = "Bring back or delete the dead nodes, or raise maxUnavailable."

    def stuck_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        for victim in context.subjects if context.dead_nodes.conditions else ():
            obj = victim.obj
            if isinstance(obj, DaemonSet) and obj.replaces_pending_pods and victim.ref not in context.short:
                yield from _stalled(victim, obj, context)


def _stalled(victim: Workload, obj: DaemonSet, context: LintContext) -> Iterator[StaticFinding]:
    dead, table = context.dead_nodes, context.state.placement.nodes
    wanted = daemon_nodes(victim, table)
    surge, unavailable = obj.surge_and_unavailable(int(wanted.sum()))
    serving = [pod for pod in victim.pods if pod.node and pod.node not in dead and not pod.terminating]
    counted = _counted_nodes(victim, set(table.names_of(wanted)), dead)
    if surge or len(counted) < unavailable or not serving:
        return
    old = [pod for pod in serving if obj.previous_template or not obj.has_observed(pod.labels)]
    if not old and Trigger.ROLLOUT not in context.triggers:
        return
    name, missing, more = victim.ref.name, len(old or serving), len(counted) + 1
    field = ("spec", "updateStrategy", "rollingUpdate", "maxUnavailable")
    raised = Candidate(
        FixKind.ONE_UNAVAILABLE,
        f"Raise maxUnavailable of {name} to {more}",
        [Edit(victim.ref, field, more)],
        f"Once the dead nodes are gone, a rollout stops {name} on {more} nodes at a time.",
        is_workaround=True,
    )
    effect = f"its rollout {'reaches' if old else 'would reach'} no {'further ' * (missing < len(serving))}healthy node"
    found = StaticFinding(
        victim,
        f"which uses up {name}'s maxUnavailable of {unavailable}, so {effect}",
        [Culprit(victim.ref, ".".join(field), 0, "", f"allows {count(unavailable, 'unavailable pod')}")],
        missing=missing,
        trigger=Trigger.NOW if old else Trigger.ROLLOUT,
        is_certain=bool(old),  # The nodes may well be replaced before the next rollout.
        stalled_rollout=StalledRollout(updated=len(serving) - missing, wanted=len(serving), old_serving=missing),
        candidates=[raised],
    )
    yield blaming_nodes(found, counted, context)


def _counted_nodes(victim: Workload, wanted: set[str], dead: DeadNodes) -> list[str]:
    """List the dead nodes that the controller counts as unavailable for good.

    It counts a node for which it wants a pod, and also any other that still holds one of its pods.
    """
    pods = {pod.node: pod for pod in victim.pods if pod.node in dead and pod.node not in dead.written_off}

    def is_counted(name: str) -> bool:
        pod = pods.get(name)
        if pod and pod.terminating:
            return dead.has_lasted(name) or dead.is_long_overdue(pod)
        # A kubelet that is only not ready still stops pods, and may run some.
        is_held = pod is not None and dead.is_unreachable(name)
        return dead.has_lasted(name) and (is_held or (name in wanted and not (pod and pod.ready)))

    return list(filter(is_counted, dead.conditions))
