"""A Kubernetes label selector, as a policy writes it."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from schedaudit.api.base import Settings
from schedaudit.cluster.selectors import Requirement


class LabelRequirement(Settings):
    """One condition on a label."""

    key: str
    """The label's key."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    """How the label relates to the values."""
    values: list[str] = Field(default_factory=list)
    """The values, for In and NotIn."""


class LabelSelector(Settings):
    """Conditions on labels, all of which must hold."""

    match_labels: dict[str, str] = Field(default_factory=dict)
    """Labels that must be present with these values."""
    match_expressions: list[LabelRequirement] = Field(default_factory=list)
    """Further conditions."""

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(labels.get(key) == value for key, value in self.match_labels.items()) and all(
            Requirement(r.key, r.operator, tuple(r.values)).matches(labels) for r in self.match_expressions
        )
