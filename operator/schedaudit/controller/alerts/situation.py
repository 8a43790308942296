"""What the operator knows, as the alerts need it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from schedaudit.api.alerts import Receiver
from schedaudit.api.findings import Finding


@dataclass(frozen=True)
class Situation:
    cluster: str
    findings: Sequence[Finding]
    """The announced findings, waived ones included."""
    namespace_labels: Mapping[str, Mapping[str, str]]
    judged: int
    workloads: int
    problem: str = ""
    """Why the audit is stale or partial. While it is, nothing counts as resolved."""
    request: str = ""
    """Each new value asks for one digest now."""
    waiting: Sequence[Finding] = ()
    """The findings that have not yet lasted the grace period."""

    def findings_for(self, receiver: Receiver) -> list[Finding]:
        """The announced findings that pass the receiver's filters, worst first."""
        return sorted((finding for finding in self.findings if self._passes(finding, receiver)), key=_rank)

    def waiting_for(self, receiver: Receiver) -> int:
        return sum(self._passes(finding, receiver) for finding in self.waiting)

    def _passes(self, finding: Finding, receiver: Receiver) -> bool:
        selector = receiver.namespace_selector
        return (
            finding.waived is None
            and (not receiver.verdicts or finding.verdict in receiver.verdicts)
            and (selector is None or selector.matches(self.namespace_labels.get(finding.victim.namespace, {})))
        )


def _rank(finding: Finding) -> tuple[int, bool, int, str, str, str]:
    victim = finding.victim
    worst_first = (-finding.verdict.severity, not finding.certain, -finding.missing_pods)
    return *worst_first, victim.namespace, victim.name, finding.id
