"""This module defines the Prometheus metrics. No label may hold a workload or a namespace, which are unbounded."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from typing import NamedTuple

from prometheus_client import Counter, Gauge, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from schedaudit.api.policy_status import PolicyStatus
from schedaudit.api.scenario_result import Outcome

BUILD = Gauge("schedaudit_build_info", "The running version.", ["version"])
BUILD.labels(version("schedaudit")).set(1)
LEADER = Gauge("schedaudit_leader", "Whether this replica holds the Lease.")
CACHE_READY = Gauge("schedaudit_mirror_ready", "Whether this replica's informer cache is complete and in sync.")
KIND_SYNCED = Gauge("schedaudit_kind_synced", "Whether the reflector of a kind is in sync.", ["kind"])
CACHE_OBJECTS = Gauge("schedaudit_mirror_objects", "Objects in the informer cache at the last audit.", ["kind"])
LISTS = Counter("schedaudit_lists_total", "Full lists of a kind, at start-up and after a watch expired.", ["kind"])
AUDIT_SECONDS = Histogram(
    "schedaudit_audit_duration_seconds",
    "The time that one audit of one policy takes.",
    buckets=(0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300),
)
AUDIT_FAILURES = Counter("schedaudit_audit_failures_total", "Audits that ended in an error.")
WRITES = Counter("schedaudit_writes_total", "Writes to the API server.", ["resource", "result"])
DELIVERIES = Counter("schedaudit_alert_deliveries_total", "Attempts to deliver an alert.", ["type", "result"])

_POLICY_GAUGES = {
    "findings": ("Findings that are not waived.", ["verdict", "rule"]),
    "waived_findings": ("Waived findings.", []),
    "workloads": ("Workloads in scope.", ["state"]),
    "waiting_pods": ("Pods that are Pending, refused or stuck, and that cause no finding.", []),
    "reports": ("Victims that have an AuditReport.", []),
    "omitted_reports": ("Victims without an AuditReport, because of the policy's cap.", []),
    "policy_ready": ("Whether the policy's Ready condition is true.", []),
    "failing_receivers": ("Receivers whose last delivery failed, or whose Secret is unusable.", []),
    "scenario_outcome": ("Whether a scenario last had this outcome.", ["scenario", "outcome"]),
    "scenario_last_run_timestamp_seconds": ("When a scenario was last played.", ["scenario"]),
    "last_audit_timestamp_seconds": ("When the policy was last audited.", []),
    "last_digest_timestamp_seconds": ("When a digest was last sent.", []),
}


@contextmanager
def count_result(counter: Counter, label: str) -> Iterator[None]:
    """Increment the counter with result="failure" if the block raises, and with result="success" if it does not."""
    with counter.labels(label, "failure").count_exceptions():
        yield
    counter.labels(label, "success").inc()


class PolicyMetrics(NamedTuple):
    name: str
    status: PolicyStatus
    findings: Mapping[tuple[str, str], int]
    """The key is a verdict and a rule."""
    failing_receivers: int


class PolicyCollector(Collector):
    """The values are read at each scrape, so the series of a deleted policy or a former leader disappear."""

    def __init__(self, read: Callable[[], Iterable[PolicyMetrics]]) -> None:
        self._read = read

    def collect(self) -> Iterable[GaugeMetricFamily]:
        families = {
            name: GaugeMetricFamily(f"schedaudit_{name}", meaning, labels=["policy", *labels])
            for name, (meaning, labels) in _POLICY_GAUGES.items()
        }
        for policy in self._read():
            for name, labels, value in _samples(policy):
                families[name].add_metric([policy.name, *labels], value)
        return families.values()


def _samples(policy: PolicyMetrics) -> Iterator[tuple[str, tuple[str, ...], float]]:
    status = policy.status
    yield "policy_ready", (), any(c.type == "Ready" and c.status == "True" for c in status.conditions)
    yield "failing_receivers", (), policy.failing_receivers
    for labels, count in policy.findings.items():
        yield "findings", labels, count
    if counts := status.counts:
        yield "waived_findings", (), counts.waived
        yield "workloads", ("judged",), counts.judged
        yield "workloads", ("skipped",), counts.skipped
        yield "waiting_pods", (), counts.waiting
        yield "reports", (), counts.reports
        yield "omitted_reports", (), counts.omitted_reports
    for scenario in status.scenarios:
        for outcome in (*Outcome, "Unknown"):
            yield "scenario_outcome", (scenario.name, str(outcome)), scenario.outcome == outcome
        yield "scenario_last_run_timestamp_seconds", (scenario.name,), scenario.last_run_time.timestamp()
    if status.last_audit_time:
        yield "last_audit_timestamp_seconds", (), status.last_audit_time.timestamp()
    if status.last_digest_time:
        yield "last_digest_timestamp_seconds", (), status.last_digest_time.timestamp()
