"""This module renders `explain` as text: why each node rejects a pod, and how the other nodes score."""

from collections import defaultdict

from schedaudit.api.explanation import ExplainResult, Explanation, Preemption
from schedaudit.render.phrases import name_of
from schedaudit.render.terminal import Screen
from schedaudit.render.text import write_nodes, write_skipped_and_warnings
from schedaudit.text import count, listing

_ROWS_SHOWN = 15
_NAMES_SHOWN = 6


def explanation_text(result: ExplainResult, screen: Screen, *, verbose: bool = False) -> str:
    identical = defaultdict(list)
    for explanation in result.explanations:
        identical[explanation.model_dump_json(exclude={"subject"})].append(explanation)
    for first, *others in identical.values():
        _explanation(screen, first, verbose)
        screen.paragraph(", ".join(name_of(other.subject) for other in others), 2, prefix="The same applies to: ")
        screen.blank_line()
    write_skipped_and_warnings(screen, result.skipped, result.warnings, verbose)
    if not result.explanations and not result.skipped:
        screen.paragraph("No pod is waiting for a node. Name a pod or a workload: schedaudit explain deployment/NAME")
    return screen.text()


def _explanation(screen: Screen, explanation: Explanation, verbose: bool) -> None:
    fitting = len(explanation.feasible_nodes)
    total = fitting + len(explanation.reasons)
    verdict = (f"fits {fitting} of {count(total, 'node')}", "bold green") if fitting else ("fits no node", "bold red")
    screen.line(
        (name_of(explanation.subject), "bold"),
        ("is rejected by admission", "bold red") if explanation.refusal else verdict,
    )
    screen.paragraph(explanation.refusal, 2, prefix="API server: ")
    screen.paragraph(explanation.scheduler_message, 2, prefix="Scheduler: ")
    screen.paragraph(explanation.nearest_miss, 2, prefix="Nearest miss: ")
    if explanation.preemption:
        screen.paragraph(_preemption(explanation.preemption), 2, prefix="Preemption: ")
    for assumption in explanation.assumptions:
        screen.paragraph(assumption, 2, prefix="Assumed: ")
    if explanation.nodes:
        screen.blank_line()
        screen.line(("Nodes that reject the pod, by the reason that the scheduler reports", "bold"), indent=2)
        write_nodes(screen, explanation.nodes, 4)
    _every_reason(screen, explanation, verbose)
    _scores(screen, explanation, verbose)


def _preemption(preemption: Preemption) -> str:
    text = f"would evict {', '.join(map(name_of, preemption.evicted))} from {preemption.node}"
    if preemption.budget_violations:
        text += f", with {count(preemption.budget_violations, 'eviction')} against a PodDisruptionBudget"
    if tied := [node for node in preemption.tied_nodes if node != preemption.node]:
        text += f"; equally good nodes: {listing(tied, _NAMES_SHOWN)}"
    return text


def _every_reason(screen: Screen, explanation: Explanation, verbose: bool) -> None:
    identical = defaultdict(list)
    for node, reasons in explanation.reasons.items():
        identical[tuple((reason.reason, *reason.details) for reason in reasons)].append(node)
    if not identical:
        return
    screen.blank_line()
    screen.line(("Every reason, node by node", "bold"), indent=2)
    groups = sorted(identical.items(), key=lambda group: (-len(group[1]), -len(group[0])))
    shown = groups if verbose else groups[:_ROWS_SHOWN]
    for rejections, nodes in shown:
        screen.paragraph(listing(nodes, len(nodes) if verbose else _NAMES_SHOWN), 4, "cyan")
        for reason, *details in rejections:
            screen.paragraph(reason, 6)
            for detail in details:
                screen.paragraph(detail, 8, "dim")
    _write_omitted(screen, sum(len(nodes) for _, nodes in groups[len(shown) :]))


def _scores(screen: Screen, explanation: Explanation, verbose: bool) -> None:
    scores = {node: plugins for node, plugins in explanation.scores.items() if plugins}
    screen.blank_line()
    if scores:
        screen.line(("Nodes that fit, by weighted score", "bold"), indent=2)
        ranked = sorted(scores, key=lambda node: (-sum(scores[node].values()), node))
        shown = ranked if verbose else ranked[:_ROWS_SHOWN]
        plugins = list(dict.fromkeys(name for node in ranked for name, score in scores[node].items() if score))
        rows = [
            [node, str(sum(scores[node].values())), *(str(scores[node].get(name, 0)) for name in plugins)]
            for node in shown
        ]
        screen.table(["Node", "Total", *plugins], rows, 4, numbers=True)
        _write_omitted(screen, len(ranked) - len(shown))
    if explanation.chosen_node and not explanation.refusal:
        screen.paragraph(explanation.chosen_node + _why_chosen(explanation), 2, prefix="Chosen: ")


def _why_chosen(explanation: Explanation) -> str:
    if len(explanation.tied_nodes) > 1:
        return f", by name, from a tie of {len(explanation.tied_nodes)}; the real scheduler picks one at random"
    return ", the only node that fits" if len(explanation.feasible_nodes) == 1 else ""


def _write_omitted(screen: Screen, nodes: int) -> None:
    if nodes:
        screen.paragraph(f"and {count(nodes, 'more node')}, which --verbose shows", 4, "dim")
