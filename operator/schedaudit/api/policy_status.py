"""These models describe the status of an AuditPolicy."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from schedaudit.api.base import Model
from schedaudit.api.findings import Skipped, WaitingPods
from schedaudit.api.validation import keyed_by

MOST_INCOMPLETE_NAMESPACES = 100


class Condition(Model):
    """A condition describes one aspect of the policy's state."""

    type: str
    """type is Ready, MirrorSynced, ReportsComplete, AlertsDelivered or OpenReportsWritten. True is healthy."""
    status: Literal["True", "False", "Unknown"]
    """status says whether the condition holds."""
    reason: str
    """reason gives the cause as one CamelCase word."""
    message: str
    """message explains the cause to a person."""
    last_transition_time: datetime
    """lastTransitionTime is when the status last changed."""
    observed_generation: int
    """observedGeneration is the generation of the spec that the condition describes."""


class Counts(Model):
    """These counts summarise the last audit."""

    blocking: int = 0
    """blocking counts the Blocking findings that are not waived."""
    latent: int = 0
    """latent counts the Latent findings that are not waived."""
    potential: int = 0
    """potential counts the Potential findings that are not waived."""
    waived: int = 0
    """waived counts the waived findings."""
    workloads: int = 0
    """workloads counts the workloads that the policy selects."""
    judged: int = 0
    """judged counts the workloads that were audited."""
    skipped: int = 0
    """skipped counts the workloads that could not be audited."""
    waiting: int = 0
    """waiting counts the pods that are Pending, refused or stuck, and that cause no finding."""
    reports: int = 0
    """reports counts the victims that have an AuditReport."""
    omitted_reports: int = 0
    """omittedReports counts the victims that have no AuditReport because of spec.reports.maxCount."""


class ScenarioStatus(Model):
    """This is the result of one of the policy's scenarios."""

    name: str
    """name is the scenario's name."""
    outcome: Literal["Completes", "MayFail", "Fails", "Unknown"]
    """outcome is Unknown if the scenario could not be played."""
    summary: str
    """summary says where the scenario stops and why, or why it could not be played."""
    findings: int = 0
    """findings counts its Latent findings that are not waived. A scenario that completes can delete pods by force."""
    warnings: list[str] = Field(default_factory=list)
    """warnings lists the first 5 things that limit the result, such as a label that none of the nodes has."""
    last_run_time: datetime
    """lastRunTime is when the scenario last began to be played."""

    @property
    def is_healthy(self) -> bool:
        return self.outcome == "Completes" and not self.findings


class PolicyStatus(Model):
    """The status records what the operator last did for this policy."""

    observed_generation: int = 0
    """observedGeneration is the generation of the spec that this status describes."""
    conditions: list[Condition] = Field(default_factory=list, json_schema_extra=keyed_by("type"))
    """conditions describe the policy's state."""
    last_audit_time: datetime | None = None
    """lastAuditTime is when the cluster was last audited. It may lag by a minute, to reduce writes to etcd."""
    last_digest_time: datetime | None = None
    """lastDigestTime is when a digest was last sent."""
    last_handled_request: str | None = None
    """lastHandledRequest is the last value of the annotation schedaudit.io/audit-now that led to an audit."""
    counts: Counts | None = None
    """counts summarises the last audit."""
    scenarios: list[ScenarioStatus] = Field(default_factory=list, json_schema_extra=keyed_by("name"))
    """scenarios holds the last result of each scenario in the spec."""
    skipped: list[Skipped] = Field(default_factory=list)
    """skipped lists the first 20 workloads that could not be audited, entirely or for one trigger."""
    waiting: list[WaitingPods] = Field(default_factory=list)
    """waiting lists the first 20 reasons for which a workload's pods wait without causing a finding."""
    incomplete_namespaces: list[str] = Field(default_factory=list)
    """incompleteNamespaces lists the first 100 namespaces in which a report is refused, or omitted for maxCount."""
    warnings: list[str] = Field(default_factory=list)
    """warnings lists the first 20 problems that limit the audit as a whole."""
