"""A shortage is certain if it occurs whichever nodes the scheduler picks and whichever pods are deleted first."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from enum import Enum, auto
from functools import partial

from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.memo import Memo
from schedaudit.scheduler.state.pod_index import ShapeIndex
from schedaudit.simulation.core.decisions import Branching
from schedaudit.simulation.core.eviction import drained_pods, pdbs_of
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.fastpath.competitors import Competitors
from schedaudit.simulation.fastpath.displacement import possible_preemptors
from schedaudit.simulation.fastpath.headroom import Headroom, revision_aware_namespaces
from schedaudit.simulation.proof.search import Search
from schedaudit.simulation.proof.upper_bound import exceeds_upper_bound, loses_its_only_nodes
from schedaudit.simulation.triggers import model_of
from schedaudit.simulation.triggers.base import TriggerCase, WorkloadTrigger
from schedaudit.snapshot.workload import Workload

_SHARE_OF_PROOFS = 0.5
"""Only short proofs begin after this share of the budget is spent, so that the rest is left for fixes."""
_SHARE_OF_SHORT_PROOFS = 0.1
"""These get a further share, so that one long proof does not leave every later finding uncertain."""
_WORK_OF_A_SHORT_PROOF = 500


class _Outcome(Enum):
    PROVED = auto()
    NOT_PROVED = auto()
    OUT_OF_BUDGET = auto()
    """The search stopped before it found an ending that spares the victim."""


class _Arrivals:
    """This index finds the next pods of some workloads by selector."""

    def __init__(self, workloads: tuple[Workload, ...], state: SimulationState) -> None:
        self.owners = {pod.shape: workload for workload in workloads for pod in state.peek(workload).next_pods()}
        self.shapes = ShapeIndex(self.owners)


class _Proof:
    """This holds what the searches of one case have shown so far, since each of its victims would repeat them."""

    def __init__(self, workloads: Iterable[Workload]) -> None:
        self.always_short = set(workloads)
        self.search: Search | None = None
        """This is None until a search has run as far as it can."""


class Certainty:
    """Its methods expect the state as the snapshot has it, before `now`."""

    def __init__(
        self, state: SimulationState, now: TriggerCase, active: tuple[Workload, ...], departed: Sequence[Pod]
    ) -> None:
        self._state = state
        self._now = now
        self._limits = limits = state.limits
        self._budget = max(
            limits.least_proof_steps, limits.search_budget(limits.proof_steps, state.placement.nodes.size)
        )
        self._active = active
        """These workloads act in `now`."""
        self._departed = dict.fromkeys(departed)
        """These pods are gone when `now` ends."""
        self._memo = Memo()
        self._preemptors: dict[TriggerCase, set[Ref]] = {}
        self._work_limit = 0
        self.most_work = limits.search_work
        """The proofs share this with the fixes."""
        self.work = 0
        self._end_of_short_proofs = 0.0
        self.cut: set[Ref] = set()
        """A proof for these victims ran out of work or of steps."""
        self.proved_with_others: set[Ref] = set()
        """A proof for these victims rests on where the pods of other workloads can go."""

    def note_ending(self, case: TriggerCase) -> None:
        """Record who preempted. Such a workload can free more than it takes, so a victim's best case includes it."""
        state = self._state
        pods = filter(None, (model.preempted_by for model in state.touched.values()))
        if preemptors := {workload.ref for workload in map(state.workloads.of, pods) if workload}:
            self._preemptors.setdefault(case, set()).update(preemptors)

    def _preemptors_in(self, case: TriggerCase, involved: tuple[Workload, ...]) -> set[Ref]:
        possible = self._memo.get(
            (case, id(involved)), lambda: possible_preemptors(case, involved, self._state), involved
        )
        return {*self._preemptors.get(self._now, ()), *self._preemptors.get(case, ()), *possible}

    def _has_spent(self, share: float) -> bool:
        return self.work >= share * self.most_work

    def work_for_a_proof(self, share: float) -> int:
        """Return the most that the next search may take, if long ones may begin until this share is spent."""
        if not self._has_spent(share):
            return (self.most_work - self.work) // 2  # It must not take all.
        self._end_of_short_proofs = self._end_of_short_proofs or self.work + _SHARE_OF_SHORT_PROOFS * self.most_work
        return _WORK_OF_A_SHORT_PROOF if self.work < self._end_of_short_proofs else 0

    def holds(
        self, victim: Workload, case: TriggerCase, involved: tuple[Workload, ...], share: float = _SHARE_OF_PROOFS
    ) -> bool:
        return self._memo.get((victim.ref, case), lambda: self._prove(victim, case, involved, share))

    def _prove(self, victim: Workload, case: TriggerCase, involved: tuple[Workload, ...], share: float) -> bool:
        state = self._state
        with state.undo.fork():
            if victim.controller and state.peek(victim).admitted().is_guess:
                state.undo.assign(state, "may_guess", False)
            helpers = self._with_helpers(victim, case, involved)
            participants = helpers.union(self._preemptors_in(case, involved))
            is_alone, has_preemptors = len(helpers) == 1, len(participants) > 1
            if self._limits.use_upper_bound and (
                (is_alone and self._exceeds_upper_bound(victim, case, has_preemptors))
                or (victim not in self._active and loses_its_only_nodes(state, victim, case))
            ):
                return True
            if (
                max(len(involved), len(participants)) > self._limits.proof_workloads
                or self._fewest_steps(case) > self._budget
            ):
                return False
            if not (most_work := self.work_for_a_proof(share)):
                self.cut.add(victim.ref)
                return False
            state.undo.assign(state, "limits", self._limits.for_proofs())
            before = state.placement.work
            self._work_limit = before + most_work
            outcome = self._by_searches(victim, case, involved, participants)
            self.work += state.placement.work - before
            is_out_of_work = outcome is _Outcome.NOT_PROVED and state.placement.work > self._work_limit
            if is_out_of_work or outcome is _Outcome.OUT_OF_BUDGET:
                self.cut.add(victim.ref)
            return outcome is _Outcome.PROVED

    def _exceeds_upper_bound(self, victim: Workload, case: TriggerCase, has_preemptors: bool) -> bool:
        """Where others preempt, any pod may leave. A bound that removes many pods counts against the budget."""
        placement, before = self._state.placement, self._state.placement.work
        few = self._limits.few_removed_pods
        most = few if self._has_spent(_SHARE_OF_PROOFS) else self._limits.removed_pods
        exceeds = exceeds_upper_bound(self._state, victim, case, self._departed, None if has_preemptors else most)
        self.work += max(0, placement.work - before - 2 * few)  # Each pod is also put back.
        return exceeds

    def _by_searches(
        self, victim: Workload, case: TriggerCase, involved: tuple[Workload, ...], participants: frozenset[Ref]
    ) -> _Outcome:
        state = self._state
        state.ever_preempted.clear()
        is_safe = self._is_safe_alone(victim, case, participants)
        at_best = _Outcome.NOT_PROVED if is_safe else self._in_best_case(victim, case, participants)
        if at_best is _Outcome.PROVED:
            if victim.ref not in state.ever_preempted:
                return at_best
            wider = participants | self._rivals_of_preemptors(victim, case, involved)
            return at_best if wider == participants else self._in_best_case(victim, case, wider)
        has_others = any(workload.ref not in participants for workload in (*self._active, *involved))
        if not has_others or len(self._active) > self._limits.proof_workloads or state.abandoned:
            return at_best
        if self._limits.give_up_early and not self._memo.get((Search, state.may_guess), self._can_search_now):
            return at_best
        key = case, involved, state.may_guess, None if self._limits.share_results else victim
        return self._by_search(victim, case, self._memo.get(key, lambda: _Proof([*self._active, *involved])))

    def _is_safe_alone(self, victim: Workload, case: TriggerCase, participants: frozenset[Ref]) -> bool:
        """Return whether a capacity bound shows that the victim is not short in its best case, which saves a search."""
        state, is_alone = self._state, case.subject is victim and len(participants) == 1
        if not (self._limits.use_bounds and is_alone) or self._departed or victim in self._active or not victim.pods:
            return False
        nobody = self._memo.get(Competitors, lambda: Competitors(state))  # No pod is queued before `now`.
        aware = self._memo.get(Headroom, lambda: revision_aware_namespaces(state.placement))
        trigger = model_of(case.trigger)(case.trigger, state, nobody)
        return isinstance(trigger, WorkloadTrigger) and trigger.is_safe(Headroom(state.peek(victim), nobody, aware))

    def _can_search_now(self) -> bool:
        """Every search in which all workloads act begins with this one."""
        search = Search(self._state, Branching.ANY, self._budget, self._work_limit - self._state.placement.work)
        for _ in search.endings([partial(self._now.start, self._state)]):
            pass
        return search.is_complete

    def _in_best_case(self, victim: Workload, case: TriggerCase, participants: frozenset[Ref]) -> _Outcome:
        """Search as if the other workloads' departing pods were gone, and as if they created none."""
        state = self._state
        with state.undo.fork():
            state.undo.assign(state, "participants", participants)
            self._remove_departing_pods(participants)
            is_feasible = len(participants) <= self._limits.proof_workloads and participants.isdisjoint(state.abandoned)
            return self._by_search(victim, case, _Proof([victim])) if is_feasible else _Outcome.NOT_PROVED

    def _fewest_steps(self, case: TriggerCase) -> int:
        """Return a lower bound on the steps of a full search. After each eviction, any of the evicted may be gone."""
        if not case.evicts or case.closes is None or not self._limits.give_up_early:
            return 0
        state = self._state
        pods = drained_pods(state, int(case.closes.argmax()))
        evictions = sum(not pdbs_of(pod.shape, state) and pod not in self._departed for pod in pods)
        return evictions * (evictions + 1) // 2

    def _with_helpers(self, victim: Workload, case: TriggerCase, involved: tuple[Workload, ...]) -> frozenset[Ref]:
        """Find the victim, and the workloads that could help it because its affinities or spreads select their pods."""
        state, participants, unvisited = self._state, {victim.ref}, [victim]
        while unvisited:
            rules = [rule for pod in state.peek(unvisited.pop()).next_pods()[:1] for rule in pod.shape.needs_others]
            for arrivals in map(self._arrivals_of, (self._active, involved) if rules else ()):
                for rule in rules:
                    for shape in arrivals.shapes.candidates(rule.pods):
                        other = arrivals.owners[shape]
                        if other.ref not in participants and state.placement.selects(rule.pods, shape):
                            participants.add(other.ref)
                            unvisited.append(other)
        servers = (
            server for pod in state.peek(victim).next_pods()[:1] for server in state.webhooks.servers_for(pod.shape)
        )
        participants.update(server.ref for server in servers if server in self._active or server in involved)
        return frozenset(participants | {case.subject.ref} if case.subject else participants)

    def _rivals_of_preemptors(self, victim: Workload, case: TriggerCase, involved: tuple[Workload, ...]) -> set[Ref]:
        """Find the workloads that could spare the victim by changing where, or whether, another workload preempts."""
        preemptors = self._preemptors_in(case, involved) - {victim.ref}
        owners = self._arrivals_of(self._active).owners | self._arrivals_of(involved).owners
        preempting = [shape for shape, workload in owners.items() if workload.ref in preemptors]
        return {w.ref for shape, w in owners.items() if any(self._can_divert(shape, each) for each in preempting)}

    def _can_divert(self, rival: PodShape, preemptor: PodShape) -> bool:
        """A pod of lower priority can be preempted in turn, so it matters only through a quota or a pod selector."""
        quotas, selects = self._state.quotas, self._state.placement.selects
        return (
            rival.priority >= preemptor.priority
            or (rival.namespace == preemptor.namespace and any(quotas.counting(preemptor)))
            or any(selects(rule.pods, rival) for rule in preemptor.anti_affinity + preemptor.needs_others)
            or any(selects(term.pods, preemptor) for term in rival.anti_affinity)
        )

    def _arrivals_of(self, workloads: tuple[Workload, ...]) -> _Arrivals:
        return self._memo.get(workloads, lambda: _Arrivals(workloads, self._state))

    def _remove_departing_pods(self, participants: frozenset[Ref]) -> None:
        state = self._state
        for pod in self._departed:
            workload = state.workloads.of(pod)
            if workload and workload.ref not in participants and not pod.terminating:
                state.delete(pod)

    def _by_search(self, victim: Workload, case: TriggerCase, proof: _Proof) -> _Outcome:
        if proof.search is None and victim in proof.always_short:
            state = self._state
            events = [partial(event.start, state) for event in dict.fromkeys((self._now, case))]
            search = Search(state, Branching.ANY, self._budget, self._work_limit - self._state.placement.work)
            with closing(search.endings(events)) as endings:
                for _ in endings:
                    proof.always_short = {each for each in proof.always_short if state.peek(each).missing()}
                    if victim not in proof.always_short:
                        return _Outcome.NOT_PROVED
            proof.search = search
        if proof.search is None or victim not in proof.always_short:
            return _Outcome.NOT_PROVED
        if proof.search.is_out_of_steps or proof.search.is_out_of_work:
            return _Outcome.OUT_OF_BUDGET
        if not proof.search.is_complete:
            return _Outcome.NOT_PROVED
        if self._state.participants != frozenset([victim.ref]):
            self.proved_with_others.add(victim.ref)
        return _Outcome.PROVED
