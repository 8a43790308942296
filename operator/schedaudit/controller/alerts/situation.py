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

    def findings_for(self, receiver: Receiver) -> list[Finding]:
        """The findings that pass the receiver's filters, worst first."""
        selector = receiver.namespace_selector
        return sorted(
            (
                finding
                for finding in self.findings
                if finding.waived is None
                and (not receiver.verdicts or finding.verdict in receiver.verdicts)
                and (selector is None or selector.matches(self.namespace_labels.get(finding.victim.namespace, {})))
            ),
            key=lambda f: (
                -f.verdict.severity,
                not f.certain,
                -f.missing_pods,
                f.victim.namespace,
                f.victim.name,
                f.id,
            ),
        )
