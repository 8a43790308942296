"""This module prints the result of an audit, a check or a scenario, and exits with the matching status."""

import math
from collections.abc import Sequence
from typing import NoReturn

import typer

from schedaudit.api.findings import AuditResult, Verdict
from schedaudit.api.scenario_result import ScenarioResult
from schedaudit.cli import output
from schedaudit.cli.options import Format, Threshold
from schedaudit.render.html import audit_html
from schedaudit.render.markdown import audit_markdown
from schedaudit.render.phrases import Note, judged_nothing, name_of, why_nothing_was_judged
from schedaudit.render.sarif import audit_sarif
from schedaudit.render.text import audit_text
from schedaudit.snapshot.snapshot import Snapshot


def print_and_exit(
    result: AuditResult,
    snapshot: Snapshot,
    provenance: Sequence[Note],
    output_format: Format,
    fail_on: Threshold,
    verbose: bool,
    changed_files: Sequence[str] = (),
) -> NoReturn:
    renderers = {
        Format.TEXT: lambda: audit_text(result, output.screen(), verbose=verbose),
        Format.JSON: lambda: output.to_json(result),
        Format.SARIF: lambda: audit_sarif(result, output.installed_version(), changed_files),
        Format.MARKDOWN: lambda: audit_markdown(result),
        Format.HTML: lambda: audit_html(result, snapshot, provenance),
    }
    output.print_result(renderers[output_format]())
    raise typer.Exit(_exit_status(result, fail_on))


def _exit_status(result: AuditResult, fail_on: Threshold) -> int:
    threshold = math.inf if fail_on is Threshold.NEVER else Verdict(fail_on.title()).severity
    if any(finding.verdict.severity >= threshold and not finding.waived for finding in result.findings):
        return output.FINDINGS
    if isinstance(result, ScenarioResult) and result.stop and Verdict.LATENT.severity >= threshold:
        is_reported = any(finding.victim == result.stop.victim for finding in result.findings)
        if not is_reported:  # A workload that the policy leaves out stops a drain all the same.
            return output.FINDINGS
    if judged_nothing(result):
        output.print_error(why_nothing_was_judged(result))
        return output.COULD_NOT_RUN
    if failure := next(iter(result.failures), None):
        whose = f"{name_of(failure.subject)}: " if failure.subject else ""
        output.print_error(f"findings may be missing: {whose}{failure.message}")
        return output.COULD_NOT_RUN
    return 0
