"""This part of an admission review runs in the audit process, which has the snapshot."""

import importlib
from collections.abc import Sequence
from datetime import UTC, datetime

from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import HIDDEN, CheckResult, Finding
from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.workloads.base import Controller
from schedaudit.controller.common.redaction import redacted
from schedaudit.snapshot.apply import updated
from schedaudit.snapshot.snapshot import Deletion, Snapshot
from schedaudit.snapshot.workload import WorkloadIndex


def check_change(
    snapshot: Snapshot, old: Controller | None, new: Controller, policies: Sequence[PolicySpec]
) -> list[CheckResult]:
    """Return the findings that the change adds or worsens under each policy."""
    # The imports are late because the kopf process refers to this function but does not need the engine.
    from schedaudit.api.policy import with_operator_defaults
    from schedaudit.controller.worker.policy_auditor import REVIEW_CACHE
    from schedaudit.engine.check import check

    # The snapshot may lag behind the object, and this change must not be blamed for an earlier one's findings.
    known = snapshot.get(new.kind, new.namespace, new.name)
    before = old and updated(known, old)
    if before != known:
        snapshot = snapshot.apply([before or Deletion(new.ref)])

    results = []
    for policy in policies:
        spec = with_operator_defaults(policy).model_copy(update={"suggest_fixes": False})
        result = check(snapshot, [new], spec, datetime.now(UTC), cache=REVIEW_CACHE)
        findings, skipped = result.findings, [each for each in result.skipped if each.subject.ref == new.ref]
        if policy.hide_other_namespaces:
            findings = [_as_seen_from(new.namespace, finding) for finding in findings]
            if any(each.subject and each.subject.ref == new.ref for each in result.failures):  # It may quote anything.
                skipped = [each.model_copy(update={"reason": "a rule failed"}) for each in skipped]
        results.append(CheckResult(findings=findings, skipped=skipped))
    return results


def warm_up(snapshot: Snapshot) -> None:
    """Import and compute what every check needs, so that no review waits for it or interrupts its import."""
    from schedaudit.apiserver.workload_shapes import cross_namespace
    from schedaudit.controller.worker.policy_auditor import AUDIT_CACHE, REVIEW_CACHE

    for module in ("schedaudit.engine.check", "networkx"):
        importlib.import_module(module)
    REVIEW_CACHE.follow(AUDIT_CACHE, snapshot)
    cross_namespace(WorkloadIndex(snapshot))


def _as_seen_from(namespace: str, finding: Finding) -> Finding:
    if finding.victim.namespace == namespace:
        return redacted(finding)
    victim = ObjectRef(kind=finding.victim.kind, name=HIDDEN)
    return finding.model_copy(update={"victim": victim, "summary": "it is in another namespace"})
