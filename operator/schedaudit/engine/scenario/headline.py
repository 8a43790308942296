"""This module writes a scenario's outcome in a sentence or two, and says what it rests on."""

from collections.abc import Collection, Iterator, Sequence

from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import Finding
from schedaudit.api.scenario_result import Outcome, Stop
from schedaudit.cluster.meta import Ref
from schedaudit.engine.scenario.explainer import Account
from schedaudit.engine.scenario.exploration import Exploration
from schedaudit.scenario.harm import Harm
from schedaudit.scenario.procedures import procedure_for
from schedaudit.text import count, listing


def stop_of(harm: Harm) -> Stop:
    moment = harm.moment
    victim = ObjectRef.of(harm.victim.ref)
    return Stop(
        step=moment.step + 1,
        node=moment.node,
        position=moment.position,
        nodes=moment.nodes,
        effect=moment.effect,
        victim=victim,
    )


def failure_summary(outcome: Outcome, harm: Harm, finding: Finding, steps: int) -> str:
    moment, verb = harm.moment, "Fails" if outcome is Outcome.FAILS else "May fail"
    if moment.procedure is None:
        return (
            f"{verb} at the end, with {harm.victim.ref} {count(finding.missing_pods, 'pod')} short: {finding.summary}."
        )
    where = f"at node {moment.position} of {moment.nodes}" + f" in step {moment.step + 1}" * (steps > 1)
    return f"{verb} {where}: {_with_consequence(harm, finding)}"


def _with_consequence(harm: Harm, finding: Finding) -> str:
    assert harm.moment.procedure is not None
    consequence = harm.moment.procedure.consequence
    cause = finding.summary.removesuffix(f", so {consequence}")
    return f"{cause}. At {harm.moment.node}, {consequence}."


def success_summary(forced: Sequence[Account], skipped: int, short_before: int) -> str:
    completes = (
        f"Completes, apart from {count(skipped, 'workload')} that could not be judged" if skipped else "Completes"
    )
    if not forced:
        others = f", other than the {short_before} that {'is' if short_before == 1 else 'are'} short already" * bool(
            short_before
        )
        return f"{completes}: every drain finishes, and no workload is short of pods at the end{others}."
    first = forced[0]
    whose = listing(each.harm.victim.ref.seen_from("") for each in forced)
    are = "are" if first.finding.certain else "may be"
    return f"{completes}, but pods of {whose} {are} deleted by force: {_with_consequence(first.harm, first.finding)}"


def notes_about(outcome: Outcome, exploration: Exploration, reported: Collection[Ref]) -> Iterator[str]:
    runs, failed, shown, scenario = (
        len(exploration.played),
        len(exploration.failed),
        exploration.shown,
        exploration.scenario,
    )
    is_unordered = any(
        step.replace_nodes and procedure_for(step.replace_nodes).order == "any" for step in scenario.spec.steps
    )
    varied = "other orders of nodes and other tie-breaks" if is_unordered else "other tie-breaks"
    if outcome is Outcome.FAILS:
        yield f"It fails {'in every order of nodes, and ' * is_unordered}whichever nodes the scheduler picks."
    elif runs == 1:
        yield f"The cluster is so large that only the likeliest run was played, so {varied} were not tried."
    elif failed == runs:
        yield f"It failed in all {runs} runs, with {varied}, but that it always does could not be proved."
    elif failed:
        yield f"It failed in {failed} of {runs} runs, with {varied}."
    else:
        yield f"It completed in all {runs} runs, with {varied}."
    if outcome is Outcome.MAY_FAIL and is_unordered and (order := shown.journal.order_in()):
        yield f"An order that fails {'begins' if shown.journal.is_after_stop else 'is'}: {listing(order, 20)}."
    if shown.added_nodes:
        yield f"Autoscalers add {count(shown.added_nodes, 'node')} on the way, which the cloud must have room for."
    if later := [ref.seen_from("") for ref in exploration.hurt if ref not in reported]:
        yield f"If the drain were forced, the scenario would go on to hurt {listing(later, 5)}."
    if not scenario.snapshot.covers("PodDisruptionBudget"):
        yield "The input holds no PodDisruptionBudgets, so no eviction was refused."
