"""Reads the facts of today's product. Each function in SURFACES has a file of the same name in data/."""

import inspect
import json
import shlex
from datetime import timedelta
from enum import Enum
from importlib import import_module

from prometheus_client import REGISTRY, Counter
from pydantic import BaseModel
from typer.main import get_command

from schedaudit.api.policy_status import PolicyStatus
from schedaudit.cli.main import app
from schedaudit.controller.alerts.message import Message
from schedaudit.controller.alerts.state import AlertState
from schedaudit.controller.common.metrics import PolicyCollector, PolicyMetrics, count_result
from schedaudit.controller.publish.status import StatusInput, next_status
from schedaudit.controller.webhook.handler import REVIEWS
from tests.released.helpers import PROJECT, ROOT, SNAPSHOTS, read, resolve, run
from tests.released.operating import NOW, audited, send_alerts, written_reports

UPPER_LIMITS = ("maximum", "maxLength", "maxItems", "maxProperties")
LOWER_LIMITS = ("minimum", "minLength", "minItems", "minProperties")
LIMITS = (*UPPER_LIMITS, *LOWER_LIMITS, "pattern", "x-kubernetes-validations")
_KEPT = ("format", "nullable", "x-kubernetes-list-type", "x-kubernetes-list-map-keys", "x-kubernetes-int-or-string")
_JSON_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer", float: "number"}


def fields(schema, path="$", definitions=None):
    """Flattens a JSON schema into the facts of each path."""
    definitions = schema.get("$defs", definitions)
    types, merged = set(), dict(schema)
    for option in schema.get("anyOf", [schema]):
        option = definitions[option["$ref"].rpartition("/")[2]] if "$ref" in option else option
        types.add(option.get("type", "any"))
        merged = option | merged
    facts = {"type": " or ".join(sorted(types)), "default": merged.get("default")}
    facts |= {key: merged[key] for key in (*_KEPT, "x-kubernetes-preserve-unknown-fields", "enum") if key in merged}
    if "const" in merged:
        facts["enum"] = [merged["const"]]
    limits = {key: merged[key] for key in (*LIMITS, "required") if key in merged}
    if "x-kubernetes-validations" in limits:
        limits["x-kubernetes-validations"] = [each["rule"] for each in limits["x-kubernetes-validations"]]
    found = {path: facts | ({"limits": limits} if limits else {})}
    children = {f".{name}": child for name, child in merged.get("properties", {}).items()}
    for step, child in (children | {"[]": merged.get("items"), ".*": merged.get("additionalProperties")}).items():
        if isinstance(child, dict):
            found |= fields(child, path + step, definitions)
    return found


def output_fields(model):
    found = fields(model.model_json_schema(mode="serialization"))
    return {path: {key: value for key, value in facts.items() if key != "limits"} for path, facts in found.items()}


def shape(*values):
    """The paths that occur in some JSON values, with the types other than null that each has."""
    found = {}

    def visit(value, path):
        found.setdefault(path, set()).update([] if value is None else [_JSON_TYPES[type(value)]])
        if isinstance(value, dict):
            for key, item in value.items():
                visit(item, f"{path}.*" if path.endswith((".scores", ".scores.*", ".reasons")) else f"{path}.{key}")
        elif isinstance(value, list) and not path.endswith(".patch"):  # RFC 6902 defines the operations.
            for item in value:
                visit(item, f"{path}[]")

    for value in values:
        visit(value, "$")
    return {path: {"type": " or ".join(sorted(types))} if types else {} for path, types in found.items()}


def commands():
    def parameter(each):
        limits, annotation = {"minimum": each.min, "maximum": each.max}, each.type_descriptor.annotation
        is_choice = inspect.isclass(annotation) and issubclass(annotation, Enum)
        facts = {
            "type": "choice" if is_choice else annotation.__name__,
            "default": each.default.value if isinstance(each.default, Enum) else each.default,
            "repeatable": each.multiple or each.nargs == -1,
            "limits": {key: value for key, value in limits.items() if value is not None},
        }
        if each.required:
            facts["limits"]["minItems"] = 1
        if each.param_type_name == "option":
            facts |= {"flags": [*each.opts, *each.secondary_opts], "takesValue": not each.is_flag}
        if each.envvar:
            facts["variable"] = each.envvar
        if is_choice:
            facts["choices"] = [choice.value for choice in annotation]
        if not each.type_descriptor.parameter_info.case_sensitive:
            facts["ignoresCase"] = True
        return facts

    def parameters(command):
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        found = {f"argument {number}": parameter(each) for number, each in enumerate(arguments, 1)}
        options = [each for each in command.params if each not in arguments]
        found |= {flag: parameter(each) for each in options for flag in each.opts if flag.startswith("--")}
        required = [name for name, facts in found.items() if "minItems" in facts["limits"]]
        return found | {"limits": {"required": required}}

    root = get_command(app)
    found = {"schedaudit": parameters(root)} | {name: parameters(each) for name, each in root.commands.items()}
    return found | {"console scripts": {name: callable(resolve(to)) for name, to in PROJECT["scripts"].items()}}


