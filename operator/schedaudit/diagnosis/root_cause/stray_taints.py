"""This module tells a taint that someone left behind from one that reserves nodes for a purpose."""

import re
from itertools import chain

import numpy as np

from schedaudit.autoscaler.node_templates import pools_of
from schedaudit.cluster.taints import Taint
from schedaudit.diagnosis.near_miss import short_key
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.workload import Workload

_PURPOSE = re.compile(
    "dedicat|reserv|exclusive|gpu|nvidia|role|pool|group|workload|tenant|team|infra|critical|spot|preempt|sku|"
    r"kubernetes\.|k8s\.io|karpenter|autoscaler|amazonaws|google",
    re.IGNORECASE,
)
_NODES_EXAMINED = 20
_MANY_WORKLOADS = 10


def is_stray(taint: Taint, victim: Workload, state: SimulationState) -> bool:
    """Return True only on evidence, since the fix for a stray taint is to remove it."""
    table = state.placement.nodes
    numbers = table.tainted[taint]
    if _PURPOSE.search(taint.key) or taint.key in table.nodes[numbers[0]].labels:
        return False
    if short_key(taint.key) in state.memo.get(_tolerated_keys, lambda: _tolerated_keys(state)):
        return False
    pools = table.memo.get(pools_of, lambda: pools_of(table.nodes))
    if {pools[number] for number in numbers} <= {pools[number] for number in np.flatnonzero(~table.mask(numbers))}:
        return True  # The rest of the pool lacks it.
    if state.memo.get((_is_awaited_by_many, taint), lambda: _is_awaited_by_many(taint, state)):
        return True
    names = {table.names[number] for number in numbers}
    pods = chain(victim.pods, *(state.placement.residents[number] for number in numbers[:_NODES_EXAMINED]))
    return any(p.node in names and not p.is_static and not taint.tolerated_by(p.shape.spec.tolerations) for p in pods)


def _is_awaited_by_many(taint: Taint, state: SimulationState) -> bool:
    """So many workloads are unlikely to have all forgotten a toleration for the only nodes that they select."""
    table = state.placement.nodes
    tainted = table.mask(table.tainted[taint])
    unready = state.workloads.those("unready", lambda workload: workload.has_unready_pods)
    pending = (next((pod for pod in w.pods if not pod.node), None) for found in unready.values() for w in found)
    selected = (~table.excluded_by(pod.shape.demands.node_rule) for pod in pending if pod)
    return sum(bool(nodes.any() and tainted[nodes].all()) for nodes in selected) >= _MANY_WORKLOADS


def _tolerated_keys(state: SimulationState) -> set[str]:
    """Collect the keys that any workload tolerates by name, without their prefixes."""
    specs = (
        w.controller.template.spec if w.controller else w.pods[0].shape.spec
        for w in state.workloads
        if w.controller or w.pods
    )
    return {short_key(each.key) for own in {spec.tolerations for spec in specs} for each in own}
