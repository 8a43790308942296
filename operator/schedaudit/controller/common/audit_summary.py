"""The audit process reduces each audit's result to what the kopf process needs, which keeps the latter responsive."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from schedaudit.api.findings import AuditResult, Finding, Skipped, Verdict, WaitingPods
from schedaudit.api.policy import PolicySpec
from schedaudit.api.policy_status import Counts, ScenarioStatus
from schedaudit.api.trigger import Trigger
from schedaudit.cluster.kinds import KINDS
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.namespace_objects import Namespace
from schedaudit.controller.common.redaction import redacted
from schedaudit.controller.common.report_content import ReportDraft, draft, trimmed, worst_first
from schedaudit.controller.common.wording import clip
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import WorkloadIndex

MAX_FINDINGS = 5000
"""Events and alerts track at most this many findings for each policy."""
MAX_LISTED = 20


@dataclass(frozen=True)
class Unconfirmed:
    """An audit cannot confirm that these findings have ended, even though it did not return them."""

    everywhere: bool = False
    skipped: Mapping[Ref, list[Skipped]] = field(default_factory=dict)
    ids: frozenset[str] = frozenset()
    rules: frozenset[str] = frozenset()
    scenarios: frozenset[str] = frozenset()

    def covers(self, finding: Finding) -> bool:
        named = finding.id in self.ids or finding.rule in self.rules or finding.scenario in self.scenarios
        return self.everywhere or named or self.skip_reason(finding) is not None

    def skip_reason(self, finding: Finding) -> str | None:
        skips = self.skipped.get(finding.victim.ref, ())
        return next((s.reason for s in skips if s.trigger in (None, Trigger.NOW, *finding.triggers)), None)


@dataclass(frozen=True)
class ScenarioProgress:
    """This says how far the audit process has got with a policy's scenarios."""

    played: Mapping[str, ScenarioStatus | None] = field(default_factory=dict)
    """Every scenario of the spec has an entry, which is None until this process has played it."""
    unconfirmed: frozenset[str] = frozenset()
    """The earlier findings of these scenarios stay, since no run has replaced them."""
    is_outdated: bool = False
    """This is true while the runs for the policy's present spec and request have yet to end."""


@dataclass(frozen=True)
class AuditSummary:
    audited_at: datetime
    drafts: dict[Ref, ReportDraft]
    """The key is the victim, and the worst victim comes first."""
    findings: list[bytes]
    """The worst findings are trimmed and sent as JSON, because most are unchanged and need not be parsed again."""
    tenant_findings: dict[str, bytes]
    """With `hideOtherNamespaces`, this maps their ids to the tenants' versions, from which events are written."""
    overflow: frozenset[str]
    """These are the ids of the findings beyond MAX_FINDINGS."""
    unconfirmed: Unconfirmed
    identities: dict[Ref, tuple[str, str]]
    """This maps each victim and culprit workload to its apiVersion and uid."""
    namespace_labels: dict[str, dict[str, str]]
    counts: Counts
    by_verdict_and_rule: dict[tuple[str, str], int]
    skipped: list[Skipped]
    waiting: list[WaitingPods]
    warnings: list[str]
    scenarios: ScenarioProgress = field(default_factory=ScenarioProgress)
    capped_namespaces: frozenset[str] = frozenset()
    """Some victims in these namespaces have no draft, because of `maxCount`."""


