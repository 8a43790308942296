"""This module reads an AuditPolicy or a KubeSchedulerConfiguration."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.kinds import KINDS
from schedaudit.cluster.workloads.base import Controller
from schedaudit.errors import FileError, SourceError
from schedaudit.sources.parsing.documents import read_values
from schedaudit.sources.parsing.line_numbers import line_of
from schedaudit.sources.parsing.streams import display_name
from schedaudit.sources.parsing.tokens import Document
from schedaudit.sources.unknown_fields import KIND_TYPO_SIMILARITY, nearest

_MODELLED_KINDS = [name for name, kind in KINDS.items() if kind.model is None or issubclass(kind.model, Controller)]


class InvalidPolicyError(SourceError):
    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}" if field else problem)
        self.field = field


def parse_policy_spec(spec: Mapping[str, Any], path: str = "spec") -> PolicySpec:
    # The API server drops null fields from a policy, so a file may have them too.
    pruned = json.loads(json.dumps(spec), object_hook=lambda obj: {k: v for k, v in obj.items() if v is not None})
    try:
        return PolicySpec.model_validate(pruned)
    except ValidationError as error:
        first = error.errors()[0]
        field = path + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in first["loc"])
        raise InvalidPolicyError(field.removeprefix("."), _problem(first)) from error


def read_policy(path: str) -> PolicySpec:
    """Read a file that holds exactly one AuditPolicy, perhaps among other objects, or a bare spec."""
    document, body = _read_single_object(path, "AuditPolicy", may_be_bare=True)
    try:
        return parse_policy_spec(body.get("spec") or {}) if "kind" in body else parse_policy_spec(body, "")
    except InvalidPolicyError as error:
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
    values = [(document, json.loads(document.data)) for document in read_values(path)]
    kinds = (kind, None) if may_be_bare else (kind,)
    found = [(document, body) for document, body in values if isinstance(body, dict) and body.get("kind") in kinds]
    if len(found) != 1:
        raise SourceError(f"{display_name(path)} must hold one {kind}, and holds {len(found) or 'none'}")
    return found[0]


def _problem(error: Mapping[str, Any]) -> str:
    if error["type"] != "extra_forbidden":
        return str(error["msg"]).removeprefix("Value error, ")
    schema = PolicySpec.model_json_schema()
    names = [name for model in (schema, *schema["$defs"].values()) for name in model.get("properties", ())]
    written = str(error["loc"][-1])
    if written in names:
        return "this field belongs elsewhere in the policy"
    meant = nearest(written, names)
    return "there is no such field" + (f"; did you mean {meant}?" if meant else "")
