"""This module is the Python API, which the commands use too."""

import os
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Any

from schedaudit.api.capacity import CapacityResult
from schedaudit.api.explanation import ExplainResult
from schedaudit.api.findings import AuditResult
from schedaudit.api.policy import PolicySpec
from schedaudit.api.scenario import ScenarioSpec
from schedaudit.api.scenario_result import ScenarioResult
from schedaudit.api.trigger import AUDIT_TRIGGERS, Trigger
from schedaudit.engine.audit import audit as audit_snapshot
from schedaudit.engine.explain import explain as explain_subject
from schedaudit.engine.result_warnings import final_warnings
from schedaudit.engine.subject import workload_named
from schedaudit.errors import SourceError
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import WorkloadIndex
from schedaudit.sources.files import read_files, read_manifests
from schedaudit.sources.policy import parse_spec, read_policy, read_scenario
from schedaudit.sources.resource_name import find_subject, node_named
from schedaudit.sources.unknown_fields import nearest

FilePath = str | os.PathLike[str]


def load(
    *paths: FilePath, namespace: str | None = None, kubeconfig: FilePath | None = None, context: str | None = None
) -> Snapshot:
    """Read files, folders, archives or "-", or the kubeconfig's cluster if there is no path.

    `namespace` applies to manifests that name none. Bad input raises SourceError.
    """
    if paths:
        return read_files([os.fspath(path) for path in paths], namespace or "default")
    # The Kubernetes client takes a third of a second to load.
    from schedaudit.sources.live import read_cluster

    return read_cluster(os.fspath(kubeconfig) if kubeconfig else None, context)


def audit(
    snapshot: Snapshot,
    *,
    policy: PolicySpec | FilePath | None = None,
    triggers: Iterable[str] | None = None,
    namespace: str | None = None,
    progress: Callable[[int, int], None] | None = None,
    subject: str | None = None,
) -> AuditResult:
    """Judge every workload, those of one namespace, or the one that `subject` names as KIND/NAME.

    `triggers` replaces the policy's triggers.
    """
    now = datetime.now(UTC)
    spec = resolve_policy(policy, triggers, None if subject else namespace)
    victims = (
        [workload_named(find_subject(snapshot, subject, namespace), WorkloadIndex(snapshot)).ref] if subject else None
    )
    result = audit_snapshot(snapshot, spec, now, victims, progress=progress)
    if victims and not result.workloads:
        raise SourceError(f"the policy does not include {victims[0]}")
    result.warnings = final_warnings(result, spec, snapshot)
    return result


def explain(
    snapshot: Snapshot,
    subject: str | None = None,
    *,
    policy: PolicySpec | FilePath | None = None,
    namespace: str | None = None,
) -> ExplainResult:
    """Explain a pod, workload or node, written KIND/NAME, or every unscheduled pod if there is no subject."""
    spec = resolve_policy(policy, namespace=None if subject else namespace)
    if node := node_named(subject or ""):
        from schedaudit.engine.explain_node import explain_node

        return explain_node(snapshot, spec, node, datetime.now(UTC))
    ref = find_subject(snapshot, subject, namespace) if subject else None
    return explain_subject(snapshot, spec, ref, audit_time=datetime.now(UTC))


def simulate(
    snapshot: Snapshot,
    scenario: ScenarioSpec | Mapping[str, Any] | FilePath,
    *,
    policy: PolicySpec | FilePath | None = None,
    namespace: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> ScenarioResult:
    """Play a Scenario, given as a file or as its spec, such as `{"steps": [{"removeNodes": {"names": ["a"]}}]}`.

    `namespace` limits the findings, and applies to the manifests that name none.
    """
    from schedaudit.engine.simulate import simulate as play

    if isinstance(scenario, Mapping):
        scenario = parse_spec(ScenarioSpec, scenario.get("spec", scenario), "")
    elif not isinstance(scenario, ScenarioSpec):
        scenario = read_scenario(os.fspath(scenario))
    if namespace and namespace not in snapshot.scopes and not any(step.apply for step in scenario.steps):
        close = nearest(namespace, list(snapshot.scopes), 0.6)
        raise SourceError(f"there is no namespace {namespace}" + (f"; did you mean {close}?" if close else ""))
    applied = {each.model_dump_json(): each for each in (step.apply for step in scenario.steps) if each}
    read = {
        key: read_manifests(each.files, each.namespace or namespace or "default").snapshot
        for key, each in applied.items()
    }
    result = play(
        snapshot,
        scenario,
        resolve_policy(policy, namespace=namespace),
        datetime.now(UTC),
        manifests=lambda step: list(read[step.model_dump_json()].objects()),
        progress=progress,
    )
    result.warnings[:0] = (warning for files in read.values() for warning in files.coverage.warnings)
    return result


def capacity(
    snapshot: Snapshot, subject: str, *, policy: PolicySpec | FilePath | None = None, namespace: str | None = None
) -> CapacityResult:
    """Count how many more replicas of the workload KIND/NAME fit, and say what stops the next one."""
    from schedaudit.engine.capacity import capacity as count_replicas

    return count_replicas(
        snapshot, resolve_policy(policy), find_subject(snapshot, subject, namespace), datetime.now(UTC)
    )


def resolve_policy(
    policy: PolicySpec | FilePath | None, triggers: Iterable[str] | None = None, namespace: str | None = None
) -> PolicySpec:
    if not isinstance(policy, PolicySpec):
        policy = PolicySpec() if policy is None else read_policy(os.fspath(policy))
    spec = policy.model_copy(deep=True)
    if triggers is not None:
        spec.triggers = _parse_triggers([triggers] if isinstance(triggers, str) else triggers)
    if namespace:
        if not any(fnmatchcase(namespace, pattern) for pattern in spec.namespaces.include or ["*"]):
            raise SourceError(f"the policy does not include the namespace {namespace}")
        spec.namespaces.include = [namespace]
    return spec


def _parse_triggers(lists: Iterable[str]) -> list[Trigger]:
    words = {word.strip().lower() for text in lists for word in text.split(",")} - {""}
    if unknown := words - {"all", *AUDIT_TRIGGERS}:
        raise SourceError(f"there is no trigger {min(unknown)!r}; choose from all, {', '.join(AUDIT_TRIGGERS)}")
    return [trigger for trigger in AUDIT_TRIGGERS if words & {"all", trigger} or trigger is Trigger.NOW]
