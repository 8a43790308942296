"""The alert state records what each receiver has been sent, and it survives a restart."""

import logging
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from itertools import accumulate
from typing import Literal, NamedTuple, Self

from pydantic import Field, ValidationError

from schedaudit.api.base import Model
from schedaudit.api.findings import Finding, Verdict
from schedaudit.cluster.meta import Ref
from schedaudit.controller.common.id_changes import LegacyRecord, match_legacy_records

log = logging.getLogger(__name__)

SENT_BYTES = 280_000
"""A policy's receivers share this many bytes of stored findings evenly."""
_BYTES_BESIDE_NAMES = 67
_MAX_SHARED_CAUSES = 10


class SentFinding(NamedTuple):
    """A sent finding is stored as a JSON array, so a new field must come last and have a default."""

    id: str
    rule: str
    verdict: Verdict
    certain: bool
    kind: str
    namespace: str
    name: str
    group: str
    digested: bool = False
    """This is true once a digest has listed the finding with this verdict or a worse one."""
    blocking: bool = False
    """This is true while the receiver knows that the victim has a certain Blocking finding."""
    cause_id: str = ""
    """This is empty if version 0.1.0 sent the finding."""
    starts_at: int = 0
    """For Alertmanager, this is the Unix time since which the alert has had its present labels."""

    @classmethod
    def of(cls, finding: Finding, *, digested: bool = False) -> "SentFinding":
        facts = finding.id, finding.rule, finding.verdict, finding.certain, *finding.victim.ref
        return cls(*facts, digested, is_urgent(finding), finding.cause_id)

    @property
    def victim(self) -> Ref:
        return Ref(self.kind, self.namespace, self.name, self.group)


def is_urgent(finding: Finding) -> bool:
    return finding.certain and finding.verdict is Verdict.BLOCKING


def first_that_fit(sent: list[SentFinding], max_bytes: int) -> list[SentFinding]:
    sizes = (_BYTES_BESIDE_NAMES + sum(map(len, (each.id, each.rule, each.cause_id, *each.victim))) for each in sent)
    return sent[: bisect_right(list(accumulate(sizes)), max_bytes)]


def migrated(
    sent: list[SentFinding], findings: Sequence[Finding], is_wanted: Callable[[Finding], bool]
) -> list[SentFinding]:
    """Replace what version 0.1.0 sent with the current findings that report the same shortages."""
    legacy = {each.id: each for each in sent if not each.cause_id}
    records = {key: LegacyRecord(each.victim, each.verdict.severity) for key, each in legacy.items()}
    migrations, replaced = match_legacy_records(records, findings)
    result = {each.id: each for each in sent if each.id not in replaced}
    for finding, keys, is_split_off in migrations:
        record = legacy[keys[0]]._replace(id=finding.id, rule=finding.rule, cause_id=finding.cause_id)
        if is_split_off:
            verdict = min(record.verdict, finding.verdict, key=lambda each: each.severity)
            record = record._replace(verdict=verdict, blocking=record.blocking and is_urgent(finding))
        if not is_split_off or is_wanted(finding):
            result.setdefault(finding.id, record)
    return list(result.values())


def shared_causes(sent: list[SentFinding], stored: Mapping[str, str], findings: Sequence[Finding]) -> dict[str, str]:
    """Return the causes that most of the sent findings share, by id. Stored wording is kept, which saves writes."""
    causes = {finding.cause_id: finding.cause for finding in findings} | dict(stored)
    commonest = Counter(each.cause_id for each in sent if causes.get(each.cause_id)).most_common(_MAX_SHARED_CAUSES)
    return {cause_id: causes[cause_id] for cause_id, number in commonest if number > 1}


class ReceiverState(Model):
    type: str
    since: datetime
    """This is when the receiver was first seen or when its last digest became due."""
    schedule: str
    """This holds the schedule and time zone from which `due` was computed."""
    due: datetime
    last_digest: datetime | None = None
    request: str = ""
    """This is a hash of the last audit-now value for which a digest was sent."""
    digests: int = 0
    """Counting the digests keeps their keys distinct when `since` has not changed."""
    immediate_alerts: int = 0
    sent: list[SentFinding] = Field(default_factory=list, alias="told")
    """The alias is the key in the released storage format."""
    causes: dict[str, str] = Field(default_factory=dict)
    """A digest names these causes once when their findings are resolved. The key is the cause's id."""


class AlertState(Model):
    version: Literal[1] = 1
    receivers: dict[str, ReceiverState] = Field(default_factory=dict)

    def dump(self) -> str:
        return self.model_dump_json(by_alias=True)

    @classmethod
    def load(cls, text: str | None) -> Self:
        """Parse the state. If it is unreadable, start again: one more baseline is better than no alerts."""
        if text:
            try:
                return cls.model_validate_json(text)
            except ValidationError as error:
                log.warning(
                    "cannot read the alert state, so the next digest is a baseline: %s", error.errors()[0]["msg"]
                )
        return cls()
