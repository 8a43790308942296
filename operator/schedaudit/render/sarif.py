"""This module renders an audit as SARIF 2.1.0 for code scanning."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import AuditResult, Finding, Location, Verdict
from schedaudit.api.scenario_result import ScenarioResult
from schedaudit.render import phrases
from schedaudit.render.phrases import name_of
from schedaudit.rules import RULES
from schedaudit.text import printable

SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {Verdict.BLOCKING: "error", Verdict.LATENT: "warning", Verdict.POTENTIAL: "note"}

Json = dict[str, Any]


def audit_sarif(result: AuditResult, version: str, changed_files: Sequence[str] = ()) -> str:
    """Render the log. With `changed_files`, every result points into one of them, as a pull request shows no others."""
    notes = [("note", line) for line in phrases.closing_lines(result)]
    if isinstance(result, ScenarioResult):
        notes.insert(0, ("note", result.summary))
    notes += [("note", f"Waiting: {name_of(entry.subject)}: {entry.reason}") for entry in result.waiting]
    notes += [("warning", warning) for warning in result.warnings]
    notes += [("warning", f"Skipped {name_of(entry.subject)}: {entry.reason}") for entry in result.skipped]
    run = {
        "tool": {"driver": {"name": "schedaudit", "version": version, "rules": [_rule(name) for name in RULES]}},
        "invocations": [
            {
                "executionSuccessful": not phrases.judged_nothing(result),
                "toolExecutionNotifications": [{"level": level, "message": _message(text)} for level, text in notes],
            }
        ],
        "results": [_result(finding, changed_files) for finding in result.findings],
        "properties": {"judged": result.judged, "workloads": result.workloads},
    }
    return json.dumps({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _message(*lines: str) -> Json:
    # In a SARIF message, square brackets can begin a link.
    return {"text": "\n".join(map(printable, lines)).replace("[", r"\[").replace("]", r"\]")}


def _rule(name: str) -> Json:
    rule = RULES[name]
    return {
        "id": name,
        "shortDescription": {"text": rule.title},
        "fullDescription": {"text": rule.description},
        "help": {"text": f"{rule.impact}\n\n{rule.remediation}"},
    }


def _result(finding: Finding, changed_files: Sequence[str]) -> Json:
    lines = [finding.summary, f"{finding.verdict}: {name_of(finding.victim)}. {phrases.shortage(finding)}."]
    lines[:0] = filter(None, [phrases.waiver(finding)])
    lines += [f"Step {number}: {step}" for number, step in enumerate(finding.timeline, 1)]
    for number, fix in enumerate(finding.fixes, 1):
        lines.append(f"{phrases.fix_title(fix, f'Fix {number}')}: {fix.summary}")
        lines += [f"  {line}" for text, commands in phrases.instructions(fix) for line in (text, *commands)]
    lines += [f"{label}: {message}" for label, message in phrases.rejections(finding)]
    result = {
        "ruleId": finding.rule,
        "level": "note" if finding.waived else _LEVELS[finding.verdict],  # GitHub ignores `suppressions`.
        "message": _message(*lines),
        "locations": [_location(finding.victim, _primary(finding, changed_files))],
        "relatedLocations": [
            _location(culprit, culprit.location)
            | {"id": number, "message": _message(f"{name_of(culprit)} {culprit.detail}")}
            for number, culprit in enumerate(finding.culprits, 1)
            if culprit.location
        ],
        "partialFingerprints": {"schedauditId/v1": finding.id},
        "properties": {
            "verdict": finding.verdict,
            "certain": finding.certain,
            "triggers": finding.triggers,
            "causeId": finding.cause_id,
            "cause": finding.cause,
        },
    }
    if finding.waived:
        result["suppressions"] = [{"kind": "external", "justification": finding.waived.reason}]
    return result


def _primary(finding: Finding, changed_files: Sequence[str]) -> Location | None:
    if not changed_files:
        return finding.location
    candidates = (finding.location, *(culprit.location for culprit in finding.culprits))
    changed = (location for location in candidates if location and location.file in changed_files)
    return next(changed, Location(file=changed_files[0], line=1))


def _location(subject: ObjectRef, location: Location | None) -> Json:
    """GitHub refuses a result without a file, so an object from a cluster or a pipe gets a path made of its name."""
    if location is None or location.file == "<stdin>":
        path, line = Path("cluster", *filter(None, (subject.namespace, subject.kind, subject.name))), 1
    else:
        path, line = Path(os.path.normpath(location.file)), location.line or 1
    if path.is_relative_to(Path.cwd()):  # GitHub matches paths from the root of the repository.
        path = path.relative_to(Path.cwd())
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    return {
        "logicalLocations": [{"fullyQualifiedName": name_of(subject), "kind": "resource"}],
        "physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}},
    }
