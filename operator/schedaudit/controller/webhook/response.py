"""This module turns the findings that a change causes into admission warnings and a denial."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from schedaudit.api.findings import CheckResult, Finding, Verdict
from schedaudit.api.policy import PolicySpec
from schedaudit.controller.common.report_content import worst_first
from schedaudit.controller.common.wording import one_line, stalled
from schedaudit.controller.webhook.request import BREAK_GLASS
from schedaudit.text import count, listing

FIXABLE_BY_THE_SAME_RELEASE = {"creation-refused", "limit-range", "no-partner", "quota-exceeded", "unusable-claim"}
"""These rules depend on an object that the same release may create, and that the snapshot does not hold yet."""
_MAX_FINDINGS = 5
_LINE_CHARACTERS = 600  # Once all warnings together pass 4,096 characters, the API server cuts each to 256.


@dataclass
class Response:
    warnings: list[str] = field(default_factory=list)
    denial: str = ""

    @classmethod
    def unchecked(cls, cause: str) -> "Response":
        return cls([_line(f"this change was admitted unchecked: {cause}")])

    @classmethod
    def of(cls, checks: Iterable[tuple[str, PolicySpec, CheckResult]]) -> "Response":
        """Build the response from each policy's name, its spec and the result of checking the change against it."""
        findings: dict[str, Finding] = {}
        denied: dict[str, str] = {}
        skipped = []
        for name, policy, result in checks:
            skipped += [f"{s.subject.ref} was not judged: {s.reason}" for s in result.skipped if s.trigger is None]
            for finding in result.findings:
                if finding.waived is None and finding.id not in denied:
                    findings[finding.id] = finding
                    if policy.admission.mode == "Deny" and _is_deniable(finding):
                        denied[finding.id] = name

        ranked = sorted(worst_first(findings.values()), key=lambda finding: finding.id not in denied)
        warnings = [_line(_sentence(finding)) for finding in ranked[:_MAX_FINDINGS]]
        if len(ranked) > _MAX_FINDINGS:
            warnings.append(_line(f"and {len(ranked) - _MAX_FINDINGS} more findings"))
        if skipped:
            warnings.append(_line(skipped[0]))
        if not denied:
            return cls(warnings)
        denial = (
            f"AuditPolicy {denied[ranked[0].id]} denies this change. {_sentence(ranked[0])}. "
            f"Run `schedaudit check` for fixes, or annotate the object with {BREAK_GLASS}=REASON to apply it anyway"
        )
        return cls(warnings, one_line(denial))

    def with_exemption(self, reason: str) -> "Response":
        return Response([*self.warnings, _line(f"this change was admitted despite mode Deny, because {reason}")])

    def unchecked_by(self, invalid_policies: Sequence[str]) -> "Response":
        """Name the invalid policies but not their errors, which may quote something that a tenant must not see."""
        names = listing(invalid_policies)
        warning = f"this change was admitted unchecked by AuditPolicy {names}, whose spec is not valid: see its status"
        return Response([*self.warnings, _line(warning)])


def _is_deniable(finding: Finding) -> bool:
    is_shortage = finding.certain and finding.verdict is not Verdict.POTENTIAL
    rules = {finding.rule, *finding.symptom_rules}
    return is_shortage and finding.change == "added" and rules.isdisjoint(FIXABLE_BY_THE_SAME_RELEASE)


def _sentence(finding: Finding) -> str:
    victim = finding.victim.ref
    if finding.verdict is Verdict.POTENTIAL:
        return f"Potential: {victim}: {finding.summary} [{finding.rule}]"
    pods = count(finding.missing_pods, "pod") if finding.missing_pods else "pods"
    when = f" on {', '.join(finding.triggers)}" if finding.verdict is Verdict.LATENT else ""
    would = "would" if finding.certain else "may"
    rollout = finding.stalled_rollout
    outcome = f"have a rollout {stalled(rollout)}" if rollout else f"be short of {pods}{when}"
    outcome = "hold up a drain" if finding.is_about_drain else outcome
    return f"{finding.verdict}: {victim} {would} {outcome}: {finding.summary} [{finding.rule}]"


def _line(text: str) -> str:
    """Format one warning. The API server drops a warning that contains a control character."""
    line = one_line(f"schedaudit: {text}")
    return line if len(line) <= _LINE_CHARACTERS else line[: _LINE_CHARACTERS - 1] + "…"
