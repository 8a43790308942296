"""These models describe an AuditReport, which holds the findings of one victim under one policy."""

from datetime import datetime

from pydantic import Field

from schedaudit.api.base import Model, ObjectRef
from schedaudit.api.findings import AuditResult, Finding, Verdict

POLICY_LABEL = "schedaudit.io/policy"
VERDICT_LABEL = "schedaudit.io/verdict"


class Headline(Model):
    """The headline summarises the worst finding for `kubectl get`. Waived findings rank last."""

    verdict: Verdict
    """verdict is the finding's verdict."""
    shown_verdict: str = ""
    """shownVerdict is the verdict, followed by "(waived)" if the finding is waived."""
    trigger: str
    """trigger lists the finding's triggers, joined by commas."""
    missing_pods: int
    """missingPods counts the pods of the current revision that are, or would be, missing."""
    impact: str = ""
    """impact says what happens to the pods: "2 pods short", or "stuck at 0 of 3 updated; 3 old pods still serve"."""
    rule: str
    """rule is the name of the finding's rule."""
    culprit: str
    """culprit names the root cause, and says how many other culprits there are."""
    certain: bool
    """certain is true if the finding holds whichever choices the scheduler makes."""
    waived: bool
    """waived is true if a waiver covers the finding."""
    summary: str
    """summary states the finding in one sentence."""


class ReportStatus(Model):
    """The status holds the findings of one victim."""

    policy: str
    """policy names the AuditPolicy that produced the findings."""
    victim: ObjectRef
    """victim is the workload that is, or would be, short of pods."""
    headline: Headline
    """headline summarises the worst finding for `kubectl get`."""
    findings: list[Finding] = Field(json_schema_extra={"x-kubernetes-list-type": "atomic"})
    """findings lists the findings, worst first, as `schedaudit audit -o json` prints them."""
    omitted: list[str] = Field(default_factory=list)
    """omitted lists what was left out to keep the report within the policy's spec.reports.maxBytes."""
    skipped: str | None = None
    """skipped says why the last audit could not evaluate the victim. Its earlier findings are kept meanwhile."""


class ReportsResult(AuditResult):
    """These findings were read from AuditReports. Nothing was audited, so `judged`, `workloads` and `nodes` are 0."""

    namespace: str = ""
    """The namespace whose reports were read. It is empty for all namespaces."""
    reports: int = 0
    """How many AuditReports were read."""
    policies: list[str] = Field(default_factory=list)
    """The policies that wrote them."""
    last_audit_time: datetime | None = None
    """The earliest of the policies' last audits. It is null if the user may not read AuditPolicies."""
