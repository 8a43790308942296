"""This module renders an audit as Markdown for a pull-request comment."""

import re
from collections.abc import Iterator, Mapping, Sequence

from schedaudit.api.findings import AuditResult, Culprit, Finding, Fix, Verdict
from schedaudit.api.scenario_result import ScenarioResult
from schedaudit.render import phrases, scenario
from schedaudit.render.grouping import CauseGroup, group_by_cause
from schedaudit.render.phrases import Note, name_of
from schedaudit.text import count, listing, printable, printable_lines

MAX_CHARACTERS = 60_000  # GitHub refuses a comment of more than 65,536.
_FIXES_IN_FULL = 3
_LINES_SHOWN = 20
_MARKUP = re.compile(r"[\\`*_{}\[\]<>#|~&$!@]|:(?=\S)|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= )")


def audit_markdown(result: AuditResult) -> str:
    verdict_summary, *others = map(_escaped, phrases.closing_lines(result))
    blocks = ["## schedaudit", f"**{verdict_summary}** {' '.join(others)}"]
    if isinstance(result, ScenarioResult):
        lines = [*scenario.step_lines(result), *result.notes]
        blocks[1:1] = [f"**{_escaped(result.summary)}**", _list(list(map(_escaped, lines)))]
    footer = list(_footer(result))
    characters_left = MAX_CHARACTERS - sum(len(block) + 2 for block in (*blocks, *footer))
    groups = group_by_cause(result.findings)
    for index, group in enumerate(groups):
        section = "\n\n".join(_shared_cause(group) if group.is_shared else _finding(group.worst))
        characters_left -= len(section) + 2
        if characters_left < 0:
            left_out = count(sum(len(each.findings) for each in groups[index:]), "more finding")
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


def _rule_and_change(finding: Finding) -> str:
    return f"({_escaped(finding.rule)}{f', {finding.change}' if finding.change else ''})"


def _where(finding: Finding) -> str:
    return f" ({_code(phrases.file_and_line(finding.location))})" if finding.location else ""


def _shared_cause(group: CauseGroup) -> Iterator[str]:
    yield f"### Root cause: {_escaped(group.worst.cause)}"
    yield f"**{group.victim_counts}**"
    yield _list(
        [
            f"**{finding.verdict}** {_code(name_of(finding.victim))} {_rule_and_change(finding)}: "
            f"{_escaped(phrases.shortage(finding))}{_where(finding)}"
            for finding in group.findings
        ]
    )
    if group.culprits:
        yield "Culprits:"
        yield _culprits(group.culprits, group.more_culprits)
    yield from (f"> {_escaped(f'{label}: {message}')}" for label, message in group.notes(phrases.quotes))
    first_fixes = group.first_fixes
    for index, first_fix in enumerate(first_fixes[:_LINES_SHOWN]):
        fix, findings = first_fix
        victims = _escaped(group.for_victims(findings))
        if fix:
            yield f"**{phrases.fix_title(fix, 'Fix')}:** {_escaped(fix.summary)}" + (
                victims and f" (verified {victims})"
            )
            if index < _FIXES_IN_FULL:
                yield from _fix_details(fix, is_open=index == 0)
                yield from _notes(first_fix.further_notes)
        elif group.worst.verdict is not Verdict.POTENTIAL:
            yield f"{phrases.no_fix(findings)} {victims}".strip() + "."
    if left_out := sum(len(each.findings) for each in first_fixes[_LINES_SHOWN:]):
        yield f"`-o json` has the fixes of {count(left_out, 'more finding')}."
    yield from _notes(group.notes(phrases.rejections_and_advice))


def _finding(finding: Finding) -> Iterator[str]:
    yield f"### {finding.verdict}: {_code(name_of(finding.victim))} {_rule_and_change(finding)}"
    yield f"{_escaped(finding.summary)}{_where(finding)}"
    yield f"**{_escaped(phrases.shortage(finding))}.**"
    if finding.waived:
        yield _escaped(phrases.waiver(finding))
    if finding.timeline:
        yield "\n".join(f"{number}. {_escaped(step)}" for number, step in enumerate(finding.timeline, 1))
    if finding.culprits:
        yield _culprits(finding.culprits, finding.more_culprits)
    yield from (f"> {label}: {_escaped(message)}" for label, message in phrases.quotes(finding))
    for number, fix in enumerate(finding.fixes, 1):
        yield f"**{phrases.fix_title(fix, f'Fix {number}')}:** {_escaped(fix.summary)}"
        yield from _fix_details(fix, is_open=number == 1)
    if note := phrases.no_fix_note(finding):
        yield note
    yield from _notes(
        [*(Note("Assumed", text) for text in finding.assumptions), *phrases.rejections_and_advice(finding)]
    )


def _notes(notes: Sequence[Note]) -> Iterator[str]:
    if notes:
        yield _list([_escaped(f"{label}: {message}") for label, message in notes])


def _culprits(culprits: Sequence[Culprit], more: int) -> str:
    lines = [
        f"{_escaped(name) if culprit.kind == 'Node' else _code(name)} {_escaped(phrases.culprit_action(culprit))}"
        + (f", at {_code(culprit.field)}" if culprit.field else "")
        for name, culprit in phrases.culprit_lines(culprits)
    ]
    return _list([*lines, phrases.more_culprits(more)] if more else lines)


def _fix_details(fix: Fix, is_open: bool) -> list[str]:
    blocks = [_list([_escaped(caveat) for caveat in phrases.caveats(fix)])]
    for patch in fix.patches:
        blocks.append(f"{_code(name_of(patch))}:")
        blocks += [_block(name, text) for name, text in (("yaml", patch.snippet), ("sh", patch.command)) if text]
    for text, commands in phrases.instructions(fix):
        blocks += [_escaped(text), _block("sh", "\n".join(commands)) if commands else ""]
    if not any(blocks):
        return []
    return [f"<details{' open' if is_open else ''}><summary>The change</summary>", *filter(None, blocks), "</details>"]


def _by_reason(subjects: Mapping[str, list[str]]) -> list[str]:
    return [f"{_escaped(reason)}: {listing(map(_code, names), 5)}" for reason, names in subjects.items()]


def _footer(result: AuditResult) -> Iterator[str]:
    losses = scenario.losses(result) if isinstance(result, ScenarioResult) else []
    sections = {
        **{title: [f"{_code(name)}: {_escaped(what)}" for name, what in items] for title, items in losses},
        "Resolved": [
            f"{_code(name_of(f.victim))} ({_escaped(f.rule)}, was {f.verdict})" for f in phrases.resolved(result)
        ],
        "Waiting": _by_reason(phrases.waiting_by_reason(result.waiting)),
        "Skipped": _by_reason(phrases.skipped_by_reason(result.skipped)),
        "Warnings": [_escaped(warning) for warning in result.warnings],
    }
    for title, items in sections.items():
        if items:
            yield f"### {title}\n\n{_list(items)}"
