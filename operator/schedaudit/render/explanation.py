"""This module renders `explain` as text: the answer first, and then as much evidence as fits on one screen."""

from collections import defaultdict

from schedaudit.api.explanation import ExplainResult, Explanation, NodeExplanation, Preemption
from schedaudit.api.findings import Finding, RefusingNodes
from schedaudit.api.scenario_result import Outcome
from schedaudit.render import phrases
from schedaudit.render.fix_text import FixWriter
from schedaudit.render.phrases import name_of
from schedaudit.render.terminal import Screen, Span
from schedaudit.render.text import write_nodes, write_skipped_and_warnings
from schedaudit.text import count, listing

_GROUPS_SHOWN = 3
_SCORES_SHOWN = 3
_COMMANDS_SHOWN = 4
_NAMES_SHOWN = 6


def explanation_text(result: ExplainResult, screen: Screen, *, verbose: bool = False) -> str:
    identical = defaultdict(list)
    for explanation in result.explanations:
        identical[explanation.model_dump_json(exclude={"subject"})].append(explanation)
    fixes = FixWriter(screen)
    if result.node:
        _node(screen, result.node, fixes, verbose)
    for first, *others in identical.values():
        screen.line((name_of(first.subject), "bold"), _verdict(first))
        if first.finding:
            _cause_and_fixes(screen, first.finding, fixes, verbose)
        _messages(screen, first, verbose)
        _nodes(screen, first, verbose)
        names = [name_of(other.subject) for other in others]
        screen.paragraph(listing(names, len(names) if verbose else _NAMES_SHOWN), 2, prefix="The same applies to: ")
        screen.blank_line()
    _recorded_messages_of_skipped(screen, result, verbose)
    write_skipped_and_warnings(screen, result.skipped, result.warnings, verbose)
    if not verbose and any(each.reasons or each.scores for each in result.explanations):
        screen.paragraph("--verbose shows every node, reason and fix.", style="dim")
    if not (result.explanations or result.skipped or result.node):
        screen.paragraph("No pod is waiting for a node. Name a pod or a workload: schedaudit explain deployment/NAME")
    return screen.text()


def _node(screen: Screen, node: NodeExplanation, fixes: FixWriter, verbose: bool) -> None:
    screen.line((f"Node {node.node}", "bold"), _drain_verdict(node))
    if node.autoscaler:
        blocks = sum(each.stops_scale_down for each in node.obstacles)
        verdict = (
            f"will not remove it, for {count(blocks, 'reason')}"
            if blocks
            else "finds nothing on it that keeps it from being removed"
        )
        screen.paragraph(f"{node.autoscaler} {verdict}.", 2, "bold")
    screen.blank_line()
    for obstacle in node.obstacles:
        effects = [
            "stops the drain" * obstacle.stops_drain,
            f"kubectl drain needs {obstacle.drain_flag}" * bool(obstacle.drain_flag),
            f"stops {node.autoscaler}" * obstacle.stops_scale_down,
        ]
        screen.paragraph(f"{name_of(obstacle.subject)} {obstacle.detail}", 2, prefix="- ")
        screen.paragraph("; ".join(filter(None, effects)), 4, "dim")
    for finding in node.findings:
        screen.blank_line()
        screen.line((name_of(finding.victim), "bold"), (finding.rule, ""))
        _cause_and_fixes(screen, finding, fixes, verbose)
    screen.blank_line()
    for note in node.notes:
        screen.paragraph(note, style="dim")


def _drain_verdict(node: NodeExplanation) -> Span:
    if any(each.stops_drain for each in node.obstacles) or any(each.is_about_drain for each in node.findings):
        return f"{'cannot' if node.outcome is Outcome.FAILS else 'may fail to'} be drained", "bold red"
    if node.findings:
        names = listing(each.victim.ref.seen_from("") for each in node.findings)
        return (
            f"can be drained, but that {'leaves' if node.outcome is Outcome.FAILS else 'may leave'} {names} short",
            "bold yellow",
        )
    flags = dict.fromkeys(each.drain_flag for each in node.obstacles if each.drain_flag)
    with_flags = f", with {listing(flags)}" if flags else ""
    return f"can be drained of its {count(node.pods, 'pod')}{with_flags}", "bold green"


