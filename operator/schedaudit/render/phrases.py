"""The phrases that all formats share."""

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
from schedaudit.text import count

NO_FIX = "No fix was verified."
_MOST_NAMED = 5


def some(names: Sequence[str], total: int, most: int) -> str:
    """Up to `most` of `total` names, and a count of the rest."""
    rest = total - min(len(names), most)
    return ", ".join(names[:most]) + (f" and {rest} more" if rest > 0 and names else "")


def name_of(subject: ObjectRef) -> str:
    return str(subject.ref)


def place(location: Location) -> str:
    return f"{location.file}:{location.line}" if location.line else location.file


def shortage(finding: Finding) -> str:
    """Such as "Would be 1 pod short on a rollout"."""
    if finding.verdict is Verdict.POTENTIAL:
        return "No rehearsal left it short"
    short = f"{count(finding.missing_pods, 'pod')} short" if finding.missing_pods else "short"
    if finding.verdict is Verdict.BLOCKING:
        return f"Is {short} now" + ("" if finding.certain else " (not certain)")
    # The occasion and the number of pods are those of the first trigger.
    times = [trigger.phrase for trigger in finding.triggers]
    when = f"when {finding.occasion}" if finding.occasion else "".join(times[:1])
    also = f", and short too {' or '.join(times[1:])}" if times[1:] else ""
    return f"{'Would' if finding.certain else 'May'} be {short} {when}{also}"


def deed(culprit: Culprit) -> str:
    """What follows a culprit's name."""
    closes = f"(closes {count(culprit.nodes, 'node')})" if culprit.nodes else ""
    return f"{culprit.detail or culprit.label} {closes}".strip()


def waiver(finding: Finding) -> str:
    if not finding.waived:
        return ""
    until = f" until {finding.waived.expires:%Y-%m-%d}" if finding.waived.expires else ""
    return f"Waived{until}: {finding.waived.reason}"


def caveats(fix: Fix) -> list[str]:
    managers = dict.fromkeys(patch.managed_by for patch in fix.patches if patch.managed_by)
    return [
        *([f"Gives up: {fix.gives_up}"] if fix.gives_up else []),
        *(f"Managed by {manager}: a live patch will be reverted, so change the source." for manager in managers),
    ]


def steps(fix: Fix) -> list[str]:
    """Shown after the patches, where whoever has pasted one reads on."""
    return [f"By hand: {step}" for step in fix.manual_steps]


def lacks_fix(finding: Finding) -> bool:
    return not finding.fixes and finding.verdict is not Verdict.POTENTIAL


def judged_nothing(result: AuditResult) -> bool:
    """A change that touches no workload has nothing to be judged, and passes a check."""
    return not result.judged and bool(result.workloads or not isinstance(result, CheckResult))


def tally(result: AuditResult) -> str:
    """The verdicts in one sentence. It gives a clean bill only where everything was judged."""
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


def extent(result: AuditResult) -> str:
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
    return [tally(result), *filter(None, notes), extent(result)]


def mended(result: AuditResult) -> list[Finding]:
    return result.mended if isinstance(result, CheckResult) else []


def skipped_by_reason(skipped: Iterable[Skipped]) -> dict[str, list[str]]:
    subjects = defaultdict(list)
    for entry in skipped:
        is_partly = entry.trigger and entry.trigger is not Trigger.NOW  # The others all start from `now`.
        reason = f"the {entry.trigger} trigger, since {entry.reason}" if is_partly else entry.reason
        subjects[reason].append(name_of(entry.subject))
    return subjects


def _remaining(findings: Sequence[Finding]) -> str:
    names = [f"{name_of(finding.victim)} ({finding.verdict}, {finding.rule})" for finding in findings]
    return f"There before the change, and still: {some(names, len(names), _MOST_NAMED)}." if names else ""


def _awaiting_retry(workloads: Sequence[ObjectRef]) -> str:
    names = some(list(map(name_of, workloads)), len(workloads), _MOST_NAMED)
    advice = "The scheduler can take five minutes to retry one; deleting it, if it has a controller, saves the wait."
    return names and f"Pending pods of {names} now fit. {advice}"


def _fewest_nodes(fewest: FewestNodes) -> str:
    if fewest.to_run is None:
        return "No number of these nodes would run the manifests."
    roll_out = "no number would do" if fewest.to_roll_out is None else fewest.to_roll_out
    return f"Fewest nodes to run: {fewest.to_run}; to roll out: {roll_out}."
