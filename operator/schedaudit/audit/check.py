"""What applying some manifests would add, worsen and mend."""

from collections.abc import Iterable
from datetime import datetime

from schedaudit.api.findings import CheckResult
from schedaudit.api.policy import PolicySpec
from schedaudit.audit.outlook import Outlook
from schedaudit.audit.uniform import UniformCluster, fewest_nodes
from schedaudit.audit.verification import with_fixes
from schedaudit.cluster.controllers import Controller, DaemonSet, Deployment, ReplicaSet, StatefulSet
from schedaudit.cluster.snapshot import ClusterObject, Snapshot
from schedaudit.cluster.update import laid_over


def check(
    snapshot: Snapshot, changes: Iterable[ClusterObject], policy: PolicySpec, now: datetime, *, use_bounds: bool = True
) -> CheckResult:
    """Lay the changes over the snapshot, as `kubectl apply` would, and roll them out in rehearsal.

    `use_bounds=False` judges every workload twice, to show that judging only the affected ones changes no result.
    """
    changes = list(changes)
    before = Outlook.recalled(snapshot, policy, now, use_bounds)
    after = before.after(laid_over(snapshot, changes))
    harmed, mended = after.since(before)
    warnings = [*after.result.warnings, *filter(None, map(_selector_warning, changes))]
    findings = with_fixes(harmed, after, warnings)
    return CheckResult(**dict(after.result) | {"findings": findings, "mended": mended, "warnings": warnings})


def _selector_warning(obj: ClusterObject) -> str:
    selector = obj.spec.selector if isinstance(obj, Deployment | StatefulSet | DaemonSet | ReplicaSet) else None
    if isinstance(obj, Controller) and selector and not selector.compile().matches(obj.template.metadata.labels):
        return f"{obj.ref}: its selector does not match its template's labels, so the API server will refuse it"
    return ""


def check_on_uniform_nodes(
    changes: Iterable[ClusterObject], policy: PolicySpec, now: datetime, *, nodes: int, zones: int = 1
) -> CheckResult:
    """With no cluster: the manifests on empty nodes that are made up to suit them."""
    cluster = UniformCluster(changes)
    result = check(cluster.empty(nodes, zones), cluster.manifests, policy, now)
    result.warnings = [*cluster.warnings(nodes, zones), *result.warnings]
    result.fewest_nodes = fewest_nodes(cluster, zones, policy, now)
    return result
