"""What each receiver has been told: the part of the alerts that survives a restart."""

import logging
from collections.abc import Iterable
from datetime import datetime
from typing import Literal, NamedTuple, Self

from pydantic import Field, ValidationError

from schedaudit.api.base import Model
from schedaudit.api.findings import Finding, Verdict
from schedaudit.cluster.meta import Ref

log = logging.getLogger(__name__)

TOLD_BYTES = 280_000
"""The room in the state for told findings, shared evenly among a policy's receivers."""
_BYTES_BESIDE_NAMES = 56


class Told(NamedTuple):
    """A finding that a receiver knows of. Stored as a JSON array, so new fields go last, with a default."""

    id: str
    rule: str
    verdict: Verdict
    certain: bool
    kind: str
    namespace: str
    name: str
    group: str
    digested: bool = False
    """Whether a digest has listed it, at this verdict or a worse one."""
    blocking: bool = False
    """Whether the receiver knows that the victim is certainly short now."""

    @classmethod
    def of(cls, finding: Finding, *, digested: bool = False) -> "Told":
        victim = finding.victim
        names = (victim.kind, victim.namespace, victim.name, victim.group)
        return cls(finding.id, finding.rule, finding.verdict, finding.certain, *names, digested, is_urgent(finding))

    @property
    def victim(self) -> Ref:
        return Ref(self.kind, self.namespace, self.name, self.group)


def is_urgent(finding: Finding) -> bool:
    return finding.certain and finding.verdict is Verdict.BLOCKING


def fitting(told: Iterable[Told], room: int) -> list[Told]:
    """The first of them, as many as can be stored in `room` bytes."""
    kept = []
    for one in told:
        room -= _BYTES_BESIDE_NAMES + len(one.id + one.rule + one.kind + one.namespace + one.name + one.group)
        if room < 0:
            break
        kept.append(one)
    return kept


class ReceiverState(Model):
    type: str
    since: datetime
    """When the receiver was first seen, or its last digest fell due."""
    schedule: str
    """The schedule and zone from which `due` was worked out."""
    due: datetime
    last_digest: datetime | None = None
    request: str = ""
    """A hash of the last request for a digest that was answered."""
    digests: int = 0
    """How many were sent. It keeps their keys apart where `since` has not moved."""
    immediate_alerts: int = 0
    told: list[Told] = Field(default_factory=list)


class AlertState(Model):
    version: Literal[1] = 1
    receivers: dict[str, ReceiverState] = Field(default_factory=dict)

    def dump(self) -> str:
        return self.model_dump_json(by_alias=True)

    @classmethod
    def load(cls, text: str | None) -> Self:
        """Unreadable state costs one more baseline, which is better than no alerts at all."""
        if text:
            try:
                return cls.model_validate_json(text)
            except ValidationError as error:
                log.warning("Cannot read what was sent before, so digests start anew: %s", error.errors()[0]["msg"])
        return cls()
