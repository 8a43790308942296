"""This module says whether new nodes would end a shortage, and whether an autoscaler can be left to add them."""

from functools import cached_property, partial
from typing import Any, NamedTuple

from schedaudit.api.findings import NewNodes
from schedaudit.api.policy import Autoscaler
from schedaudit.api.trigger import Trigger
from schedaudit.autoscaler import obstacles
from schedaudit.autoscaler.group import NodeGroup
from schedaudit.autoscaler.node_groups import node_groups
from schedaudit.autoscaler.node_templates import dead_zones
from schedaudit.autoscaler.obstacles import AutoscalerObstacle
from schedaudit.autoscaler.provisioner import UNKNOWN_VALUE
from schedaudit.autoscaler.scale_up import ScaleUpPlan, plan_scale_up
from schedaudit.autoscaler.status import statuses
from schedaudit.cluster.clock import LASTING_TIME, Clock
from schedaudit.cluster.node import Node
from schedaudit.cluster.quantity import format_amount
from schedaudit.simulation.shortage import Shortage
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.text import count, listing


def _describe(found: ScaleUpPlan) -> str:
    group, allocatable = found.typical.group, found.typical.template.allocatable
    size = ", ".join(
        f"{format_amount(r, allocatable[r])} {r}"
        for r in sorted(allocatable, key=lambda r: ("/" in r, r))
        if r in ("cpu", "memory") or "/" in r
    )
    size = f"at least {size}" if found.typical.is_chosen_for_pod else size
    zones = {"another zone" if z.startswith(UNKNOWN_VALUE) else z: nodes for z, nodes in sorted(found.zones.items())}
    if len(zones) > 1 and sum(zones.values()) == found.nodes:
        size += f", {listing((f'{nodes} in {zone}' for zone, nodes in zones.items()), len(zones))}"
    elif zones:
        size += f", in {listing(zones, len(zones))}"
    return f"{group.name} ({size})" if group.name else size


def _new_nodes(found: ScaleUpPlan, **fields: Any) -> NewNodes:
    return NewNodes(count=found.nodes, shape=_describe(found), **fields)


class Prospect(NamedTuple):
    new_nodes: NewNodes
    obstacle: AutoscalerObstacle | None = None
    """This keeps an autoscaler from adding them."""


