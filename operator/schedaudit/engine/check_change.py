"""This module checks a pull request: it applies and prunes, and accounts for the parts that it cannot judge."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import CheckResult
from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.kinds import makes_pods
from schedaudit.engine.check import compared
from schedaudit.engine.incremental.audit_run import AuditRun, AuditSettings
from schedaudit.engine.result_warnings import final_warnings
from schedaudit.engine.synthetic_cluster import SyntheticCluster, fewest_nodes
from schedaudit.errors import SourceError
from schedaudit.snapshot.apply import apply_manifests
from schedaudit.snapshot.change import Change, Manifests, is_kept
from schedaudit.snapshot.prune import pruned
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import WorkloadIndex
from schedaudit.text import listing


def check_on_cluster(snapshot: Snapshot, change: Change, policy: PolicySpec, now: datetime) -> CheckResult:
    before = _beside(snapshot, change.new)
    after = apply_manifests(before, change.objects)
    result = _result(before, pruned(after, change.deleted, f"{now:%Y-%m-%dT%H:%M:%SZ}"), change, policy, now)
    result.warnings[:0] = _namespace_hints(snapshot, change.new)
    return result


def check_on_uniform_nodes(
    change: Change, policy: PolicySpec, now: datetime, *, nodes: int, zones: int = 1
) -> CheckResult:
    """Check the manifests without a cluster, on empty synthetic nodes that are made to suit them."""
    cluster = SyntheticCluster([*change.objects, *filter(is_kept, change.dropped)], change.deleted)
    before = empty = _beside(cluster.empty(nodes, zones), change.new)
    if change.base:
        old = SyntheticCluster(change.base.snapshot.objects())
        before = _beside(old.empty(nodes, zones), change.base).apply(old.manifests)
    result = _result(before, apply_manifests(empty, cluster.manifests), change, policy, now)
    if result.workloads:
        result.warnings += cluster.warnings(nodes, zones)
        result.fewest_nodes = fewest_nodes(cluster, zones, policy, now)
    return result


def _beside(snapshot: Snapshot, manifests: Manifests) -> Snapshot:
    """Record that the manifests may hold objects that could not be read."""
    unrendered = snapshot.coverage.unrendered | manifests.snapshot.coverage.unrendered
    return snapshot.with_coverage(replace(snapshot.coverage, unrendered=unrendered))


def _result(before: Snapshot, after: Snapshot, change: Change, policy: PolicySpec, now: datetime) -> CheckResult:
    _refuse_deleted_namespace(change)
    result = compared(AuditRun.of(before, AuditSettings(policy, now)), after, change.objects, change.edited)
    read = change.new.snapshot.coverage
    result.changed_workloads += change.unjudged_workloads
    result.unjudged_reasons += [
        f"the {each.kind_without_group} {each.name}, or what it reads, has changed; run: {each.command}"
        for each in change.edited_unrendered
        if change.base and each.command
    ]
    result.unrendered, result.deleted = list(change.new.unrendered), list(map(ObjectRef.of, change.deleted))
    result.warnings = [*read.warnings, *_about_the_base(change, before), *final_warnings(result, policy, before, after)]
    result.passed_over = "; ".join(filter(None, (read.passed_over, result.passed_over)))
    for finding in result.findings:
        culprits = {each.ref[:3] for each in finding.culprits}
        if causes := [str(ref) for ref in change.deleted if ref[:3] in culprits]:
            finding.advice.insert(0, f"The change deletes {listing(causes)}; keep it until nothing needs it.")
    return result


def _refuse_deleted_namespace(change: Change) -> None:
    for namespace in change.deleted_namespaces:
        if kept := [str(obj.ref) for obj in change.objects if obj.namespace == namespace]:
            raise SourceError(
                f"the change deletes the Namespace {namespace}, but still has {listing(kept)}: "
                "a prune would delete everything in the namespace, and nothing could be created there again"
            )


def _about_the_base(change: Change, cluster: Snapshot) -> Iterator[str]:
    if change.base is None:
        return
    for namespace in change.deleted_namespaces:
        if workloads := [str(each.ref) for each in WorkloadIndex(cluster).in_namespace(namespace)]:
            yield f"deleting the Namespace {namespace} also deletes {listing(workloads, 10)}"
    if unreadable := change.base.snapshot.coverage.unreadable:
        yield f"the base could not all be read, so the change may delete more: {next(iter(unreadable.values()))}"
    elif not (change.base.snapshot.coverage.kinds or change.base.unrendered):
        yield "the base holds nothing about scheduling, so nothing is deleted"
    # The names of files differ between the two, so only objects can be matched.
    present = {(each.kind, each.name) for each in change.new.unrendered}
    gone = [
        each
        for each in change.base.unrendered
        if each.location.line and not each.subject and (each.kind, each.name) not in present
    ]
    if gone:
        names = listing(f"{each.kind_without_group} {each.name}" for each in gone)
        yield f"the change removes {names}; the deletion of what was made from that was not judged"
    if change.deleted and change.unjudged_workloads:
        yield "the objects that the change deletes may have moved into a part of it that is not rendered"


def _namespace_hints(cluster: Snapshot, manifests: Manifests) -> list[str]:
    if any(makes_pods(ref.kind) and cluster.get(*ref[:3]) for ref in manifests.without_namespace):
        return []  # The namespace is evidently the right one.
    meant: dict[str, list[str]] = {}
    for kind, namespace, name, _ in manifests.without_namespace:
        homes = [other for other in cluster.scopes if cluster.get(kind, other, name)]
        if len(homes) == 1 and homes != [namespace]:
            meant.setdefault(homes[0], []).append(f"{kind} {name}")
    put_in = manifests.without_namespace[0].namespace if meant else ""
    return [
        f"the manifests give no namespace for {listing(names)}, so the check used {put_in}, but the cluster has "
        f"{'them' if names[1:] else 'it'} only in {namespace}: did you mean -n {namespace}?"
        for namespace, names in meant.items()
    ]
