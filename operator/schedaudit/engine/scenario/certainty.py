"""A victim is certain if no order of nodes and no choice of the scheduler lets the scenario end well for it."""

from collections.abc import Collection, Sequence

from schedaudit.cluster.meta import Ref
from schedaudit.engine.scenario.explainer import Account
from schedaudit.engine.scenario.exploration import Exploration
from schedaudit.scenario.plan import Plan
from schedaudit.scenario.proof.bounds import FinalBounds
from schedaudit.scenario.proof.search import Question, always_hurts, dependencies
from schedaudit.scenario.run import Run
from schedaudit.scenario.stages import Drains
from schedaudit.scenario.state import Observer
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.triggers.now import unsettled


class ScenarioCertainty:
    def __init__(self, exploration: Exploration) -> None:
        self._exploration = exploration
        self._scenario = exploration.scenario
        self._participants: dict[Ref, frozenset[Ref]] = {}
        self._too_many: set[Ref] = set()
        self._helped: set[Ref] = set()
        self._lacks_resources = False
        limits = self._scenario.limits
        self._searches_left = limits.all_scenario_proof_steps // limits.scenario_proof_steps

    def _volatile(self, state: SimulationState, plan: Plan) -> set[Ref]:
        """These workloads lose pods other than through drains, and which ones can differ between runs."""
        return {*self._exploration.preempted, *plan.scaled, *(workload.ref for workload in unsettled(state))}

    def note_ending(self, run: Run, victims: Collection[Ref]) -> None:
        """Apply the bounds to the victims that this run, which has ended, is the first to hurt."""
        state, new = run.cluster.state, [ref for ref in victims if ref not in self._participants]
        if not new:
            return
        self._participants |= {ref: dependencies([ref], state) for ref in new}
        with state.undo.fork():
            state.undo.assign(state, "observer", Observer())
            bounds = FinalBounds(
                run, self._scenario.short_before or {}, self._volatile(state, run.cluster.setting.plan)
            )
            too_many, helped = bounds.examine({other for ref in new for other in self._participants[ref]})
            self._lacks_resources |= bounds.lacks_resources_for(victims)
        self._too_many |= too_many
        self._helped |= helped

    def holds(self, account: Account) -> bool:
        ref = account.harm.victim.ref
        if account.is_doubted or not self._hurts_in_every_run([ref]):
            return False
        if ref in self._too_many or (account.is_evident and ref not in self._exploration.preempted):
            return True
        return self._by_search([ref], counts_force=account.harm.is_forced)

    def might_be_helped(self, ref: Ref) -> bool:
        """Return whether the finding rests on what autoscalers do."""
        return not self._helped.isdisjoint(self._participants.get(ref, ()))

    def always_fails(self, accounts: Sequence[Account]) -> bool:
        """Return whether some victim or other makes the scenario fail, although none of them need be certain."""
        if any(each.finding.certain for each in accounts):
            return True
        if any(each.is_doubted for each in accounts) or len(self._exploration.failed) < len(self._exploration.played):
            return False
        self._searches_left += 1
        victims = [each.harm.victim.ref for each in accounts]
        return self._lacks_resources or (len(victims) > 1 and self._by_search(victims, counts_force=False))

    def _hurts_in_every_run(self, victims: Collection[Ref]) -> bool:
        return not any(played.victims.isdisjoint(victims) for played in self._exploration.played)

    def _by_search(self, victims: Sequence[Ref], counts_force: bool) -> bool:
        scenario, exploration = self._scenario, self._exploration
        setting, limits = scenario.first_setting, scenario.limits
        participants = frozenset(other for ref in victims for other in self._participants.get(ref, [ref]))
        nodes = setting.plan.first_new
        is_searchable = (
            len(scenario.parts) == 1
            and nodes <= limits.large_cluster_nodes
            and len(participants) <= limits.proof_workloads
            and participants <= setting.judged
            and participants.isdisjoint(exploration.preempted | self._helped)
            and not any(isinstance(stage, Drains) and stage.procedure.checks_first for stage in setting.plan.stages)
            and self._hurts_in_every_run(victims)
        )
        if not is_searchable or self._searches_left <= 0:
            return False
        self._searches_left -= 1
        volatile = self._volatile(setting.at_start, setting.plan)
        question = Question(frozenset(victims), scenario.short_before or {}, volatile, counts_force)
        return always_hurts(setting, question, participants, limits.search_budget(limits.scenario_proof_steps, nodes))
