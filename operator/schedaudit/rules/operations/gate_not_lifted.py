import re
from collections.abc import Iterator
from datetime import timedelta

from schedaudit.api.findings import Verdict
from schedaudit.api.trigger import Trigger
from schedaudit.cluster.pod import Pod
from schedaudit.diagnosis.diagnosis import Culprit
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.fixes.candidate import kubectl, written
from schedaudit.rules.base import Rule, SharedCause, StaticFinding
from schedaudit.text import listing, with_command

_GATED_TIME = timedelta(hours=1)
_QUEUES = re.compile(r"kueue|queue|quota|volcano|yunikorn|kai\.scheduler|run\.ai|gke\.io/topology|gang", re.IGNORECASE)


class GateNotLifted(Rule):
    name = "gate-not-lifted"
    title = "Nothing has removed a pod's scheduling gate"
    description = (
        "A pod has had a scheduling gate for an hour. The gates of queueing systems such as Kueue are left out, since "
        "those hold pods on purpose."
    )
    impact = "The scheduler never looks at the pod, so there is no scheduling failure to alert on."
    example = "A webhook gates each new pod for a check, and the controller that runs the check has been uninstalled."
    remediation = "Repair the controller that owns the gate. If it is gone for good, stop adding the gate."
    static_verdict = Verdict.BLOCKING

    def static_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        for victim in (*context.subjects, *context.unjudged):
            pods = [pod for pod in victim.pods if _is_forgotten(pod, context)] if victim.has_unready_pods else []
            if not pods or victim.ref in context.short:
                continue
            first = pods[0]
            gates = listing(gate.name for gate in first.shape.spec.scheduling_gates)
            is_written = bool(written(victim).spec.scheduling_gates) or victim.controller is None
            owner, field = (
                (victim.ref, victim.field("spec.schedulingGates"))
                if is_written
                else (first.ref, "spec.schedulingGates")
            )
            patch = '[{"op":"remove","path":"/spec/schedulingGates"}]'
            command = kubectl(
                "patch", f"pod/{first.name}", f"--namespace={first.namespace}", "--type=json", "--patch", patch
            )
            have = context.audience(victim).clause([pod.ref for pod in pods], "has", "have")
            yield StaticFinding(
                victim,
                f"{have} had the scheduling gate {gates} for over an hour"
                + ("" if is_written else "; admission added that gate"),
                [Culprit(owner, field, context.state.placement.nodes.size, gates, f"has the scheduling gate {gates}")],
                missing=len(pods),
                trigger=Trigger.NOW,
                cause=SharedCause((self.name, gates), f"nothing removes the scheduling gate {gates}"),
                advice=[
                    with_command(
                        f"No fix is offered, because only the controller that owns {gates} knows what the pod waits "
                        "for, and the next pod would get the gate again. Check that controller. To let one pod "
                        "go anyway, run",
                        command,
                    )
                ],
            )


def _is_forgotten(pod: Pod, context: LintContext) -> bool:
    gates = () if pod.terminating else pod.shape.spec.scheduling_gates
    is_queued = any(_QUEUES.search(gate.name) for gate in gates)
    return bool(gates) and not is_queued and context.clock.is_older(pod.created, _GATED_TIME)
