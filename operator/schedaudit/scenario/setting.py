"""A setting holds what all the runs of some steps share: the plan, and which workloads can be judged."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from schedaudit.api.policy import PolicySpec
from schedaudit.api.scenario import Step
from schedaudit.autoscaler.advice import NodeAdvisor
from schedaudit.cluster.clock import Clock
from schedaudit.cluster.meta import Ref
from schedaudit.limits import Limits
from schedaudit.scenario.plan import Plan
from schedaudit.scenario.state import ObservedState
from schedaudit.scheduler.profiles import Profiles
from schedaudit.scheduler.state.placement import Placement
from schedaudit.simulation.controllers import new_model
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.skip_reasons import skip_reason
from schedaudit.simulation.triggers.now import is_settled
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import WorkloadIndex


class Setting:
    def __init__(
        self, snapshot: Snapshot, steps: Iterable[tuple[int, Step]], policy: PolicySpec, clock: Clock, limits: Limits
    ) -> None:
        self.plan = Plan(snapshot, steps)
        self.limits = limits
        self.profiles = Profiles(policy.scheduler_configuration)
        self.node_groups = [each for each in NodeAdvisor(snapshot, policy.autoscaler, clock).groups if each.autoscaled]
        self._clock = clock
        self._skipped: dict[Ref, str] | None = None

    def new_state(self) -> ObservedState:
        """Return the cluster as the snapshot has it. The nodes that will join are there, but absent."""
        plan = self.plan
        placement = Placement(plan.snapshot)
        placement.add_nodes(plan.nodes[plan.first_new :])
        placement.absent = np.arange(len(plan.nodes)) >= plan.first_new
        state = ObservedState(placement, self.profiles, new_model, self.limits, self._clock)
        if self._skipped is None:
            self._skipped = dict(_skip_reasons(state))
        state.participants = self.judged
        return state

    @cached_property
    def at_start(self) -> ObservedState:
        """This state is for reading only."""
        return self.new_state()

    @property
    def skipped(self) -> dict[Ref, str]:
        """This maps each workload that cannot be judged to the reason."""
        if self._skipped is None:
            self.new_state()
        return self._skipped or {}

    @cached_property
    def judged(self) -> frozenset[Ref]:
        return frozenset(each.ref for each in WorkloadIndex(self.plan.snapshot)).difference(self.skipped)


def _skip_reasons(state: SimulationState) -> Iterator[tuple[Ref, str]]:
    for workload in state.workloads:
        model = state.peek(workload)
        is_settled(workload, state, model)  # The answer is remembered, so that `unsettled` builds no second model.
        if reason := skip_reason(model):
            yield workload.ref, reason
