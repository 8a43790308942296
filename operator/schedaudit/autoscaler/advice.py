"""This module says whether new nodes would end a shortage, and whether an autoscaler can be left to add them."""

from functools import cached_property, partial

from schedaudit.api.findings import NewNodes
from schedaudit.api.policy import Autoscaler
from schedaudit.api.trigger import Trigger
from schedaudit.autoscaler.node_groups import NodeGroup, dead_zones, node_groups
from schedaudit.autoscaler.scale_up import ScaleUpPlan, plan_scale_up
from schedaudit.cluster.autoscaling import ConfigMap
from schedaudit.cluster.clock import LASTING_TIME, Clock
from schedaudit.cluster.node import Node
from schedaudit.cluster.quantity import format_amount
from schedaudit.simulation.shortage import Shortage
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.text import count, listing


def _describe(found: ScaleUpPlan) -> str:
    allocatable, zones = found.template.allocatable, dict(sorted(found.zones.items()))
    size = ", ".join(
        f"{format_amount(r, allocatable[r])} {r}" for r in allocatable if r in ("cpu", "memory") or "/" in r
    )
    if len(zones) > 1 and found.zones.total() == found.nodes:
        size += f", {listing((f'{nodes} in {zone}' for zone, nodes in zones.items()), len(zones))}"
    elif zones:
        size += f", in {listing(zones, len(zones))}"
    return f"{found.group.name} ({size})" if found.group.name else size


class NodeAdvisor:
    def __init__(self, snapshot: Snapshot, settings: Autoscaler, clock: Clock) -> None:
        self._clock = clock
        self._snapshot = snapshot
        self._settings = settings

    @cached_property
    def _groups(self) -> list[NodeGroup]:
        snapshot, settings = self._snapshot, self._settings
        groups = snapshot.scope("").memo.get(
            (NodeAdvisor, settings.model_dump_json()),
            lambda: node_groups(snapshot, settings.node_groups, settings.detect),
            snapshot.table(ConfigMap, "kube-system"),
        )
        return [group for group in groups if not (group.is_joining and self._has_failed_to_join(group.name))]

    def _has_failed_to_join(self, name: str) -> bool:
        return self._clock.is_older(self._snapshot.table(Node)[name].unready_since, LASTING_TIME)

    @cached_property
    def _dead_zones(self) -> frozenset[str]:
        return dead_zones(self._snapshot.table(Node).values())

    def is_left_to_autoscaler(self, shortage: Shortage) -> bool:
        """Return whether an autoscaler, or a node that is joining, would end a shortage that is not yet overdue."""
        return plan_scale_up(shortage, [group for group in self._groups if group.autoscaled]) is not None

    def new_nodes(self, shortage: Shortage, is_overdue: bool) -> NewNodes:
        """Work out which nodes to add. A zone that is down and a pool that is cordoned get none."""
        # A node that has not joined by the time that pods are overdue is not counted on.
        groups = [group for group in self._groups if not (group.is_cordoned or (is_overdue and group.is_joining))]
        automatic, plan = [g for g in groups if g.autoscaled], partial(plan_scale_up, dead_zones=self._dead_zones)
        if is_overdue and (found := plan(shortage, automatic)):
            return NewNodes(cures=True, count=found.nodes, shape=_describe(found), autoscaled=True)
        if len(automatic) < len(groups) and (found := plan(shortage, groups)):
            return NewNodes(cures=True, count=found.nodes, shape=_describe(found))
        if found := plan(shortage, [group.without_max_size() for group in automatic if group.has_max_size]):
            return NewNodes(cures=False, count=found.nodes, shape=_describe(found))
        return NewNodes(cures=False)


def new_nodes_advice(new_nodes: NewNodes) -> str:
    nodes = f"{count(new_nodes.count, 'node')} of this shape: {new_nodes.shape}"
    if new_nodes.cures:
        return f"The autoscaler should have added {nodes}." if new_nodes.autoscaled else f"Add {nodes}."
    return f"Raise the autoscaler's maximum size, which keeps it from adding {nodes}." if new_nodes.count else ""


def is_overdue(shortage: Shortage, clock: Clock) -> bool:
    """Return whether pods have really been Pending for longer than an autoscaler needs."""
    pending = shortage.model.pending if shortage.case.trigger is Trigger.NOW else ()
    return any(pod.uid and clock.is_older(pod.created, LASTING_TIME) for pod in pending)
