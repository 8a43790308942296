"""This model holds the output of `capacity`."""

from pydantic import Field

from schedaudit.api.base import Model, ObjectRef
from schedaudit.api.findings import Finding


class CapacityResult(Model):
    subject: ObjectRef
    replicas: int
    """The workload wants this many replicas now."""
    more: int
    """This many more fit on the present nodes, without preemption, if the scheduler makes its likeliest choices."""
    at_least: int
    """This many more fit whichever nodes the scheduler picks."""
    is_cut: bool = False
    """The count stopped at `more`, although still more would fit."""
    next_replica: Finding | None = None
    """This says what stops the next replica."""
    notes: list[str] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
