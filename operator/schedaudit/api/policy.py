"""These models describe an AuditPolicy, which says what to audit and whom to notify."""

from datetime import timedelta
from typing import Any, Literal

from pydantic import Field, field_validator

from schedaudit.api.alerts import Alerts
from schedaudit.api.base import Settings
from schedaudit.api.scenario import NamedScenario, Taint
from schedaudit.api.selector import LabelSelector
from schedaudit.api.trigger import DEFAULT_TRIGGERS, Trigger
from schedaudit.api.validation import (
    Duration,
    Moment,
    NamespacePattern,
    Quantity,
    keyed_by,
    parse_duration,
    refuse_repeated,
)

AUDIT_NOW_ANNOTATION = "schedaudit.io/audit-now"


class Namespaces(Settings):
    """These settings select the namespaces to audit. Pods in all namespaces still count as obstacles."""

    include: list[NamespacePattern] = Field(default_factory=list, max_length=1000)
    """include lists names, or patterns with * and ?. If it is empty, all namespaces are included."""
    exclude: list[NamespacePattern] = Field(default_factory=list, max_length=1000)
    """exclude lists names or patterns to leave out."""
    selector: LabelSelector | None = None
    """selector must match the labels of the namespace."""


class Workloads(Settings):
    """These settings select the workloads to audit."""

    kinds: list[str] = Field(default_factory=list)
    """kinds lists kinds, such as Deployment. If it is empty, all kinds are included."""
    selector: LabelSelector | None = None
    """selector must match the labels of the workload object."""


class Rules(Settings):
    """These settings select the rules whose findings are reported. `schedaudit rules` lists the rules."""

    include: list[str] = Field(default_factory=list)
    """include lists rule names. If it is empty, all rules are included."""
    exclude: list[str] = Field(default_factory=list)
    """exclude lists rule names to leave out."""
    potential: list[str] | None = None
    """potential lists the rules whose Potential findings are reported, or "*" for all. If it is unset, the operator
    reports repelled-label and the CLI reports all."""


class Waiver(Settings):
    """A waiver accepts a finding. The finding stays visible, but causes no event, alert or failing exit status."""

    reason: str = Field(min_length=1)
    """reason says why the finding is accepted."""
    rule: str = "*"
    """rule is the rule's name, or a pattern."""
    kind: str = "*"
    """kind is the victim's kind, or a pattern."""
    namespace: str = "*"
    """namespace is the victim's namespace, or a pattern."""
    name: str = "*"
    """name is the victim's name, or a pattern."""
    expires: Moment | None = None
    """expires is when the waiver ends: a time such as 2030-01-31T12:00:00Z, or a date, meaning 00:00 UTC."""


class DeclaredNodeGroup(Settings):
    """An autoscaler can add nodes to this group."""

    name: str
    """name identifies the group in findings."""
    labels: dict[str, str] = Field(default_factory=dict)
    """labels are the labels of the group's nodes. An existing node that has all of them is a member."""
    max_nodes: int | None = Field(default=None, ge=0)
    """maxNodes is the group's maximum size. If it is unset, the group has no maximum."""
    allocatable: dict[str, Quantity] = Field(default_factory=dict)
    """allocatable lists a new node's resources. Set it if the group can be empty; otherwise a member is copied."""
    taints: list[Taint] = Field(default_factory=list)
    """taints are the taints of a new node, if the group has no member to copy."""
    zones: list[str] = Field(default_factory=list)
    """zones lists the zones in which the group can add nodes, besides those of its members."""


class Autoscaler(Settings):
    """A shortage that an autoscaler can resolve is reported only after pods have been Pending for 15 minutes."""

    detect: bool = True
    """detect recognises Cluster Autoscaler, Karpenter and GKE's provisioning from the cluster's own objects."""
    status_namespace: str = ""
    """statusNamespace is the only namespace in which Cluster Autoscaler's status ConfigMap is trusted. By default,
    it is kube-system or, if that has none, any namespace."""
    node_groups: list[DeclaredNodeGroup] = Field(default_factory=list)
    """nodeGroups declares groups that cannot be detected, such as those scaled to zero."""


class Admission(Settings):
    """These settings decide what the admission webhook, if installed, does with a change that adds a finding."""

    mode: Literal["Warn", "Deny"] = "Warn"
    """mode is Warn to admit the change with a warning, or Deny to reject it if it adds a certain Blocking or Latent
    finding that is not waived."""


class Reports(Settings):
    """These settings limit what the operator stores in etcd. A report or policy that omits something says so."""

    max_count: int = Field(default=500, ge=0, le=10_000)
    """maxCount limits the number of this policy's AuditReports. The namespaces share them evenly, and each
    namespace's worst victims are kept."""
    max_bytes: int = Field(default=65_536, ge=4096, le=1_000_000)
    """maxBytes limits the size of one report's status, measured as JSON."""


class PolicySpec(Settings):
    """The spec says what to audit and whom to notify. An empty spec audits everything with the defaults."""

    namespaces: Namespaces = Field(default_factory=Namespaces)
    """namespaces selects the namespaces whose workloads are audited."""
    workloads: Workloads = Field(default_factory=Workloads)
    """workloads selects the workloads that are audited."""
    rules: Rules = Field(default_factory=Rules)
    """rules selects the rules whose findings are reported."""
    triggers: list[Trigger] = Field(default_factory=lambda: list(DEFAULT_TRIGGERS))
    """triggers lists the events to simulate. `now` is always included."""
    waivers: list[Waiver] = Field(default_factory=list, max_length=5000)
    """waivers lists the findings that are accepted."""
    allow_waiver_annotations: bool = False
    """allowWaiverAnnotations lets a workload waive its own findings with the annotation schedaudit.io/waive."""
    suggest_fixes: bool = True
    """suggestFixes turns on the search for verified fixes."""
    scheduler_configuration: dict[str, Any] | None = None
    """schedulerConfiguration is the cluster's KubeSchedulerConfiguration, if it differs from the default."""
    autoscaler: Autoscaler = Field(default_factory=Autoscaler)
    """autoscaler describes what can add nodes to the cluster."""
    scenarios: list[NamedScenario] = Field(default_factory=list, max_length=20, json_schema_extra=keyed_by("name"))
    """scenarios are played by the operator before each scheduled digest, on request, and when the policy changes."""
    grace_period: Duration = "5m"
    """gracePeriod is how long a finding must last, or be gone, before events and alerts say so. Reports do not wait."""
    alerts: Alerts = Field(default_factory=Alerts)
    """alerts decides when and where digests are sent."""
    admission: Admission = Field(default_factory=Admission)
    """admission decides what the admission webhook does."""
    hide_other_namespaces: bool = False
    """hideOtherNamespaces omits the names of objects in other namespaces from reports, events and admission
    warnings."""
    reports: Reports = Field(default_factory=Reports)
    """reports limits the number and size of AuditReports."""

    @field_validator("scenarios")
    @classmethod
    def _have_distinct_names(cls, scenarios: list[NamedScenario]) -> list[NamedScenario]:
        refuse_repeated([each.name for each in scenarios], "scenarios")
        return scenarios

    @property
    def grace(self) -> timedelta:
        return min(parse_duration(self.grace_period), timedelta(days=36_500))  # A longer one could overflow a date.


def with_operator_defaults(spec: PolicySpec) -> PolicySpec:
    if spec.rules.potential is not None:
        return spec
    return spec.model_copy(update={"rules": spec.rules.model_copy(update={"potential": ["repelled-label"]})})
