"""This module holds the phrases that all output formats share."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import (
    AuditResult,
    CheckResult,
    Culprit,
    FewestNodes,
    Finding,
    Fix,
    Location,
    Skipped,
    Verdict,
)
from schedaudit.api.trigger import Trigger
from schedaudit.text import count, listing

_NAMES_SHOWN = 5


def name_of(subject: ObjectRef) -> str:
    return str(subject.ref)


def file_and_line(location: Location) -> str:
    return f"{location.file}:{location.line}" if location.line else location.file


def shortage(finding: Finding) -> str:
    """Say when the victim is short and by how much, as in "Would be 1 pod short on a rollout"."""
    if finding.verdict is Verdict.POTENTIAL:
        return "No simulation left it short of pods"
    short = f"{count(finding.missing_pods, 'pod')} short" if finding.missing_pods else "short"
    if finding.verdict is Verdict.BLOCKING:
        return f"Is {short} now" + ("" if finding.certain else " (not certain)")
    # `occasion` and `missing_pods` describe the first trigger.
    times = [trigger.phrase for trigger in finding.triggers]
    when = f"when {finding.occasion}" if finding.occasion else "".join(times[:1])
    also = f", and short too {' or '.join(times[1:])}" if times[1:] else ""
    return f"{'Would' if finding.certain else 'May'} be {short} {when}{also}"


def culprit_action(culprit: Culprit) -> str:
    """Return the phrase that follows a culprit's name."""
    blocks = f"(blocks {count(culprit.nodes, 'node')})" if culprit.nodes else ""
    return f"{culprit.detail or culprit.label} {blocks}".strip()


def waiver(finding: Finding) -> str:
    if not finding.waived:
        return ""
    until = f" until {finding.waived.expires:%Y-%m-%d}" if finding.waived.expires else ""
    return f"Waived{until}: {finding.waived.reason}"


def caveats(fix: Fix) -> list[str]:
    managers = dict.fromkeys(patch.managed_by for patch in fix.patches if patch.managed_by)
    return [
        *([f"Trade-off: {fix.gives_up}"] if fix.gives_up else []),
        *(f"Managed by {manager}: a live patch will be reverted, so change the source." for manager in managers),
    ]


def manual_steps(fix: Fix) -> list[str]:
    """Return the steps to show after the patches, where someone who has pasted one reads on."""
    return [f"Manual step: {step}" for step in fix.manual_steps]


def no_fix_note(finding: Finding) -> str:
    return "" if finding.fixes or finding.verdict is Verdict.POTENTIAL else "No fix was verified."


def judged_nothing(result: AuditResult) -> bool:
    """Return whether no workload was audited. A change that touches no workload does not count, and passes."""
    return not result.judged and bool(result.workloads or not isinstance(result, CheckResult))


def verdict_summary(result: AuditResult) -> str:
    """Count the verdicts in one sentence, which says "No findings." only if everything was audited."""
    verdicts = Counter(finding.verdict for finding in result.findings if not finding.waived)
    parts = [f"{verdicts[verdict]} {verdict}" for verdict in Verdict if verdicts[verdict]]
    if waived := len(result.findings) - verdicts.total():
        parts.append(f"{waived} waived")
    is_check = isinstance(result, CheckResult)
    if parts:
        return f"{'The change adds or worsens' if is_check else 'Findings'}: {', '.join(parts)}."
    if judged_nothing(result):
        return "Nothing could be judged."
    nothing = "The change adds no finding" if is_check else "No findings"
    is_partial = result.skipped or result.warnings or result.judged < result.workloads
    return f"{nothing} in what could be judged." if is_partial else f"{nothing}."


def scope_summary(result: AuditResult) -> str:
    if result.judged and not result.nodes:
        return f"With no nodes, schedaudit judged only the relations of {count(result.judged, 'workload')}."
    triggers = f" Triggers: {', '.join(result.triggers)}." if result.triggers else ""
    return (
        f"schedaudit judged {result.judged} of {count(result.workloads, 'workload')} "
        f"on {count(result.nodes, 'node')}.{triggers}"
    )


def closing_lines(result: AuditResult) -> list[str]:
    if isinstance(result, CheckResult):
        notes = [_remaining(result.remaining), _fewest_nodes(result.fewest_nodes) if result.fewest_nodes else ""]
    else:
        notes = [_awaiting_retry(result.awaiting_retry)]
    return [verdict_summary(result), *filter(None, notes), scope_summary(result)]


def resolved(result: AuditResult) -> list[Finding]:
    return result.mended if isinstance(result, CheckResult) else []


def skipped_by_reason(skipped: Iterable[Skipped]) -> dict[str, list[str]]:
    subjects = defaultdict(list)
    for entry in skipped:
        is_one_trigger = entry.trigger and entry.trigger is not Trigger.NOW  # All other triggers start from `now`.
        reason = f"the {entry.trigger} trigger, since {entry.reason}" if is_one_trigger else entry.reason
        subjects[reason].append(name_of(entry.subject))
    return subjects


def _remaining(findings: Sequence[Finding]) -> str:
    names = [f"{name_of(finding.victim)} ({finding.verdict}, {finding.rule})" for finding in findings]
    return f"These findings predate the change and remain: {listing(names, _NAMES_SHOWN)}." if names else ""


def _awaiting_retry(workloads: Sequence[ObjectRef]) -> str:
    names = listing(map(name_of, workloads), _NAMES_SHOWN)
    advice = "The scheduler can take five minutes to retry one; if it has a controller, delete it to skip the wait."
    return names and f"Pending pods of {names} now fit. {advice}"


def _fewest_nodes(fewest: FewestNodes) -> str:
    if fewest.to_run is None:
        return "No number of these nodes would run the manifests."
    roll_out = "no number is enough" if fewest.to_roll_out is None else fewest.to_roll_out
    return f"Fewest nodes to run: {fewest.to_run}; to roll out: {roll_out}."
