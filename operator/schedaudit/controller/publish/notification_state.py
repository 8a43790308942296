"""This module tracks which findings of a policy have been announced. It does no I/O and reads no clock.

The aliases `told` and `owed` are the keys of the released storage format, and cannot change.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Literal

from pydantic import Field

from schedaudit.api.base import Model, ObjectRef
from schedaudit.api.findings import Finding, Verdict
from schedaudit.cluster.meta import Ref
from schedaudit.controller.common.audit_summary import MAX_FINDINGS
from schedaudit.controller.common.id_changes import LegacyRecord, Migration, match_legacy_records, match_rule_changes
from schedaudit.controller.common.names import short_hash
from schedaudit.controller.common.report_content import trimmed

REFRESH = timedelta(minutes=50)
"""Events expire after an hour, so those of an open Blocking finding are refreshed this often."""
MAX_PENDING = 50

_VERDICTS = {verdict.severity: verdict for verdict in Verdict}
# A milder finding is tracked only up to this share of the capacity, which leaves space for worse ones.
_MAX_FULLNESS = {Verdict.BLOCKING: 1.0, Verdict.LATENT: 0.8, Verdict.POTENTIAL: 0.5}

Identities = Mapping[Ref, tuple[str, str]]
Predicate = Callable[[Finding], bool]


class Target(ObjectRef):
    """An Event must carry these fields of a workload for `kubectl describe` to show it."""

    api_version: str
    uid: str


class EventSeries(Model):
    """This records the Events that were written for one finding at one verdict."""

    key: str
    """Event names are derived from this key, so the API server refuses a duplicate."""
    verdict: Verdict
    first: datetime
    last: datetime
    count: int = 1
    targets: list[Target] = Field(default_factory=list)


class Notification(Model):
    """A notification is stored before its Events are written and removed afterwards, so a crash cannot lose them."""

    finding: Finding
    series: EventSeries = Field(alias="told")
    resolved: bool = False


class TrackedFinding(Model):
    finding: Finding
    """This is the finding as it was last announced. Newer evidence alone does not justify a write."""
    announced: int = 0
    """This is the severity of the announced verdict, or 0 if none was announced."""
    since: dict[int, datetime] = Field(default_factory=dict)
    """For each severity between the announced and the current one, this holds the time at which it was crossed."""
    series: EventSeries | None = Field(default=None, alias="told")

    def observe(self, severity: int, now: datetime, grace: timedelta) -> None:
        """Time each severity separately, so that a finding that flaps between two verdicts is still announced."""
        low, high = sorted((self.announced, severity))
        self.since = {level: self.since.get(level, now) for level in range(low + 1, high + 1)}
        if lasted := [level for level, since in self.since.items() if now - since >= grace]:
            self.announced = max(lasted) if severity > self.announced else min(lasted) - 1
            low, high = sorted((self.announced, severity))
            self.since = {level: since for level, since in self.since.items() if low < level <= high}


class NotificationState(Model):
    version: Literal[1] = 1
    entries: dict[str, TrackedFinding] = Field(default_factory=dict)
    """The key is the finding's id."""
    pending: list[Notification] = Field(default_factory=list, alias="owed")

    def migrate(self, findings: Sequence[Finding]) -> bool:
        """Move the entries that version 0.1.0 stored to the findings that replace them. Return whether any moved."""
        legacy = {key: entry for key, entry in self.entries.items() if not entry.finding.cause_id}
        records = {key: LegacyRecord(entry.finding.victim.ref, entry.announced) for key, entry in legacy.items()}
        migrations, replaced = match_legacy_records(records, findings)
        for key in replaced:
            del self.entries[key]
        for migration in migrations:
            self.entries.setdefault(migration.finding.id, _migrated(migration, legacy))
        return bool(replaced)

    def track(self, findings: Sequence[Finding], is_unconfirmed: Predicate, fullness: float = 0) -> list[str]:
        """Track new findings, which must come worst first, while there is space. Return the ids that were added.

        `fullness` is the share of its size limit that the stored state already uses.
        """
        present = {finding.id for finding in findings}
        ended = [e for key, e in self.entries.items() if key not in present and not is_unconfirmed(e.finding)]
        ended.sort(key=lambda entry: -entry.announced)
        new = [finding for finding in findings if finding.id not in self.entries]
        replaced, _ = match_rule_changes(((entry.finding.victim.ref, entry) for entry in ended), new)
        added = []
        for finding in new:
            if entry := replaced.get(finding.id):
                self.entries[finding.id] = self.entries.pop(entry.finding.id)
                entry.finding = trimmed(finding)
            elif max(fullness, len(self.entries) / MAX_FINDINGS) < _MAX_FULLNESS[finding.verdict]:
                self.entries[finding.id] = TrackedFinding(finding=trimmed(finding))
                added.append(finding.id)
        return added

    def advance(
        self,
        findings: Sequence[Finding],
        is_unconfirmed: Predicate,
        identities: Identities,
        now: datetime,
        grace: timedelta,
    ) -> bool:
        """Advance the grace periods and queue the notifications that are due. Return whether anything changed."""
        present = {finding.id: finding for finding in findings}
        changed = False
        for key, entry in list(self.entries.items()):
            before = entry.announced, entry.since, entry.series
            finding = present.get(key)
            if finding is None and is_unconfirmed(entry.finding):
                entry.observe(entry.announced, now, grace)
            else:
                entry.observe(finding.verdict.severity if finding else 0, now, grace)
                if finding and entry.announced != before[0]:
                    entry.finding = trimmed(finding)
                if len(self.pending) < MAX_PENDING:
                    self.pending += _notifications(entry, finding, identities, now)
            changed |= before != (entry.announced, entry.since, entry.series)
            if not (entry.announced or entry.since or entry.series):
                del self.entries[key]
                changed = True
        return changed

    def next_due(self, grace: timedelta) -> datetime | None:
        """Return the time at which the next grace period ends."""
        entries = self.entries.values()
        return min((since + grace for entry in entries for since in entry.since.values()), default=None)

    def announced(self, findings: Sequence[Finding]) -> list[Finding]:
        """Return the announced findings with their announced verdicts, which is how alerts show them."""
        present = {finding.id: finding for finding in findings}
        announced = []
        for key, entry in self.entries.items():
            if entry.announced:
                finding, verdict = present.get(key, entry.finding), _VERDICTS[entry.announced]
                if finding.verdict is not verdict:
                    finding = entry.finding.model_copy(update={"verdict": verdict, "waived": finding.waived})
                announced.append(finding)
        return announced


