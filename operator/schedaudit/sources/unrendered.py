"""This module recognises what another tool turns into workloads, and says how to render it."""

import hashlib
import json
import shlex
from collections.abc import Iterator
from typing import Any

from schedaudit.api.findings import Location, Unrendered
from schedaudit.sources.parsing.documents import TypedDocument
from schedaudit.sources.parsing.tokens import MAX_INSPECTED_BYTES, VARIABLE
from schedaudit.text import listing

CHART, KUSTOMIZATION, TEMPLATE, VARIABLES = "Helm chart", "kustomization", "template", "manifest"
_CHECK = " | schedaudit check -"
_HELM = "helm template {name} CHART --values VALUES" + _CHECK
_COMMANDS = {
    CHART: "helm template {name}" + _CHECK,
    KUSTOMIZATION: "kustomize build {name}" + _CHECK,
    TEMPLATE: "",
    VARIABLES: "envsubst < {file}" + _CHECK,
    "HelmRelease.helm.toolkit.fluxcd.io": _HELM,
    "HelmRelease.helm.fluxcd.io": _HELM,
    "HelmChart.helm.cattle.io": _HELM,
    "Release.helm.crossplane.io": _HELM,
    "Kustomization.kustomize.toolkit.fluxcd.io": "flux build kustomization {name} --path {path}" + _CHECK,
    "Application.argoproj.io": "argocd app manifests {name}" + _CHECK,
    "ApplicationSet.argoproj.io": "argocd app manifests APPLICATION" + _CHECK,
    "Template.template.openshift.io": "oc process --local -f {file}" + _CHECK,
}
_REASONS = {
    KUSTOMIZATION: "the listed files were read as they are written, without patches",
    TEMPLATE: "another tool must first fill in the {{ }} expressions",
    VARIABLES: "a ${...} variable stands in a field that affects scheduling",
}
_NOT_RENDERED = "only rendered manifests can be"
_NOT_MODELLED = "the controller is not modelled, so its pods are audited only once they exist"

# An operator makes pods from these kinds even if their spec is empty. Other kinds are recognised by their fields.
_RUN_PODS = frozenset(
    {
        *("Alertmanager", "Prometheus", "PrometheusAgent", "ThanosRuler", "Grafana", "OpenTelemetryCollector"),
        *("VMAgent", "VMAlert", "VMCluster", "VMSingle", "LokiStack", "Jaeger", "Elasticsearch", "Kibana", "Keycloak"),
        *("Kafka", "KafkaConnect", "RabbitmqCluster", "Redis", "RedisCluster", "MariaDB", "postgresql"),
        *("CephCluster", "ArgoCD", "IstioOperator", "VirtualMachine", "InferenceService", "SparkApplication"),
        *("Workflow", "CronWorkflow", "PipelineRun", "TaskRun", "ClickHouseInstallation", "DatadogAgent"),
    }
)
_POD_FIELDS = frozenset(
    {"containers", "podTemplate", "replicas", "instances", "affinity", "tolerations", "topologySpreadConstraints"}
)
_VALUE_FIELDS = ("valueFiles", "valuesFiles", "valuesFrom", "substituteFrom")
# These have such fields, but describe machines, data, or rules about other pods.
_GROUPS_WITHOUT_PODS = (".k8s.io", "cluster.x-k8s.io", "machine.openshift.io", "kyverno.io", "gatekeeper.sh")
_KINDS_WITHOUT_PODS = ("Topic", "Stream", "Policy", "Template", "Class", "BlockPool", "Rule", "Task", "Pipeline")


def unrendered(kind: str, name: str, location: Location, path: str = "PATH", **fields: Any) -> Unrendered:
    """`kind` is one of this module's names for a file, or an object's kind and group."""
    command = _COMMANDS.get(kind, "").format(
        name=shlex.quote(name), file=shlex.quote(location.file), path=shlex.quote(path)
    )
    return Unrendered(kind=kind, name=name, location=location, command=command, **fields)


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()


