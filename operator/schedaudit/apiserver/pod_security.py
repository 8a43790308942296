"""This module enforces the Pod Security level that a namespace's labels set."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from schedaudit.apiserver.denial import Denial, DeniedError, Denier
from schedaudit.apiserver.mutating_webhooks import newest_sample
from schedaudit.apiserver.pod_security_standards import Violation, violations
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.podspec import PodSpec
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.version import cluster_version
from schedaudit.snapshot.workload import Workload, WorkloadIndex

ENFORCE = "pod-security.kubernetes.io/enforce"


class SecurityPolicy(NamedTuple):
    level: str
    version: str
    """This is "latest", or a version such as v1.31."""

    @staticmethod
    def of(namespace: str, snapshot: Snapshot) -> "SecurityPolicy | None":
        labels = snapshot.namespace_labels(namespace)
        return (
            SecurityPolicy(labels[ENFORCE], labels.get(f"{ENFORCE}-version", "latest")) if ENFORCE in labels else None
        )

    def check(self, spec: PodSpec, annotations: Mapping[str, str], snapshot: Snapshot) -> list[Violation]:
        newest = cluster_version(snapshot)[1]
        pinned = re.fullmatch(r"v1\.(\d{1,3})", self.version)
        return violations(spec, annotations, self.level, min(int(pinned[1]), newest) if pinned else newest)

    def denial(self, message: str, namespace: str) -> Denial:
        return Denial(Denier.POD_SECURITY, message, Ref("Namespace", "", namespace), "metadata.labels", subject=self)


def check_pod_security(spec: PodSpec, annotations: Mapping[str, str], workload: Workload, snapshot: Snapshot) -> None:
    namespace = workload.ref.namespace
    policy = SecurityPolicy.of(namespace, snapshot)
    if policy is None or not snapshot.coverage.has_admission_fields:
        return
    found = policy.check(spec, annotations, snapshot)
    if any(each.remedy for each in found):
        samples = [workload] if workload.has_sample_pod else WorkloadIndex(snapshot).in_namespace(namespace)
        added = {reason for each in samples for reason in _ended_by_webhooks(each, policy, snapshot)}
        found = [each for each in found if not (each.remedy and each.reason in added)]
    if found:
        listed = ", ".join(f"{each.reason} ({each.detail})" for each in found)
        raise DeniedError(policy.denial(f'violates PodSecurity "{policy.level}:{policy.version}": {listed}', namespace))


def _ended_by_webhooks(workload: Workload, policy: SecurityPolicy, snapshot: Snapshot) -> set[str]:
    """Find the violations of its template that its pod does not have, because a webhook added what was missing."""

    def find() -> set[str]:
        if (sample := newest_sample(workload)) is None:
            return set()
        live, written = (
            {v.reason for v in policy.check(each, {}, snapshot)} for each in (sample[0].shape.spec, sample[1].spec)
        )
        return written - live

    return workload.memo.get(_ended_by_webhooks, find)