def _was_tried_on_nodes(explanation: Explanation) -> bool:
    return bool(explanation.feasible_nodes or explanation.nodes or explanation.reasons)


def _verdict(explanation: Explanation) -> Span:
    if explanation.refusal:
        return "is rejected by admission", "bold red"
    if gates := explanation.scheduling_gates:
        return f"waits for its scheduling gates: {listing(gates, _NAMES_SHOWN)}", "bold yellow"
    if not _was_tried_on_nodes(explanation):
        return "cannot be judged without nodes", "bold yellow"
    if not (fitting := len(explanation.feasible_nodes)):
        return "fits no node", "bold red"
    fits = f"fits {fitting} of {count(fitting + len(explanation.reasons), 'node')}"
    if explanation.recorded_message:
        return f"was refused by kube-scheduler, but in the model it {fits}", "bold yellow"
    return (f"{fits}, but not all its pods do", "bold red") if explanation.finding else (fits, "bold green")


def _cause_and_fixes(screen: Screen, finding: Finding, fixes: FixWriter, verbose: bool) -> None:
    screen.paragraph(finding.summary, 2, prefix="Root cause: ")
    screen.paragraph(f"{phrases.shortage(finding)}.", 2, prefix=f"{finding.verdict}: ")
    screen.paragraph(phrases.waiver(finding), 2, "dim")
    for number, fix in enumerate(finding.fixes if verbose else finding.fixes[:1], 1):
        fixes.summary(fix, f"Fix {number}")
        # Some of a fix's commands, without the others, would be a change that was never verified.
        if verbose or len(fix.patches) + len(fix.commands) <= _COMMANDS_SHOWN:
            fixes.details(fix, f"fix {number} of {name_of(finding.victim)}", snippets=verbose)
        else:
            screen.paragraph("--verbose shows its commands.", 4, "dim")
    screen.paragraph(phrases.no_fix_note(finding), 2)
    notes = phrases.rejections_and_advice(finding)
    if not verbose:
        notes = [] if finding.recommended_fix else notes[-1:]
    for label, message in notes:
        screen.paragraph(message, 2, prefix=f"{label}: ", wrap=False)
    screen.blank_line()


def _messages(screen: Screen, explanation: Explanation, verbose: bool) -> None:
    recorded = explanation.recorded_message
    screen.paragraph(recorded, 2, prefix=f"{phrases.RECORDED_MESSAGE}: ")
    screen.paragraph(_disagreement(explanation), 2, "yellow", prefix="The model disagrees: ")
    screen.paragraph(explanation.refusal, 2, prefix=f"{phrases.ADMISSION_ERROR}: ")
    if _was_tried_on_nodes(explanation) and (verbose or not recorded):
        screen.paragraph(explanation.scheduler_message, 2, prefix=f"{phrases.MODELLED_MESSAGE}: ")
    if verbose or not explanation.finding:
        screen.paragraph(explanation.nearest_miss, 2, prefix="Nearest miss: ")
    if explanation.preemption:
        screen.paragraph(_preemption(explanation.preemption, verbose), 2, prefix="Preemption: ")
    screen.paragraph("; ".join(explanation.assumptions), 2, prefix="Assumed: ")


def _disagreement(explanation: Explanation) -> str:
    if not (disagreement := explanation.disagreement):
        return ""
    differences = [
        f"it {verb} " + listing((f'"{reason}"' for reason in reasons), _NAMES_SHOWN)
        for verb, reasons in (("does not find", disagreement.only_recorded), ("finds", disagreement.only_modelled))
        if reasons
    ]
    difference = "it finds a node" if explanation.feasible_nodes else ", and ".join(differences)
    return f"{difference}. The cluster may have changed since, or the snapshot or the model may lack something."


