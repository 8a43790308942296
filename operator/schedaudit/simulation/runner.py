"""This module simulates the triggers on a snapshot, and yields each shortage while the state still shows it."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.clock import Clock
from schedaudit.cluster.meta import Ref
from schedaudit.limits import Limits
from schedaudit.scheduler.profiles import Profiles
from schedaudit.scheduler.state.placement import Placement
from schedaudit.simulation.controllers import new_model
from schedaudit.simulation.controllers.bare_pod import BarePodModel
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.controllers.job import CronJobModel
from schedaudit.simulation.core.decisions import Branching
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.core.steps import settle
from schedaudit.simulation.dependencies import NO_MARGIN, Dependencies
from schedaudit.simulation.fastpath.headroom import Headroom, revision_aware_namespaces
from schedaudit.simulation.fastpath.pending_pods import Competitors
from schedaudit.simulation.proof.certainty import Certainty
from schedaudit.simulation.proof.search import Search
from schedaudit.simulation.shortage import Shortage
from schedaudit.simulation.skip_reasons import pod_skip_reason, skip_reason
from schedaudit.simulation.triggers import model_of
from schedaudit.simulation.triggers.base import NodeTrigger, TriggerCase, TriggerModel
from schedaudit.simulation.triggers.now import is_settled, now_case, unsettled
from schedaudit.snapshot.workload import Workload

Progress = Callable[[int, int], None]
_Cases = dict[TriggerCase, tuple[Workload, ...]]
"""Each case comes with the workloads that acted in it."""


class Simulation:
    def __init__(self, placement: Placement, profiles: Profiles, limits: Limits, clock: Clock) -> None:
        self.state = SimulationState(placement, profiles, new_model, limits, clock)
        self.skipped: list[tuple[Workload, Trigger | None, str]] = []
        """An entry has a trigger if only that one was left out."""
        self.dependencies = Dependencies.after_now(self.state)
        self.certainty: Certainty
        """It is ready once all the shortages have been seen."""
        self.work_limit = math.inf
        """When `Placement.work` reaches this, a trigger is given up with WorkLimitError."""
        self._remaining: dict[Ref, Workload] = {}
        """These are the workloads to judge that `now` has not left short."""
        self._now: TriggerCase
        self._reported: dict[tuple[Ref, Trigger], _Cases] = defaultdict(dict)
        self._further: dict[tuple[Ref, Trigger], _Cases] = defaultdict(dict)
        """These cases also leave the victim short, but enough others were reported before them."""

    def shortages(
        self,
        subjects: Sequence[Workload],
        triggers: Collection[Trigger],
        progress: Progress | None = None,
        find_stuck: Callable[[], Iterable[Workload]] = tuple,
    ) -> Iterator[Shortage]:
        """`find_stuck` is called in the state in which `now` ends, and returns further workloads that are short."""
        state = self.state
        for workload in subjects:
            model = state.peek(workload)
            is_settled(workload, state, model)  # The answer is remembered, so `unsettled` builds no second model.
            if reason := skip_reason(model):
                self.skipped.append((workload, None, reason))
            else:
                self._remaining[workload.ref] = workload
        now = self._now = now_case(workload for workload in unsettled(state) if not skip_reason(state.peek(workload)))
        with state.undo.fork():
            now.start(state)
            before = list(state.terminating)
            settle(state)
            self.dependencies = Dependencies.after_now(state)
            acted = tuple(model.workload for _, model in sorted(state.touched.items()))
            gone = [pod for w in acted for pod in w.pods if pod.node and pod not in state.placement.node_of]
            self.certainty = Certainty(state, now, acted, list(dict.fromkeys(before + gone)))
            self.certainty.note_ending(now)
            for shortage in self._shortages(now, ()):
                del self._remaining[shortage.victim.ref]
                yield shortage
            for workload in find_stuck():
                self._remaining.pop(workload.ref, None)
                self.dependencies.note_margin(workload, NO_MARGIN)
            self._forget_who_acted()
            competitors = Competitors(state)
            self.dependencies.competitors = competitors.refs
            self.dependencies.competitors_shield_others = competitors.are_the_only_pods_preempted_by(None)
            if self._remaining:
                models = [model_of(t)(t, state, competitors) for t in triggers if t is not Trigger.NOW]
                yield from self._after_now(models, competitors, progress or (lambda done, total: None))
        self.dependencies.note_end()

    def dismiss(self, shortage: Shortage) -> None:
        """Record that a shortage gave no finding, so that it does not take the place of one that would."""
        self._reported[shortage.victim.ref, shortage.case.trigger].pop(shortage.case, None)

    def further_certain_shortages(self) -> Iterator[Shortage]:
        """Yield a certain shortage that `shortages` left out, for each victim and trigger that has no certain one."""
        state, holds = self.state, self.certainty.holds
        for (ref, trigger), further in self._further.items():
            victim, reported = self._remaining[ref], self._reported[ref, trigger]
            if any(holds(victim, *each) for each in reported.items()):
                continue
            work_limit = state.placement.work + state.limits.further_proof_work
            for case, involved in further.items():
                if holds(victim, case, involved):
                    with state.undo.fork():
                        for event in (self._now, case):
                            self._forget_who_acted()
                            event.start(state)
                            settle(state)
                        if shortage := Shortage.of(state.model(victim), case, involved):
                            yield from self._report(shortage)
                if case in reported or state.placement.work > work_limit:
                    break

    def _forget_who_acted(self) -> None:
        state = self.state
        state.undo.assign(state, "touched", {})
        for model in state.models.values():
            state.undo.assign(model, "preempted_by", None)

    def _after_now(
        self, triggers: list[TriggerModel], competitors: Competitors, progress: Progress
    ) -> Iterator[Shortage]:
        state = self.state
        revision_aware = revision_aware_namespaces(state.placement)
        on_nodes = [trigger for trigger in triggers if isinstance(trigger, NodeTrigger)]
        size = len(self._remaining)
        total = size * (1 + sum(trigger.weight() for trigger in on_nodes))
        for done, workload in enumerate(self._remaining.values(), 1):
            model = state.peek(workload)
            runs = bool(model.pods) or isinstance(model, CronJobModel)
            if not isinstance(model, BarePodModel) and (runs or workload.max_replicas):
                headroom = Headroom(model, competitors, revision_aware)
                self.dependencies.note_margin(workload, headroom.margin)
                for trigger in (each for each in triggers if runs or each.starts_from_zero):
                    yield from self._on_workload(trigger, model, headroom if state.limits.use_bounds else None)
            progress(done, total)
        done = size
        for trigger in on_nodes:
            cases, share = trigger.cases(), size * trigger.weight()
            for number, case in enumerate(cases, 1):
                yield from self._run(case)
                progress(done + share * number // len(cases), total)
            done += share
            if share and not cases:
                progress(done, total)

    def _on_workload(
        self, trigger: TriggerModel, model: ControllerModel, headroom: Headroom | None
    ) -> Iterator[Shortage]:
        workload = model.workload
        if isinstance(trigger, NodeTrigger):
            trigger.note_workload(model, headroom)
        elif not trigger.applies_to(model):
            if reason := trigger.skip_reason(workload):
                self.skipped.append((workload, trigger.trigger, reason))
        elif not (headroom and trigger.is_safe(headroom)):
            cases = list(trigger.cases(model, headroom))
            with self.state.undo.fork():
                self.state.model(workload)  # One model then serves all the cases.
                for case in cases:
                    yield from self._run(case)

    def _run(self, case: TriggerCase) -> Iterator[Shortage]:
        """Simulate the likeliest course of events and then, within the case's budget, other tie-breaks."""
        state = self.state
        seen: set[Ref] = set()
        if case.tie_steps and case.subject:
            self.dependencies.tie_dependent.add(case.subject.ref)
        with state.undo.fork():
            case.start(state)
            length = settle(state, self.work_limit)
            yield from self._new_shortages(case, seen)
        budget = state.limits.search_budget(case.tie_steps, state.placement.nodes.size)
        # A budget that covers only a few such courses is unlikely to find a different ending.
        if budget > 4 * length and not (case.subject and case.subject.ref in seen):
            for _ in Search(state, Branching.TIES, budget).endings([partial(case.start, state)]):
                yield from self._new_shortages(case, seen)

    def _new_shortages(self, case: TriggerCase, seen: set[Ref]) -> Iterator[Shortage]:
        self.dependencies.note_case(case, self.state)
        self.certainty.note_ending(case)
        involved = tuple(model.workload for model in self.state.touched.values())
        is_beyond_proof = self.certainty.is_beyond_proof(case, involved)
        most = 1 if is_beyond_proof else self.state.limits.cases_per_trigger
        for shortage in self._shortages(case, involved):
            ref = shortage.victim.ref
            if ref in seen:
                continue
            seen.add(ref)
            if len(self._reported[ref, case.trigger]) < most:
                yield from self._report(shortage)
            elif not is_beyond_proof:
                self._further[ref, case.trigger][case] = involved

    def _report(self, shortage: Shortage) -> Iterator[Shortage]:
        victim, case = shortage.victim, shortage.case
        if reason := pod_skip_reason(shortage.pod, self.state):
            self.skipped.append((victim, case.trigger, reason))
        else:
            self._reported[victim.ref, case.trigger][case] = shortage.involved
            yield shortage

    def _shortages(self, case: TriggerCase, involved: tuple[Workload, ...]) -> list[Shortage]:
        models = [model for ref, model in sorted(self.state.touched.items()) if ref in self._remaining]
        return [shortage for model in models if (shortage := Shortage.of(model, case, involved))]
