"""A check finds what applying some manifests would add, worsen and resolve."""

from collections.abc import Iterable
from datetime import datetime

from schedaudit.api.findings import CheckResult, Verdict
from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.workloads.base import Controller
from schedaudit.engine.incremental.audit_run import AuditRun, AuditSettings
from schedaudit.engine.incremental.cache import AuditCache
from schedaudit.engine.synthetic_cluster import SyntheticCluster, fewest_nodes
from schedaudit.engine.verification.verifier import with_fixes
from schedaudit.errors import SourceError
from schedaudit.limits import DEFAULT_LIMITS, Limits
from schedaudit.rules.operations.unexplained_pending import UnexplainedPending
from schedaudit.snapshot.apply import apply_manifests
from schedaudit.snapshot.snapshot import ClusterObject, Snapshot


def check(
    snapshot: Snapshot,
    changes: Iterable[ClusterObject],
    policy: PolicySpec,
    now: datetime,
    *,
    limits: Limits = DEFAULT_LIMITS,
    cache: AuditCache | None = None,
) -> CheckResult:
    """Apply the changes to the snapshot, as `kubectl apply` would, and simulate their rollout."""
    changes = list(changes)
    for obj in changes:
        _refuse_stray_selector(obj)
    before = AuditRun.from_cache(snapshot, AuditSettings(policy, now, limits, cache or AuditCache()))
    after = before.after(apply_manifests(snapshot, changes))
    harmed, resolved = after.since(before)
    warnings = list(after.result.warnings)
    findings = with_fixes(harmed, after, warnings)
    changed, reported = {obj.ref for obj in changes}, {finding.id for finding in harmed}
    shortages = (f for f in after.result.findings if f.victim.ref in changed and f.verdict is not Verdict.POTENTIAL)
    remaining = [f for f in shortages if f.id not in reported and not f.waived and f.rule != UnexplainedPending.name]
    own = {"findings": findings, "mended": resolved, "remaining": remaining, "warnings": warnings, "awaiting_retry": []}
    waiting = [each for each in after.result.waiting if each.subject.ref in changed]
    return CheckResult(**dict(after.result) | own | {"waiting": waiting})


def _refuse_stray_selector(obj: ClusterObject) -> None:
    selector = obj.selector if isinstance(obj, Controller) and not obj.template_source else None
    if isinstance(obj, Controller) and selector and not selector.compile().matches(obj.template.metadata.labels):
        place = f"{obj.origin.file}:{obj.origin.line or 1}: " if obj.origin else ""
        problem = "spec.selector does not match the template's labels, so the API server will refuse it"
        raise SourceError(f"{place}{obj.ref}: {problem}")


def check_on_uniform_nodes(
    changes: Iterable[ClusterObject], policy: PolicySpec, now: datetime, *, nodes: int, zones: int = 1
) -> CheckResult:
    """Check the manifests without a cluster, on empty synthetic nodes that are made to suit them."""
    cluster = SyntheticCluster(changes)
    result = check(cluster.empty(nodes, zones), cluster.manifests, policy, now)
    result.warnings = [*cluster.warnings(nodes, zones), *result.warnings]
    result.fewest_nodes = fewest_nodes(cluster, zones, policy, now)
    return result
