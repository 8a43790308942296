"""This module renders an audit as one offline page, which embeds the findings as JSON and draws the visible ones."""

import base64
import hashlib
import json
from importlib.resources import files
from string import Template
from typing import Any

from schedaudit.api.findings import AuditResult, Finding
from schedaudit.render import phrases
from schedaudit.render.diff import patch_diff
from schedaudit.render.grouping import group_by_cause
from schedaudit.render.rules import rule_to_wire
from schedaudit.rules import RULES
from schedaudit.snapshot.snapshot import Snapshot

_SCRIPTS = ("elements.js", "picture.js", "detail.js", "page.js")


def audit_html(result: AuditResult, snapshot: Snapshot) -> str:
    causes = {finding.id: index for index, group in enumerate(group_by_cause(result.findings)) for finding in group}
    rules = {finding.rule for finding in result.findings}
    data = {
        "closing": phrases.closing_lines(result),
        "findings": [_finding(finding, snapshot) | {"cause": causes[finding.id]} for finding in result.findings],
        "resolved": [f"{phrases.name_of(f.victim)} ({f.rule}, was {f.verdict})" for f in phrases.resolved(result)],
        "skipped": phrases.skipped_by_reason(result.skipped),
        "warnings": result.warnings,
        "rules": {name: rule_to_wire(name) for name in RULES if name in rules},
    }
    style, script = _asset("page.css"), "\n".join(map(_asset, _SCRIPTS))
    return Template(_asset("page.html")).substitute(
        style=style,
        script=script,
        policy=f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; img-src data:",
        data=json.dumps(data, separators=(",", ":")).replace("<", r"\u003c"),  # No text may end the script element.
    )


def _finding(finding: Finding, snapshot: Snapshot) -> dict[str, Any]:
    wire = finding.to_wire()
    for fix, fix_wire in zip(finding.fixes, wire["fixes"], strict=True):
        fix_wire["caveats"] = phrases.caveats(fix) + phrases.manual_steps(fix)
        for patch, patch_wire in zip(fix.patches, fix_wire["patches"], strict=True):
            patch_wire["diff"] = patch_diff(patch, snapshot)
            del patch_wire["patch"]
    return wire | {
        "shortage": phrases.shortage(finding),
        "waiver": phrases.waiver(finding),
        "noFix": phrases.no_fix_note(finding),
    }


def _asset(name: str) -> str:
    return files("schedaudit.render").joinpath("page", name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
