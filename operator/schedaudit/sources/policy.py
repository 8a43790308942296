"""This module reads an AuditPolicy, a Scenario or a KubeSchedulerConfiguration."""

import json
import os
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from schedaudit.api.base import Settings
from schedaudit.api.policy import PolicySpec
from schedaudit.api.scenario import ScenarioSpec
from schedaudit.cluster.kinds import KINDS
from schedaudit.cluster.workloads.base import Controller
from schedaudit.errors import FileError, SourceError
from schedaudit.sources.parsing.documents import read_values
from schedaudit.sources.parsing.line_numbers import line_of
from schedaudit.sources.parsing.streams import display_name, read_chunks
from schedaudit.sources.parsing.tokens import Document
from schedaudit.sources.unknown_fields import KIND_TYPO_SIMILARITY, nearest
from schedaudit.text import listing

_MODELLED_KINDS = [name for name, kind in KINDS.items() if kind.model is None or issubclass(kind.model, Controller)]
_S = TypeVar("_S", bound=Settings)


class InvalidSpecError(SourceError):
    """A field of a policy or a scenario is not valid."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}" if field else problem)
        self.field = field


def parse_policy_spec(spec: Mapping[str, Any]) -> PolicySpec:
    return parse_spec(PolicySpec, spec)


def _without_nulls(value: Any, path: tuple[str, ...] = ()) -> Any:
    """The API server drops null fields, so a file may have them too. Only a new node's label gives null a meaning."""
    if isinstance(value, dict) and "steps" in path and path[-1] == "selector" and not any(value.values()):
        return value  # Without its nulls, a selector that was left unfinished would select every node.
    if isinstance(value, dict) and path[-2:] != ("with", "labels"):
        return {key: _without_nulls(item, (*path, key)) for key, item in value.items() if item is not None}
    return [_without_nulls(item, path) for item in value] if isinstance(value, list) else value


def parse_spec(model: type[_S], spec: Mapping[str, Any], path: str = "spec") -> _S:
    try:
        return model.model_validate(_without_nulls(spec))
    except ValidationError as error:
        first = error.errors()[0]
        field = path + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in first["loc"])
        raise InvalidSpecError(field.removeprefix("."), _problem(first, model)) from error


def read_policy(path: str) -> PolicySpec:
    """Read a file that holds exactly one AuditPolicy, perhaps among other objects, or a bare spec."""
    return _read_spec(path, "AuditPolicy", PolicySpec)


def read_scenario(path: str) -> ScenarioSpec:
    """Read a file that holds exactly one Scenario, or a bare spec. The paths in it start at its own folder."""
    spec = _read_spec(path, "Scenario", ScenarioSpec)
    for apply in filter(None, (step.apply for step in spec.steps)):
        apply.files = [os.path.normpath(os.path.join(os.path.dirname(path), each)) for each in apply.files]
    return spec


def _read_spec(path: str, kind: str, model: type[_S]) -> _S:
    document, body = _read_single_object(path, kind, may_be_bare=True)
    try:
        return parse_spec(model, body.get("spec") or {}) if "kind" in body else parse_spec(model, body, "")
    except InvalidSpecError as error:
        raise FileError(display_name(path), line_of(document, error.field), str(error)) from error


def kind_warnings(spec: PolicySpec) -> list[str]:
    """Warn about the kinds that look misspelled. Any other unknown kind may belong to a third-party controller."""
    meant = {kind: nearest(kind, _MODELLED_KINDS, KIND_TYPO_SIMILARITY) for kind in spec.workloads.kinds}
    return [
        f"spec.workloads.kinds: {kind!r} looks misspelled; "
        + (f"did you mean {near}?" if near else "a kind begins with a capital")
        for kind, near in meant.items()
        if near != kind and (near or not kind[:1].isupper())
    ]


def read_scheduler_configuration(path: str) -> dict[str, Any]:
    return _read_single_object(path, "KubeSchedulerConfiguration", may_be_bare=False)[1]


def _read_single_object(path: str, kind: str, *, may_be_bare: bool) -> tuple[Document, dict[str, Any]]:
    values = [(document, json.loads(document.data)) for document in read_values(display_name(path), read_chunks(path))]
    kinds = (kind, None) if may_be_bare else (kind,)
    found = [(document, body) for document, body in values if isinstance(body, dict) and body.get("kind") in kinds]
    if len(found) != 1:
        others = dict.fromkeys(repr(body["kind"]) for _, body in values if isinstance(body, dict) and "kind" in body)
        instead = f"; it has the kind {listing(list(others))}" if others and not found else ""
        raise SourceError(f"{display_name(path)} must hold one {kind}, and holds {len(found) or 'none'}{instead}")
    return found[0]


def _problem(error: Mapping[str, Any], model: type[Settings]) -> str:
    if error["type"] == "literal_error":
        return (
            f"{error['input']!r} is not one of {error['ctx']['expected']}"
            if model is ScenarioSpec
            else str(error["msg"])
        )
    if error["type"] != "extra_forbidden":
        return str(error["msg"]).removeprefix("Value error, ")
    schema = model.model_json_schema()
    names = [name for part in (schema, *schema["$defs"].values()) for name in part.get("properties", ())]
    written = str(error["loc"][-1])
    if written in names:
        return f"this field belongs elsewhere in the {'policy' if model is PolicySpec else 'scenario'}"
    meant = nearest(written, names)
    return "there is no such field" + (f"; did you mean {meant}?" if meant else "")
