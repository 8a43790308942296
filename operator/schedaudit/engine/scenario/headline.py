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
from schedaudit.scenario.scenario import Scenario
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


def severity(account: Account) -> tuple[bool, bool, int]:
    """Of several workloads that are short at the end, the first line names the one for which this is highest."""
    return account.finding.certain, not account.harm.victim.is_daemon, account.finding.missing_pods


def _verb(outcome: Outcome) -> str:
    return "Fails" if outcome is Outcome.FAILS else "May fail"


def shortage_summary(outcome: Outcome, finding: Finding, others: int) -> str:
    short = f"{finding.victim.ref} {count(finding.missing_pods, 'pod')} short"
    too = f" It also hurts {count(others, 'other workload')}." if others else ""
    return f"{_verb(outcome)} at the end, with {short}: {finding.summary}.{too}"


def stop_summary(outcome: Outcome, harm: Harm, finding: Finding, steps: int) -> str:
    moment = harm.moment
    where = f"at node {moment.position} of {moment.nodes}" + f" in step {moment.step + 1}" * (steps > 1)
    return f"{_verb(outcome)} {where}: {_with_consequence(harm, finding)}"


def _with_consequence(harm: Harm, finding: Finding) -> str:
    assert harm.moment.procedure is not None
    consequence = harm.moment.procedure.consequence
    cause = finding.summary.removesuffix(f", so {consequence}")
    return f"{cause}. At {harm.moment.node}, {consequence}."


def success_summary(forced: Sequence[Account], scenario: Scenario, skipped: int, elsewhere: Collection[Ref]) -> str:
    completes = "Completes" + " for the selected workloads" * bool(elsewhere)
    completes += f", apart from {count(skipped, 'workload')} that could not be judged" * bool(skipped)
    if not forced:
        has_drains = any(step.replace_nodes or step.remove_nodes for step in scenario.spec.steps)
        already = len(scenario.short_before or ())
        others = f", other than the {already} that {'is' if already == 1 else 'are'} short already" * bool(already)
        nobody = "none of them" if elsewhere else "no workload"
        return f"{completes}: {'every drain finishes, and ' * has_drains}{nobody} is short of pods at the end{others}."
    first = forced[0]
    whose = listing(each.harm.victim.ref.seen_from("") for each in forced)
    are = "are" if first.finding.certain else "may be"
    return f"{completes}, but pods of {whose} {are} deleted by force: {_with_consequence(first.harm, first.finding)}"


def notes_about(
    outcome: Outcome, exploration: Exploration, reported: Collection[Ref], elsewhere: Collection[Ref]
) -> Iterator[str]:
    runs, failed = len(exploration.played), len(exploration.failed)
    shown, scenario = exploration.shown, exploration.scenario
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
    if elsewhere:
        yield f"Outside the selection, it leaves {listing(sorted(ref.seen_from('') for ref in elsewhere), 5)} short."
    if shown.added_nodes:
        yield f"Autoscalers add {count(shown.added_nodes, 'node')} on the way, which the cloud must have room for."
    if later := [ref.seen_from("") for ref in exploration.hurt if ref not in reported]:
        yield f"If the drain were forced, the scenario would go on to hurt {listing(later, 5)}."
    if not scenario.snapshot.covers("PodDisruptionBudget"):
        yield "The input holds no PodDisruptionBudgets, so no eviction was refused."
