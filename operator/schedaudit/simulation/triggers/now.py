"""The workloads whose controllers have something to do as the snapshot stands."""

from schedaudit.cluster.node import Node
from schedaudit.simulation.controllers.base import Actor
from schedaudit.simulation.core.state import World
from schedaudit.snapshot.workload import Workload

_DEPEND_ON_NODES = ("DaemonSet", "Pod")


def note_whether_settled(actor: Actor) -> None:
    """Before anything has moved. It spares `unsettled` the making of another actor."""
    workload = actor.workload
    workload.derived[unsettled] = _basis(workload, actor.world), actor.is_settled()


def unsettled(world: World) -> list[Workload]:
    found = world.workloads.those(unsettled, lambda workload: not _is_settled(workload, world))
    return [workload for workloads in found.values() for workload in workloads]


def _basis(workload: Workload, world: World) -> object:
    return world.snapshot.table(Node) if workload.ref.kind in _DEPEND_ON_NODES else None


def _is_settled(workload: Workload, world: World) -> bool:
    if unsettled not in workload.derived or workload.derived[unsettled][0] is not _basis(workload, world):
        note_whether_settled(world.peek(workload))
    return bool(workload.derived[unsettled][1])
