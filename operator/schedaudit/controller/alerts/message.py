"""These types hold the input of the alerts and the message, whose JSON form is the payload of a webhook receiver."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

from pydantic import Field

from schedaudit.api.alerts import Receiver
from schedaudit.api.base import Model, ObjectRef
from schedaudit.api.findings import Finding, Verdict
from schedaudit.controller.common.report_content import worst_first


@dataclass(frozen=True)
class AlertInput:
    cluster: str
    findings: Sequence[Finding]
    """These are the announced findings, including the waived ones."""
    namespace_labels: Mapping[str, Mapping[str, str]]
    judged: int
    workloads: int
    problem: str = ""
    """This says why the audit is stale or partial. While it is set, nothing counts as resolved."""
    request: str = ""
    """Each new value requests one digest."""
    waiting: Sequence[Finding] = ()
    """These findings have not yet lasted the grace period."""

    def findings_for(self, receiver: Receiver) -> list[Finding]:
        """Return the announced findings that pass the receiver's filters, worst first."""
        by_name = sorted(self.findings, key=lambda finding: (finding.victim.namespace, finding.victim.name, finding.id))
        return worst_first(finding for finding in by_name if self._passes(finding, receiver))

    def waiting_for(self, receiver: Receiver) -> int:
        return sum(self._passes(finding, receiver) for finding in self.waiting)

    def _passes(self, finding: Finding, receiver: Receiver) -> bool:
        selector = receiver.namespace_selector
        return (
            finding.waived is None
            and (not receiver.verdicts or finding.verdict in receiver.verdicts)
            and (selector is None or selector.matches(self.namespace_labels.get(finding.victim.namespace, {})))
        )


class Resolved(Model):
    """This finding was sent to the receiver and has since ended."""

    id: str
    rule: str
    verdict: Verdict
    """This is the verdict that the finding had."""
    victim: ObjectRef
    remains: Verdict | None = None
    """This is set if the finding still exists with a milder verdict that the receiver filters out."""


class FindingCounts(Model):
    """The counts include the findings that did not fit in the lists."""

    new: int = 0
    open: int = 0
    resolved: int = 0


class Message(Model):
    version: Literal[1] = 1
    type: Literal["digest", "immediate"]
    key: str
    """The key is the same for every attempt to deliver this message, even across restarts."""
    cluster: str
    policy: str
    receiver: str
    time: datetime
    baseline: bool = False
    """This is true for the receiver's first digest, in which every finding is new."""
    judged: int
    workloads: int
    problem: str = ""
    waiting: int = 0
    """This counts the further findings that have not yet lasted the grace period."""
    counts: FindingCounts = Field(default_factory=FindingCounts)
    new: list[Finding] = Field(default_factory=list)
    open: list[Finding] = Field(default_factory=list)
    resolved: list[Resolved] = Field(default_factory=list)

    def shortened(self, limit: int, fits: Callable[[Self], bool]) -> Self:
        """Cut each list to `limit` entries, and further until the message fits. New findings are dropped last."""
        lengths = {name: min(limit, len(getattr(self, name))) for name in ("open", "resolved", "new")}
        while True:
            message = self.model_copy(update={name: getattr(self, name)[:length] for name, length in lengths.items()})
            longest = max(lengths, key=lambda name: lengths[name] / (3 if name == "new" else 1))
            if not lengths[longest] or fits(message):
                return message
            lengths[longest] -= 1 + lengths[longest] // 10
