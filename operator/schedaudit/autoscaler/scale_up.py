"""This module works out whether new nodes would end a shortage, and how many it takes."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from schedaudit.apiserver.admitted_pod import AdmittedPod
from schedaudit.autoscaler import karpenter
from schedaudit.autoscaler.cluster_autoscaler import ReportedGroup
from schedaudit.autoscaler.node_groups import NodeGroup, pool_headroom
from schedaudit.cluster.autoscaling import NodePool, NodePoolSpec, NodeTemplate, NodeTemplateSpec
from schedaudit.cluster.meta import Metadata
from schedaudit.cluster.node import HOSTNAME, PLATFORM_KEYS, ZONE, Node
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.requests import is_accelerator
from schedaudit.cluster.selectors import Requirement
from schedaudit.cluster.workloads import WORKLOAD_KINDS
from schedaudit.cluster.workloads.daemon_set import DaemonSet
from schedaudit.scheduler.capacity import Capacity
from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.preemption import can_preempt
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Counts
from schedaudit.simulation.controllers.daemon_set import DaemonSetModel
from schedaudit.simulation.controllers.deployment import DeploymentModel
from schedaudit.simulation.controllers.job import JobModel
from schedaudit.simulation.controllers.stateful_set import StatefulSetModel
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.core.steps import settle
from schedaudit.simulation.fastpath.headroom import schedule_alike
from schedaudit.simulation.shortage import Shortage
from schedaudit.snapshot.snapshot import Scope, Snapshot

_SAFETY_FACTOR = 4
"""An extrapolation is not trusted if it is within this factor of the groups' maximum."""


class ScaleUpPlan(NamedTuple):
    nodes: int
    group: NodeGroup
    template: Node
    """Most of the new nodes come from this group and look like this node."""
    zones: Counter[str]
    """The simulation added this many nodes to each zone. `nodes` may be extrapolated beyond them."""


class _Option(NamedTuple):
    group: NodeGroup
    template: Node
    headroom: int | None
    slots: int = 0
    """One such node takes this many of the Pending pods."""


def plan_scale_up(
    shortage: Shortage, groups: Sequence[NodeGroup], dead_zones: Collection[str] = ()
) -> ScaleUpPlan | None:
    """Like an autoscaler, add a node only if a waiting pod would fit on it."""
    model, state = shortage.model, shortage.model.state
    if shortage.denial or isinstance(model, DaemonSetModel) or not groups:
        return None
    lost = {*dead_zones, *filter(None, [shortage.case.lost_zone])}
    if state.limits.count_new_nodes and (shortfall := _lacking_slots(shortage)):
        return _plan_by_arithmetic(shortage, shortfall, groups, lost)
    added: list[_Option] = []
    with state.undo.fork():
        left: Shortage | None = shortage
        while left:
            if left.denial:
                return None
            if len(added) >= state.limits.simulated_new_nodes:
                further = _further_nodes(shortage, left, added, groups, state)
                if further is not None:
                    return _plan_of(added, len(added) + further) if further > 0 else None
            option = _best_option(left.pod, groups, added, lost, state)
            if option is None:
                return None
            added.append(option)
            _join(state, [option.template], state.placement)
            state.continue_with([model])
            settle(state)
            left = Shortage.of(model, shortage.case)
    return _plan_of(added, len(added))


def _plan_of(added: list[_Option], count: int) -> ScaleUpPlan:
    most = Counter(option.group for option in added).most_common(1)[0][0]
    zones = Counter(option.template.labels[ZONE] for option in added if ZONE in option.template.labels)
    return ScaleUpPlan(count, most, next(option.template for option in added if option.group is most), zones)


def _lacking_slots(shortage: Shortage) -> int:
    """Return how many more slots would end the shortage, or 0 unless slots are all that matters."""
    model, state, shape = shortage.model, shortage.model.state, shortage.pod.shape
    if not isinstance(model, DeploymentModel | JobModel) or not model.is_current(shortage.pod):
        return 0
    if any(term.topology_key != HOSTNAME for term in shape.anti_affinity):
        return 0  # New nodes may share a domain, even where no two present ones do.
    old = [pod for pod in model.pods if not model.is_current(pod)]
    alike = all(schedule_alike(other, shape, state) for other in {pod.shape for pod in (*old, *model.pending)})
    if not alike or state.quotas.allowed(shape, shortage.missing) < shortage.missing:
        return 0
    placement = state.placement
    old_counts = np.bincount(
        [placement.node_of[p] for p in old if p in placement.node_of], minlength=placement.nodes.size
    )
    with state.without(old):
        capacity = state.capacity(shortage.pod)
        if not capacity.has_independent_slots or capacity.has_other_limits or can_preempt(capacity.feasibility):
            return 0
        beside_an_old_one = bool(old) and not model.surge_and_unavailable()[1]
        if beside_an_old_one and (capacity.slots < old_counts).any():
            return 0  # If the last old pod is one that takes no slot, then no spare slot is needed.
        return max(1, shortage.missing + beside_an_old_one - int(capacity.slots.sum()))