def summarise(
    name: str,
    spec: PolicySpec,
    snapshot: Snapshot,
    result: AuditResult,
    now: datetime,
    withheld: frozenset[str],
    scenarios: ScenarioProgress | None = None,
) -> AuditSummary:
    scenarios = scenarios or ScenarioProgress()
    namespaces = snapshot.table(Namespace)
    findings = worst_first(finding for finding in result.findings if finding.id not in withheld)
    by_victim: defaultdict[Ref, list[Finding]] = defaultdict(list)
    for finding in findings:
        by_victim[finding.victim.ref].append(finding)
    reported = _fair_share(by_victim, spec.reports.max_count)
    drafts = {
        victim: draft(name, list(map(redacted, own)) if spec.hide_other_namespaces else own, spec.reports.max_bytes)
        for victim, own in by_victim.items()
        if victim in reported
    }
    skipped: defaultdict[Ref, list[Skipped]] = defaultdict(list)
    for skip in result.skipped:
        skipped[skip.subject.ref].append(skip)
    unwaived = Counter((finding.verdict.value, finding.rule) for finding in findings if not finding.waived)
    verdicts = Counter(finding.verdict for finding in findings if not finding.waived)
    listed, failed_rules = findings[:MAX_FINDINGS], frozenset(filter(None, (each.rule for each in result.failures)))
    is_partial = not all(KINDS[kind].is_dispensable for kind in snapshot.coverage.unreadable)
    return AuditSummary(
        audited_at=now.replace(microsecond=0),
        drafts=drafts,
        findings=[_as_json(_for_alerts(finding)) for finding in listed],
        tenant_findings={f.id: _as_json(trimmed(redacted(f))) for f in listed if spec.hide_other_namespaces},
        overflow=frozenset(finding.id for finding in findings[MAX_FINDINGS:]),
        unconfirmed=Unconfirmed(is_partial, dict(skipped), withheld, failed_rules, scenarios.unconfirmed),
        scenarios=scenarios,
        capped_namespaces=frozenset(victim.namespace for victim in by_victim.keys() - reported),
        identities=_identities(snapshot, {each.ref for f in listed for each in (f.victim, *f.culprits)}),
        namespace_labels={name: namespace.labels for name, namespace in namespaces.items()},
        counts=Counts(
            blocking=verdicts[Verdict.BLOCKING],
            latent=verdicts[Verdict.LATENT],
            potential=verdicts[Verdict.POTENTIAL],
            waived=len(findings) - verdicts.total(),
            workloads=result.workloads,
            judged=result.judged,
            skipped=result.workloads - result.judged,
            waiting=sum(entry.pods for entry in result.waiting),
            reports=len(drafts),
            omitted_reports=len(by_victim) - len(drafts),
        ),
        by_verdict_and_rule=dict(unwaived),
        skipped=[skip.model_copy(update={"reason": clip(skip.reason, 500)}) for skip in result.skipped[:MAX_LISTED]],
        waiting=[each.model_copy(update={"reason": clip(each.reason, 500)}) for each in result.waiting[:MAX_LISTED]],
        warnings=[clip(warning, 500) for warning in result.warnings[:MAX_LISTED]],
    )


def _fair_share(victims: Iterable[Ref], most: int) -> set[Ref]:
    """Take each namespace's worst victim, then each one's second, and so on, so that none can use up the reports."""
    taken, turns = Counter[str](), {}
    for victim in victims:
        turns[victim] = taken[victim.namespace]
        taken[victim.namespace] += 1
    return set(sorted(turns, key=turns.__getitem__)[:most])


def _as_json(finding: Finding) -> bytes:
    return finding.model_dump_json(exclude_defaults=True).encode()


def _for_alerts(finding: Finding) -> Finding:
    fixes = [finding.recommended_fix] if finding.recommended_fix else []
    extras = {"fixes": fixes, "scheduler_message": finding.scheduler_message, "refusal": finding.refusal}
    return trimmed(finding).model_copy(update=extras | {"occasion": finding.occasion})


def _identities(snapshot: Snapshot, refs: Iterable[Ref]) -> dict[Ref, tuple[str, str]]:
    workloads, identities = WorkloadIndex(snapshot), {}
    for ref in refs:
        if workload := workloads.get(ref):
            # A controller that is not modelled is known only from its pods.
            owner = None if workload.obj else workload.pods[0].owner
            identities[ref] = (owner.api_version if owner else KINDS[ref.kind].api_version), workload.uid
    return identities
