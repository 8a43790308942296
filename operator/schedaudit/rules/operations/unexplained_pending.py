from collections.abc import Iterator
from datetime import timedelta

from schedaudit.api.findings import Verdict
from schedaudit.diagnosis.lint_context import LintContext, StaticFinding
from schedaudit.rules.base import Rule
from schedaudit.text import count

MIN_PENDING_AGE = timedelta(minutes=10)


class UnexplainedPending(Rule):
    name = "unexplained-pending"
    title = "The scheduler refuses a pod that seems to fit"
    description = "A pod has been unschedulable for ten minutes, although schedaudit finds a node for it."
    impact = "The cause is not modeled. It may be a scheduler plugin, an extender, or a scheduler that is down."
    example = "The cluster's scheduler runs a plugin that the scheduler configuration given to schedaudit leaves out."
    remediation = "Read the quoted message, and give schedaudit the cluster's real scheduler configuration."

    static_verdict = Verdict.BLOCKING

    def static_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        for victim, refused in context.pending_but_fitting.items():
            if stuck := [(pod, fits) for pod, fits in refused if context.clock.is_older(pod.created, MIN_PENDING_AGE)]:
                pod, fits = stuck[0]
                summary = f"{pod.name} has been Pending for over ten minutes, but seems to fit {count(fits, 'node')}"
                message = pod.waiting.message if pod.waiting else None
                yield StaticFinding(victim, summary, missing=len(stuck), scheduler_message=message)
