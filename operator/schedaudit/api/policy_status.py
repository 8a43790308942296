"""What the operator says about an AuditPolicy."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from schedaudit.api.base import Model
from schedaudit.api.findings import Skipped
from schedaudit.api.validation import keyed_by


class Condition(Model):
    """One aspect of the policy's state."""

    type: str
    """Ready, MirrorSynced, ReportsComplete or AlertsDelivered. True is always the healthy value."""
    status: Literal["True", "False", "Unknown"]
    """Whether the condition holds."""
    reason: str
    """The cause, as one word."""
    message: str
    """The cause, for people."""
    last_transition_time: datetime
    """When the status last changed."""
    observed_generation: int
    """The generation of the spec that the condition is about."""


class Counts(Model):
    """The figures of the last audit."""

    blocking: int = 0
    """Blocking findings that are not waived."""
    latent: int = 0
    """Latent findings that are not waived."""
    potential: int = 0
    """Potential findings that are not waived."""
    waived: int = 0
    """Waived findings."""
    workloads: int = 0
    """Workloads in scope."""
    judged: int = 0
    """Workloads that were judged."""
    skipped: int = 0
    """Workloads that could not be judged."""
    reports: int = 0
    """Victims that have an AuditReport."""
    omitted_reports: int = 0
    """Victims that have none because of spec.reports.maxCount."""


class PolicyStatus(Model):
    """What the operator last did for this policy."""

    observed_generation: int = 0
    """The generation of the spec that this status is about."""
    conditions: list[Condition] = Field(default_factory=list, json_schema_extra=keyed_by("type"))
    """The policy's state."""
    last_audit_time: datetime | None = None
    """When the cluster was last audited. It may lag by a minute, to spare etcd."""
    last_digest_time: datetime | None = None
    """When a digest was last sent."""
    last_handled_request: str | None = None
    """The value of the annotation schedaudit.io/audit-now for which an audit was last run."""
    counts: Counts | None = None
    """The figures of the last audit."""
    skipped: list[Skipped] = Field(default_factory=list)
    """The first 20 workloads that could not be judged, in whole or for one trigger."""
    warnings: list[str] = Field(default_factory=list)
    """The first 20 things that limit the audit as a whole."""
