"""This module renders an audit as Markdown for a pull-request comment."""

import re
from collections.abc import Iterator, Sequence

from schedaudit.api.findings import AuditResult, Finding, Fix
from schedaudit.render import phrases
from schedaudit.render.grouping import group_by_cause
from schedaudit.render.phrases import name_of
from schedaudit.text import count, listing, printable, printable_lines

MAX_CHARACTERS = 60_000  # GitHub refuses a comment of more than 65,536.
_NAMES_SHOWN = 30
_LINES_SHOWN = 20
_MARKUP = re.compile(r"[\\`*_{}\[\]<>#|~&$!@]|:(?=\S)|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= )")


def audit_markdown(result: AuditResult) -> str:
    verdict_summary, *others = map(_escaped, phrases.closing_lines(result))
    blocks = ["## schedaudit", f"**{verdict_summary}** {' '.join(others)}"]
    footer = list(_footer(result))
    characters_left = MAX_CHARACTERS - sum(len(block) + 2 for block in (*blocks, *footer))
    groups = group_by_cause(result.findings)
    for index, group in enumerate(groups):
        section = "\n\n".join(_cause(group))
        characters_left -= len(section) + 2
        if characters_left < 0:
            left_out = count(sum(map(len, groups[index:])), "more finding")
            blocks.append(f"**{left_out} would not fit in a comment.** `-o html` shows all.")
            break
        blocks.append(section)
    return "\n\n".join([*blocks, *footer]) + "\n"


def _escaped(text: str) -> str:
    # GitHub finds mentions after it has undone escapes, so @ is also separated from the name by a zero-width space.
    return _MARKUP.sub(r"\\\g<0>", printable(text).strip()).replace("@", "@&#8203;")


def _fence(text: str, minimum: int) -> str:
    return "`" * max(minimum, *(len(run) + 1 for run in re.findall("`*", text)))


def _code(text: str) -> str:
    text = printable(text)
    padding = " " if "`" in text else ""
    return f"{_fence(text, 1)}{padding}{text}{padding}{_fence(text, 1)}"


def _block(language: str, text: str) -> str:
    return "\n".join([_fence(text, 3) + language, *printable_lines(text), _fence(text, 3)])


def _list(items: Sequence[str]) -> str:
    rest = [f"and {len(items) - _LINES_SHOWN} more"] if len(items) > _LINES_SHOWN else []
    return "\n".join(f"- {item}" for item in (*items[:_LINES_SHOWN], *rest))


def _cause(group: Sequence[Finding]) -> Iterator[str]:
    finding, *others = group
    change = f", {finding.change}" if finding.change else ""
    yield f"### {finding.verdict}: {_code(name_of(finding.victim))} ({_escaped(finding.rule)}{change})"
    where = f" ({_code(phrases.file_and_line(finding.location))})" if finding.location else ""
    yield f"**{_escaped(phrases.shortage(finding))}.** {_escaped(finding.summary)}{where}"
    if finding.waived:
        yield _escaped(phrases.waiver(finding))
    if finding.culprits:
        yield _list([*_culprits(finding), *([f"and {finding.more_culprits} more"] if finding.more_culprits else [])])
    yield from (f"> {_escaped(quote)}" for quote in (finding.scheduler_message, finding.refusal) if quote)
    if others:
        listed = listing((_code(name_of(other.victim)) for other in others), _NAMES_SHOWN)
        yield f"The same cause has {count(len(others), 'more victim')}: {listed}"
    for number, fix in enumerate(finding.fixes, 1):
        yield from _fix(number, fix)
    if note := phrases.no_fix_note(finding):
        yield note
    notes = [f"Assumed: {text}" for text in finding.assumptions] + [f"Advice: {text}" for text in finding.advice]
    if notes:
        yield _list([_escaped(note) for note in notes])


def _culprits(finding: Finding) -> Iterator[str]:
    for culprit in finding.culprits:
        field = f", at {_code(culprit.field)}" if culprit.field else ""
        yield f"{_code(name_of(culprit))} {_escaped(phrases.culprit_action(culprit))}{field}"


def _fix(number: int, fix: Fix) -> Iterator[str]:
    yield f"**Fix {number}:** {_escaped(fix.summary)}"
    yield f"<details{' open' if number == 1 else ''}><summary>The change</summary>"
    if caveats := phrases.caveats(fix):
        yield _list([_escaped(caveat) for caveat in caveats])
    for patch in fix.patches:
        yield f"{_code(name_of(patch))}:"
        yield from (_block(name, text) for name, text in (("yaml", patch.snippet), ("sh", patch.command)) if text)
    if steps := phrases.manual_steps(fix):
        yield _list([_escaped(step) for step in steps])
    yield "</details>"


def _footer(result: AuditResult) -> Iterator[str]:
    sections = {
        "Resolved": [
            f"{_code(name_of(f.victim))} ({_escaped(f.rule)}, was {f.verdict})" for f in phrases.resolved(result)
        ],
        "Skipped": [
            f"{_escaped(reason)}: {listing(map(_code, names), 5)}"
            for reason, names in phrases.skipped_by_reason(result.skipped).items()
        ],
        "Warnings": [_escaped(warning) for warning in result.warnings],
    }
    for title, items in sections.items():
        if items:
            yield f"### {title}\n\n{_list(items)}"