def outputs():
    def printed(form, *lines):
        return [json.loads(run(*shlex.split(line), "-o", form).stdout) for line in lines]

    cluster, policy = "-f stored/snapshots/conflicts.json", "--policy inputs/policy.yaml"
    audits = [f"audit {cluster} {policy}", "audit -f inputs/conflicts.yaml"]
    checks = [f"check inputs/change.yaml {cluster}", "check inputs/change.yaml --nodes 3"]
    explains = [f"explain deploy/{name} {cluster}" for name in ("healthy", "too-large", "foreign")]
    explains.append("explain deploy/urgent -f inputs/preemption.yaml")
    sarif = printed("sarif", *audits, *checks)
    results = [result for log in sarif for result in log["runs"][0]["results"]]
    return {
        "audit": shape(*printed("json", *audits)),
        "check": shape(*printed("json", *checks)),
        "explain": shape(*printed("json", *explains)),
        "rules": shape(*printed("json", "rules")),
        "snapshot": shape(json.loads(run("snapshot", "-f", "inputs/conflicts.yaml").stdout)),
        "sarif": shape(*sarif),
        "sarif values": {
            "version": sarif[0]["version"],
            "tool": sarif[0]["runs"][0]["tool"]["driver"]["name"],
            "levels": {result["properties"]["verdict"]: result["level"] for result in results},
            "fingerprints": {result["partialFingerprints"]["schedauditId/v1"]: result["ruleId"] for result in results},
        },
    }


def output_schemas():
    names = ("findings:AuditResult", "findings:CheckResult", "explanation:ExplainResult")
    return {name: output_fields(resolve(f"schedaudit.api.{name}")) for name in names}


def crds():
    found = {}
    for crd in (read(path) for path in sorted((ROOT / "crds").glob("*.yaml"))):
        spec = crd["spec"]
        facts = found[crd["metadata"]["name"]] = {key: spec[key] for key in ("group", "scope", "names")}
        for version in spec["versions"]:
            columns = version.get("additionalPrinterColumns", [])
            facts[version["name"]] = {
                "served": version["served"],
                "statusSubresource": "status" in version.get("subresources", {}),
                "selectableFields": {each["jsonPath"]: True for each in version.get("selectableFields", [])},
                "columns": {
                    each["name"]: [each["type"], each["jsonPath"], each.get("priority", 0)] for each in columns
                },
                "fields": fields(version["schema"]["openAPIV3Schema"]),
            }
    return found


def chart():
    folder = ROOT / "manifests/chart"
    return {
        "name": read(folder / "Chart.yaml")["name"],
        "values": read(folder / "values.yaml"),
        "fields": fields(read(folder / "values.schema.json")),
    }


def conditions():
    summary = audited()[1]
    empty = type(summary)(**vars(summary) | {"counts": type(summary.counts)()})
    cases = {
        "healthy": {},
        "nothing in scope": {"summary": empty, "scope_warnings": ["no such namespace"]},
        "invalid spec": {"invalid_spec": "cause"},
        "stale mirror": {"stale_cache": "cause"},
        "failed audit": {"failed_audit": "cause"},
        "refused write": {"refused_write": "cause"},
        "cut reports": {"cut_reports": 1},
        "failed delivery": {"failed_deliveries": {"hook": "cause"}},
    }
    statuses = {
        name: next_status(PolicyStatus(), StatusInput(generation=1, **{"summary": summary} | facts), NOW).to_wire()
        for name, facts in cases.items()
    }
    return {
        name: {each["type"]: [each["status"], each["reason"]] for each in status["conditions"]}
        for name, status in statuses.items()
    }


def reports():
    written = written_reports()
    metadata = {each["metadata"]["name"]: each["metadata"] for each in written}
    return {"metadata": metadata, "fields": shape(*written)}


