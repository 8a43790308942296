"""This module renders a message as plain text for chat and mail."""

from collections.abc import Callable

from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import Finding, Verdict
from schedaudit.controller.alerts.message import Message, Resolved
from schedaudit.controller.common.report_content import one_line
from schedaudit.text import count

_ENTRIES_PER_SECTION = 10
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
    if message.waiting and message.type == "digest":
        news += f", {message.waiting} more within the grace period"
    return f"schedaudit on {_escaped(message.cluster, 100)}: {news}"


def body(message: Message, fits: Callable[[str], bool] = lambda text: True) -> str:
    """Render as much as stays readable and `fits`, and say how many findings were left out."""

    def is_short_enough(shorter: Message) -> bool:
        text = _render(shorter)
        return len(text.encode()) <= _READABLE_BYTES and fits(text)

    return _render(message.shortened(_ENTRIES_PER_SECTION, is_short_enough))


def _render(message: Message) -> str:
    counts = message.counts
    paragraphs = [
        f"The audit is incomplete: {_escaped(message.problem, 300)}" if message.problem else "",
        _section("Worst first" if message.baseline else "New", [_details(f) for f in message.new], counts.new),
        _section("Still open", [f"{_headline(f)}: {_escaped(f.rule, 60)}" for f in message.open], counts.open),
        _section("Resolved", [_ended(resolved) for resolved in message.resolved], counts.resolved),
        f"This omits {count(message.waiting, 'finding')} still within the grace period." if message.waiting else "",
        f"Policy {_escaped(message.policy, 60)} judged {message.judged} of {count(message.workloads, 'workload')}."
        + (" Details: kubectl get auditreports -A" if counts.new or counts.open or message.waiting else ""),
    ]
    return "\n\n".join(filter(None, paragraphs))


def _section(heading: str, entries: list[str], total: int) -> str:
    if not entries:
        return ""
    rest = [f"… and {total - len(entries)} more"] if total > len(entries) else []
    return "\n".join([f"{heading}:", *(f"• {entry}" for entry in entries), *rest])


def _details(finding: Finding) -> str:
    fix = f"\n  Fix: {_escaped(finding.fixes[0].summary, 160)}" if finding.fixes else ""
    return f"{_headline(finding)}: {_escaped(finding.summary, 300)}{fix}"


def _headline(finding: Finding) -> str:
    notes = []
    if finding.verdict is not Verdict.POTENTIAL:
        if finding.missing_pods:
            notes.append(f"{count(finding.missing_pods, 'pod')} short")
        if finding.verdict is Verdict.LATENT and finding.triggers:
            notes.append(f"on {', '.join(finding.triggers)}")
        if not finding.certain:
            notes.append("(uncertain)")
    return ", ".join(filter(None, [f"{finding.verdict}: {_named(finding.victim)}", " ".join(notes)]))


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
