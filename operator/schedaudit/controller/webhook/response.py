"""Turns what a change adds into warnings and a denial."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from schedaudit.api.findings import CheckResult, Finding, Verdict
from schedaudit.api.policy import PolicySpec
from schedaudit.controller.webhook.request import BREAK_GLASS
from schedaudit.text import count, listing

MENDABLE_BY_THE_SAME_RELEASE = {"creation-refused", "limit-range", "no-partner", "quota-exceeded", "unusable-claim"}
"""Rules that turn on an object which a release may bring along: the snapshot does not hold it yet."""
_MOST_FINDINGS = 5
_LINE_CHARACTERS = 600  # Once all warnings together pass 4,096 characters, the API server cuts each to 256.


@dataclass
class Answer:
    warnings: list[str] = field(default_factory=list)
    denial: str = ""

    @classmethod
    def unchecked(cls, cause: str) -> "Answer":
        return cls([_line(f"this change was admitted unchecked: {cause}")])

    @classmethod
    def of(cls, checks: Iterable[tuple[str, PolicySpec, CheckResult]]) -> "Answer":
        """`checks` holds each policy's name, its spec and what the change does under it."""
        findings: dict[str, Finding] = {}
        denied: dict[str, str] = {}
        gaps = []
        for name, policy, result in checks:
            gaps += [f"{s.subject.ref} was not judged: {s.reason}" for s in result.skipped if s.trigger is None]
            for finding in result.findings:
                if finding.waived is None and finding.id not in denied:
                    findings[finding.id] = finding
                    if policy.admission.mode == "Deny" and _is_deniable(finding):
                        denied[finding.id] = name

        ranked = sorted(findings.values(), key=lambda f: (f.id not in denied, -f.verdict.severity, not f.certain))
        warnings = [_line(_sentence(finding)) for finding in ranked[:_MOST_FINDINGS]]
        if len(ranked) > _MOST_FINDINGS:
            warnings.append(_line(f"and {len(ranked) - _MOST_FINDINGS} more findings"))
        if gaps:
            warnings.append(_line(gaps[0]))
        if not denied:
            return cls(warnings)
        denial = (
            f"AuditPolicy {denied[ranked[0].id]} refuses this change. {_sentence(ranked[0])}. "
            f"`schedaudit check` offers fixes; to apply it all the same, annotate it with {BREAK_GLASS}=REASON"
        )
        return cls(warnings, _printable(denial))

    def excused(self, excuse: str) -> "Answer":
        return Answer([*self.warnings, _line(f"admitted in spite of Deny, because {excuse}")])

    def unchecked_by(self, invalid_policies: Sequence[str]) -> "Answer":
        """The fault itself is left out, since it may quote what a tenant is not meant to see."""
        names = listing(invalid_policies)
        warning = f"this change was admitted unchecked by AuditPolicy {names}, whose spec is not valid: see its status"
        return Answer([*self.warnings, _line(warning)])


def _is_deniable(finding: Finding) -> bool:
    is_shortage = finding.certain and finding.verdict is not Verdict.POTENTIAL
    return is_shortage and finding.change == "added" and finding.rule not in MENDABLE_BY_THE_SAME_RELEASE


def _sentence(finding: Finding) -> str:
    victim = finding.victim.ref
    if finding.verdict is Verdict.POTENTIAL:
        return f"Potential: {victim}: {finding.summary} [{finding.rule}]"
    pods = count(finding.missing_pods, "pod") if finding.missing_pods else "pods"
    when = f" on {', '.join(finding.triggers)}" if finding.verdict is Verdict.LATENT else ""
    would = "would" if finding.certain else "may"
    return f"{finding.verdict}: {victim} {would} be short of {pods}{when}: {finding.summary} [{finding.rule}]"


def _line(text: str) -> str:
    line = _printable(f"schedaudit: {text}")
    return line if len(line) <= _LINE_CHARACTERS else line[: _LINE_CHARACTERS - 1] + "…"


def _printable(text: str) -> str:
    """The API server drops a warning that holds a control character."""
    return "".join(character if character.isprintable() else " " for character in text)
