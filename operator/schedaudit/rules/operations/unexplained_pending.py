from collections.abc import Iterator

from schedaudit.api.findings import Verdict
from schedaudit.api.trigger import Trigger
from schedaudit.cluster.clock import STARTING_TIME
from schedaudit.cluster.pod import Pod
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.rules.base import Rule, StaticFinding
from schedaudit.snapshot.workload import Workload
from schedaudit.text import count


def is_wanted(pod: Pod, workload: Workload, context: LintContext) -> bool:
    """A DaemonSet wants no pod on a node that is joining or leaving."""
    if not workload.is_daemon or not context.state.placement.nodes.size:
        return True
    model = context.state.peek(workload)
    return model.is_current(pod) or model.is_outdated(pod)


class UnexplainedPending(Rule):
    name = "unexplained-pending"
    title = "The scheduler refuses a pod, and schedaudit cannot say why"
    description = (
        "A pod has been unschedulable for ten minutes, although schedaudit finds a node for it or cannot judge it, "
        "for example because the snapshot has no nodes."
    )
    impact = "The cause is not modelled. It may be a scheduler plugin, an extender, or a scheduler that is down."
    example = "The cluster's scheduler runs a plugin that the scheduler configuration given to schedaudit leaves out."
    remediation = "Read the quoted message, and give schedaudit the cluster's nodes and real scheduler configuration."
    static_verdict = Verdict.BLOCKING

    def static_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        for victim in (*context.subjects, *context.unjudged):
            refused = victim.pods if victim.has_unready_pods and victim.ref not in context.short else ()
            stuck = [
                pod
                for pod in refused
                if pod.is_refused
                and pod.shape.priority >= 0
                and context.clock.is_older(pod.created, STARTING_TIME)
                and is_wanted(pod, victim, context)
            ]
            for pod in stuck[:1]:
                fits = dict(context.pending_but_fitting.get(victim, ())).get(pod)
                why = f"but seems to fit {count(fits, 'node')}" if fits else "and only the scheduler's message says why"
                summary = f"{pod.name} has been Pending for over ten minutes, {why}"
                message = pod.waiting.message if pod.waiting else None
                yield StaticFinding(victim, summary, missing=len(stuck), scheduler_message=message, trigger=Trigger.NOW)
