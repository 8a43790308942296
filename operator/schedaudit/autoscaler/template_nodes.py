"""Template nodes do not exist yet. They carry the pods that DaemonSets would put on them."""

from collections.abc import Sequence

import msgspec
import numpy as np

from schedaudit.apiserver.admitted_pod import AdmittedPod
from schedaudit.cluster.meta import Metadata
from schedaudit.cluster.node import HOSTNAME, Node
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.workloads import WORKLOAD_KINDS
from schedaudit.cluster.workloads.daemon_set import DaemonSet
from schedaudit.scheduler.capacity import Capacity
from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Counts
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.snapshot import Scope, Snapshot


def join(state: SimulationState, templates: Sequence[Node], placement: Placement) -> None:
    """Add a copy of each template node to the placement."""
    first = placement.nodes.size
    names = (f"new-node-{first + number}" for number in range(len(templates)))
    placement.add_nodes(
        [
            msgspec.structs.replace(template, metadata=Metadata(name, labels={HOSTNAME: name} | template.labels))
            for name, template in zip(names, templates, strict=True)
        ]
    )
    kinds = (kind for kind in WORKLOAD_KINDS.values() if issubclass(kind, DaemonSet))
    daemon_sets = (d for kind in kinds for d in state.snapshot.every(kind) if not d.template.spec.node_name)
    for workload in state.memo.get(DaemonSet, lambda: [w for d in daemon_sets if (w := state.workloads.get(d.ref))]):
        shape, nodes, owner = AdmittedPod.of(workload, state.snapshot).shape(), placement.nodes, workload.owner
        for node in (first + np.flatnonzero(nodes.allowed_for(shape)[first:])).tolist():
            placement.add(Pod(f"{owner.name}-{nodes.names[node]}", shape, owner), node)


def slots_on(templates: Sequence[Node], pod: Pod, state: SimulationState) -> Counts:
    """Count how many such pods each template node would take."""
    placement, profile = state.placement, state.profiles.of(pod.shape)
    if not pod.shape.demands.has_volumes and all(r.is_local for r in state.feasibility(pod).refusals):
        return Capacity(Feasibility.of(pod, _by_themselves(templates, state), profile)).slots
    with state.undo.fork():
        first = placement.nodes.size
        join(state, templates, placement)
        capacity = state.capacity(pod)
        return (capacity.slots * capacity.feasibility.feasible)[first:]


def _by_themselves(templates: Sequence[Node], state: SimulationState) -> Placement:
    """Build a cluster of only these nodes, which serves every pod that does not care what runs elsewhere."""

    def build() -> Placement:
        tables = {kind: table for kind, table in state.snapshot.scope("").tables.items() if kind != "Node"}
        placement = Placement(Snapshot({"": Scope("", tables)}, state.snapshot.coverage))
        join(state, templates, placement)
        return placement

    return state.memo.get((_by_themselves, msgspec.json.encode(templates)), build)
