"""The workloads whose controllers have something to do as the snapshot stands."""

from schedaudit.cluster.node import Node
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.workload import Workload

_DEPEND_ON_NODES = ("DaemonSet", "Pod")


def note_whether_settled(model: ControllerModel) -> None:
    """Before anything has moved. It spares `unsettled` the making of another actor."""
    workload = model.workload
    workload.derived[unsettled] = _basis(workload, model.state), model.is_settled()


def unsettled(state: SimulationState) -> list[Workload]:
    found = state.workloads.those(unsettled, lambda workload: not _is_settled(workload, state))
    return [workload for workloads in found.values() for workload in workloads]


def _basis(workload: Workload, state: SimulationState) -> object:
    return state.snapshot.table(Node) if workload.ref.kind in _DEPEND_ON_NODES else None


def _is_settled(workload: Workload, state: SimulationState) -> bool:
    if unsettled not in workload.derived or workload.derived[unsettled][0] is not _basis(workload, state):
        note_whether_settled(state.peek(workload))
    return bool(workload.derived[unsettled][1])
