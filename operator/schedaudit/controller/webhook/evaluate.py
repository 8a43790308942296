"""The part of a review that runs beside the warm snapshot, in the audit process."""

import importlib
from collections.abc import Sequence
from datetime import UTC, datetime

from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import CheckResult, Finding
from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.namespace_objects import Namespace
from schedaudit.cluster.workloads.base import Controller
from schedaudit.controller.common.redaction import HIDDEN, redacted
from schedaudit.snapshot.apply import updated
from schedaudit.snapshot.snapshot import Deletion, Snapshot
from schedaudit.snapshot.workload import WorkloadIndex


def judge(
    snapshot: Snapshot, old: Controller | None, new: Controller, policies: Sequence[PolicySpec]
) -> list[CheckResult]:
    """What the change adds or worsens under each policy."""
    # Here and not above, as the kopf process names this function but has no use for the core.
    from schedaudit.controller.worker.policy_auditor import AUDIT_CACHE, with_operator_defaults
    from schedaudit.engine.check import check

    # The snapshot may lag behind the object, and what an earlier change did must not be laid at this one's door.
    known = snapshot.get(new.kind, new.namespace, new.name)
    if old is not None:
        snapshot = snapshot.apply([updated(known, old)])
    elif known is not None:
        snapshot = snapshot.apply([Deletion(known.ref)])

    results = []
    for policy in policies:
        spec = with_operator_defaults(policy).model_copy(update={"suggest_fixes": False})
        result = check(snapshot, [new], spec, datetime.now(UTC), cache=AUDIT_CACHE)
        findings = result.findings
        if policy.hide_other_namespaces:
            findings = [_as_seen_from(new.namespace, finding, snapshot) for finding in findings]
        skipped = [skipped for skipped in result.skipped if skipped.subject.ref == new.ref]
        results.append(CheckResult(findings=findings, skipped=skipped))
    return results


def warm_up(snapshot: Snapshot) -> None:
    """What every check needs, and a responder would otherwise work out anew."""
    from schedaudit.apiserver.workload_shapes import cross_namespace

    importlib.import_module("schedaudit.engine.check")
    cross_namespace(WorkloadIndex(snapshot))


def _as_seen_from(namespace: str, finding: Finding, snapshot: Snapshot) -> Finding:
    if finding.victim.namespace == namespace:
        return redacted(finding, snapshot.table(Namespace))
    victim = ObjectRef(kind=finding.victim.kind, name=HIDDEN)
    return finding.model_copy(update={"victim": victim, "summary": "it is in another namespace"})
