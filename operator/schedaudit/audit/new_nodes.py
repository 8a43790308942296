"""Whether new nodes would cure a shortage, and whether an autoscaler can be left to add them."""

from datetime import timedelta
from functools import cached_property

from schedaudit.api.findings import NewNodes
from schedaudit.api.policy import Autoscaler, DeclaredNodeGroup
from schedaudit.audit.clock import Clock
from schedaudit.cluster.node import ZONE, Node, NodeSpec, NodeStatus
from schedaudit.cluster.node_groups import Declared, NodeGroup, node_groups
from schedaudit.cluster.quantity import format_amount
from schedaudit.cluster.snapshot import Snapshot
from schedaudit.cluster.taints import Taint
from schedaudit.rehearsal.growth import Cure, cure
from schedaudit.rehearsal.shortage import Shortage
from schedaudit.rehearsal.trigger import Trigger

AUTOSCALER_TIME = timedelta(minutes=15)


def _declared(group: DeclaredNodeGroup) -> Declared:
    taints = tuple(Taint(taint.key, taint.effect, taint.value) for taint in group.taints)
    template = (
        Node(NodeSpec(taints=taints), NodeStatus({"pods": 110, **group.allocatable})) if group.allocatable else None
    )
    return Declared(group.name, group.labels, group.max_nodes, template, group.zones)


def _describe(found: Cure) -> str:
    allocatable, zone = found.shape.allocatable, found.shape.labels.get(ZONE)
    size = ", ".join(
        f"{format_amount(r, allocatable[r])} {r}" for r in allocatable if r in ("cpu", "memory") or "/" in r
    )
    size += f", in {zone}" if zone else ""
    return f"{found.group.name} ({size})" if found.group.name else size


class Growth:
    def __init__(self, snapshot: Snapshot, settings: Autoscaler) -> None:
        self._snapshot = snapshot
        self._settings = settings

    @cached_property
    def _groups(self) -> list[NodeGroup]:
        return node_groups(self._snapshot, [_declared(g) for g in self._settings.node_groups], self._settings.detect)

    def answer(self, shortage: Shortage) -> NewNodes:
        automatic = [group for group in self._groups if group.autoscaled]
        if found := cure(shortage, automatic):
            return NewNodes(cures=True, count=found.nodes, shape=_describe(found), autoscaled=True)
        if len(automatic) < len(self._groups) and (found := cure(shortage, self._groups)):
            return NewNodes(cures=True, count=found.nodes, shape=_describe(found))
        return NewNodes(cures=False)


def is_overdue(shortage: Shortage, clock: Clock) -> bool:
    """Whether pods have really been Pending for longer than an autoscaler needs."""
    pending = shortage.actor.pending if shortage.occasion.trigger is Trigger.NOW else ()
    return any(pod.uid and clock.is_older(pod.created, AUTOSCALER_TIME) for pod in pending)
