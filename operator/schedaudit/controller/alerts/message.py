"""A digest or an immediate alert. As JSON, this is the webhook's payload."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal, Self

from pydantic import Field

from schedaudit.api.base import Model, ObjectRef
from schedaudit.api.findings import Finding, Verdict


class Resolved(Model):
    """A finding that the receiver was told of, and that has ended."""

    id: str
    rule: str
    verdict: Verdict
    """The verdict that it had."""
    victim: ObjectRef
    remains: Verdict | None = None
    """Set where the finding lives on, under a milder verdict that this receiver does not take."""


class Counts(Model):
    """How many findings there are, whether or not the lists had room for them."""

    new: int = 0
    open: int = 0
    resolved: int = 0


class Message(Model):
    version: Literal[1] = 1
    type: Literal["digest", "immediate"]
    key: str
    """The same for every attempt to deliver this message, across restarts."""
    cluster: str
    policy: str
    receiver: str
    time: datetime
    baseline: bool = False
    """Whether this is the receiver's first digest, to which everything is new."""
    judged: int
    workloads: int
    problem: str = ""
    waiting: int = 0
    """How many further findings have not yet lasted the grace period."""
    counts: Counts = Field(default_factory=Counts)
    new: list[Finding] = Field(default_factory=list)
    open: list[Finding] = Field(default_factory=list)
    resolved: list[Resolved] = Field(default_factory=list)

    def listing(self, new: list[Finding], still_open: list[Finding], resolved: list[Resolved]) -> Self:
        counts = Counts(new=len(new), open=len(still_open), resolved=len(resolved))
        return self.model_copy(update={"counts": counts, "new": new, "open": still_open, "resolved": resolved})

    def shortened(self, most: int, fits: Callable[[Self], bool]) -> Self:
        """With at most `most` entries in each list, and fewer until it fits. New findings are the last to go."""
        lengths = {name: min(most, len(getattr(self, name))) for name in ("open", "resolved", "new")}
        while True:
            message = self.model_copy(update={name: getattr(self, name)[:length] for name, length in lengths.items()})
            longest = max(lengths, key=lambda name: lengths[name] / (3 if name == "new" else 1))
            if not lengths[longest] or fits(message):
                return message
            lengths[longest] -= 1 + lengths[longest] // 10
