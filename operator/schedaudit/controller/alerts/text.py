"""This module renders a message as plain text for chat and mail."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import Finding, Verdict
from schedaudit.api.policy_status import ScenarioStatus
from schedaudit.controller.alerts.message import Message, Resolved, by_cause, command_line, ever_shorter
from schedaudit.controller.common.wording import impact, one_line
from schedaudit.text import count, listing

_ENTRIES_PER_SECTION = 10
_VICTIMS_PER_CAUSE = 15
_COMMAND_CHARACTERS = 200
_READABLE_BYTES = 3800
_ZERO_WIDTH_SPACE = "\u200b"
# Chat services find mentions and links even in what is sent as plain text.
_ESCAPES = {
    "<": "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}",
    ">": "\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}",
    "@": f"@{_ZERO_WIDTH_SPACE}",
    "](": f"]{_ZERO_WIDTH_SPACE}(",
}


def title(message: Message) -> str:
    counts = message.counts
    if message.type == "immediate":
        news = count(counts.new, "new Blocking finding")
    elif message.baseline:
        news = f"baseline of {count(counts.new + counts.open, 'finding')}"
    else:
        news = f"{counts.new} new, {counts.open} still open, {counts.resolved} resolved"
    if failing := sum(each.outcome != "Completes" for each in message.scenarios):
        news += f", {count(failing, 'scenario')} not known to complete"
    if message.waiting and message.type == "digest":
        news += f", {message.waiting} more within the grace period"
    return f"schedaudit on {_escaped(message.cluster, 100)}: {news}"


class _Entry(NamedTuple):
    """An entry is one bullet of a section: a first line, one line for each victim, and closing lines."""

    first_line: str
    victims: Sequence[str] = ()
    last_lines: Sequence[str] = ()

    def render(self, max_victims: int) -> str:
        left_out = len(self.victims) - max_victims
        rest = [f"… and {left_out} more"] if left_out > 0 else []
        return "\n  ".join([f"• {self.first_line}", *self.victims[:max_victims], *rest, *self.last_lines])


def body(message: Message, fits: Callable[[str], bool] = lambda text: True) -> str:
    """Render each cause once, as far as the text stays readable and `fits`, and count what was left out."""
    new, still_open = by_cause(message.new), by_cause(message.open)
    sections = {
        "scenarios": [_scenario_entry(each) for each in sorted(message.scenarios, key=lambda each: each.is_healthy)],
        "new": [_cause_entry(findings, _fix_lines(findings), still_open.get(key, [])) for key, findings in new.items()],
        "open": [_cause_entry(findings) for key, findings in still_open.items() if key not in new],
        "resolved": _resolved_entries(message.resolved, remaining=new.keys() | still_open.keys()),
    }
    most = {name: min(_ENTRIES_PER_SECTION, len(entries)) for name, entries in sections.items()}
    for lengths in ever_shorter(most | {"further victims": _VICTIMS_PER_CAUSE - 1}):
        text = _render(message, sections, lengths)
        if len(text.encode()) <= _READABLE_BYTES and fits(text):
            break
    return text


def _render(message: Message, sections: dict[str, list[_Entry]], lengths: dict[str, int]) -> str:
    def section(name: str, heading: str) -> str:
        shown = [entry.render(1 + lengths["further victims"]) for entry in sections[name][: lengths[name]]]
        left_out = len(sections[name]) - len(shown)
        return "\n".join([f"{heading}:", *shown, *[f"… and {left_out} more"] * bool(left_out)]) if shown else ""

    counts = message.counts
    paragraphs = [
        f"The audit is incomplete: {_escaped(message.problem, 300)}" if message.problem else "",
        section("scenarios", "Scenarios"),
        section("new", "Worst first" if message.baseline else "New"),
        section("open", "Still open"),
        section("resolved", "Resolved"),
        f"This omits {count(message.waiting, 'finding')} still within the grace period." if message.waiting else "",
        f"Policy {_escaped(message.policy, 60)} judged {message.judged} of {count(message.workloads, 'workload')}."
        + (" Details: kubectl get auditreports -A" if counts.new or counts.open or message.waiting else ""),
    ]
    return "\n\n".join(filter(None, paragraphs))


def _scenario_entry(scenario: ScenarioStatus) -> _Entry:
    return _Entry(
        f"{_escaped(scenario.name, 63)}: {'Completes' if scenario.is_healthy else _escaped(scenario.summary, 400)}"
    )


def _cause_entry(findings: list[Finding], fix: Sequence[str] = (), earlier: Sequence[Finding] = ()) -> _Entry:
    """`earlier` holds the findings with the same cause that the receiver already knows."""
    worst = findings[0]
    cause = f"Cause: {_escaped(worst.cause or worst.summary, 300)} [{_escaped(worst.rule, 60)}]"
    known = [f"Still open: {listing(_named(finding.victim) for finding in earlier)}"] if earlier else []
    return _Entry(cause, [_victim_line(finding) for finding in findings], [*known, *fix])


def _fix_lines(findings: list[Finding]) -> list[str]:
    """Show the fix that is recommended for most of a cause's victims, and name them unless it helps all."""
    offers = [(fix, finding.victim) for finding in findings if (fix := finding.recommended_fix)]
    if not offers:
        return []
    [(summary, number)] = Counter(fix.summary for fix, _ in offers).most_common(1)
    fixes, victims = zip(*((fix, victim) for fix, victim in offers if fix.summary == summary), strict=True)
    label = "Fix" if number == len(findings) else f"Fix for {listing(map(_named, victims), most=1)}"
    command = command_line(fixes[0])
    # A command that was cut or escaped could do something else, so it is shown whole or not at all.
    is_intact = command and _escaped(command, _COMMAND_CHARACTERS) == command
    return [f"{label}: {_escaped(summary, 160)}", *[f"Run: {command}"] * bool(is_intact)]