def _plan_by_arithmetic(
    shortage: Shortage, slots: int, groups: Sequence[NodeGroup], lost: Collection[str]
) -> ScaleUpPlan | None:
    added: list[_Option] = []
    while slots > 0:
        option = _best_option(shortage.pod, groups, added, lost, shortage.model.state)
        if option is None:
            return None
        count = -(-slots // option.slots)
        if option.headroom is None:
            return _plan_of([*added, *[option] * min(count, len(added) + 1)], len(added) + count)
        added += [option] * min(count, option.headroom)
        slots -= option.slots * option.headroom
    return _plan_of(added, len(added))


def _further_nodes(
    start: Shortage, left: Shortage, added: list[_Option], groups: Sequence[NodeGroup], state: SimulationState
) -> int | None:
    """Extrapolate how many more nodes are needed: -1 if no number is enough, or None if it is too early to say."""
    if isinstance(left.model, StatefulSetModel) and left.model.lacks_a_pod_with_claims():
        return None  # Its volumes may be out of every new node's reach.
    gained = start.missing - left.missing
    if gained <= 0 or state.quotas.allowed(left.pod.shape, left.missing) + len(left.model.pending) < left.missing:
        return -1
    further = -(-left.missing * len(added) // gained)
    usable = {option.group: option.template for option in added}
    for group in groups:
        if group not in usable and (option := _best_option(left.pod, [group], added, (), state)):
            usable[group] = option.template
    headrooms = [
        pool_headroom(group, template, [o.template for o in added if o.group is group])
        for group, template in usable.items()
    ]
    headroom = sum(each or 0 for each in headrooms)
    if None in headrooms or headroom >= min(left.missing, further * _SAFETY_FACTOR):
        return further
    return -1 if further > headroom * _SAFETY_FACTOR else None


def _best_option(
    pod: Pod, groups: Sequence[NodeGroup], added: list[_Option], lost: Collection[str], state: SimulationState
) -> _Option | None:
    nodes, ties = state.placement.nodes, _volume_ties(pod, state)
    options = []
    for group in groups:
        own = [option.template for option in added if option.group is group]
        pool = group.pool or (group.reported and _likely_pool(group.reported, pod.shape))
        zones = nodes.topology(ZONE).values
        to_measure = karpenter.nodes_for(pool, group.members, pod.shape, zones, ties) if pool else ()
        for template in (*group.templates, *to_measure):
            headroom = pool_headroom(group, template, own)
            if headroom != 0 and template.labels.get(ZONE) not in lost:
                options.append(_Option(group, template, headroom))
    if not options:
        return None
    slots = _slots_on([option.template for option in options], pod, state)
    joining = np.array([option.group.is_joining for option in options]) & (slots > 0)
    best = int((joining if joining.any() else slots).argmax())
    return options[best]._replace(slots=int(slots[best])) if slots.any() else None


def _volume_ties(pod: Pod, state: SimulationState) -> list[Requirement]:
    """List the zone requirements of the pod's volumes."""
    storage, ties = state.placement.storage, list[Requirement]()
    for claim in filter(None, (use.claim for use in storage.claims(pod))):
        source = storage.volume_of(claim) or storage.class_of(claim)
        for term in source.node_selector.node_selector_terms[:1] if source and source.node_selector else ():
            ties += [requirement for requirement in term.match_expressions if requirement.key.endswith("/zone")]
    return ties


def _likely_pool(group: ReportedGroup, shape: PodShape) -> NodePool | None:
    """Only the name of an empty group is known. The group is taken to suit a pod that asks for it by that name."""
    asked = [requirement for alternative in shape.demands.node_rule.alternatives() for requirement in alternative]
    names = [value for r in asked if r.operator == "In" and not r.key.startswith(PLATFORM_KEYS) for value in r.values]
    is_named = any(map(group.is_called, names))
    accelerators = list(filter(is_accelerator, shape.demands.requests))
    if not is_named and not (accelerators and "gpu" in group.name):
        return None
    template = NodeTemplate(spec=NodeTemplateSpec(requirements=tuple(asked)))
    return NodePool(NodePoolSpec(template, dict.fromkeys(accelerators, 1)), metadata=Metadata(group.name))


def _join(state: SimulationState, templates: Sequence[Node], placement: Placement) -> None:
    """Add a copy of each template node to the placement, with the pods that DaemonSets would put on it."""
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


def _slots_on(templates: Sequence[Node], pod: Pod, state: SimulationState) -> Counts:
    """Count how many such pods each template node would take."""
    placement, profile = state.placement, state.profiles.of(pod.shape)
    if not pod.shape.demands.has_volumes and all(r.is_local for r in state.feasibility(pod).refusals):
        return Capacity(Feasibility.of(pod, _by_themselves(templates, state), profile)).slots
    with state.undo.fork():
        first = placement.nodes.size
        _join(state, templates, placement)
        capacity = state.capacity(pod)
        return (capacity.slots * capacity.feasibility.feasible)[first:]


def _by_themselves(templates: Sequence[Node], state: SimulationState) -> Placement:
    """Build a cluster of only these nodes, which serves every pod that does not care what runs elsewhere."""

    def build() -> Placement:
        tables = {kind: table for kind, table in state.snapshot.scope("").tables.items() if kind != "Node"}
        placement = Placement(Snapshot({"": Scope("", tables)}, state.snapshot.coverage))
        _join(state, templates, placement)
        return placement

    return state.memo.get((_by_themselves, msgspec.json.encode(templates)), build)
