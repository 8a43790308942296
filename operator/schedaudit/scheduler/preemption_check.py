"""Whether a pod would fit one node, as preemption takes other pods off it and puts them back."""

from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.blocking import LASTING, may_be_behind
from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.filters.base import Cause


class PreemptionCheck:
    """For a pod that merely uses room, arithmetic stands in for the filters. Use it within a fork."""

    def __init__(self, feasibility: Feasibility, node: int, use_arithmetic: bool) -> None:
        self._feasibility, self.node = feasibility, node
        self.placement = placement = feasibility.placement
        self._lacking = [r for r in feasibility.refusals if r.cause is Cause.RESOURCES and r.nodes[node]]
        self._spare = {r.subject[0]: int(placement.free[r.subject[0]][node]) - r.subject[1] for r in self._lacking}
        self._runs_all_filters = not use_arithmetic or node in placement.nominees.values()
        rules = [refusal for refusal in feasibility.refusals if refusal.cause is not Cause.RESOURCES]
        self._rules_hold: bool | None = not any(rule.nodes[node] for rule in rules)
        """None where it must be asked again."""
        self._is_only_room = self._rules_hold and not self._runs_all_filters and not self._needs_others()
        self._rules = [rule for rule in rules if rule.cause not in LASTING]
        self._left_in_place: dict[Pod, None] = {}
        """The pods that are off the node in the arithmetic alone."""

    def _needs_others(self) -> bool:
        """A partner, or a pod whose attached volume it shares. Otherwise no rule starts to fail with fewer pods."""
        pod, storage = self._feasibility.pod, self.placement.storage
        own = storage.attachments(pod) if pod.shape.demands.has_volumes and storage.limits else ()
        return bool(pod.shape.affinity) or any(self.node in storage.slots.in_use_on(each) for each in own)

    def _bears_on_rules(self, other: Pod) -> bool:
        if self._runs_all_filters or (
            other.shape.demands.has_volumes and self._feasibility.pod.shape.demands.has_volumes
        ):
            return True
        return any(may_be_behind(rule, other.shape, self.placement) for rule in self._rules)

    def move(self, other: Pod, sign: int) -> None:
        """Off the node (-1), or back on (1)."""
        for resource in self._spare:
            self._spare[resource] -= sign * (1 if resource == "pods" else other.shape.demands.requests.get(resource, 0))
        if other in self._left_in_place:
            del self._left_in_place[other]
        elif sign < 0 and (self._is_only_room or not self._bears_on_rules(other)):
            self._left_in_place[other] = None
        else:
            self.placement.assume(other, self.node, sign)
            self._rules_hold = None

    def fits(self) -> bool:
        if self._runs_all_filters:
            return bool(self._ask().feasible[self.node])
        if min(self._spare.values(), default=0) < 0:
            return False
        if self._rules_hold is None:
            self._rules_hold = not any(
                r.nodes[self.node] for r in self._ask().refusals if r.cause is not Cause.RESOURCES
            )
        return self._rules_hold

    def reasons(self) -> list[str]:
        """Why it does not fit, in the scheduler's words."""
        if self._is_only_room:
            return [refusal.reason for refusal in self._lacking if self._spare[refusal.subject[0]] < 0]
        with self.placement.undo.fork():
            for other in self._left_in_place:
                self.placement.assume(other, self.node, -1)
            return list(self._ask().reasons(self.placement.nodes.mask([self.node])))

    def _ask(self) -> Feasibility:
        return Feasibility.on(self.node, self._feasibility.pod, self.placement, self._feasibility.profile)
