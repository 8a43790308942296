"""This module simulates the triggers on a snapshot, and yields each shortage while the state still shows it."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from dataclasses import replace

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
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.core.steps import WorkLimitError, likeliest_steps, settle
from schedaudit.simulation.dependencies import NO_MARGIN, Dependencies
from schedaudit.simulation.fastpath.competitors import Competitors
from schedaudit.simulation.fastpath.displacement import Displacement, displace, pods_on_closed_nodes
from schedaudit.simulation.fastpath.headroom import Headroom, revision_aware_namespaces
from schedaudit.simulation.fastpath.plain_workloads import PlainWorkloads
from schedaudit.simulation.fastpath.shorter_queue import shorten_queue
from schedaudit.simulation.proof.certainty import Certainty
from schedaudit.simulation.reported_cases import ReportedCases
from schedaudit.simulation.room_elsewhere import RoomElsewhere
from schedaudit.simulation.shortage import Shortage
from schedaudit.simulation.skip_reasons import pod_skip_reason, skip_reason
from schedaudit.simulation.tie_searches import LikeliestCourse, TieSearches
from schedaudit.simulation.triggers import model_of
from schedaudit.simulation.triggers.base import NodeTrigger, TriggerCase, TriggerModel
from schedaudit.simulation.triggers.now import is_settled, now_case, unsettled
from schedaudit.snapshot.workload import Workload

Progress = Callable[[int, int], None]
TOO_MUCH_WORK = (
    "simulating its pods takes more work than one workload may have; check its replicas and its longest lists"
)
_SHARE_OF_FURTHER_PROOFS = 0.2
_WORK_OF_A_MOVED_POD = 30


class Simulation:
    def __init__(self, placement: Placement, profiles: Profiles, limits: Limits, clock: Clock) -> None:
        limits = limits.for_cluster(len(placement.node_of))
        self.state = SimulationState(placement, profiles, new_model, limits, clock)
        self.skipped: list[tuple[Workload, Trigger | None, str]] = []
        """An entry has a trigger if only that one was left out."""
        self.dependencies = Dependencies.after_now(self.state)
        self._now = now_case(())
        self.certainty = Certainty(self.state, self._now, (), ())
        """It is ready once all the shortages have been seen."""
        self.work_limit = math.inf
        """When `Placement.work` reaches this, a trigger is given up with WorkLimitError."""
        self.other_tie_searches = 0
        """This many workloads that are not judged here have a share of the budget for searches of ties."""
        self.preemptors: Sequence[Workload] = ()
        """These workloads are not judged, but their triggers are played, since they may preempt one that is."""
        self.reported = ReportedCases(limits)
        self._remaining: dict[Ref, Workload] = {}
        """These are the workloads to judge that `now` has not left short."""
        self.ties = TieSearches(self.state, self.dependencies, 0)
        self.crowded_zones: set[str] = set()
        """If one of these is lost, several workloads compete for too little room."""
        self._work_for_moves = Counter({Trigger.DRAIN: limits.drain_work, Trigger.ZONE_LOSS: limits.zone_loss_work})
        """In a large cluster, this much is left for moving displaced pods one by one and not by arithmetic."""
        self._seemingly_harmless: list[TriggerCase] = []
        """Arithmetic found room for their pods, but with other tie-breaks one workload may take another's."""

    def shortages(
        self,
        subjects: Sequence[Workload],
        triggers: Collection[Trigger],
        progress: Progress | None = None,
        find_stuck: Callable[[], Iterable[Workload]] = tuple,
    ) -> Iterator[Shortage]:
        """`find_stuck` is called in the state in which `now` ends, and returns further workloads that are short."""
        state, started = self.state, self.state.placement.work
        for workload in subjects:
            model = state.peek(workload)
            is_settled(workload, state, model)  # The answer is remembered, so `unsettled` builds no second model.
            if self._can_judge(model):
                self._remaining[workload.ref] = workload
        now = self._now = now_case(workload for workload in unsettled(state) if not skip_reason(state.peek(workload)))
        with state.undo.fork():
            now.start(state)
            before = list(state.terminating)
            self._settle_now()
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
            has_few_short = sum(map(self.dependencies.is_short_now, state.touched)) < state.limits.thorough_victims
            self._forget_who_acted()
            shorten_queue(state, acted)
            competitors = Competitors(state)
            self.dependencies.competitors = competitors.refs
            self.dependencies.competitors_shield_others = competitors.are_the_only_pods_preempted_by(None)
            if self._remaining:
                models = [model_of(t)(t, state, competitors) for t in triggers if t is not Trigger.NOW]
                self.ties = TieSearches(state, self.dependencies, self.other_tie_searches)
                yield from self._after_now(models, competitors, progress or (lambda done, total: None))
                for course in self.ties.endings(self.work_limit, self.reported.is_thorough and has_few_short):
                    yield from self._new_shortages(course.case, course.short)
        self.dependencies.note_end()
        self.certainty.most_work = state.limits.search_work_after(state.placement.work - started)

    def _can_judge(self, model: ControllerModel) -> bool:
        """A workload that cannot be judged is added to `skipped`."""
        if reason := skip_reason(model):
            self.skipped.append((model.workload, None, reason))
        return not reason

    def _settle_now(self) -> None:
        """Every other trigger starts from here, so a workload that takes too much work is left where it is."""
        state, spent = self.state, Counter[Ref]()
        before = state.placement.work
        for step in likeliest_steps(state, self.work_limit):
            step()
            workload = state.last_tried and state.workloads.of(state.last_tried)
            if workload and workload.ref not in state.abandoned:
                spent[workload.ref] += state.placement.work - before
                if spent[workload.ref] > state.limits.workload_work:
                    state.abandon(state.model(workload))
                    if self._remaining.pop(workload.ref, None):
                        self.skipped.append((workload, None, TOO_MUCH_WORK))
            before = state.placement.work

    def further_certain_shortages(self) -> Iterator[Shortage]:
        """Yield a certain shortage that `shortages` left out, for each victim and trigger that has no certain one."""
        state, certainty = self.state, self.certainty
        for (ref, trigger), further in self.reported.further.items():
            victim = self._remaining[ref]
            if any(certainty.holds(victim, *each) for each in self.reported.of(ref, trigger).items()):
                continue
            for case, involved in further.items():
                before, counted = state.placement.work, certainty.work
                if not certainty.work_for_a_proof(_SHARE_OF_FURTHER_PROOFS):
                    certainty.cut.add(ref)
                    break
                if certainty.holds(victim, case, involved, _SHARE_OF_FURTHER_PROOFS):
                    with state.undo.fork():
                        self._replay(case, victim)
                        if shortage := Shortage.of(state.model(victim), case, involved):
                            yield from self._report(shortage)
                certainty.work = counted + state.placement.work - before
                if case in self.reported.of(ref, trigger):
                    break

    def _replay(self, case: TriggerCase, victim: Workload) -> None:
        state = self.state
        self._now.start(state)
        settle(state)
        self._forget_who_acted()
        if case.closes is not None and state.is_large:  # The victim is short whatever the other pods do.
            state.placement.cordon(case.closes)
            displace(list(state.model(victim).pods), case, state)
        else:
            case.start(state)
        settle(state)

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
        plain = PlainWorkloads(state, competitors) if state.is_large and on_nodes else None
        running = [w for w in self.preemptors if not self.dependencies.is_short_now(w.ref)]
        played = [*self._remaining.values(), *(w for w in running if self._can_judge(state.peek(w)))]
        size = len(played)
        total = size * (1 + sum(trigger.weight() for trigger in on_nodes))
        for done, workload in enumerate(played, 1):
            model = state.peek(workload)
            runs = bool(model.pods) or isinstance(model, CronJobModel)
            if not isinstance(model, BarePodModel) and (runs or workload.max_replicas):
                headroom = Headroom(model, competitors, revision_aware)
                if headroom.capacities[0].skews:
                    self.dependencies.with_spread.add(workload.ref)
                if plain:
                    plain.note(model, headroom.capacities[0])
                self.dependencies.note_margin(workload, headroom.margin)
                for trigger in (each for each in triggers if runs or each.starts_from_zero):
                    yield from self._on_workload(trigger, model, headroom if state.limits.use_bounds else None)
            progress(done, total)
        done = size
        for trigger in on_nodes:
            cases, share = trigger.cases(), size * trigger.weight()
            for number, case in enumerate(cases, 1):
                if plain and case.place:
                    yield from self._displace(case, plain)
                else:
                    yield from self._lose_zone(case) if case.lost_zone else self._run(case)
                progress(done + share * number // len(cases), total)
            done += share
            if share and not cases:
                progress(done, total)
        for case in filter(self._can_move_each_pod, self._seemingly_harmless):
            yield from self._move_each_pod(case)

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
            cases, work_left = list(trigger.cases(model, headroom)), self.state.limits.workload_work
            harms_no_other = headroom and headroom.has_equal_pods and not headroom.may_lead_to_preemption
            with self.state.undo.fork():
                self.state.model(workload)  # One model then serves all the cases.
                try:
                    for number, case in enumerate(cases, 1):
                        work_left -= yield from self._run(case, work_left)
                        if harms_no_other and self.reported.postpone(workload.ref, cases[number:]):
                            break
                except WorkLimitError:
                    if self.state.placement.work > self.work_limit:
                        raise
                    self.skipped.append((workload, trigger.trigger, TOO_MUCH_WORK))

    def _run(self, case: TriggerCase, most_work: float = math.inf) -> Generator[Shortage, None, int]:
        """Simulate the likeliest course of events, and return the work that it took."""
        state, before = self.state, self.state.placement.work
        seen: set[Ref] = set()
        with state.undo.fork():
            case.start(state)
            length = settle(state, min(self.work_limit, before + most_work))
            work = state.placement.work - before
            yield from self._new_shortages(case, seen, work=work)
        for start in case.other_starts:
            with state.undo.fork():
                start(state)
                settle(state, self.work_limit)
                yield from self._new_shortages(case, seen)
        self.ties.add(LikeliestCourse(case, length, work, seen))
        return work

    def _lose_zone(self, case: TriggerCase) -> Iterator[Shortage]:
        """Where several workloads are short, the nodes that would cure one say little about what the cluster lacks."""
        assert case.closes is not None
        room = RoomElsewhere(case.closes, self.state)
        for shortage in self._run(case):
            is_shared = any(
                model.pending and model is not shortage.model for model in self._touched_and_not_short_now()
            )
            yield room.with_totals(shortage) if is_shared else shortage

    def _can_move_each_pod(self, case: TriggerCase) -> bool:
        return self._work_for_moves[case.trigger] > _WORK_OF_A_MOVED_POD * pods_on_closed_nodes(case, self.state)

    def _move_each_pod(self, case: TriggerCase) -> Iterator[Shortage]:
        before = self.state.placement.work
        yield from self._run(case)
        self._work_for_moves[case.trigger] -= self.state.placement.work - before

    def _displace(self, case: TriggerCase, plain: PlainWorkloads) -> Iterator[Shortage]:
        displacement = Displacement(case, self.state, plain, self.work_limit)
        if not self._can_move_each_pod(case):
            shortages = self._move_by_arithmetic(case, displacement)
        elif not displacement.seems_harmless():
            shortages = self._move_each_pod(case)
        else:
            self._seemingly_harmless += [case] if displacement.involved[1:] else []
            return
        yield from map(displacement.with_crowding, shortages) if case.lost_zone else shortages

    def _move_by_arithmetic(self, case: TriggerCase, displacement: Displacement) -> Iterator[Shortage]:
        involved, seen = displacement.involved, set[Ref]()

        def is_wanted(ref: Ref) -> bool:
            return ref in self._remaining and self.reported.is_wanted(ref, case, involved)

        for crowding in displacement.endings(is_wanted):
            for shortage in self._new_shortages(case, seen, involved):
                yield replace(shortage, crowding=crowding)
        if case.lost_zone and displacement.is_crowded and involved[1:]:
            self.crowded_zones.add(case.lost_zone)

    def _new_shortages(
        self, case: TriggerCase, seen: set[Ref], displaced: tuple[Workload, ...] = (), work: int = 0
    ) -> Iterator[Shortage]:
        self.dependencies.note_case(case, self.state, work)
        self.certainty.note_ending(case)
        acted = [model.workload for model in self.state.touched.values()]
        involved = displaced if displaced and len(acted) <= 1 else tuple(dict.fromkeys((*displaced, *acted)))
        if case.lost_zone and case.lost_zone not in self.crowded_zones and self._is_crowded(case, involved):
            self.crowded_zones.add(case.lost_zone)
        for shortage in self._shortages(case, involved):
            ref = shortage.victim.ref
            if ref in seen:
                continue
            seen.add(ref)
            if self.reported.is_wanted(ref, case, involved):
                yield from self._report(shortage)

    def _is_crowded(self, case: TriggerCase, involved: tuple[Workload, ...]) -> bool:
        shortages = filter(None, (Shortage.of(model, case) for model in self._touched_and_not_short_now()))
        return len(involved) > 1 and any(each.lacks_room for each in shortages)

    def _touched_and_not_short_now(self) -> Iterator[ControllerModel]:
        return (model for ref, model in self.state.touched.items() if not self.dependencies.is_short_now(ref))

    def _report(self, shortage: Shortage) -> Iterator[Shortage]:
        victim, case = shortage.victim, shortage.case
        if reason := pod_skip_reason(shortage.pod, self.state):
            self.skipped.append((victim, case.trigger, reason))
        else:
            self.reported.add(shortage)
            yield shortage

    def _shortages(self, case: TriggerCase, involved: tuple[Workload, ...]) -> list[Shortage]:
        models = [model for ref, model in sorted(self.state.touched.items()) if ref in self._remaining]
        return [shortage for model in models if (shortage := Shortage.of(model, case, involved))]
