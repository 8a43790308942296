"""What one policy has seen and announced. Pure: the caller brings the clock, and stores the result."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Literal

from pydantic import Field

from schedaudit.api.base import Model, ObjectRef
from schedaudit.api.findings import Finding, Verdict
from schedaudit.cluster.meta import Ref
from schedaudit.controller.common.audit_summary import MAX_FINDINGS
from schedaudit.controller.common.report_content import bare, short_hash

REFRESH = timedelta(minutes=50)
"""Events expire after an hour."""
MAX_OWED = 50

_VERDICTS = {verdict.severity: verdict for verdict in Verdict}
# Milder findings leave room for worse ones that come later.
_ROOM = {Verdict.BLOCKING: 1.0, Verdict.LATENT: 0.8, Verdict.POTENTIAL: 0.5}

Identities = Mapping[Ref, tuple[str, str]]


class Target(ObjectRef):
    """A workload, as an Event must name it for `kubectl describe` to show the Event."""

    api_version: str
    uid: str


class Told(Model):
    """What events have said of a finding."""

    key: str
    """Events are named after it, so that one which is sent twice is refused the second time."""
    verdict: Verdict
    first: datetime
    last: datetime
    count: int = 1
    targets: list[Target] = Field(default_factory=list)


class Notice(Model):
    """Events that are owed. A notice is stored before they are created, and dropped after."""

    finding: Finding
    told: Told
    resolved: bool = False


class Entry(Model):
    finding: Finding
    """As it was when last announced. Fresher evidence is not worth a write."""
    announced: int = 0
    """The severity of the announced verdict; 0 for none."""
    since: dict[int, datetime] = Field(default_factory=dict)
    """For each severity between the announced and the present one, since when the finding has been beyond it."""
    told: Told | None = None

    def observe(self, severity: int, now: datetime, grace: timedelta) -> None:
        """Each step of severity has its own timer, so a finding that flaps between two verdicts is still announced."""
        low, high = sorted((self.announced, severity))
        self.since = {step: self.since.get(step, now) for step in range(low + 1, high + 1)}
        if lasted := [step for step, since in self.since.items() if now - since >= grace]:
            self.announced = max(lasted) if severity > self.announced else min(lasted) - 1
            low, high = sorted((self.announced, severity))
            self.since = {step: since for step, since in self.since.items() if low < step <= high}


class Ledger(Model):
    version: Literal[1] = 1
    entries: dict[str, Entry] = Field(default_factory=dict)
    """By the finding's id."""
    owed: list[Notice] = Field(default_factory=list)

    def admit(self, findings: Sequence[Finding], in_doubt: Callable[[Finding], bool], fullness: float = 0) -> list[str]:
        """Gives entries to new findings, worst first, while there is room. Returns the ids that were added.

        `fullness` is the share of its bytes that the stored ledger takes. A finding that appears on a victim as
        another disappears takes over its entry: only the rule has changed.
        """
        present = {finding.id for finding in findings}
        vacated: defaultdict[Ref, list[Entry]] = defaultdict(list)
        for key, entry in self.entries.items():
            if key not in present and not in_doubt(entry.finding):
                vacated[entry.finding.victim.ref].append(entry)
        added = []
        for finding in findings:
            if finding.id in self.entries:
                continue
            if earlier := vacated.get(finding.victim.ref):
                entry = max(earlier, key=lambda entry: entry.announced)
                earlier.remove(entry)
                self.entries[finding.id] = self.entries.pop(entry.finding.id)
                entry.finding = bare(finding, 10)
            elif max(fullness, len(self.entries) / MAX_FINDINGS) < _ROOM[finding.verdict]:
                self.entries[finding.id] = Entry(finding=bare(finding, 10))
                added.append(finding.id)
        return added

    def advance(
        self,
        findings: Sequence[Finding],
        in_doubt: Callable[[Finding], bool],
        identities: Identities,
        now: datetime,
        grace: timedelta,
    ) -> bool:
        """Runs the timers, and adds the notices that are due. Returns whether anything has changed."""
        present = {finding.id: finding for finding in findings}
        changed = False
        for key, entry in list(self.entries.items()):
            before = entry.announced, entry.since, entry.told
            finding = present.get(key)
            if finding is None and in_doubt(entry.finding):
                entry.observe(entry.announced, now, grace)
            else:
                entry.observe(finding.verdict.severity if finding else 0, now, grace)
                if finding and entry.announced != before[0]:
                    entry.finding = bare(finding, 10)
                if len(self.owed) < MAX_OWED:
                    self.owed += _notices(entry, finding, identities, now)
            changed |= before != (entry.announced, entry.since, entry.told)
            if not (entry.announced or entry.since or entry.told):
                del self.entries[key]
                changed = True
        return changed

    def next_due(self, grace: timedelta) -> datetime | None:
        """When a grace period next ends."""
        entries = self.entries.values()
        return min((since + grace for entry in entries for since in entry.since.values()), default=None)

    def announced(self, findings: Sequence[Finding]) -> list[Finding]:
        """The findings as alerts may speak of them."""
        present = {finding.id: finding for finding in findings}
        announced = []
        for key, entry in self.entries.items():
            if entry.announced:
                finding, verdict = present.get(key, entry.finding), _VERDICTS[entry.announced]
                if finding.verdict is not verdict:
                    finding = entry.finding.model_copy(update={"verdict": verdict, "waived": finding.waived})
                announced.append(finding)
        return announced


def _notices(entry: Entry, finding: Finding | None, identities: Identities, now: datetime) -> Iterator[Notice]:
    told = entry.told
    if finding and finding.waived:
        entry.told = None
    elif entry.announced < Verdict.LATENT.severity:
        if told:
            entry.told = None
            yield Notice(finding=entry.finding, told=told.model_copy(update={"first": now, "last": now}), resolved=True)
    elif finding and finding.certain and finding.verdict.severity == entry.announced:
        if not told or told.verdict is not finding.verdict or _was_recreated(told, finding, identities):
            key = short_hash(finding.id, now.isoformat(), length=16)
            entry.told = Told(key=key, verdict=finding.verdict, first=now, last=now)
        elif told.verdict is Verdict.BLOCKING and now - told.last >= REFRESH:
            entry.told = told.model_copy(update={"last": now, "count": told.count + 1})
        else:
            return
        entry.finding = bare(finding, 10)
        entry.told.targets = [
            Target.of(ref, api_version=identities[ref][0], uid=identities[ref][1])
            for ref in dict.fromkeys(each.ref for each in (finding.victim, *entry.finding.culprits))
            if ref in identities
        ]
        yield Notice(finding=entry.finding, told=entry.told)


def _was_recreated(told: Told, finding: Finding, identities: Identities) -> bool:
    """Whether the victim is a new object of the same name, on which the earlier event does not show."""
    identity = identities.get(finding.victim.ref)
    return identity is not None and all(target.uid != identity[1] for target in told.targets)
