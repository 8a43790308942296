"""Writes crds/, docs/policy.md and the schema of the chart's default policy from the models: `make generate`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from schedaudit.api.crd import policy_crd, report_crd
from schedaudit.api.policy import PolicySpec
from schedaudit.api.policy_status import PolicyStatus
from schedaudit.api.trigger import Trigger
from schedaudit.rules import RULES
from scripts.generate_rbac import rbac_files

ROOT = Path(__file__).parent.parent
VALUES_SCHEMA = ROOT / "manifests" / "chart" / "values.schema.json"
NOTICE = "Generated from operator/schedaudit/api/ by `python -m scripts.generate_crds`. Do not edit."

POLICY_INTRODUCTION = """\
# AuditPolicy

An AuditPolicy says what to audit and whom to notify. It is cluster-scoped, and `spec: {}` audits everything with the
defaults below. `schedaudit audit --policy FILE` reads the same file. `kubectl explain auditpolicy.spec` shows this
reference too. [The operator](operator.md) describes what the operator does with a policy.

```yaml
apiVersion: schedaudit.io/v1alpha1
kind: AuditPolicy
metadata: {name: production}
spec:
  namespaces:
    selector:
      matchLabels: {tier: production}
  triggers: [now, restart, rollout, scale, drain]
  waivers:
    - {namespace: shop, name: legacy-*, reason: Retired in March, expires: "2030-04-01T00:00:00Z"}
  alerts:
    schedule: "0 2 * * *"
    timeZone: Asia/Shanghai
    receivers:
      - {name: ops, type: webhook, urlFrom: {name: ops-hook, key: url}}
```

Defaults are applied when the policy is read and never stored, so the object stays as you wrote it.
"""


def generated_files() -> dict[Path, str]:
    files = {
        ROOT / "crds" / f"{crd['spec']['names']['plural']}.yaml": f"# {NOTICE}\n"
        + yaml.safe_dump(json.loads(json.dumps(crd)), sort_keys=False, width=120)  # The round trip ends YAML anchors.
        for crd in (policy_crd(RULES), report_crd())
    }
    return files | rbac_files() | {ROOT / "docs" / "policy.md": _policy_page(), VALUES_SCHEMA: _values_schema()}


def _values_schema() -> str:
    """The schema as it is written by hand, but for the default policy's spec."""
    [version] = policy_crd(RULES)["spec"]["versions"]
    spec = _for_helm(version["schema"]["openAPIV3Schema"]["properties"]["spec"])
    schema = json.loads(VALUES_SCHEMA.read_text())
    schema["properties"]["defaultPolicy"]["properties"]["spec"] = {"$comment": NOTICE, "type": "object", **spec}
    return json.dumps(schema, indent=2) + "\n"


def _for_helm(field: dict[str, Any]) -> dict[str, Any]:
    """Only the names of fields: the API server judges their values."""
    if "properties" in field:
        properties = {name: _for_helm(inner) for name, inner in field["properties"].items()}
        return {"additionalProperties": False, "properties": properties}
    return {"items": items} if "items" in field and (items := _for_helm(field["items"])) else {}


def _policy_page() -> str:
    lines = [f"<!-- {NOTICE} -->", POLICY_INTRODUCTION]
    for title, schema, defaults in (
        ("spec", PolicySpec.model_json_schema(), PolicySpec().to_wire()),
        ("status", PolicyStatus.model_json_schema(), None),
    ):
        lines += [f"## `{title}`", "", "| Field | Type | Default | Meaning |", "|---|---|---|---|"]
        lines += [*_rows(schema, schema["$defs"], "", defaults), ""]
    return "\n".join(lines)


def _rows(schema: dict[str, Any], definitions: dict[str, Any], prefix: str, defaults: Any) -> Iterator[str]:
    for name, field in schema.get("properties", {}).items():
        field = _resolved(field, definitions)
        default = defaults.get(name, field.get("default")) if defaults is not None else None
        if name in schema.get("required", ()):
            shown = "required" if defaults is not None else ""
        else:
            shown = "" if default in (None, "", [], {}) or "properties" in field else f"`{json.dumps(default)}`"
        meaning = " ".join(field["description"].split()).replace("*", r"\*").replace("|", r"\|")
        yield f"| `{prefix}{name}` | {_type_name(field, definitions)} | {shown} | {meaning} |"
        inner_defaults = None if defaults is None else default if isinstance(default, dict) else {}
        if "items" in field:
            yield from _rows(_resolved(field["items"], definitions), definitions, f"{prefix}{name}[].", inner_defaults)
        else:
            yield from _rows(field, definitions, f"{prefix}{name}.", inner_defaults)


def _resolved(field: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    choices = [choice for choice in field.get("anyOf", ()) if choice.get("type") != "null"]
    if len(choices) == 1:  # A union of an integer and a string has no single type.
        field = choices[0] | field
    return definitions[field["$ref"].rpartition("/")[2]] | field if "$ref" in field else field


def _type_name(field: dict[str, Any], definitions: dict[str, Any]) -> str:
    if "enum" in field:
        return ", ".join(f"`{value}`" for value in field["enum"] if value != Trigger.SCENARIO)
    if "items" in field:
        return f"list of {_type_name(_resolved(field['items'], definitions), definitions)}"
    if field.get("format") == "date-time":
        return "time"
    return "map" if isinstance(field.get("additionalProperties"), dict) else field.get("type", "integer or string")


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text)