def _recorded_messages_of_skipped(screen: Screen, result: ExplainResult, verbose: bool) -> None:
    subjects = defaultdict(list)
    for skipped in result.skipped:
        if skipped.recorded_message:
            subjects[skipped.recorded_message].append(name_of(skipped.subject))
    for message, names in subjects.items():
        screen.paragraph(listing(names, len(names) if verbose else _NAMES_SHOWN), style="bold")
        screen.paragraph(message, 2, prefix="Its scheduler reported: ")
        screen.blank_line()


def _nodes(screen: Screen, explanation: Explanation, verbose: bool) -> None:
    if groups := explanation.nodes:
        screen.blank_line()
        screen.line(("Nodes that reject the pod in the model", "bold"), indent=2)
        write_nodes(screen, groups if verbose else list(map(_with_detail_on_one_line, groups[:_GROUPS_SHOWN])), 4)
        if not verbose and (rest := groups[_GROUPS_SHOWN:]):
            screen.paragraph(f"and {count(sum(group.count for group in rest), 'more node')}", 4, "dim")
    if verbose:
        _every_reason(screen, explanation)
    _scores(screen, explanation, verbose)


def _with_detail_on_one_line(group: RefusingNodes) -> RefusingNodes:
    return group.model_copy(update={"clauses": {}})


def _preemption(preemption: Preemption, verbose: bool) -> str:
    evicted = listing(map(name_of, preemption.evicted), len(preemption.evicted) if verbose else _NAMES_SHOWN)
    text = f"would evict {evicted} from {preemption.node}"
    if preemption.budget_violations:
        text += f", with {count(preemption.budget_violations, 'eviction')} against a PodDisruptionBudget"
    if tied := [node for node in preemption.tied_nodes if node != preemption.node]:
        text += f"; equally good nodes: {listing(tied, _NAMES_SHOWN)}"
    return text


def _every_reason(screen: Screen, explanation: Explanation) -> None:
    identical = defaultdict(list)
    for node, reasons in explanation.reasons.items():
        identical[tuple((reason.reason, *reason.details) for reason in reasons)].append(node)
    if not identical:
        return
    screen.blank_line()
    screen.line(("Every reason, node by node", "bold"), indent=2)
    groups = sorted(identical.items(), key=lambda group: (-len(group[1]), -len(group[0])))
    for rejections, nodes in groups:
        screen.paragraph(listing(nodes, len(nodes)), 4, "cyan")
        for reason, *details in rejections:
            screen.paragraph(reason, 6)
            for detail in details:
                screen.paragraph(detail, 8, "dim")


def _scores(screen: Screen, explanation: Explanation, verbose: bool) -> None:
    scores = {node: plugins for node, plugins in explanation.scores.items() if plugins}
    screen.blank_line()
    if scores and (verbose or not explanation.finding):
        screen.line(("Nodes that fit, by weighted score", "bold"), indent=2)
        ranked = sorted(scores, key=lambda node: (-sum(scores[node].values()), node))
        shown = ranked if verbose else ranked[:_SCORES_SHOWN]
        plugins = list(dict.fromkeys(name for node in ranked for name, score in scores[node].items() if score))
        rows = [
            [node, str(sum(scores[node].values())), *(str(scores[node].get(name, 0)) for name in plugins)]
            for node in shown
        ]
        screen.table(["Node", "Total", *plugins], rows, 4, numbers=True)
        if omitted := len(ranked) - len(shown):
            screen.paragraph(f"and {count(omitted, 'more node')}", 4, "dim")
    if explanation.chosen_node and not explanation.refusal:
        screen.paragraph(explanation.chosen_node + _why_chosen(explanation), 2, prefix="Chosen: ")


def _why_chosen(explanation: Explanation) -> str:
    if len(explanation.tied_nodes) > 1:
        return f", by name, from a tie of {len(explanation.tied_nodes)}; the real scheduler picks one at random"
    return ", the only node that fits" if len(explanation.feasible_nodes) == 1 else ""
