from collections.abc import Iterator
from datetime import timedelta

from schedaudit.api.findings import Verdict
from schedaudit.diagnosis.lint_context import LintContext, StaticFinding
from schedaudit.rules.base import Rule
from schedaudit.text import count

PATIENCE = timedelta(minutes=10)


class UnexplainedPending(Rule):
    name = "unexplained-pending"
    title = "The scheduler refuses a pod for which there seems to be room"
    finds = "A pod that has been refused for ten minutes, although the model finds a node for it."
    hurts = (
        "Something that is not modelled is in the way: a scheduler plugin, an extender, or a scheduler that is down."
    )
    example = "The cluster's scheduler runs a plugin that the scheduler configuration given to schedaudit leaves out."
    way_out = "Read the quoted message, and give schedaudit the cluster's real scheduler configuration."

    hazard_verdict = Verdict.BLOCKING

    def static_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        for victim, refused in context.refused_in_vain.items():
            if stuck := [(pod, fits) for pod, fits in refused if context.clock.is_older(pod.created, PATIENCE)]:
                pod, fits = stuck[0]
                summary = (
                    f"{pod.name} has been refused for over ten minutes, although it seems to fit {count(fits, 'node')}"
                )
                message = pod.waiting.message if pod.waiting else None
                yield StaticFinding(victim, summary, missing=len(stuck), scheduler_message=message)
