"""A check finds what applying some manifests would add, worsen and resolve."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from schedaudit.api.findings import CheckResult, Verdict
from schedaudit.api.policy import PolicySpec
from schedaudit.api.trigger import Trigger
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.workloads.base import Controller
from schedaudit.engine.incremental.audit_run import AuditRun, AuditSettings
from schedaudit.engine.incremental.cache import AuditCache
from schedaudit.engine.verification.fix_search import with_fixes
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
    before = AuditRun.from_cache(snapshot, AuditSettings(policy, now, limits, cache or AuditCache()))
    return compared(before, apply_manifests(snapshot, changes), changes, {obj.ref for obj in changes})


def compared(before: AuditRun, snapshot: Snapshot, changes: list[ClusterObject], edited: set[Ref]) -> CheckResult:
    """Compare a snapshot that has the changes with the audit of one that does not. `edited` are those that count."""
    for obj in changes:
        _refuse_stray_selector(obj)
    changed = {obj.ref for obj in changes}
    after = _after(before, snapshot, changed)
    harmed, resolved = after.since(before)
    warnings = list(after.result.warnings)
    findings = with_fixes(harmed, after, warnings)
    reported = {finding.id for finding in harmed}
    shortages = (f for f in after.result.findings if f.victim.ref in changed and f.verdict is not Verdict.POTENTIAL)
    remaining = [f for f in shortages if f.id not in reported and not f.waived and f.rule != UnexplainedPending.name]
    own = {"findings": findings, "mended": resolved, "remaining": remaining, "warnings": warnings, "awaiting_retry": []}
    waiting = [each for each in after.result.waiting if each.subject.ref in changed]
    workloads = {ref for ref in edited if ref in after.in_scope.get(ref.namespace, ())}
    skipped = (each for each in after.result.skipped if each.trigger in (None, Trigger.NOW))
    unjudged = {each.subject.ref: each.reason for each in skipped if each.subject.ref in workloads}
    return CheckResult(
        **dict(after.result) | own | {"waiting": waiting},
        changed_workloads=len(workloads),
        changed_judged=len(workloads) - len(unjudged),
        unjudged_reasons=[f"{ref}: {reason}" for ref, reason in unjudged.items()],
    )


def _after(before: AuditRun, snapshot: Snapshot, changed: set[Ref]) -> AuditRun:
    """What was already short is diagnosed again only if it gets worse, or if fixes are to be tried."""
    settings, blocking = before.settings, (f for f in before.result.findings if f.verdict is Verdict.BLOCKING)
    known = frozenset(finding.victim.ref for finding in blocking if finding.missing_pods) - changed
    if known and settings.limits.share_results and not settings.policy.suggest_fixes:
        after = replace(before, settings=replace(settings, undiagnosed=known)).after(snapshot)
        if known.isdisjoint(finding.victim.ref for finding in after.since(before).harmed):
            return after
    return before.after(snapshot)


def _refuse_stray_selector(obj: ClusterObject) -> None:
    selector = obj.selector if isinstance(obj, Controller) and not obj.template_source else None
    if isinstance(obj, Controller) and selector and not selector.compile().matches(obj.template.metadata.labels):
        place = f"{obj.origin.file}:{obj.origin.line or 1}: " if obj.origin else ""
        problem = "spec.selector does not match the template's labels, so the API server will refuse it"
        raise SourceError(f"{place}{obj.ref}: {problem}")