def _migrated(migration: Migration, legacy: Mapping[str, TrackedFinding]) -> TrackedFinding:
    finding, entries = migration.finding, [legacy[key] for key in migration.legacy_ids]
    announced, series = entries[0].announced, entries[0].series
    if migration.is_split_off:
        announced = min(announced, finding.verdict.severity)
        if series and finding.certain and announced >= Verdict.LATENT.severity:
            # Its Events need names of their own, because it can be resolved before the other finding.
            key = short_hash(series.key, finding.id, length=16)
            targets = [target for target in series.targets if target.ref == finding.victim.ref]
            series = series.model_copy(update={"key": key, "verdict": _VERDICTS[announced], "targets": targets})
        else:
            series = None
    since = {level: time for entry in reversed(entries) for level, time in entry.since.items()}
    return TrackedFinding(finding=trimmed(finding), announced=announced, since=since, told=series)


def _notifications(
    entry: TrackedFinding, finding: Finding | None, identities: Identities, now: datetime
) -> Iterator[Notification]:
    series = entry.series
    if finding and finding.waived:
        entry.series = None
    elif entry.announced < Verdict.LATENT.severity:
        if series:
            entry.series = None
            yield Notification(
                finding=entry.finding, series=series.model_copy(update={"first": now, "last": now}), resolved=True
            )
    elif finding and finding.certain and finding.verdict.severity == entry.announced:
        if not series or series.verdict is not finding.verdict or _was_recreated(series, finding, identities):
            key = short_hash(finding.id, now.isoformat(), length=16)
            entry.series = EventSeries(key=key, verdict=finding.verdict, first=now, last=now)
        elif series.verdict is Verdict.BLOCKING and now - series.last >= REFRESH:
            entry.series = series.model_copy(update={"last": now, "count": series.count + 1})
        else:
            return
        entry.finding = trimmed(finding)
        entry.series.targets = [
            Target.of(ref, api_version=identities[ref][0], uid=identities[ref][1])
            for ref in dict.fromkeys(each.ref for each in (finding.victim, *entry.finding.culprits))
            if ref in identities
        ]
        yield Notification(finding=entry.finding, series=entry.series)


def _was_recreated(series: EventSeries, finding: Finding, identities: Identities) -> bool:
    """Return whether the victim is a new object with the same name, which does not show the earlier Event."""
    identity = identities.get(finding.victim.ref)
    return identity is not None and all(target.uid != identity[1] for target in series.targets)
