"""This module holds the phrases that all output formats share."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import (
    FIX_WITHHELD,
    AuditResult,
    CheckResult,
    Culprit,
    FewestNodes,
    Finding,
    Fix,
    Location,
    Skipped,
    StalledRollout,
    Verdict,
    WaitingPods,
)
from schedaudit.api.report import ReportsResult
from schedaudit.api.trigger import Trigger
from schedaudit.rules.operations.unexplained_pending import UnexplainedPending
from schedaudit.text import count, listing, stuck_rollout

_NAMES_SHOWN = 5
_NODES_SHOWN = 4
RECORDED_MESSAGE = "kube-scheduler reported"
MODELLED_MESSAGE = "The model predicts"
ADMISSION_ERROR = "Admission error"
"""This label names no speaker, since the error may be either recorded or modelled."""


class Note(NamedTuple):
    label: str
    message: str


class Instruction(NamedTuple):
    """A person follows this after applying a fix's patches. The commands complete the text."""

    text: str
    commands: list[str]


def name_of(subject: ObjectRef) -> str:
    return str(subject.ref)


def file_and_line(location: Location) -> str:
    return f"{location.file}:{location.line}" if location.line else location.file


def shortage(finding: Finding) -> str:
    """Say when the victim is short and by how much, as in "Would be 1 pod short on a rollout"."""
    if finding.verdict is Verdict.POTENTIAL and finding.triggers:
        return f"May be {count(finding.missing_pods, 'pod')} short for a time when {finding.occasion}"
    if finding.verdict is Verdict.POTENTIAL:
        return "No simulation left it short of pods"
    doubt = "" if finding.certain else " (not certain)"
    if finding.is_about_drain:
        pods = count(finding.refused_evictions, "pod")
        if finding.verdict is Verdict.BLOCKING and not finding.change:
            return f"Holds up a drain now, with {pods} that cannot be evicted{doubt}"
        return f"{'Would' if finding.certain else 'May'} hold up a drain, with {pods} that cannot be evicted"
    # `occasion`, `missing_pods` and `stalled_rollout` describe the first trigger.
    times = [trigger.phrase for trigger in finding.triggers]
    when = f"when {finding.occasion}" if finding.occasion else "".join(times[:1])
    later, would = " or ".join(times[1:]), "would" if finding.certain else "may"
    short = f"{count(finding.missing_pods, 'pod')} short" if finding.missing_pods else "short"
    stalled = finding.stalled_rollout
    if finding.verdict is Verdict.BLOCKING and finding.change:  # A check has applied nothing.
        return f"Its rollout {would} be {_stuck(stalled)}" if stalled else f"{_capitalized(would)} be {short}"
    if finding.verdict is Verdict.BLOCKING:
        now = f"Its rollout is {_stuck(stalled)}" if stalled else f"Is {short} now"
        return now + doubt
    if stalled:
        rollout = (
            "Its next rollout" if Trigger.ROLLOUT in finding.triggers[:1] else f"{_capitalized(when)}, its rollout"
        )
        return f"{rollout} {would} be {_stuck(stalled)}" + (later and f". It {would} be short {later}")
    return f"{_capitalized(would)} be {short} {when}" + (later and f", and short too {later}")


def _capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def _stuck(rollout: StalledRollout) -> str:
    return stuck_rollout(rollout.updated, rollout.wanted, rollout.old_serving)


def quotes(finding: Finding) -> list[Note]:
    """Return the finding's messages, labelled so that a modelled one is never taken for the scheduler's."""
    is_recorded = UnexplainedPending.name in (finding.rule, *finding.symptom_rules)
    source = RECORDED_MESSAGE if is_recorded else MODELLED_MESSAGE
    messages = (source, finding.scheduler_message), (ADMISSION_ERROR, finding.refusal)
    return [Note(label, message) for label, message in messages if message]


def culprit_action(culprit: Culprit) -> str:
    """Return the phrase that follows a culprit's name."""
    blocks = f"(blocks {count(culprit.nodes, 'node')})" if culprit.nodes and culprit.kind != "Node" else ""
    return f"{culprit.detail or culprit.label} {blocks}".strip()


def culprit_lines(culprits: Iterable[Culprit]) -> list[tuple[str, Culprit]]:
    """Return each line's name and its first culprit. Nodes with the same detail share a line."""
    lines: dict[Hashable, list[Culprit]] = defaultdict(list)
    for index, culprit in enumerate(culprits):
        lines[culprit_action(culprit) if culprit.kind == "Node" else index].append(culprit)
    return [_node_line(line) if line[1:] else (name_of(line[0]), line[0]) for line in lines.values()]


def _node_line(nodes: list[Culprit]) -> tuple[str, Culprit]:
    # The same taint can have another position on each node.
    field = nodes[0].field if len({node.field for node in nodes}) == 1 else nodes[0].field.partition("[")[0]
    names = listing((node.name for node in nodes), _NODES_SHOWN)
    return f"Each of the nodes {names}", nodes[0].model_copy(update={"field": field})


def more_culprits(number: int) -> str:
    return f"and {count(number, 'more culprit')}" if number else ""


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


def fix_title(fix: Fix, title: str) -> str:
    return f"{title} (last resort)" if fix.last_resort else title


def instructions(fix: Fix) -> list[Instruction]:
    """Return the commands and manual steps. A command that a step quotes is given once, below that step."""
    steps = [instruction(f"Manual step: {step}", fix.commands + fix.quoted_commands) for step in fix.manual_steps]
    commands = [command for command in fix.commands if not any(command in step.commands for step in steps)]
    return [Instruction("Then run:" if fix.patches else "Run:", commands), *steps] if commands else steps


