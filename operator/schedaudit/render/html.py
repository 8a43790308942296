"""This module renders an audit as one offline page, which embeds the findings as JSON and draws the visible ones."""

import base64
import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from difflib import unified_diff
from importlib.resources import files
from string import Template
from typing import Any

import jsonpatch
import msgspec

from schedaudit.api.findings import AuditResult, CheckResult, Finding, Patch, Verdict
from schedaudit.api.scenario_result import ScenarioResult
from schedaudit.render import phrases, scenario
from schedaudit.render.grouping import CauseGroup, group_by_cause
from schedaudit.render.phrases import Note
from schedaudit.render.rules import rule_to_wire
from schedaudit.rules import RULES
from schedaudit.snapshot.encode import encode
from schedaudit.snapshot.snapshot import Snapshot

_SCRIPTS = ("elements", "entries", "address", "diagrams", "detail", "nodes", "replay", "header", "page")


def audit_html(result: AuditResult, snapshot: Snapshot, provenance: Sequence[Note] = ()) -> str:
    # A check shows what it adds or worsens, what it fixes, and what was there before.
    parts = {"": result.findings, "fixed": phrases.resolved(result)}
    parts["before"] = result.remaining if isinstance(result, CheckResult) else []
    groups = [(part, group) for part, findings in parts.items() for group in group_by_cause(findings)]
    rules = {finding.rule for findings in parts.values() for finding in findings}
    data: dict[str, Any] = {
        "closing": phrases.closing_lines(result),
        "provenance": provenance,
        "findings": [
            _finding(finding, part, snapshot) | {"group": index}
            for index, (part, group) in enumerate(groups)
            for finding in group.findings
        ],
        "causes": {index: _shared_cause(group, part) for index, (part, group) in enumerate(groups) if group.is_shared},
        "waiting": phrases.waiting_by_reason(result.waiting),
        "skipped": phrases.skipped_by_reason(result.skipped),
        "warnings": result.warnings,
        "rules": {name: rule_to_wire(name) for name in RULES if name in rules},
    }
    if isinstance(result, ScenarioResult):
        data["scenario"] = {
            "outcome": result.outcome,
            "summary": result.summary,
            "lines": [*scenario.step_lines(result), *result.notes],
            "victim": phrases.name_of(result.stop.victim) if result.stop else "",
            "losses": scenario.losses(result),
            "replay": result.replay.to_wire(),
        }
    style, script = _asset("page.css"), "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    return Template(_asset("page.html")).substitute(
        style=style,
        script=script,
        policy=f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; img-src data:",
        data=json.dumps(data, separators=(",", ":")).replace("<", r"\u003c"),  # No text may end the script element.
    )


def _cause_address(finding: Finding, part: str) -> str:
    """A link to a cause stays valid in a later report, whichever victims the cause has then."""
    return "-".join(
        filter(None, ("cause", finding.cause_id, "potential" * (finding.verdict is Verdict.POTENTIAL), part))
    )


def _shared_cause(group: CauseGroup, part: str) -> dict[str, Any]:
    commands = [
        command
        for finding in group.findings
        for fix in finding.fixes[:1]
        for command in (*fix.commands, *fix.quoted_commands)
    ] + group.worst.quoted_commands

    def instructions(notes: list[Note]) -> list[phrases.Instruction]:
        return [phrases.instruction(f"{label}: {message}", commands) for label, message in notes]

    return {
        "id": _cause_address(group.worst, part),
        "victimCounts": group.victim_counts,
        "culprits": [culprit.to_wire() | {"action": phrases.culprit_action(culprit)} for culprit in group.culprits],
        "moreCulprits": group.more_culprits,
        "firstFixes": [
            {
                "finding": each.findings[0].id,
                "victims": group.for_victims(each.findings),
                "noFix": phrases.no_fix(each.findings),
                "notes": instructions(each.further_notes),
            }
            for each in group.first_fixes
        ],
        "quotes": group.notes(phrases.quotes),
        "notes": instructions(group.notes(phrases.rejections_and_advice)),
    }


def _finding(finding: Finding, part: str, snapshot: Snapshot) -> dict[str, Any]:
    wire = finding.to_wire()
    for fix, fix_wire in zip(finding.fixes, wire["fixes"], strict=True):
        fix_wire |= {"caveats": phrases.caveats(fix), "instructions": phrases.instructions(fix)}
        for patch, patch_wire in zip(fix.patches, fix_wire["patches"], strict=True):
            patch_wire["diff"] = patch_diff(patch, snapshot)
            del patch_wire["patch"]
    return wire | {
        "change": part or finding.change,
        "causeAddress": _cause_address(finding, part),
        "formerIds": finding.symptom_ids,
        "shortage": phrases.shortage(finding),
        "waiver": phrases.waiver(finding),
        "noFix": "" if part else phrases.no_fix_note(finding),  # A check looks for fixes only for what it adds.
        "quotes": phrases.quotes(finding),
        "advice": [phrases.instruction(advice, finding.quoted_commands) for advice in finding.advice],
    }


def _asset(name: str) -> str:
    return files("schedaudit.render").joinpath("page", name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def patch_diff(patch: Patch, snapshot: Snapshot) -> list[tuple[str, str]]:
    """Return YAML lines with their marks (+, - or a space), or the snippet if the patch does not fit the snapshot."""
    if obj := snapshot.get(patch.kind, patch.namespace, patch.name):
        with suppress(jsonpatch.JsonPatchException, jsonpatch.JsonPointerException):
            before = encode(obj)
            return _changes_and_parents(before, jsonpatch.apply_patch(before, patch.patch))
    return [(" ", line) for line in patch.snippet.splitlines()]


def _changes_and_parents(before: Any, after: Any) -> list[tuple[str, str]]:
    """Return the YAML lines that are removed and added, under the keys that lead to them."""
    old, new = (msgspec.yaml.encode(value).decode().splitlines() for value in (before, after))
    lines = list(unified_diff(old, new, n=len(old)))[3:]  # The first three lines are headers.
    kept, depth_below = [], 0
    for mark, text in ((line[0], line[1:]) for line in reversed(lines)):
        # The dash of a list item is indented no further than its parent key.
        depth = len(text) - len(text.lstrip()) + text.lstrip().startswith("- ")
        if mark != " " or depth < depth_below:
            kept.append((mark, text))
            depth_below = depth
    return kept[::-1]