class NodeAdvisor:
    """A shortage is no finding if an autoscaler is expected to end it, and is uncertain if one merely might."""

    def __init__(self, snapshot: Snapshot, settings: Autoscaler, clock: Clock) -> None:
        self._clock = clock
        self._snapshot = snapshot
        self._settings = settings

    @cached_property
    def groups(self) -> list[NodeGroup]:
        snapshot, settings = self._snapshot, self._settings
        status = statuses(snapshot, settings.status_namespace)
        groups = snapshot.scope("").memo.get(
            (NodeAdvisor, settings.model_dump_json(), len(status)),  # A key must have a fixed number of inputs.
            lambda: node_groups(snapshot, settings, status),
            snapshot.coverage,
            *status,
        )
        return [group for group in groups if not (group.is_joining and self._has_failed_to_join(group.name))]

    @cached_property
    def _at_best(self) -> list[NodeGroup]:
        return [group.at_best() for group in self.groups if group.autoscaled]

    def _has_failed_to_join(self, name: str) -> bool:
        return self._clock.is_older(self._snapshot.table(Node)[name].unready_since, LASTING_TIME)

    @cached_property
    def _dead_zones(self) -> frozenset[str]:
        return dead_zones(self._snapshot.table(Node).values())

    def awaited_nodes(self, shortage: Shortage) -> str:
        """Say which new nodes would end a shortage that is not yet overdue, or return "" if none are expected."""
        plan = plan_scale_up(shortage, [group for group in self.groups if group.is_expected_to_grow])
        if plan is None:
            return ""
        # A failure that has been reported outweighs the guess that an empty group would step in.
        if any(group.is_unknown for group in plan.groups) and self._failed_plan(shortage, self.groups):
            return ""
        group = plan.typical.group
        if group.is_joining:
            return f"the node {group.name} is joining, and would make room"
        assumed = f", if {group.provisioner.assumption}" if group.provisioner and plan.typical.is_chosen_for_pod else ""
        return f"an autoscaler can add {count(plan.nodes, 'node')} of this shape: {_describe(plan)}{assumed}"

    def doubts(self, shortage: Shortage) -> list[str]:
        """List what must be assumed to say that no autoscaler will end the shortage."""
        if not any(group.failure or group.doubt for group in self._at_best):
            return []
        plan = plan_scale_up(shortage, self._at_best)
        if plan is None:
            return []
        failures = ["the autoscaler's failure lasts"] if any(group.failure for group in plan.groups) else []
        return failures or [group.doubt for group in plan.groups if group.doubt] or ["no autoscaler adds a node"]

    def prospect(self, shortage: Shortage, is_overdue: bool) -> Prospect:
        """Work out which nodes to add. A zone that is down and a pool that is cordoned get none."""
        # A node that has not joined by the time that pods are overdue is not counted on.
        usable = [group for group in self.groups if not (group.is_cordoned or (is_overdue and group.is_joining))]
        groups = [group for group in usable if not group.is_unknown and not group.doubt and not group.failure]
        automatic, plan = [g for g in groups if g.autoscaled], partial(plan_scale_up, dead_zones=self._dead_zones)
        if found := self._failed_plan(shortage, usable):
            failure = next(group.failure for group in found.groups if group.failure)
            return Prospect(
                _new_nodes(found, cures=True, autoscaled=True, failure=failure), obstacles.failure_of(found)
            )
        if is_overdue and (found := plan(shortage, automatic)):
            return Prospect(_new_nodes(found, cures=True, autoscaled=True))
        if len(automatic) < len(groups) and (found := plan(shortage, groups)):
            return Prospect(_new_nodes(found, cures=True))
        if found := plan(shortage, [group.without_max_size() for group in automatic if group.has_max_size]):
            return Prospect(_new_nodes(found, cures=False), obstacles.maximum_of(found, automatic))
        return Prospect(NewNodes(cures=False))

    def refusal_by_pool(self, shortage: Shortage, with_taints: bool) -> AutoscalerObstacle | None:
        return obstacles.refusal_by_pool(
            shortage, [g for g in self.groups if not g.doubt and not g.failure], with_taints
        )

    def _failed_plan(self, shortage: Shortage, groups: list[NodeGroup]) -> ScaleUpPlan | None:
        """Return the plan that a reported failure keeps the autoscaler from carrying out, if there is one."""
        if not any(group.failure for group in groups):
            return None
        tried = [group for group in groups if group.failure or (group.is_expected_to_grow and not group.is_unknown)]
        plan = plan_scale_up(shortage, tried, self._dead_zones)
        return plan if plan and any(group.failure for group in plan.groups) else None


def new_nodes_advice(new_nodes: NewNodes) -> str:
    nodes = f"{count(new_nodes.count, 'node')} of this shape: {new_nodes.shape}"
    if new_nodes.failure:
        return f"Resolve the autoscaler's failure, which keeps it from adding {nodes}."
    if new_nodes.cures and new_nodes.count:
        return f"The autoscaler should have added {nodes}." if new_nodes.autoscaled else f"Add {nodes}."
    return f"Raise the autoscaler's maximum size, which keeps it from adding {nodes}." if new_nodes.count else ""


def is_overdue(shortage: Shortage, clock: Clock) -> bool:
    """Return whether pods have really been Pending for longer than an autoscaler needs."""
    pending = shortage.model.pending if shortage.case.trigger is Trigger.NOW else ()
    return any(pod.uid and clock.is_older(pod.created, LASTING_TIME) for pod in pending)
