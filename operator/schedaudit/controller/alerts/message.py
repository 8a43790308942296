"""These types hold the input of the alerts and the message, whose JSON form is the payload of a webhook receiver."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

from pydantic import Field

from schedaudit.api.alerts import Receiver
from schedaudit.api.base import Model, ObjectRef
from schedaudit.api.findings import Finding, Fix, Verdict
from schedaudit.api.policy_status import ScenarioStatus
from schedaudit.controller.common.report_content import worst_first

_VICTIMS_PER_CAUSE = 20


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
    scenarios: Sequence[ScenarioStatus] = ()

    def scenarios_for(self, receiver: Receiver) -> list[ScenarioStatus]:
        """An outcome is about the whole cluster, so a receiver for some namespaces gets only their findings."""
        is_wanted = receiver.namespace_selector is None and Verdict.LATENT in (receiver.verdicts or Verdict)
        return list(self.scenarios) if is_wanted else []

    def findings_for(self, receiver: Receiver) -> list[Finding]:
        """Return the announced findings that pass the receiver's filters, worst first."""
        by_name = sorted(self.findings, key=lambda finding: (finding.victim.namespace, finding.victim.name, finding.id))
        return worst_first(finding for finding in by_name if self.passes(finding, receiver))

    def waiting_for(self, receiver: Receiver) -> int:
        return sum(self.passes(finding, receiver) for finding in self.waiting)

    def passes(self, finding: Finding, receiver: Receiver) -> bool:
        selector = receiver.namespace_selector
        return (
            finding.waived is None
            and (not receiver.verdicts or finding.verdict in receiver.verdicts)
            and (selector is None or selector.matches(self.namespace_labels.get(finding.victim.namespace, {})))
        )


def by_cause(findings: Iterable[Finding]) -> dict[str, list[Finding]]:
    """Group the findings by cause id, in order of appearance. A finding that version 0.1.0 stored stands alone."""
    groups: dict[str, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(finding.cause_id or finding.id, []).append(finding)
    return groups


def command_line(fix: Fix) -> str:
    """Return the fix as one shell command, or nothing if it also needs patches."""
    return "" if fix.patches else " && ".join(fix.commands)


class Resolved(Model):
    """This finding was sent to the receiver and has since ended."""

    id: str
    rule: str
    verdict: Verdict
    """This is the verdict that the finding had."""
    victim: ObjectRef
    remains: Verdict | None = None
    """This is set if the finding still exists with a milder verdict that the receiver filters out."""
    cause_id: str = ""
    cause: str = ""
    """This is set only if several findings shared the cause."""


class Cause(Model):
    """This root cause is behind some of the message's new and open findings."""

    id: str
    cause: str
    new: int
    open: int
    victims: list[ObjectRef]
    """These are the first few victims. Those of new findings come first."""


def causes_of(new: list[Finding], still_open: list[Finding]) -> list[Cause]:
    new_ids = {finding.id for finding in new}
    return [
        Cause(
            id=cause_id,
            cause=findings[0].cause,
            new=sum(finding.id in new_ids for finding in findings),
            open=sum(finding.id not in new_ids for finding in findings),
            victims=[finding.victim for finding in findings[:_VICTIMS_PER_CAUSE]],
        )
        for cause_id, findings in by_cause(finding for finding in (*new, *still_open) if finding.cause_id).items()
    ]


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
    scenarios: list[ScenarioStatus] = Field(default_factory=list)
    """A digest has the last result of each of the policy's scenarios."""
    causes: list[Cause] = Field(default_factory=list)
    new: list[Finding] = Field(default_factory=list)
    open: list[Finding] = Field(default_factory=list)
    resolved: list[Resolved] = Field(default_factory=list)

    def shortened(self, limit: int, fits: Callable[[Self], bool]) -> Self:
        """Cut each list to `limit` entries, and further until the message fits."""
        names = "open", "resolved", "causes", "new"
        for lengths in ever_shorter({name: min(limit, len(getattr(self, name))) for name in names}):
            message = self.model_copy(update={name: getattr(self, name)[:length] for name, length in lengths.items()})
            if fits(message):
                break
        return message


def ever_shorter(lengths: dict[str, int]) -> Iterator[dict[str, int]]:
    """Yield the lengths of some lists, and then smaller ones until all are 0. The list "new" shrinks last."""
    yield lengths
    while any(lengths.values()):
        _, longest = max((length / (3 if name == "new" else 1), name) for name, length in lengths.items())
        lengths = lengths | {longest: lengths[longest] - 1 - lengths[longest] // 10}
        yield lengths
