"""This module holds a scenario together with the cluster on which it is played."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from schedaudit.api.policy import PolicySpec
from schedaudit.api.scenario import Apply, ScenarioSpec, Step
from schedaudit.cluster.clock import Clock
from schedaudit.cluster.meta import Ref
from schedaudit.limits import Limits
from schedaudit.scenario.setting import Setting
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.apply import apply_manifests
from schedaudit.snapshot.snapshot import ClusterObject, Snapshot


@dataclass(eq=False)
class Scenario:
    """This is a scenario on one cluster. Its runs share what they can."""

    snapshot: Snapshot
    spec: ScenarioSpec
    manifests: Callable[[Apply], Sequence[ClusterObject]]
    """This returns the objects of an `apply` step."""
    policy: PolicySpec
    clock: Clock
    limits: Limits
    subjects: Callable[[SimulationState], Collection[Ref]]
    """This returns the workloads whose shortages count."""
    short_before: dict[Ref, int] | None = None
    """These workloads lack this many pods without the scenario. The first run fills it in."""

    @cached_property
    def parts(self) -> list[list[tuple[int, Step]]]:
        """The steps are split before each that applies manifests. Several such steps in a row count as one."""
        parts: list[list[tuple[int, Step]]] = [[]]
        for position, step in enumerate(self.spec.steps):
            if step.apply and any(not earlier.apply for _, earlier in parts[-1]):
                parts.append([])
            parts[-1].append((position, step))
        return parts

    @cached_property
    def first_setting(self) -> Setting:
        return self.setting(self.snapshot, self.parts[0])

    def setting(self, snapshot: Snapshot, steps: Sequence[tuple[int, Step]]) -> Setting:
        for _, step in steps:
            snapshot = apply_manifests(snapshot, self.manifests(step.apply)) if step.apply else snapshot
        return Setting(snapshot, [each for each in steps if not each[1].apply], self.policy, self.clock, self.limits)