def metrics():
    assert REVIEWS  # Importing it registers the admission webhook's metrics.
    summary = audited()[1]
    status = next_status(PolicyStatus(), StatusInput(generation=1, summary=summary, last_digest=NOW), NOW)
    counter = Counter("probe", "", ["resource", "result"], registry=None)
    with count_result(counter, "events"):
        pass
    counted = {each.labels["result"]: each.value for each in counter.collect()[0].samples if each.name == "probe_total"}
    found = {"result label": sorted(counted, key=counted.get, reverse=True)}
    # A metric with labels has no sample until it is used, so only its collector can name them.
    for name, collector in REGISTRY._names_to_collectors.items():
        if name.startswith("schedaudit_") and hasattr(collector, "_labelnames") and not name.endswith("_created"):
            found[name] = {"type": collector.describe()[0].type, "labels": sorted(collector._labelnames)}
    for family in PolicyCollector(
        lambda: [PolicyMetrics("default", status, {("Latent", "pod-slots"): 1}, 0)]
    ).collect():
        series = {" ".join(f"{k}={v}" for k, v in sorted(each.labels.items())): True for each in family.samples}
        found[family.name] = {"type": family.type, "series": series}
    return found


def alerts():
    findings = audited()[0]
    later = [finding for finding in findings if finding.rule != "request-too-large"]
    requests, state = [], AlertState()
    for minutes, (present, request) in enumerate([(findings, ""), (findings, "1"), (later, "2")]):
        sent, state = send_alerts(state, present, NOW + timedelta(minutes=minutes), request)
        requests += sent
    posted = [(headers, body) for headers, body in requests if isinstance(body, dict)]
    firing = [alert for _, body in requests if isinstance(body, list) for alert in body]
    return {
        "webhook": shape(*(body for _, body in posted)),
        "webhook schema": output_fields(Message),
        "webhook messages": [
            {key: body[key] for key in ("version", "type", "baseline", "cluster", "policy", "receiver")}
            | {"contentType": headers["Content-Type"], "keyIsInHeader": headers["Idempotency-Key"] == body["key"]}
            for headers, body in posted
        ],
        "alertmanager": shape(*firing),
        "alertmanager labels": {alert["labels"]["workload"]: alert["labels"] for alert in firing},
    }


def rules():
    return {"names": {"enum": [rule["name"] for rule in json.loads(run("rules", "-o", "json").stdout)["rules"]]}}


def finding_ids():
    def ids(path):
        done = run("audit", "-f", path, "--no-fixes", "-o", "json")
        return {
            each["id"]: "{rule} {group}/{kind} {namespace}/{name}".format(rule=each["rule"], **each["victim"])
            for each in json.loads(done.stdout)["findings"]
        }

    return {path.name: ids(path) for path in SNAPSHOTS}


def describe(thing):
    """The public side of a class or a function."""
    if inspect.isfunction(thing):
        parameters = inspect.signature(thing).parameters.values()
        return {
            each.name: {"kind": each.kind.name, "default": "none" if each.default is each.empty else repr(each.default)}
            | ({"position": number} if each.kind is each.POSITIONAL_OR_KEYWORD else {})
            for number, each in enumerate(parameters)
        }
    if issubclass(thing, Enum):
        return {member.name: member.value for member in thing}
    names = [name for name in dir(thing) if not name.startswith("_")]
    if issubclass(thing, BaseModel):
        names = [*thing.model_fields, *(name for name in names if not hasattr(BaseModel, name))]
    return {"attributes": {"enum": sorted(set(names))}}


def python():
    """Follows the import paths that the data file names, so that no rewriting of imports can change them."""
    found = {}
    for reference in read("data/python.json"):
        module, _, name = reference.partition(":")
        if hasattr(import_module(module), name):
            found[reference] = describe(resolve(reference))
    return found


def policy_spec():
    spec = resolve("schedaudit.api.policy:PolicySpec")
    return {
        "fields": fields(spec.model_json_schema()),
        "defaults": spec().to_wire(),
        "defaults within lists": spec.model_validate(read("inputs/policy.yaml")).to_wire(),
    }


SURFACES = {
    surface.__name__: surface
    for surface in (
        *(commands, outputs, output_schemas, crds, chart, conditions, reports),
        *(metrics, alerts, rules, finding_ids, python, policy_spec),
    )
}
