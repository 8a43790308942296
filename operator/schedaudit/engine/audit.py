"""The CLI and the operator call this one function to audit a snapshot."""

from collections.abc import Collection
from datetime import datetime

from schedaudit.api.findings import AuditResult
from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.meta import Ref
from schedaudit.engine.evaluation.selection import Subset
from schedaudit.engine.incremental.audit_run import AuditRun, AuditSettings
from schedaudit.engine.incremental.cache import AuditCache
from schedaudit.engine.verification.fix_search import with_fixes
from schedaudit.limits import DEFAULT_LIMITS, Limits
from schedaudit.simulation.runner import Progress
from schedaudit.snapshot.snapshot import Snapshot


def audit(
    snapshot: Snapshot,
    policy: PolicySpec,
    now: datetime,
    victims: Collection[Ref] | None = None,
    *,
    progress: Progress | None = None,
    limits: Limits = DEFAULT_LIMITS,
    cache: AuditCache | None = None,
) -> AuditResult:
    """Judge the policy's workloads, or only the `victims` among them. A `cache` makes later checks incremental."""
    settings = AuditSettings(
        policy, now, limits if victims is None else limits.for_chosen_workloads(), cache or AuditCache()
    )
    subset = None if victims is None else Subset(set(victims), is_users_choice=True)
    run = AuditRun.of(snapshot, settings, subset, progress)
    if victims is None:
        settings.cache.keep(run)
    # The caller gets lists of its own, since the cache keeps the run.
    result, warnings = run.result, list(run.result.warnings)
    findings = with_fixes(result.findings, run, warnings)
    return result.model_copy(update={"findings": findings, "skipped": list(result.skipped), "warnings": warnings})
