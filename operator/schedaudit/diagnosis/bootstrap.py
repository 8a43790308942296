"""This module finds the components that would finish the start of nodes, but that those nodes' taints keep away."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from schedaudit.apiserver.workload_shapes import shapes_of
from schedaudit.autoscaler.node_templates import startup_keys
from schedaudit.cluster.clock import LASTING_TIME
from schedaudit.cluster.taints import Taint
from schedaudit.cluster.workloads.daemon_set import DaemonSet
from schedaudit.cluster.workloads.deployment import Deployment
from schedaudit.scheduler.state.topology import Mask
from schedaudit.simulation.controllers.daemon_set import written_daemon_shape
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.workload import Workload

_NETWORK = re.compile(
    r"cni|network|cilium|calico|canal|flannel|weave|antrea|aws-node|kube-router|ovn|kindnet|anetd|netd|tigera"
)
_CLOUD = re.compile(r"cloud.*(controller|manager|provider)|\bccm\b")
_GENERIC_WORDS = {
    "node",
    "kubernetes",
    "k8s",
    "io",
    "com",
    "sh",
    "aws",
    "csi",
    "agent",
    "not",
    "ready",
    "startup",
    "taint",
}


class BlockedComponent(NamedTuple):
    workload: Workload
    taints: tuple[Taint, ...]
    """It would have to tolerate these taints."""
    nodes: Mask
    """These nodes wait for it."""


def blocked_components(state: SimulationState) -> list[BlockedComponent]:
    """A component that serves the whole cluster comes before a DaemonSet."""
    return state.memo.get(blocked_components, lambda: sorted(_find(state), key=lambda each: each.workload.is_daemon))


def _find(state: SimulationState) -> Iterator[BlockedComponent]:
    table, startup, seen = state.placement.nodes, startup_keys(state.snapshot), set[Workload]()
    for taint, numbers in table.tainted.items():
        if not marks_start(taint, startup):
            continue
        stuck = table.mask(n for n in numbers if state.clock.is_older(table.nodes[n].unready_since, LASTING_TIME))
        components = _components_for(taint, state) if stuck.any() else []
        for workload in components:
            bound = [pod.node for pod in workload.pods if pod.node]
            if workload.is_daemon:  # A node that has its pod does not wait for it.
                stuck &= ~table.named(bound)
            elif bound:  # One pod serves the whole cluster.
                stuck[:] = False
        for workload in (each for each in components if each not in seen):
            if taints := _in_the_way(workload, stuck, startup, state):
                seen.add(workload)
                yield BlockedComponent(workload, taints, stuck)


def marks_start(taint: Taint, startup: Collection[str]) -> bool:
    """The NoExecute taint of a node that is not ready only repeats its NoSchedule one, so it does not count."""
    is_counted = taint.effect == "NoSchedule" if taint.is_outage else taint.filters
    return is_counted and not taint.is_leaving and (taint.is_transient or taint.key in startup)


def _components_for(taint: Taint, state: SimulationState) -> list[Workload]:
    """Find the workloads that remove the taint, by their names or else by their toleration of it."""
    is_of_network = taint.key.endswith(("/not-ready", "/network-unavailable"))
    words = set(re.findall(r"[a-z0-9]+", taint.key)) - _GENERIC_WORDS
    named, tolerant = [], []
    for workload in (each for each in state.workloads if isinstance(each.obj, Deployment | DaemonSet)):
        assert workload.controller is not None
        name, spec = workload.ref.name, workload.controller.template.spec
        if taint.key.endswith("/uninitialized"):
            is_named = bool(_CLOUD.search(name))
        else:
            is_called_so = _NETWORK.search(name) if is_of_network else words.intersection(name.split("-"))
            is_named = bool(is_called_so) and (workload.is_daemon or spec.host_network)
        if is_named and not workload.controller.is_suspended:
            named.append(workload)
        elif spec.host_network and not is_of_network and any(each.key == taint.key for each in spec.tolerations):
            tolerant.append(workload)
    return named or tolerant


def _in_the_way(workload: Workload, stuck: Mask, startup: Collection[str], state: SimulationState) -> tuple[Taint, ...]:
    table = state.placement.nodes
    shape = written_daemon_shape(workload) if workload.is_daemon else shapes_of(workload, state.snapshot)[0]
    selected = (table.nodes[n] for n in np.flatnonzero(stuck & ~table.excluded_by(shape.demands.node_rule)).tolist())
    sets = {
        tuple(taint for taint in node.spec.taints if taint.filters and not taint.tolerated_by(shape.spec.tolerations))
        for node in selected
        if not any(taint.is_leaving for taint in node.spec.taints)
    }
    if workload.is_daemon:  # It must run on every one of the nodes, whatever they are reserved for.
        return tuple(sorted({taint for taints in sets for taint in taints}, key=str))
    possible = (taints for taints in sets if all(marks_start(taint, startup) for taint in taints))
    return min(possible, key=lambda taints: (len(taints), str(taints)), default=())
