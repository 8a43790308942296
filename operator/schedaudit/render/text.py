"""An audit as text, for a person in a hurry: who is short, who is in the way, and what to change."""

from collections.abc import Sequence
from itertools import groupby

from schedaudit.api.findings import AuditResult, Finding, Fix, RefusingNodes, Skipped, Verdict
from schedaudit.render import phrases
from schedaudit.render.grouping import group_by_cause
from schedaudit.render.phrases import name_of
from schedaudit.render.terminal import Screen
from schedaudit.text import count

CAUSES_IN_FULL = 20
_NAMES_SHOWN = 4
_SKIPPED_SHOWN = 10
_STYLES = {Verdict.BLOCKING: "bold red", Verdict.LATENT: "bold yellow", Verdict.POTENTIAL: "bold blue"}

Shown = dict[frozenset[str], str]
"""The patches that have been printed, and where."""


def audit_text(result: AuditResult, screen: Screen, *, verbose: bool = False) -> str:
    groups = group_by_cause(result.findings)
    in_full = len(groups) if verbose else CAUSES_IN_FULL
    shown: Shown = {}
    for group in groups[:in_full]:
        _finding(screen, group[0], verbose, shown)
        _fellow_victims(screen, group)
        if group[1:]:
            screen.prose("The figures and advice above are for the first victim alone. -o json has them all.", 4, "dim")
        screen.gap()
    if rest := groups[in_full:]:
        screen.line((f"{count(len(rest), 'more cause')}, in brief (--verbose shows them in full)", "bold"))
        for group in rest:
            _headline(screen, group[0])
            screen.prose(group[0].summary, 2)
            _fellow_victims(screen, group)
        screen.gap()
    for finding in phrases.mended(result):
        screen.line(
            ("Mended", "bold green"), (name_of(finding.victim), "bold"), (f"{finding.rule}, was {finding.verdict}", "")
        )
    screen.gap()
    write_gaps(screen, result.skipped, result.warnings, verbose)
    tally, *others = phrases.closing_lines(result)
    screen.prose(tally, style="bold")
    for line in others:
        screen.prose(line)
    return screen.text()


def write_gaps(screen: Screen, skipped: Sequence[Skipped], warnings: Sequence[str], verbose: bool) -> None:
    """What was not judged, and what limits the rest."""
    for reason, subjects in phrases.skipped_by_reason(skipped).items():
        screen.prose(reason, lead="Skipped: ")
        screen.prose(phrases.some(subjects, len(subjects), len(subjects) if verbose else _SKIPPED_SHOWN), 2)
    for warning in warnings:
        screen.prose(warning, lead="Warning: ", style="yellow")
    screen.gap()


def write_nodes(screen: Screen, groups: Sequence[RefusingNodes], indent: int, said: tuple[str, ...] = ()) -> None:
    """Details that end in one of `said` are not repeated."""
    width = max((len(str(group.count)) for group in groups), default=0)
    for group in groups:
        names = phrases.some(group.names, group.count, _NAMES_SHOWN)
        screen.prose(f"{group.reason} ({names})" if names else group.reason, indent, lead=f"{group.count:>{width}}  ")
        for detail in group.detail.split("; "):
            if detail and not detail.endswith(said):
                screen.prose(detail, indent + width + 2, "dim")


def _headline(screen: Screen, finding: Finding) -> None:
    screen.line(
        (finding.verdict, "dim" if finding.waived else _STYLES[finding.verdict]),
        (name_of(finding.victim), "bold"),
        (finding.rule, ""),
        (finding.change or "", "magenta"),
        (phrases.place(finding.location) if finding.location else "", "dim"),
    )


def _finding(screen: Screen, finding: Finding, verbose: bool, shown: Shown) -> None:
    _headline(screen, finding)
    if finding.verdict is not Verdict.POTENTIAL:
        screen.prose(f"{phrases.shortage(finding)}.", 2)
    screen.prose(finding.summary, 2)
    if finding.waived:
        screen.prose(phrases.waiver(finding), 2, "dim")
    if verbose or not (finding.waived or finding.verdict is Verdict.POTENTIAL):
        _evidence(screen, finding)
        _remedies(screen, finding, verbose, shown)


def _evidence(screen: Screen, finding: Finding) -> None:
    screen.gap()
    if finding.culprits:
        screen.line(("Culprits", "bold"), indent=2)
    for field, run in groupby(finding.culprits, lambda culprit: culprit.field):
        culprits = list(run)
        for culprit in culprits:
            screen.prose(f"{name_of(culprit)} {phrases.deed(culprit)}", 4)
        if field:
            screen.line((f"{'each ' if culprits[1:] else ''}at {field}", "dim"), indent=6)
    if finding.more_culprits:
        screen.prose(f"and {finding.more_culprits} more", 4)
    if finding.nodes:
        screen.line(("Nodes", "bold"), indent=2)
        write_nodes(screen, finding.nodes, 4, tuple(f"{c.name} {c.detail}" for c in finding.culprits))
    for lead, quote in (("Scheduler: ", finding.scheduler_message), ("API server: ", finding.refusal)):
        if quote:
            screen.prose(quote, 2, lead=lead)
    for assumption in finding.assumptions:
        screen.prose(assumption, 2, lead="Assumed: ")
    if finding.managed_by:
        screen.prose(", ".join(map(name_of, finding.managed_by)), 2, lead="Managed by: ")


def _remedies(screen: Screen, finding: Finding, verbose: bool, shown: Shown) -> None:
    screen.gap()
    in_full = finding.fixes if verbose else finding.fixes[:1]
    for number, fix in enumerate(finding.fixes, 1):
        screen.prose(fix.summary, 2, "green", lead=f"Fix {number}: ")
        if number <= len(in_full):
            _fix(screen, fix, f"fix {number} of {name_of(finding.victim)}", shown)
    if len(in_full) < len(finding.fixes):
        screen.prose("--verbose shows the patches of every fix.", 2, "dim")
    if phrases.lacks_fix(finding):
        screen.prose(phrases.NO_FIX, 2)
    for advice in finding.advice:
        screen.prose(advice, 2, lead="Advice: ")


def _fix(screen: Screen, fix: Fix, title: str, shown: Shown) -> None:
    for caveat in phrases.caveats(fix):
        screen.prose(caveat, 4)
    first = shown.setdefault(frozenset(patch.model_dump_json() for patch in fix.patches), title)
    if first == title:
        _patches(screen, fix)
    else:
        screen.prose(f"The same patches as in {first}, above.", 4)
    for step in phrases.steps(fix):
        screen.prose(step, 4)
    screen.gap()


def _patches(screen: Screen, fix: Fix) -> None:
    snippets = [patch for patch in fix.patches if patch.snippet]
    for patch in snippets:
        screen.prose(f"In the source of {name_of(patch)}:", 4)
        screen.code(patch.snippet, 6)
    if commands := [patch.command for patch in fix.patches if patch.command]:
        screen.prose("Or on the cluster:" if snippets else "On the cluster:", 4)
        screen.code("\n".join(commands), 6)


def _fellow_victims(screen: Screen, group: Sequence[Finding]) -> None:
    if fellows := group[1:]:
        screen.line((f"The same cause has {count(len(fellows), 'more victim')}", "bold"), indent=2)
        screen.prose(", ".join(name_of(finding.victim) for finding in fellows), 4)
