"""AuditPolicy: what to audit, and whom to tell."""

from datetime import timedelta
from typing import Any, Literal

from pydantic import Field

from schedaudit.api.alerts import Alerts
from schedaudit.api.base import Settings
from schedaudit.api.selector import LabelSelector
from schedaudit.api.trigger import DEFAULT_TRIGGERS, Trigger
from schedaudit.api.validation import Duration, Moment, NamespacePattern, Quantity, parse_duration

AUDIT_NOW_ANNOTATION = "schedaudit.io/audit-now"


class Namespaces(Settings):
    """The namespaces whose workloads are judged. Pods of all namespaces count as obstacles."""

    include: list[NamespacePattern] = Field(default_factory=list, max_length=1000)
    """Names, or patterns with * and ?. Empty means all."""
    exclude: list[NamespacePattern] = Field(default_factory=list, max_length=1000)
    """Names or patterns to leave out."""
    selector: LabelSelector | None = None
    """Labels that a namespace must carry."""


class Workloads(Settings):
    """The workloads that are judged."""

    kinds: list[str] = Field(default_factory=list)
    """Kinds, such as Deployment. Empty means all."""
    selector: LabelSelector | None = None
    """Labels that the workload object must carry."""


class Rules(Settings):
    """The rules whose findings are reported; see `schedaudit rules`."""

    include: list[str] = Field(default_factory=list)
    """Rule names. Empty means all."""
    exclude: list[str] = Field(default_factory=list)
    """Rule names to leave out."""
    potential: list[str] | None = None
    """The rules whose Potential findings are reported, or "*". Unset, the operator reports repelled-label
    and the CLI reports all."""


class Waiver(Settings):
    """An accepted finding. It stays visible, but raises no event, alert or exit status."""

    reason: str = Field(min_length=1)
    """Why the finding is accepted."""
    rule: str = "*"
    """The rule's name, or a pattern."""
    kind: str = "*"
    """The victim's kind, or a pattern."""
    namespace: str = "*"
    """The victim's namespace, or a pattern."""
    name: str = "*"
    """The victim's name, or a pattern."""
    expires: Moment | None = None
    """When the waiver ends: a time such as 2030-01-31T12:00:00Z, or a date, which stands for its start in UTC."""


class Taint(Settings):
    """A taint of new nodes."""

    key: str
    """The taint's key."""
    value: str = ""
    """The taint's value."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] = "NoSchedule"
    """The taint's effect."""


class DeclaredNodeGroup(Settings):
    """A group of nodes that an autoscaler can grow."""

    name: str
    """The group's name, for findings."""
    labels: dict[str, str] = Field(default_factory=dict)
    """The labels of its nodes. Existing nodes that carry them all are its members."""
    max_nodes: int | None = Field(default=None, ge=0)
    """Its ceiling. Unset means none."""
    allocatable: dict[str, Quantity] = Field(default_factory=dict)
    """What a new node offers. Needed where the group can be empty; otherwise a member is copied."""
    taints: list[Taint] = Field(default_factory=list)
    """The taints of a new node, where there is no member to copy."""
    zones: list[str] = Field(default_factory=list)
    """The zones in which it can add nodes, besides those of its members."""


class Autoscaler(Settings):
    """What can add nodes. A shortage that it can cure is no finding until pods have been Pending for 15 minutes."""

    detect: bool = True
    """Whether to recognise Cluster Autoscaler and Karpenter from the cluster's own objects."""
    node_groups: list[DeclaredNodeGroup] = Field(default_factory=list)
    """Groups that cannot be recognised, such as those scaled to zero."""


class Admission(Settings):
    """What the admission webhook, where it is installed, does with a change that adds a finding."""

    mode: Literal["Warn", "Deny"] = "Warn"
    """Warn admits the change with a warning. Deny refuses it, if the finding is certain and not waived."""


class Reports(Settings):
    """Bounds on what the operator keeps in etcd. A report or a policy that had to leave something out says so."""

    max_count: int = Field(default=500, ge=0, le=10_000)
    """The most AuditReports that this policy keeps. The victims with the worst findings come first."""
    max_bytes: int = Field(default=65_536, ge=4096, le=1_000_000)
    """The largest size of one report's status, as JSON."""


class PolicySpec(Settings):
    """What to audit, and whom to tell. An empty spec audits everything, with defaults."""

    namespaces: Namespaces = Field(default_factory=Namespaces)
    """The namespaces whose workloads are judged."""
    workloads: Workloads = Field(default_factory=Workloads)
    """The workloads that are judged."""
    rules: Rules = Field(default_factory=Rules)
    """The rules whose findings are reported."""
    triggers: list[Trigger] = Field(default_factory=lambda: list(DEFAULT_TRIGGERS))
    """The events to rehearse. `now` always is."""
    waivers: list[Waiver] = Field(default_factory=list, max_length=5000)
    """Accepted findings."""
    allow_waiver_annotations: bool = False
    """Whether a workload may waive its own findings with the annotation schedaudit.io/waive."""
    suggest_fixes: bool = True
    """Whether to look for verified fixes."""
    scheduler_configuration: dict[str, Any] | None = None
    """The cluster's KubeSchedulerConfiguration, where it is not the default one."""
    autoscaler: Autoscaler = Field(default_factory=Autoscaler)
    """What can add nodes."""
    grace_period: Duration = "5m"
    """How long a finding must last, or be gone, before events and alerts say so. Reports do not wait."""
    alerts: Alerts = Field(default_factory=Alerts)
    """When and where digests are sent."""
    admission: Admission = Field(default_factory=Admission)
    """What the admission webhook does."""
    hide_other_namespaces: bool = False
    """Whether reports and events leave out the names of objects in other namespaces."""
    reports: Reports = Field(default_factory=Reports)
    """Bounds on the number and size of AuditReports."""

    @property
    def grace(self) -> timedelta:
        return parse_duration(self.grace_period)
