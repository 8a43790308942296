"""These models describe a Kubernetes label selector in a policy."""

from collections.abc import Mapping
from typing import Literal, Self

from pydantic import ConfigDict, Field, model_validator

from schedaudit.api.base import Settings
from schedaudit.api.validation import cel
from schedaudit.cluster.selectors import Requirement

_WRONG_VALUES = "In and NotIn need values; Exists and DoesNotExist take none"


class LabelRequirement(Settings):
    """A requirement is one condition on a label."""

    model_config = ConfigDict(
        json_schema_extra=cel(
            "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)", _WRONG_VALUES
        )
    )

    key: str
    """key is the label's key."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    """operator says how the label relates to the values."""
    values: list[str] = Field(default_factory=list)
    """values lists the values for In and NotIn."""

    @model_validator(mode="after")
    def _values_fit_operator(self) -> Self:
        if (self.operator in ("In", "NotIn")) != bool(self.values):
            raise ValueError(_WRONG_VALUES)
        return self


class LabelSelector(Settings):
    """A label selector matches if all of its conditions hold."""

    match_labels: dict[str, str] = Field(default_factory=dict)
    """matchLabels lists labels that must be present with these values."""
    match_expressions: list[LabelRequirement] = Field(default_factory=list, max_length=100)
    """matchExpressions lists further conditions that must all hold."""

    def __str__(self) -> str:
        expressions = (Requirement(each.key, each.operator, tuple(each.values)) for each in self.match_expressions)
        return ",".join([*(f"{key}={value}" for key, value in self.match_labels.items()), *map(str, expressions)])

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(labels.get(key) == value for key, value in self.match_labels.items()) and all(
            Requirement(r.key, r.operator, tuple(r.values)).matches(labels) for r in self.match_expressions
        )
