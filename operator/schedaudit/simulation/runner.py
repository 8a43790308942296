"""Rehearses the triggers on a snapshot, and reports each shortage while the world still shows it."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.meta import Ref
from schedaudit.scheduler.profiles import Profiles
from schedaudit.scheduler.state.placement import Placement
from schedaudit.simulation.controllers import new_model
from schedaudit.simulation.controllers.bare_pod import BarePodModel
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.controllers.job import CronJobModel
from schedaudit.simulation.core.decisions import Branching
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.core.steps import settle
from schedaudit.simulation.dependencies import Dependencies
from schedaudit.simulation.fastpath.bounds import Bounds
from schedaudit.simulation.fastpath.headroom import Headroom, revision_aware_namespaces
from schedaudit.simulation.fastpath.pending_pods import Competitors
from schedaudit.simulation.proof.certainty import Certainty
from schedaudit.simulation.proof.search import Search, search_budget
from schedaudit.simulation.skip_reasons import pod_skip_reason, skip_reason
from schedaudit.simulation.triggers import base
from schedaudit.simulation.triggers.base import TriggerCase
from schedaudit.simulation.triggers.now import note_whether_settled, unsettled
from schedaudit.simulation.triggers.shortage import Shortage
from schedaudit.snapshot.workload import Workload

Progress = Callable[[int, int], None]
_MOST_OCCASIONS = 3
"""For one victim and trigger. A later one may be certain where the first is not, but more would only repeat."""


class Simulation:
    def __init__(self, placement: Placement, profiles: Profiles, use_bounds: bool = True) -> None:
        self.state = SimulationState(placement, profiles, new_model)
        self.skipped: list[tuple[Workload, Trigger | None, str]] = []
        """With a trigger, where only that one was left out."""
        self.dependencies = Dependencies.after_now(self.state)
        self.certainty: Certainty
        """Ready once the shortages have all been seen."""
        self.work_limit = math.inf
        """The `Placement.work` at which a trigger is given up, with TooLongError."""
        self._use_bounds = use_bounds
        self._open: dict[Ref, Workload] = {}
        """The workloads to judge that `now` has not left short."""
        self._reported: Counter[tuple[Ref, Trigger]] = Counter()

    def shortages(
        self, subjects: Sequence[Workload], triggers: Collection[Trigger], progress: Progress | None = None
    ) -> Iterator[Shortage]:
        state = self.state
        for workload in subjects:
            model = state.peek(workload)
            note_whether_settled(model)
            if reason := skip_reason(model):
                self.skipped.append((workload, None, reason))
            else:
                self._open[workload.ref] = workload
        now = base.now(workload for workload in unsettled(state) if not skip_reason(state.peek(workload)))
        with state.undo.fork():
            now.start(state)
            before = list(state.terminating)
            settle(state)
            self.dependencies = Dependencies.after_now(state)
            acted = [model.workload for _, model in sorted(state.touched.items())]
            gone = [pod for w in acted for pod in w.pods if pod.node and pod not in state.placement.node_of]
            self.certainty = Certainty(state, now, acted, list(dict.fromkeys(before + gone)))
            self.certainty.note_ending(now)
            for shortage in self._short_ones(now, ()):
                del self._open[shortage.victim.ref]
                yield shortage
            state.undo.assign(state, "touched", {})
            for model in state.models.values():
                state.undo.assign(model, "preempted_by", None)
            competitors = Competitors(state)
            self.dependencies.competitors = competitors.refs
            self.dependencies.competitors_shield_others = competitors.shield_others_from(None)
            yield from self._after_now(competitors, triggers, progress) if self._open else ()
        self.dependencies.note_end()

    def _after_now(
        self, competitors: Competitors, triggers: Collection[Trigger], progress: Progress | None
    ) -> Iterator[Shortage]:
        state = self.state
        revision_aware = revision_aware_namespaces(state.placement)
        drains = Trigger.DRAIN in triggers
        movers = competitors.movers_by_node() if drains else []
        at_risk: set[int] = set()
        losses = list(base.zone_losses(state)) if Trigger.ZONE_LOSS in triggers else []
        total = len(self._open) * (1 + len(losses)) + len(movers)  # A lost zone concerns nearly every workload.
        for done, workload in enumerate(self._open.values()):
            model = state.peek(workload)
            if not isinstance(model, BarePodModel) and (model.pods or isinstance(model, CronJobModel)):
                bounds = Bounds(Headroom(model, competitors, revision_aware))
                self.dependencies.note_margin(workload, bounds.margin)
                yield from self._own_triggers(model, bounds, triggers)
                if drains and workload.ref.kind != "DaemonSet":
                    nodes = {state.placement.node_of[pod] for pod in model.pods if pod in state.placement.node_of}
                    tolerance = bounds.drain_tolerance() if self._use_bounds else 0
                    at_risk.update(node for node in nodes if movers[node] > tolerance)
            if progress:
                progress(done + 1, total)
        for node in range(len(movers)):
            if node in at_risk:
                yield from self._play(base.drain(state, node), tie_steps=400)
            if progress:
                progress(len(self._open) + node + 1, total)
        for done, case in enumerate(losses, 2):
            yield from self._play(case, tie_steps=400)
            if progress:
                progress(len(self._open) * done + len(movers), total)

    def _own_triggers(
        self, model: ControllerModel, bounds: Bounds, triggers: Collection[Trigger]
    ) -> Iterator[Shortage]:
        workload, trusts = model.workload, self._use_bounds

        if Trigger.RESTART in triggers and not (trusts and bounds.restart_is_safe()):
            with self.state.undo.fork():  # One actor serves all its restarts.
                for case in list(base.restarts(self.state.model(workload))):
                    if self._reported[workload.ref, Trigger.RESTART] < _MOST_OCCASIONS:
                        yield from self._play(case, 0 if trusts and bounds.is_isolated else 400)
        if Trigger.ROLLOUT in triggers:
            if model.rolls_out and not (trusts and bounds.rollout_is_safe()):
                ends_alike = trusts and (bounds.rollout_is_deterministic or bounds.any_domain_will_do)
                yield from self._play(base.rollout(workload), 0 if ends_alike else 1500)
            elif workload.obj is None or (workload.managed_by and workload.ref.kind == "ReplicaSet"):
                self.skipped.append((workload, Trigger.ROLLOUT, "its controller's way of rolling out is not modelled"))
        autoscaler = workload.horizontal_autoscaler
        if Trigger.SCALE in triggers and model.scales and autoscaler and autoscaler.spec.max_replicas > model.wanted:
            replicas = autoscaler.spec.max_replicas
            if not (trusts and bounds.scale_is_safe(replicas)):
                is_deterministic = trusts and bounds.is_deterministic
                ends_alike = is_deterministic or (trusts and bounds.any_domain_will_do)
                yield from self._play(base.scale(workload, replicas, is_deterministic), 0 if ends_alike else 1500)

    def _play(self, case: TriggerCase, tie_steps: int) -> Iterator[Shortage]:
        """The likeliest course and then, within a budget of `tie_steps` moves, the others that may well happen."""
        state = self.state
        seen: set[Ref] = set()
        if tie_steps and case.subject:
            self.dependencies.tie_dependent.add(case.subject.ref)
        with state.undo.fork():
            case.start(state)
            length = settle(state, self.work_limit)
            yield from self._news(case, seen)
        budget = tie_steps and search_budget(state, tie_steps)
        if budget > 4 * length and not (case.subject and case.subject.ref in seen):
            for _ in Search(state, Branching.TIES, budget).endings([partial(case.start, state)]):
                yield from self._news(case, seen)

    def _news(self, case: TriggerCase, seen: set[Ref]) -> Iterator[Shortage]:
        self.dependencies.note_case(case, self.state)
        self.certainty.note_ending(case)
        involved = tuple(model.workload for model in self.state.touched.values())
        most = 1 if self.certainty.is_beyond_proof(case, involved) else _MOST_OCCASIONS
        for shortage in self._short_ones(case, involved):
            ref = shortage.victim.ref
            if ref in seen or self._reported[ref, case.trigger] >= most:
                continue
            seen.add(ref)
            self._reported[ref, case.trigger] += 1
            if reason := pod_skip_reason(shortage.pod, self.state):
                self.skipped.append((shortage.victim, case.trigger, reason))
            else:
                yield shortage

    def _short_ones(self, case: TriggerCase, involved: tuple[Workload, ...]) -> list[Shortage]:
        models = [model for ref, model in sorted(self.state.touched.items()) if ref in self._open]
        return [shortage for model in models if (shortage := Shortage.of(model, case, involved))]