def _victim_line(finding: Finding) -> str:
    notes = []
    if finding.verdict is not Verdict.POTENTIAL:
        notes.append(impact(finding))
        if finding.verdict is Verdict.LATENT and finding.triggers:
            when = f"in the scenario {finding.scenario}" if finding.scenario else f"on {', '.join(finding.triggers)}"
            notes = [when, "it would be", *notes] if finding.stalled_rollout else [*notes, when]
        if not finding.certain:
            notes.append("(uncertain)")
    return ", ".join(filter(None, [f"{finding.verdict}: {_named(finding.victim)}", " ".join(filter(None, notes))]))


def _resolved_entries(resolved: list[Resolved], remaining: set[str]) -> list[_Entry]:
    """Group the findings whose shared cause has ended. A cause that still has victims is named only above."""
    groups: dict[str, list[Resolved]] = {}
    for each in resolved:
        groups.setdefault(each.cause_id if each.cause and each.cause_id not in remaining else each.id, []).append(each)
    return [
        _Entry(f"The cause was: {_escaped(group[0].cause, 300)}", [_ended(each) for each in group])
        if key == group[0].cause_id
        else _Entry(_ended(group[0]))
        for key, group in groups.items()
    ]


def _ended(resolved: Resolved) -> str:
    remains = f", now {resolved.remains}" if resolved.remains else ""
    return f"{_named(resolved.victim)}: {_escaped(resolved.rule, 60)} (was {resolved.verdict}{remains})"


def _named(victim: ObjectRef) -> str:
    return _escaped(f"{victim.kind} {victim.namespace}/{victim.name}", 160)


def _escaped(text: str, limit: int) -> str:
    """Return one line of at most `limit` characters that cannot mention anyone or hide a link."""
    text = " ".join(one_line(text).split())
    if len(text) > limit:
        text = text[: limit - 1] + "…"
    for markup, escape in _ESCAPES.items():
        text = text.replace(markup, escape)
    return text
