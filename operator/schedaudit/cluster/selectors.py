"""This module defines label selectors and node selectors."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal

from schedaudit.cluster.meta import ApiStruct, Value

Labels = Mapping[str, str]
_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")


def as_integer(text: str) -> int | None:
    return int(text) if _INTEGER.fullmatch(text) else None


class Requirement(Value, frozen=True, order=True):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    values: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.operator in ("Exists", "DoesNotExist"):
            if self.values:
                raise ValueError(f"operator {self.operator} takes no values")
        elif not self.values:
            raise ValueError(f"operator {self.operator} needs a value")
        elif self.operator in ("Gt", "Lt") and len(self.values) > 1:
            raise ValueError(f"operator {self.operator} takes exactly one value")

    def matches(self, labels: Labels) -> bool:
        return self.accepts(labels.get(self.key))

    def accepts(self, value: str | None) -> bool:
        """Return whether a label with this value, or a missing label (None), meets the requirement."""
        operator = self.operator
        if operator == "In":
            return value in self.values
        if operator == "NotIn":
            return value not in self.values
        if operator in ("Exists", "DoesNotExist"):
            return (value is not None) == (operator == "Exists")
        actual, bound = as_integer(value or ""), as_integer(self.values[0])
        if actual is None or bound is None:
            return False
        return actual > bound if operator == "Gt" else actual < bound

    def __str__(self) -> str:
        if not self.values:
            return self.key if self.operator == "Exists" else f"!{self.key}"
        if len(self.values) == 1:
            sign = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}[self.operator]
            return f"{self.key}{sign}{self.values[0]}"
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


class Selector(Value, frozen=True, cache_hash=True):
    """All the requirements must hold, so an empty selector matches everything. Their order is canonical."""

    requirements: tuple[Requirement, ...] = ()

    @staticmethod
    def of(labels: Labels, more: tuple[Requirement, ...] = ()) -> "Selector":
        return _selector(tuple(labels.items()), more)

    def matches(self, labels: Labels) -> bool:
        for requirement in self.requirements:  # noqa: SIM110 (a hot path, where all() costs twice as much)
            if not requirement.accepts(labels.get(requirement.key)):
                return False
        return True

    @property
    def is_contradictory(self) -> bool:
        """This is true if no labels can meet all the requirements."""
        for key in {requirement.key for requirement in self.requirements}:
            on_key = [requirement for requirement in self.requirements if requirement.key == key]
            values = (None, "\0", *(value for requirement in on_key for value in requirement.values))
            if not any(all(requirement.accepts(value) for requirement in on_key) for value in values):
                return True
        return False

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements)) or "any labels"


@lru_cache(maxsize=16384)
def _selector(labels: tuple[tuple[str, str], ...], more: tuple[Requirement, ...]) -> Selector:
    equalities = [Requirement(key, "In", (value,)) for key, value in labels]
    return Selector(tuple(sorted({*equalities, *more} if more else equalities)))


class LabelSelector(ApiStruct):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()

    def __post_init__(self) -> None:
        for requirement in self.match_expressions:
            if requirement.operator in ("Gt", "Lt"):
                raise ValueError(f"operator {requirement.operator} is valid for nodes only")

    def compile(self) -> Selector:
        return Selector.of(self.match_labels, self.match_expressions)


class NodeSelectorTerm(Value, frozen=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()

    def __str__(self) -> str:
        return ",".join(map(str, self.match_expressions + self.match_fields)) or "an empty term"


class NodeSelector(Value, frozen=True):
    """One of the terms must hold. An empty term matches nothing."""

    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()

    @staticmethod
    def naming(node: str) -> "NodeSelector":
        return NodeSelector((NodeSelectorTerm(match_fields=(Requirement("metadata.name", "In", (node,)),)),))

    def named_nodes(self) -> set[str] | None:
        """Return the only nodes that can match, or None unless every term names nodes."""
        names: set[str] = set()
        for term in self.node_selector_terms:
            lists = [set(r.values) for r in term.match_fields if r.key == "metadata.name" and r.operator == "In"]
            if not lists:
                return None
            names |= set.intersection(*lists)
        return names if self.node_selector_terms else None

    def __str__(self) -> str:
        return " or ".join(map(str, self.node_selector_terms))
