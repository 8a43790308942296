"""This module builds the CustomResourceDefinitions of AuditPolicy and AuditReport."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from schedaudit.api.base import Settings
from schedaudit.api.policy import PolicySpec
from schedaudit.api.policy_status import PolicyStatus
from schedaudit.api.report import ReportStatus
from schedaudit.api.trigger import Trigger
from schedaudit.api.validation import cel

GROUP = "schedaudit.io"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
Schema = dict[str, Any]

# The API server would store a default in each object, which GitOps tools then see as drift.
_DROPPED = frozenset({"title", "default", "$defs", "examples", "writeOnly"})


def policy_crd(rule_names: Iterable[str]) -> dict[str, Any]:
    spec = structural_schema(PolicySpec)
    rules = spec["properties"]["rules"]["properties"]
    names = sorted(rule_names)
    for field, allowed in {"include": names, "exclude": names, "potential": ["*", *names]}.items():
        rules[field]["items"]["enum"] = list(allowed)
    spec["properties"]["triggers"]["items"]["enum"].remove(Trigger.SCENARIO)
    ready = '.status.conditions[?(@.type=="Ready")]'
    return _crd(
        {"kind": "AuditPolicy", "plural": "auditpolicies", "singular": "auditpolicy"},
        scope="Cluster",
        schema={
            "description": "An AuditPolicy says what to audit and whom to notify. An empty spec audits everything.",
            **cel(
                "size(self.metadata.name) <= 63", "the name labels the reports, so it may have 63 characters at most"
            ),
        },
        parts={"spec": spec, "status": structural_schema(PolicyStatus)},
        columns=[
            _column("Ready", "string", f"{ready}.status"),
            _column("Blocking", "integer", ".status.counts.blocking"),
            _column("Latent", "integer", ".status.counts.latent"),
            _column("Potential", "integer", ".status.counts.potential"),
            _column("Skipped", "integer", ".status.counts.skipped"),
            _column("Last audit", "date", ".status.lastAuditTime"),
            _column("Message", "string", f"{ready}.message", wide=True),
        ],
        subresources={"status": {}},
    )


def report_crd() -> dict[str, Any]:
    # There is no status subresource, so that one write creates the whole report.
    return _crd(
        {"kind": "AuditReport", "plural": "auditreports", "singular": "auditreport"},
        scope="Namespaced",
        schema={"description": "An AuditReport lists one workload's scheduling conflicts. The operator manages it."},
        parts={"status": structural_schema(ReportStatus)},
        columns=[
            _column("Verdict", "string", ".status.headline.shownVerdict"),
            _column("Trigger", "string", ".status.headline.trigger"),
            _column("Missing", "integer", ".status.headline.missingPods"),
            _column("Rule", "string", ".status.headline.rule"),
            _column("Culprit", "string", ".status.headline.culprit"),
            _column("Certain", "boolean", ".status.headline.certain", wide=True),
            _column("Waived", "boolean", ".status.headline.waived", wide=True),
            _column("Policy", "string", ".status.policy", wide=True),
            _column("Summary", "string", ".status.headline.summary", wide=True),
            _column("Impact", "string", ".status.headline.impact", wide=True),
        ],
    )


def _column(name: str, value_type: str, path: str, *, wide: bool = False) -> dict[str, Any]:
    return {"name": name, "type": value_type, "jsonPath": path} | ({"priority": 1} if wide else {})


def _crd(
    names: dict[str, str],
    *,
    scope: str,
    schema: Schema,
    parts: dict[str, Schema],
    columns: list[dict[str, Any]],
    **version_fields: Any,
) -> dict[str, Any]:
    header = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": {"type": "object"}}
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "additionalPrinterColumns": [*columns, _column("Age", "date", ".metadata.creationTimestamp")],
        **version_fields,
        "schema": {"openAPIV3Schema": {"type": "object", **schema, "properties": header | parts}},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{names['plural']}.{GROUP}", "labels": {"app.kubernetes.io/name": "schedaudit"}},
        "spec": {
            "group": GROUP,
            "names": {**names, "listKind": f"{names['kind']}List", "categories": ["schedaudit"]},
            "scope": scope,
            "versions": [version],
        },
    }


def structural_schema(model: type[BaseModel]) -> Schema:
    """Convert a model's JSON Schema into the structural schema that a CustomResourceDefinition needs."""
    schema = model.model_json_schema(by_alias=True)
    return _convert(schema, schema.get("$defs", {}), issubclass(model, Settings))


def _convert(schema: Schema, definitions: dict[str, Schema], is_written_by_users: bool) -> Schema:
    if "$ref" in schema:
        return _convert(
            definitions[schema["$ref"].rpartition("/")[2]] | _without(schema, "$ref"), definitions, is_written_by_users
        )
    if "anyOf" in schema:
        return _convert(_merge_choices(schema["anyOf"]) | _without(schema, "anyOf"), definitions, is_written_by_users)
    result = {key: value for key, value in schema.items() if key not in _DROPPED}
    if "description" in schema:
        result["description"] = " ".join(schema["description"].split())
    if "const" in schema:
        result["enum"] = [result.pop("const")]
    if result.get("nullable") and "enum" in result:
        # The API server rejects null for an enum, even if the enum lists it.
        choices = result.pop("enum")
        if is_written_by_users:
            result["pattern"] = f"^({'|'.join(choices)})$"
    if "items" in schema:
        result["items"] = _convert(schema["items"], definitions, is_written_by_users)
    if "properties" in schema:
        result["properties"] = {
            name: _convert(field, definitions, is_written_by_users) for name, field in schema["properties"].items()
        }
    values = result.pop("additionalProperties", None)
    if values is True:
        result["x-kubernetes-preserve-unknown-fields"] = True
    elif values:
        result["additionalProperties"] = _convert(values, definitions, is_written_by_users)
    return result


def _merge_choices(choices: list[Schema]) -> Schema:
    present = [choice for choice in choices if choice.get("type") != "null"]
    nullable = {"nullable": True} if len(present) < len(choices) else {}
    if len(present) == 1:
        return present[0] | nullable
    if {choice.get("type") for choice in present} == {"integer", "string"}:
        return {"x-kubernetes-int-or-string": True} | nullable
    raise ValueError(f"a structural schema cannot express the union {choices}")


def _without(schema: Schema, key: str) -> Schema:
    return {name: value for name, value in schema.items() if name != key}
