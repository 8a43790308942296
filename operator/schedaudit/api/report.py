"""AuditReport: the findings of one victim under one policy."""

from pydantic import Field

from schedaudit.api.base import Model, ObjectRef
from schedaudit.api.findings import Finding, Verdict

POLICY_LABEL = "schedaudit.io/policy"
VERDICT_LABEL = "schedaudit.io/verdict"


class Headline(Model):
    """The worst finding, as `kubectl get` shows it. Waived findings come last."""

    verdict: Verdict
    """Its verdict."""
    shown_verdict: str = ""
    """Its verdict, followed by "(waived)" if it is."""
    trigger: str
    """Its triggers, joined by commas."""
    missing_pods: int
    """How many pods are, or would be, missing."""
    rule: str
    """Its rule."""
    culprit: str
    """The culprit that takes most nodes, and how many more there are."""
    certain: bool
    """Whether it is certain."""
    waived: bool
    """Whether it is waived."""
    summary: str
    """The finding in one sentence."""


class ReportStatus(Model):
    """The findings of one victim."""

    policy: str
    """The AuditPolicy under which they were found."""
    victim: ObjectRef
    """The workload that is, or would be, short."""
    headline: Headline
    """The worst finding, as `kubectl get` shows it."""
    findings: list[Finding] = Field(json_schema_extra={"x-kubernetes-list-type": "atomic"})
    """The findings, worst first, as `schedaudit audit -o json` prints them."""
    omitted: list[str] = Field(default_factory=list)
    """What was cut to keep the report within the policy's spec.reports.maxBytes."""
    skipped: str | None = None
    """Why the victim could not be judged of late. Its earlier findings are kept meanwhile."""
