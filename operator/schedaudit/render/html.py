"""This module renders an audit as one offline page, which embeds the findings as JSON and draws the visible ones."""

import base64
import hashlib
import json
from contextlib import suppress
from difflib import unified_diff
from importlib.resources import files
from string import Template
from typing import Any

import jsonpatch
import msgspec

from schedaudit.api.findings import AuditResult, Finding, Patch
from schedaudit.api.scenario_result import ScenarioResult
from schedaudit.render import phrases, scenario
from schedaudit.render.grouping import CauseGroup, group_by_cause
from schedaudit.render.rules import rule_to_wire
from schedaudit.rules import RULES
from schedaudit.snapshot.encode import encode
from schedaudit.snapshot.snapshot import Snapshot

_SCRIPTS = ("elements.js", "picture.js", "detail.js", "replay.js", "page.js")


def audit_html(result: AuditResult, snapshot: Snapshot) -> str:
    groups = group_by_cause(result.findings)
    rules = {finding.rule for finding in result.findings}
    data: dict[str, Any] = {
        "closing": phrases.closing_lines(result),
        "findings": [
            _finding(f, snapshot) | {"group": index} for index, group in enumerate(groups) for f in group.findings
        ],
        "causes": {index: _shared_cause(group) for index, group in enumerate(groups) if group.is_shared},
        "resolved": [f"{phrases.name_of(f.victim)} ({f.rule}, was {f.verdict})" for f in phrases.resolved(result)],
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
    style, script = _asset("page.css"), "\n".join(map(_asset, _SCRIPTS))
    return Template(_asset("page.html")).substitute(
        style=style,
        script=script,
        policy=f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; img-src data:",
        data=json.dumps(data, separators=(",", ":")).replace("<", r"\u003c"),  # No text may end the script element.
    )


def _shared_cause(group: CauseGroup) -> dict[str, Any]:
    culprits = [f"{name} {phrases.culprit_action(culprit)}" for name, culprit in phrases.culprit_lines(group.culprits)]
    return {
        "id": f"cause-{group.worst.id}",
        "victimCounts": group.victim_counts,
        "culprits": [*culprits, phrases.more_culprits(group.more_culprits)] if group.more_culprits else culprits,
        "firstFixes": [
            {"finding": each.findings[0].id, "victims": group.for_victims(each.findings), "notes": each.further_notes}
            for each in group.first_fixes
        ],
        "quotes": group.notes(phrases.quotes),
        "notes": group.notes(phrases.rejections_and_advice),
    }


def _finding(finding: Finding, snapshot: Snapshot) -> dict[str, Any]:
    wire = finding.to_wire()
    for fix, fix_wire in zip(finding.fixes, wire["fixes"], strict=True):
        fix_wire |= {"caveats": phrases.caveats(fix), "instructions": phrases.instructions(fix)}
        for patch, patch_wire in zip(fix.patches, fix_wire["patches"], strict=True):
            patch_wire["diff"] = patch_diff(patch, snapshot)
            del patch_wire["patch"]
    return wire | {
        "shortage": phrases.shortage(finding),
        "waiver": phrases.waiver(finding),
        "noFix": phrases.no_fix_note(finding),
        "quotes": phrases.quotes(finding),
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