def is_known_to_make_pods(api_version: str, kind: str) -> bool:
    group = api_version.rpartition("/")[0]
    return f"{kind}.{group}" in _COMMANDS or (kind in _RUN_PODS if "." in group else kind == "ReplicationController")


def unrendered_object(file: str, typed: TypedDocument) -> Unrendered | None:
    """Describe an object of a kind that is not modelled, if pods will be made from it."""
    group, data = typed.api_version.rpartition("/")[0], typed.document.data
    kind = f"{typed.kind}.{group}".rstrip(".")
    may_have_pods = "." in group and not (
        group.endswith(_GROUPS_WITHOUT_PODS) or typed.kind.endswith(_KINDS_WITHOUT_PODS)
    )
    is_known = is_known_to_make_pods(typed.api_version, typed.kind)
    if not (is_known or may_have_pods):
        return None
    body = json.loads(data) if len(data) <= MAX_INSPECTED_BYTES else {}
    if not (is_known or _describes_pods(body.get("spec"))):
        return None
    name = str(metadata.get("name", "")) if isinstance(metadata := body.get("metadata"), dict) else ""
    path = spec.get("path") if isinstance(spec := body.get("spec"), dict) else None
    written = json.dumps(body, sort_keys=True).encode() if body else data
    return unrendered(
        kind,
        name or "(unnamed)",
        Location(file=file, line=typed.document.line),
        str(path or "PATH"),
        digest=digest(written),
        value_sources=frozenset(_value_sources(spec)),
    )


def _value_sources(value: Any, is_source: bool = False, depth: int = 0) -> Iterator[str]:
    if isinstance(value, list) and depth < 8:
        for item in value:
            yield from _value_sources(item, is_source, depth + 1)
    elif isinstance(value, dict) and depth < 8:
        for key, item in value.items():
            yield from _value_sources(item, key in _VALUE_FIELDS or (is_source and key == "name"), depth + 1)
    elif isinstance(value, str) and is_source:  # A path is relative to a chart or a repository, which may be anywhere.
        yield "/".join(part for part in value.split("/") if part.strip(".") and not part.startswith("$"))


def _describes_pods(value: Any, depth: int = 0) -> bool:
    if isinstance(value, list):
        return any(_describes_pods(item, depth + 1) for item in value if depth < 8)
    if not isinstance(value, dict) or depth > 8:
        return False
    requests = value.get("requests") or value.get("limits")
    if not _POD_FIELDS.isdisjoint(value) or (isinstance(requests, dict) and requests.keys() & {"cpu", "memory"}):
        return True
    return any(_describes_pods(item, depth + 1) for item in value.values())


def variables_in(value: Any, skipped: tuple[str, ...]) -> Iterator[str]:
    """Yield each `${VARIABLE}` in an encoded object, except under the keys that are `skipped`."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from variables_in([key, item] if key not in skipped else None, skipped)
    elif isinstance(value, list):
        for item in value:
            yield from variables_in(item, skipped)
    elif isinstance(value, str):
        yield from VARIABLE.findall(value)


def warnings_about(found: list[Unrendered]) -> Iterator[str]:
    """Give one line for each kind, with the command for its first member."""
    by_kind: dict[str, list[Unrendered]] = {}
    for each in found:
        by_kind.setdefault(each.kind, []).append(each)
    for kind, (first, *others) in sorted(by_kind.items(), key=lambda entry: entry[0] == KUSTOMIZATION):
        noun, place = first.kind_without_group, first.location
        named = first.name + (f" ({place.file}:{place.line})" if place.line else "")
        if others:
            plural = f"{noun}s" if kind == CHART or kind in _REASONS else f"{noun} objects"
            what = f"{len(others) + 1:,} {plural}, {listing([named, *(each.name for each in others)])}, were"
        else:
            what = f"{named} was" if first.subject else f"the {noun} {named} was"
        reason = _REASONS.get(kind) or (_NOT_RENDERED if first.command else _NOT_MODELLED)
        advice = f". To check {'the first' if others else 'it'}, run: {first.command}" if first.command else ""
        yield f"{what} not {'applied' if kind == KUSTOMIZATION else 'judged'}: {reason}{advice}"
