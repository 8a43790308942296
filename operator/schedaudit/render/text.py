"""This module renders an audit as text: which workload is short of pods, what blocks it, and what to change."""

from collections.abc import Sequence
from itertools import groupby

from schedaudit.api.findings import AuditResult, Culprit, Finding, Fix, RefusingNodes, Skipped, Verdict
from schedaudit.render import phrases
from schedaudit.render.grouping import group_by_cause
from schedaudit.render.phrases import name_of
from schedaudit.render.terminal import Screen
from schedaudit.text import count, listing

CAUSES_IN_FULL = 20
_NAMES_SHOWN = 4
_SKIPPED_SHOWN = 10
_STYLES = {Verdict.BLOCKING: "bold red", Verdict.LATENT: "bold yellow", Verdict.POTENTIAL: "bold blue"}

PrintedPatches = dict[frozenset[str], str]
"""It maps each set of patches that has been printed to the fix under which it appeared."""


def audit_text(result: AuditResult, screen: Screen, *, verbose: bool = False) -> str:
    groups = group_by_cause(result.findings)
    in_full = len(groups) if verbose else CAUSES_IN_FULL
    shown: PrintedPatches = {}
    for group in groups[:in_full]:
        _finding(screen, group[0], verbose, shown)
        _other_victims(screen, group)
        if group[1:]:
            screen.paragraph(
                "The figures and advice above are for the first victim alone. -o json has them all.", 4, "dim"
            )
        screen.blank_line()
    if rest := groups[in_full:]:
        screen.line((f"{count(len(rest), 'more cause')}, in brief (--verbose shows them in full)", "bold"))
        for group in rest:
            _headline(screen, group[0])
            screen.paragraph(group[0].summary, 2)
            _other_victims(screen, group)
        screen.blank_line()
    for finding in phrases.resolved(result):
        screen.line(
            ("Resolved", "bold green"),
            (name_of(finding.victim), "bold"),
            (f"{finding.rule}, was {finding.verdict}", ""),
        )
    screen.blank_line()
    write_skipped_and_warnings(screen, result.skipped, result.warnings, verbose)
    verdict_summary, *others = phrases.closing_lines(result)
    screen.paragraph(verdict_summary, style="bold")
    for line in others:
        screen.paragraph(line)
    return screen.text()


def write_skipped_and_warnings(
    screen: Screen, skipped: Sequence[Skipped], warnings: Sequence[str], verbose: bool
) -> None:
    for reason, subjects in phrases.skipped_by_reason(skipped).items():
        screen.paragraph(reason, prefix="Skipped: ")
        screen.paragraph(listing(subjects, len(subjects) if verbose else _SKIPPED_SHOWN), 2)
    for warning in warnings:
        screen.paragraph(warning, prefix="Warning: ", style="yellow")
    screen.blank_line()


def write_nodes(screen: Screen, groups: Sequence[RefusingNodes], indent: int, culprits: Sequence[Culprit] = ()) -> None:
    shown = {(culprit.name, culprit.detail) for culprit in culprits}
    width = max((len(str(group.count)) for group in groups), default=0)
    for group in groups:
        names = f" ({listing(group.names, _NAMES_SHOWN, group.count - len(group.names))})" if group.names else ""
        screen.paragraph(group.reason + names, indent, prefix=f"{group.count:>{width}}  ")
        for clause in group.clauses or [group.detail]:
            if group.clauses.get(clause) not in shown:
                screen.paragraph(clause, indent + width + 2, "dim")


def _headline(screen: Screen, finding: Finding) -> None:
    screen.line(
        (finding.verdict, "dim" if finding.waived else _STYLES[finding.verdict]),
        (name_of(finding.victim), "bold"),
        (finding.rule, ""),
        (finding.change or "", "magenta"),
        (phrases.file_and_line(finding.location) if finding.location else "", "dim"),
    )


def _finding(screen: Screen, finding: Finding, verbose: bool, shown: PrintedPatches) -> None:
    _headline(screen, finding)
    if finding.verdict is not Verdict.POTENTIAL:
        screen.paragraph(f"{phrases.shortage(finding)}.", 2)
    screen.paragraph(finding.summary, 2)
    screen.paragraph(phrases.waiver(finding), 2, "dim")
    if verbose or not (finding.waived or finding.verdict is Verdict.POTENTIAL):
        _evidence(screen, finding)
        _fixes_and_advice(screen, finding, verbose, shown)


def _evidence(screen: Screen, finding: Finding) -> None:
    screen.blank_line()
    if finding.culprits:
        screen.line(("Culprits", "bold"), indent=2)
    for field, run in groupby(finding.culprits, lambda culprit: culprit.field):
        culprits = list(run)
        for culprit in culprits:
            screen.paragraph(f"{name_of(culprit)} {phrases.culprit_action(culprit)}", 4)
        if field:
            screen.line((f"{'each ' if culprits[1:] else ''}at {field}", "dim"), indent=6)
    if finding.more_culprits:
        screen.paragraph(f"and {finding.more_culprits} more", 4)
    if finding.nodes:
        screen.line(("Nodes", "bold"), indent=2)
        write_nodes(screen, finding.nodes, 4, finding.culprits)
    screen.paragraph(finding.scheduler_message, 2, prefix="Scheduler: ")
    screen.paragraph(finding.refusal, 2, prefix="API server: ")
    for assumption in finding.assumptions:
        screen.paragraph(assumption, 2, prefix="Assumed: ")
    screen.paragraph(", ".join(map(name_of, finding.managed_by)), 2, prefix="Managed by: ")


def _fixes_and_advice(screen: Screen, finding: Finding, verbose: bool, shown: PrintedPatches) -> None:
    screen.blank_line()
    in_full = finding.fixes if verbose else finding.fixes[:1]
    for number, fix in enumerate(finding.fixes, 1):
        screen.paragraph(fix.summary, 2, "green", prefix=f"Fix {number}: ")
        if number <= len(in_full):
            _fix(screen, fix, f"fix {number} of {name_of(finding.victim)}", shown)
    if len(in_full) < len(finding.fixes):
        screen.paragraph("--verbose shows the patches of every fix.", 2, "dim")
    screen.paragraph(phrases.no_fix_note(finding), 2)
    for advice in finding.advice:
        screen.paragraph(advice, 2, prefix="Advice: ", wrap=False)


def _fix(screen: Screen, fix: Fix, title: str, shown: PrintedPatches) -> None:
    for caveat in phrases.caveats(fix):
        screen.paragraph(caveat, 4)
    first = shown.setdefault(frozenset(patch.model_dump_json() for patch in fix.patches), title)
    if first == title:
        _patches(screen, fix)
    else:
        screen.paragraph(f"The patches are the same as in {first}, above.", 4)
    for step in phrases.manual_steps(fix):
        screen.paragraph(step, 4, wrap=False)
    screen.blank_line()


def _patches(screen: Screen, fix: Fix) -> None:
    snippets = [patch for patch in fix.patches if patch.snippet]
    for patch in snippets:
        screen.paragraph(f"In the source of {name_of(patch)}:", 4)
        screen.code(patch.snippet, 6)
    if commands := [patch.command for patch in fix.patches if patch.command]:
        screen.paragraph("Or on the cluster:" if snippets else "On the cluster:", 4)
        screen.code("\n".join(commands), 6)


def _other_victims(screen: Screen, group: Sequence[Finding]) -> None:
    if others := group[1:]:
        screen.line((f"The same cause has {count(len(others), 'more victim')}", "bold"), indent=2)
        screen.paragraph(", ".join(name_of(finding.victim) for finding in others), 4)
