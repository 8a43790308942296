"""Whether a pod would fit one node, as preemption takes other pods off it and puts them back."""

from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.filters.base import Cause


def _others_pass(feasibility: Feasibility, node: int) -> bool:
    return not any(r.nodes[node] for r in feasibility.refusals if r.cause is not Cause.RESOURCES)


class PreemptionCheck:
    """For a pod that merely uses room, arithmetic stands in for the filters. Use it within a fork."""

    def __init__(self, feasibility: Feasibility, node: int, use_arithmetic: bool) -> None:
        self._feasibility, self.node = feasibility, node
        self.placement = placement = feasibility.placement
        self._lacking = [r for r in feasibility.refusals if r.cause is Cause.RESOURCES and r.nodes[node]]
        self._spare = {r.subject[0]: int(placement.free[r.subject[0]][node]) - r.subject[1] for r in self._lacking}
        self._runs_all_filters = not use_arithmetic or node in placement.nominees.values()
        self._others_pass: bool | None = _others_pass(feasibility, node)
        """This says whether the filters accept the node apart from resources. It is None if they must run again."""
        self._dependencies = [dependency for dependency, _ in feasibility.dependencies]
        hurts = (dependency.departure_hurts for dependency in self._dependencies)
        needs_pods = any(nodes if isinstance(nodes, bool) else node in nodes for nodes in hurts)
        self._only_resources_matter = self._others_pass and not self._runs_all_filters and not needs_pods
        self._left_in_place: dict[Pod, None] = {}
        """These pods are subtracted in the arithmetic, but stay in the placement."""

    def _affects_filters(self, other: Pod) -> bool:
        # Volumes can matter without a refusal: see VolumeRestrictions._namesakes_evicted.
        both_have_volumes = other.shape.demands.has_volumes and self._feasibility.pod.shape.demands.has_volumes
        if self._runs_all_filters or both_have_volumes:
            return True
        return any(dependency.includes(other.shape, self.placement) for dependency in self._dependencies)

    def move(self, other: Pod, sign: int) -> None:
        """Off the node (-1), or back on (1)."""
        for resource in self._spare:
            self._spare[resource] -= sign * (1 if resource == "pods" else other.shape.demands.requests.get(resource, 0))
        if other in self._left_in_place:
            del self._left_in_place[other]
        elif sign < 0 and (self._only_resources_matter or not self._affects_filters(other)):
            self._left_in_place[other] = None
        else:
            self.placement.assume(other, self.node, sign)
            self._others_pass = None

    def fits(self) -> bool:
        if self._runs_all_filters:
            return bool(self._run_filters().feasible[self.node])
        if min(self._spare.values(), default=0) < 0:
            return False
        if self._others_pass is None:
            self._others_pass = _others_pass(self._run_filters(), self.node)
        return self._others_pass

    def reasons(self) -> list[str]:
        """Why it does not fit, in the scheduler's words."""
        if self._only_resources_matter:
            return [refusal.reason for refusal in self._lacking if self._spare[refusal.subject[0]] < 0]
        with self.placement.undo.fork():
            for other in self._left_in_place:
                self.placement.assume(other, self.node, -1)
            return list(self._run_filters().reasons(self.placement.nodes.mask([self.node])))

    def _run_filters(self) -> Feasibility:
        return Feasibility.on(self.node, self._feasibility.pod, self.placement, self._feasibility.profile)
