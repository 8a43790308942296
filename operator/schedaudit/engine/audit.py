"""The one function that the CLI, the operator and the webhook call."""

from collections.abc import Collection
from datetime import datetime

from schedaudit.api.findings import AuditResult
from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.meta import Ref
from schedaudit.engine.incremental.audit_run import AuditRun
from schedaudit.engine.verification.verifier import with_fixes
from schedaudit.simulation.runner import Progress
from schedaudit.snapshot.snapshot import Snapshot


def audit(
    snapshot: Snapshot,
    policy: PolicySpec,
    now: datetime,
    victims: Collection[Ref] | None = None,
    *,
    progress: Progress | None = None,
    use_bounds: bool = True,
) -> AuditResult:
    """Judge the policy's workloads, or only the `victims` among them.

    `use_bounds=False` rehearses everything, to show that the bounds change no result.
    """
    audit_run = AuditRun.of(snapshot, policy, now, use_bounds, None if victims is None else set(victims), progress)
    if victims is None:
        audit_run.remembered()
    # The lists are the caller's own, since the outlook is kept for later checks.
    result, warnings = audit_run.result, list(audit_run.result.warnings)
    findings = with_fixes(result.findings, audit_run, warnings)
    return result.model_copy(update={"findings": findings, "skipped": list(result.skipped), "warnings": warnings})