def instruction(text: str, commands: Iterable[str]) -> Instruction:
    """Move those of the commands that the text quotes out of it."""
    quoted = []
    for command in sorted(commands, key=len, reverse=True):  # One command can be the start of another.
        if command in text:
            text = text.removesuffix(command).replace(command, "the command below").rstrip()
            quoted.append(command)
    return Instruction(text, quoted)


def rejections(finding: Finding) -> list[Note]:
    return [Note("Rejected fix", f"{each.summary}, because {each.reason}") for each in finding.rejected_fixes]


def rejections_and_advice(finding: Finding) -> list[Note]:
    return [*rejections(finding), *(Note("Advice", advice) for advice in finding.advice)]


def no_fix_note(finding: Finding) -> str:
    return "" if finding.fixes or finding.verdict is Verdict.POTENTIAL else f"{no_fix([finding])}."


def no_fix(findings: Sequence[Finding]) -> str:
    if any(FIX_WITHHELD in each.advice for each in findings):
        return "No fix is shown"
    is_cut = len(findings) > 1 and any(each.is_fix_search_cut for each in findings)  # One finding's advice says so.
    return "The search hit its work limit. No fix was verified" if is_cut else "No fix was verified"


def judged_nothing(result: AuditResult) -> bool:
    """Return whether no workload was audited. A change that touches no workload does not count, and passes."""
    if isinstance(result, CheckResult):
        return not result.changed_judged if result.changed_workloads else bool(result.workloads and not result.judged)
    return not (result.judged or isinstance(result, ReportsResult))


def why_nothing_was_judged(result: AuditResult) -> str:
    reasons = [entry.reason for entry in result.skipped]
    if isinstance(result, CheckResult) and result.changed_workloads:
        reasons = [*result.unjudged_reasons, *result.warnings]
        return f"could judge no workload of the change: {reasons[0]}"
    return f"could judge no workload: {next(iter(reasons), 'the input, or the selected part of it, has none')}"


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
        return (
            "No workload of the change could be judged." if is_check and result.judged else "Nothing could be judged."
        )
    if isinstance(result, ReportsResult):
        return "No findings are reported."
    nothing = "The change adds no finding" if is_check else "No findings"
    is_partial = result.skipped or result.warnings or result.judged < result.workloads
    return f"{nothing} in what could be judged." if is_partial else f"{nothing}."


def scope_summary(result: AuditResult) -> str:
    if isinstance(result, ReportsResult):
        return _reports_summary(result)
    if result.judged and not result.nodes:
        return f"With no nodes, schedaudit judged only the relations of {count(result.judged, 'workload')}."
    triggers = f" Triggers: {', '.join(result.triggers)}." if Trigger.NOW in result.triggers else ""
    return (
        f"schedaudit judged {result.judged} of {count(result.workloads, 'workload')} "
        f"on {count(result.nodes, 'node')}.{triggers}"
    )


def closing_lines(result: AuditResult) -> list[str]:
    if isinstance(result, CheckResult):
        notes = [
            _unjudged(result),
            _deleted(result.deleted),
            _remaining(result.remaining),
            _fewest_nodes(result.fewest_nodes) if result.fewest_nodes else "",
        ]
    else:
        notes = []
    pods = sum(entry.pods for entry in result.waiting)
    notes += [f"{count(pods, 'pod')} {'is' if pods == 1 else 'are'} waiting, which causes no finding."] * bool(pods)
    notes += [f"schedaudit {result.passed_over}."] * bool(result.passed_over)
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


def waiting_by_reason(waiting: Iterable[WaitingPods]) -> dict[str, list[str]]:
    subjects = defaultdict(list)
    for entry in waiting:
        subjects[entry.reason].append(f"{name_of(entry.subject)} ({count(entry.pods, 'pod')})")
    return subjects


def _reports_summary(result: ReportsResult) -> str:
    where = f"the namespace {result.namespace}" if result.namespace else "all namespaces"
    read = f"schedaudit read {count(result.reports, 'AuditReport')} in {where}."
    if result.last_audit_time:
        return f"{read} The last audit was at {result.last_audit_time:%Y-%m-%d %H:%M} UTC."
    unknown = (
        " Reports do not show whether the operator is running, or which workloads it leaves out or may not report."
    )
    return read + unknown * (not result.failures)


def _unjudged(result: CheckResult) -> str:
    if not 0 < result.changed_judged < result.changed_workloads:
        return ""
    return f"Only {result.changed_judged} of the change's {result.changed_workloads} workloads could be judged."


def _deleted(objects: Sequence[ObjectRef]) -> str:
    return f"The change deletes {listing(map(name_of, objects), _NAMES_SHOWN)}." if objects else ""


def _remaining(findings: Sequence[Finding]) -> str:
    names = [f"{name_of(finding.victim)} ({finding.verdict}, {finding.rule})" for finding in findings]
    return f"These findings predate the change and remain: {listing(names, _NAMES_SHOWN)}." if names else ""


def _fewest_nodes(fewest: FewestNodes) -> str:
    if fewest.to_run is None:
        return "No number of these nodes would run the manifests."
    roll_out = "no number is enough" if fewest.to_roll_out is None else fewest.to_roll_out
    return f"Fewest nodes to run: {fewest.to_run}; to roll out: {roll_out}."
