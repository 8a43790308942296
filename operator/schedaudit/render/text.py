"""This module renders an audit as text: each root cause, the workloads that it leaves short, and what to change."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from schedaudit.api.findings import AuditResult, Culprit, Finding, RefusingNodes, Skipped, Verdict
from schedaudit.api.report import ReportsResult
from schedaudit.api.scenario_result import Outcome, ScenarioResult
from schedaudit.render import phrases, scenario
from schedaudit.render.fix_text import FixWriter
from schedaudit.render.grouping import CauseGroup, group_by_cause
from schedaudit.render.phrases import name_of
from schedaudit.render.terminal import Screen
from schedaudit.text import count, listing

CAUSES_IN_FULL = 20
_VICTIMS_SHOWN = 30
_FIXES_WITH_COMMANDS = 3
_NAMES_SHOWN = 4
_SUBJECTS_SHOWN = 10
_STYLES = {Verdict.BLOCKING: "bold red", Verdict.LATENT: "bold yellow", Verdict.POTENTIAL: "bold blue"}


def audit_text(result: AuditResult, screen: Screen, *, verbose: bool = False) -> str:
    groups = group_by_cause(result.findings)
    in_full = len(groups) if verbose else CAUSES_IN_FULL
    fixes = FixWriter(screen)
    if isinstance(result, ScenarioResult):
        _outcome(screen, result)
    for group in groups[:in_full]:
        if group.is_shared:
            _cause_and_victims(screen, group, verbose)
        if verbose or not group.is_shared:
            for finding in group.findings:
                screen.blank_line()
                _finding(screen, finding, verbose, fixes)
        elif group.worst.verdict is not Verdict.POTENTIAL:
            _shared_details(screen, group, fixes, "reports" if isinstance(result, ReportsResult) else "audit")
        screen.blank_line()
    if rest := groups[in_full:]:
        screen.line((f"{count(len(rest), 'more cause')}, in brief (--verbose shows them in full)", "bold"))
        for group in rest:
            if group.is_shared:
                _cause_and_victims(screen, group, verbose)
            else:
                _headline(screen, group.worst)
                screen.paragraph(group.worst.summary, 2)
        screen.blank_line()
    for finding in phrases.resolved(result):
        screen.line(
            ("Resolved", "bold green"),
            (name_of(finding.victim), "bold"),
            (f"{finding.rule}, was {finding.verdict}", ""),
        )
    screen.blank_line()
    if isinstance(result, ScenarioResult):
        _losses(screen, result, verbose)
    _write_by_reason(screen, "Waiting: ", phrases.waiting_by_reason(result.waiting), verbose)
    write_skipped_and_warnings(screen, result.skipped, result.warnings, verbose)
    verdict_summary, *others = phrases.closing_lines(result)
    screen.paragraph(verdict_summary, style="bold")
    for line in others:
        screen.paragraph(line)
    return screen.text()


def _outcome(screen: Screen, result: ScenarioResult) -> None:
    is_clean = result.outcome is Outcome.COMPLETES and all(
        each.verdict is Verdict.POTENTIAL for each in result.findings
    )
    screen.paragraph(
        result.summary,
        style="bold green" if is_clean else "bold red" if result.outcome is Outcome.FAILS else "bold yellow",
    )
    for line in (*scenario.step_lines(result), *result.notes):
        screen.paragraph(line, 2)
    screen.blank_line()


def _losses(screen: Screen, result: ScenarioResult, verbose: bool) -> None:
    for title, items in scenario.losses(result):
        screen.line((title, "bold"))
        shown = items if verbose else items[:_SUBJECTS_SHOWN]
        width = max(len(name) for name, _ in shown)
        for name, what in shown:
            screen.line((name.ljust(width), ""), (what, ""), indent=2)
        if left_out := len(items) - len(shown):
            screen.paragraph(f"and {left_out} more (--verbose shows all)", 2, "dim")
        screen.blank_line()
    if verbose:
        screen.line(("Actions", "bold"))
        for action in result.replay.actions:
            moved = len(action.moves) + action.more_moves
            short = listing(f"{name} lacks {pods}" for name, pods in action.short.items())
            details = [f"{count(moved, 'pod')} placed" * bool(moved), short, "it goes wrong here" * action.is_stop]
            screen.paragraph("; ".join(filter(None, [action.summary, *details])), 2)
        screen.blank_line()


def _write_by_reason(screen: Screen, prefix: str, by_reason: Mapping[str, list[str]], verbose: bool) -> None:
    for reason, subjects in by_reason.items():
        screen.paragraph(reason, prefix=prefix)
        screen.paragraph(listing(subjects, len(subjects) if verbose else _SUBJECTS_SHOWN), 2)


def write_skipped_and_warnings(
    screen: Screen, skipped: Sequence[Skipped], warnings: Sequence[str], verbose: bool
) -> None:
    _write_by_reason(screen, "Skipped: ", phrases.skipped_by_reason(skipped), verbose)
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


def _cause_and_victims(screen: Screen, group: CauseGroup, verbose: bool) -> None:
    screen.paragraph(group.worst.cause, style=_STYLES[group.worst.verdict], prefix="Root cause: ")
    rules = dict.fromkeys(finding.rule for finding in group.findings)
    screen.line((group.victim_counts, "bold"), (", ".join(rules), ""), indent=2)
    listed = group.findings if verbose else group.findings[:_VICTIMS_SHOWN]
    verdict_width = max(len(finding.verdict) for finding in listed)
    name_width = max(len(name_of(finding.victim)) for finding in listed)
    for finding in listed:
        is_short = finding.verdict is not Verdict.POTENTIAL or bool(finding.triggers)
        screen.line(
            (finding.verdict.ljust(verdict_width), _STYLES[finding.verdict]),
            (name_of(finding.victim).ljust(name_width), "bold"),
            (phrases.shortage(finding) if is_short else "", ""),
            (finding.rule if len(rules) > 1 else "", "dim"),
            (finding.change or "", "magenta"),
            (phrases.file_and_line(finding.location) if finding.change and finding.location else "", "dim"),
            indent=4,
        )
    rest = [f"{finding.verdict} {name_of(finding.victim)}" for finding in group.findings[len(listed) :]]
    screen.paragraph(", ".join(rest), 4, prefix=f"and {len(rest)} more: ")


def _shared_details(screen: Screen, group: CauseGroup, fixes: FixWriter, command: str) -> None:
    screen.blank_line()
    _culprits(screen, group.culprits, group.more_culprits)
    for label, message in group.notes(phrases.quotes):
        screen.paragraph(message, 2, prefix=f"{label}: ")
    screen.blank_line()
    for index, first_fix in enumerate(group.first_fixes):
        fix, findings = first_fix
        if fix is None:
            screen.paragraph(f"{phrases.no_fix(findings)}{group.for_victims(findings)}.", 2)
            continue
        fixes.summary(fix, "Fix")
        if victims := group.for_victims(findings):
            screen.paragraph(f"Verified{victims}.", 4)
        if index < _FIXES_WITH_COMMANDS:
            fixes.details(fix, f"the fix of {name_of(findings[0].victim)}", snippets=index == 0)
            for label, message in first_fix.further_notes:
                screen.paragraph(message, 4, prefix=f"{label}: ", wrap=False)
            screen.blank_line()
    for note in group.notes(phrases.rejections_and_advice):
        screen.paragraph(note.message, 2, prefix=f"{note.label}: ", wrap=False)
    screen.paragraph(f"--verbose, or `{command} KIND/NAME`, shows a victim in full, with all its fixes.", 2, "dim")


def _finding(screen: Screen, finding: Finding, verbose: bool, fixes: FixWriter) -> None:
    _headline(screen, finding)
    screen.paragraph(finding.summary, 2)
    if finding.verdict is not Verdict.POTENTIAL:
        screen.paragraph(f"{phrases.shortage(finding)}.", 2)
    screen.paragraph(phrases.waiver(finding), 2, "dim")
    if verbose or not (finding.waived or finding.verdict is Verdict.POTENTIAL):
        _evidence(screen, finding)
        _fixes_and_advice(screen, finding, verbose, fixes)


def _culprits(screen: Screen, culprits: Sequence[Culprit], more: int) -> None:
    if culprits:
        screen.line(("Culprits", "bold"), indent=2)
    for field, run in groupby(phrases.culprit_lines(culprits), lambda line: line[1].field):
        lines = list(run)
        for name, culprit in lines:
            screen.paragraph(f"{name} {phrases.culprit_action(culprit)}", 4)
        if field:
            screen.line((f"{'each ' if lines[1:] else ''}at {field}", "dim"), indent=6)
    screen.paragraph(phrases.more_culprits(more), 4)


def _evidence(screen: Screen, finding: Finding) -> None:
    screen.blank_line()
    if finding.timeline:
        screen.line(("Timeline", "bold"), indent=2)
    for number, step in enumerate(finding.timeline, 1):
        screen.paragraph(step, 4, prefix=f"{number}. ")
    _culprits(screen, finding.culprits, finding.more_culprits)
    if finding.nodes:
        screen.line(("Nodes", "bold"), indent=2)
        write_nodes(screen, finding.nodes, 4, finding.culprits)
    for label, message in phrases.quotes(finding):
        screen.paragraph(message, 2, prefix=f"{label}: ")
    for assumption in finding.assumptions:
        screen.paragraph(assumption, 2, prefix="Assumed: ")
    screen.paragraph(", ".join(map(name_of, finding.managed_by)), 2, prefix="Managed by: ")


def _fixes_and_advice(screen: Screen, finding: Finding, verbose: bool, fixes: FixWriter) -> None:
    screen.blank_line()
    in_full = finding.fixes if verbose else finding.fixes[:1]
    for number, fix in enumerate(finding.fixes, 1):
        fixes.summary(fix, f"Fix {number}")
        if number <= len(in_full):
            fixes.details(fix, f"fix {number} of {name_of(finding.victim)}")
            screen.blank_line()
    if len(in_full) < len(finding.fixes):
        screen.paragraph("--verbose shows every fix in full.", 2, "dim")
    screen.paragraph(phrases.no_fix_note(finding), 2)
    for label, message in phrases.rejections_and_advice(finding):
        screen.paragraph(message, 2, prefix=f"{label}: ", wrap=False)
