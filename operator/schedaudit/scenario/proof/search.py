"""This search looks for any way through a scenario that spares some victims.

Only the victims, and the workloads that they depend on, act in it. Other pods leave when their nodes are drained, and
are not replaced. Since those pods might have taken a node first, each Pending pod may also stay Pending for as long as
it likes. So every real course of events has a counterpart here, and finding no way proves that there is none.
"""

import math
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from schedaudit.apiserver.workload_shapes import shapes_of
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.scenario.choices import LikeliestChoices
from schedaudit.scenario.cluster import Cluster
from schedaudit.scenario.player import Player
from schedaudit.scenario.proof.symmetry import Symmetry
from schedaudit.scenario.run import is_queuing
from schedaudit.scenario.setting import Setting
from schedaudit.scenario.stranded import stranded_pods
from schedaudit.simulation.core.decisions import Branching, Decisions
from schedaudit.simulation.core.eviction import pdbs_of
from schedaudit.simulation.core.health import is_healthy, placed_pods
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.core.steps import Step, controller_steps, placements
from schedaudit.simulation.proof.search import Search


@dataclass(frozen=True)
class Question:
    victims: frozenset[Ref]
    short_before: Mapping[Ref, int]
    volatile: Collection[Ref]
    """The pods of these workloads may go before their nodes are drained."""
    counts_force: bool
    """This is true if a forced deletion hurts a victim, and false if only a failure of the scenario does."""


def dependencies(refs: Iterable[Ref], state: SimulationState) -> frozenset[Ref]:
    """Add the workloads whose pods these need: for an affinity, a spread, a shared budget or an admission webhook."""
    found, unvisited = set(refs), list(refs)
    owners = state.memo.get(
        dependencies,
        lambda: {shapes_of(w, state.snapshot)[0]: w.ref for w in state.workloads if w.controller or w.pods},
    )
    while unvisited:
        workload = state.workloads.get(unvisited.pop())
        if workload is None:
            continue
        shapes = {*shapes_of(workload, state.snapshot), *(pod.shape for pod in workload.pods)}
        selectors = {rule.pods for shape in shapes for rule in shape.needs_others}
        selectors |= {pods for shape in shapes for _, pods in pdbs_of(shape, state)}
        others = {
            ref for shape, ref in owners.items() if any(state.placement.selects(pods, shape) for pods in selectors)
        }
        others |= {w.ref for pods in selectors for w in map(state.workloads.of, placed_pods(pods, state)) if w}
        others |= {server.ref for shape in shapes for server in state.webhooks.servers_for(shape)}
        unvisited += others - found
        found |= others
    return frozenset(found)


def always_hurts(setting: Setting, question: Question, participants: frozenset[Ref], budget: int) -> bool:
    """The first search leaves out all other pods that are drained at some time, so that more nodes are alike."""
    for keeps_others in (False, True):
        search = _Search(setting, question, participants, budget, keeps_others)
        if search.finds_no_way():
            return True
        if not search.has_found_a_way:
            return False
    return False


class _Search(Search):
    def __init__(
        self, setting: Setting, question: Question, participants: frozenset[Ref], budget: int, keeps_others: bool
    ) -> None:
        self._cluster = cluster = Cluster(setting)
        super().__init__(cluster.state, Branching.ANY, budget)
        state = cluster.state
        state.participants = participants & setting.judged
        self._question = question
        self._player = Player(cluster, LikeliestChoices())
        self._models = [
            state.model(workload) for workload in map(state.workloads.get, sorted(participants)) if workload
        ]
        pods = [pod for model in self._models for pod in (*model.next_pods(), *model.pending)]
        self._remove_others(participants, pods, keeps_others)
        self._symmetry = Symmetry(self._player, pods)
        self._may_finish_late = any(pod.shape.affinity for pod in pods)
        """A terminating pod still satisfies an affinity. Otherwise it can only be in the way."""
        self._decisions = Decisions(state, Branching.ANY)
        self.has_found_a_way = False

    def _remove_others(self, participants: frozenset[Ref], pods: list[Pod], keeps_others: bool) -> None:
        state, drained = self._state, () if keeps_others else self._cluster.setting.plan.drained
        priority = max(
            (pod.shape.priority for pod in pods if pod.shape.spec.preemption_policy != "Never"), default=-math.inf
        )
        for pod, node in list(state.placement.node_of.items()):
            workload = state.workloads.of(pod)
            ref = workload and workload.ref
            if ref not in participants and (
                node in drained or ref in self._question.volatile or pod.shape.priority < priority
            ):
                state.lose([pod])

    def finds_no_way(self) -> bool:
        with closing(self.endings([partial(self._and_what_follows, self._cluster.start)])) as endings:
            self.has_found_a_way = any(self._player.is_finished and not self._is_hurt() for _ in endings)
        return self.is_complete and not self.has_found_a_way

    def _is_hurt(self) -> bool:
        question = self._question
        victims = [model for model in self._models if model.workload.ref in question.victims]
        return any(workload.ref in question.victims for workload in stranded_pods(self._cluster)) or any(
            model.missing() > question.short_before.get(model.workload.ref, 0) and not is_queuing(model)
            for model in victims
        )

    def _next_steps(self, decisions: Decisions) -> Iterator[Step]:
        return (partial(self._and_what_follows, step) for step in self._choices(decisions))

    def _choices(self, decisions: Decisions) -> Iterator[Step]:
        state, cluster, player = self._state, self._cluster, self._player
        if state.scale_downs or state.unsynced:
            yield from controller_steps(decisions)
            return
        yield from placements(decisions)
        evictable = {
            (pod.shape, cluster.evicting[pod], is_healthy(pod, state.clock)): pod for pod in cluster.evictable()
        }
        yield from [partial(cluster.evict, pod) for pod in evictable.values()]
        if state.terminating:
            yield lambda: state.finish(state.terminating)
        elif not evictable:
            if actions := list(player.actions()):
                yield from actions
            elif self._may_force():
                yield cluster.force

    def _may_force(self) -> bool:
        """If a drain waits for another workload's pod, the question is what happens once that has been resolved."""
        rotation, question = self._player.rotation, self._question
        if rotation is None or not rotation.draining:
            return False
        waiting = {workload.ref for workload in map(self._state.workloads.of, self._cluster.refused()) if workload}
        return waiting.isdisjoint(question.victims) or (
            rotation.stage.procedure.when_blocked == "force" and not question.counts_force
        )

    def _and_what_follows(self, step: Step) -> None:
        """Take the step, and then those for which there is no alternative worth a branch."""
        state = self._state
        step()
        while True:
            others = [pod for pod in self._cluster.refused() if not self._takes_part(pod)]
            for pod in others:
                self._cluster.evict(pod)
            if state.terminating and not self._may_finish_late:
                state.finish(state.terminating)
            has_rivals = len(self._models) > 1 and any(state.quotas.used_in(ref.namespace) for ref in state.unsynced)
            if state.scale_downs or not state.unsynced or has_rivals:
                return
            next(controller_steps(self._decisions))()

    def _takes_part(self, pod: Pod) -> bool:
        workload = self._state.workloads.of(pod)
        return workload is not None and any(model.workload is workload for model in self._models)

    def _fingerprint(self, past: int) -> Hashable:
        state = self._state
        models = [(model.fingerprint(), *sorted(id(pod.shape) for pod in model.pending)) for model in self._models]
        volumes = frozenset((claim, volume.name) for claim, volume in state.placement.storage.assumed.items())
        waiting = frozenset(state.unsynced), len(state.scale_downs)
        return self._player.begun, self._symmetry.fingerprint(), *models, volumes, waiting
