"""The one function that the CLI, the operator and the webhook call."""

from collections.abc import Collection
from datetime import datetime

from schedaudit.api.findings import AuditResult, Finding
from schedaudit.api.policy import PolicySpec
from schedaudit.audit.outlook import Outlook
from schedaudit.audit.verification import NOT_SOUGHT, with_fixes
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.snapshot import Snapshot
from schedaudit.rehearsal.rehearsal import Progress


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
    outlook = Outlook.of(snapshot, policy, now, use_bounds, None if victims is None else set(victims), progress)
    if victims is None:
        outlook.remembered()
    # The lists are the caller's own, since the outlook is kept for later checks.
    result, warnings = outlook.result, list(outlook.result.warnings)
    findings = with_fixes(result.findings, outlook, warnings)
    return result.model_copy(update={"findings": findings, "skipped": list(result.skipped), "warnings": warnings})


def audit_changes(snapshot: Snapshot, policy: PolicySpec, now: datetime, earlier: AuditResult) -> AuditResult:
    """Like `audit`, but judges again only the workloads that the changes since `earlier`, the last audit, affect.

    The others keep their findings' wording. No fixes are sought: a finding with the same culprits keeps its own.
    """
    result = Outlook.recalled(snapshot, policy.model_copy(update={"suggest_fixes": False}), now).remembered().result
    known = {_gist(finding): finding for finding in earlier.findings}
    findings = [_with_fixes_of(known.get(_gist(finding)), finding) for finding in result.findings]
    return result.model_copy(update={"findings": findings, "skipped": list(result.skipped)})


def _gist(finding: Finding) -> tuple[object, ...]:
    return finding.id, *finding.triggers, frozenset((culprit.ref, culprit.field) for culprit in finding.culprits)


def _with_fixes_of(earlier: Finding | None, finding: Finding) -> Finding:
    if earlier is None:
        return finding
    advice = finding.advice + [NOT_SOUGHT] * (NOT_SOUGHT in earlier.advice)
    return finding.model_copy(update={"fixes": earlier.fixes, "advice": advice})
