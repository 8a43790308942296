"""Compare `explain`, and the preemptions of a simulation, with the scheduler's recorded answers."""

from collections import Counter
from collections.abc import Mapping

from schedaudit.api.explanation import Explanation
from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.pod import Pod
from schedaudit.engine.explain import explain
from schedaudit.scheduler.profiles import Profiles
from schedaudit.scheduler.state.placement import Placement
from schedaudit.simulation.controllers import new_model
from schedaudit.simulation.core.decisions import Branching, Choices, Decisions
from schedaudit.simulation.core.state import SimulationState
from testbed.client import Json
from testbed.differential.outcome import Outcome, snapshot_of
from testbed.differential.scheduler.profiles import CUSTOM


def objects(recording: Json) -> list[Json]:
    return [*recording["cluster"]["items"], *(probe["pod"] for probe in recording["probes"])]


def compare(recording: Json) -> Outcome:
    snapshot = snapshot_of(objects(recording), recording["version"])
    result = explain(snapshot, PolicySpec(scheduler_configuration=recording["configuration"]), None)
    explanations = {explanation.subject.name: explanation for explanation in result.explanations}
    skipped = {each.subject.name: each.reason for each in result.skipped}
    terminating = {pod.name for pod in snapshot.all("Pod") if pod.terminating}
    state = SimulationState(Placement(snapshot), Profiles(recording["configuration"]), new_model)
    outcome = Outcome()
    for real in recording["probes"]:
        name = real["pod"]["metadata"]["name"]
        mine = explanations.get(name)
        pod = snapshot.table(Pod, real["pod"]["metadata"]["namespace"])[name]
        preemptions = _preemptions(pod, state, terminating) if mine and not mine.feasible_nodes else {}
        if mine:
            difference = _difference(real, mine) or _preemption_difference(real, mine, preemptions, terminating)
        else:
            difference = f"not explained: {skipped.get(name)}"
        if difference:
            outcome.differences.append(f"seed {recording['seed']}, {name}: {difference}")
        outcome.counts.update(
            {
                "pods": 1,
                "agreed": not difference,
                "refused": not real["feasibleNodes"],
                "scored": bool(real["scores"]),
                "preempted": bool(real["nominatedNode"]),
                "preempted among a sample": len(preemptions) > 1,
                "preempted on another node than the best": real["nominatedNode"] in list(preemptions)[1:],
                "with volumes": "volumes" in real["pod"]["spec"],
                "under a random profile": real["pod"]["spec"]["schedulerName"] == CUSTOM,
            }
        )
    return outcome


def summary(counts: Counter[str]) -> str:
    shares = ", ".join(f"{count} {what}" for what, count in counts.items() if what not in ("pods", "agreed"))
    return f"{counts['agreed']} of {counts['pods']} pods agree on nodes, message, scores and preemption ({shares})"


def nonzero_scores(scores: Mapping[str, Mapping[str, int]]) -> dict[tuple[str, str], int]:
    """Drop the zero scores, because the scheduler logs nothing for a plugin that skips the pod."""
    return {(node, plugin): score for node, plugins in scores.items() for plugin, score in plugins.items() if score}


def _difference(real: Json, mine: Explanation) -> str | None:
    if sorted(mine.feasible_nodes) != real["feasibleNodes"]:
        return f"fits {sorted(mine.feasible_nodes)}, really {real['feasibleNodes']}"
    if mine.scheduler_message != real["message"]:
        return f"says {mine.scheduler_message!r}, really {real['message']!r}"
    ours, theirs = nonzero_scores(mine.scores).items(), nonzero_scores(real["scores"]).items()
    if ours != theirs:
        return f"scores {sorted(ours - theirs)[:3]}, really {sorted(theirs - ours)[:3]}"
    if real["chosenNode"] not in (mine.chosen_node, *mine.tied_nodes):
        return f"chooses {mine.tied_nodes or mine.chosen_node}, really {real['chosenNode']}"
    return None


def _preemptions(pod: Pod, state: SimulationState, terminating: set[str]) -> dict[str, set[str]]:
    """Map each node on which a simulation lets the pod preempt to the evicted pods. The likeliest comes first."""
    choices, names = Decisions(state, Branching.TIES).on(pod), state.placement.nodes.names
    if not isinstance(choices, Choices) or not (candidates := choices.preemption):
        return {}
    return {names[node]: {p.name for p in candidates.evicted_from(node)} - terminating for node in choices.nodes}


def _preemption_difference(
    real: Json, mine: Explanation, simulated: dict[str, set[str]], terminating: set[str]
) -> str | None:
    """Terminating pods are left out: whether they are deleted again depends on the version, and changes nothing."""
    explained = mine.preemption and (mine.preemption.node, {pod.name for pod in mine.preemption.evicted} - terminating)
    likeliest = next(iter(simulated.items()), None)
    really = real["nominatedNode"] and (real["nominatedNode"], set(real["evicted"]) - terminating)
    if explained != likeliest:
        return f"explains the preemption as {explained}, but simulates {likeliest}"
    if really not in (simulated.items() or [None]):
        return f"preempts {likeliest} or on {list(simulated)[1:]}, really {really}"
    return None
