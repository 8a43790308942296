"""This module works out whether new nodes would end a shortage, and how many it takes."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from schedaudit.autoscaler.group import NodeGroup
from schedaudit.autoscaler.new_nodes import NodeChooser, Option, added_to, join
from schedaudit.cluster.node import HOSTNAME, ZONE
from schedaudit.scheduler.preemption import can_preempt
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.controllers.daemon_set import DaemonSetModel
from schedaudit.simulation.controllers.deployment import DeploymentModel
from schedaudit.simulation.controllers.job import JobModel
from schedaudit.simulation.controllers.stateful_set import StatefulSetModel
from schedaudit.simulation.core.steps import settle
from schedaudit.simulation.fastpath.headroom import schedule_alike
from schedaudit.simulation.shortage import Shortage

_SAFETY_FACTOR = 4
"""An extrapolation is not trusted if it is within this factor of the groups' maximum."""


class ScaleUpPlan(NamedTuple):
    nodes: int
    groups: list[NodeGroup]
    """The new nodes come from these groups, and most of them from the first."""
    typical: Option
    zones: Counter[str]
    """The simulation added this many nodes to each zone. `nodes` may be extrapolated beyond them."""


def plan_scale_up(
    shortage: Shortage, groups: Sequence[NodeGroup], dead_zones: Collection[str] = ()
) -> ScaleUpPlan | None:
    """Like an autoscaler, add a node only if a waiting pod would fit on it."""
    if shortage.denial or isinstance(shortage.model, DaemonSetModel) or not groups:
        return None
    lost = {*dead_zones, *filter(None, [shortage.case.lost_zone])}
    plan = _plan(shortage, groups, NodeChooser(shortage.model.state, lost, is_sparing=False))
    if plan is None and any(group.limits for group in groups):
        return _plan(shortage, groups, NodeChooser(shortage.model.state, lost, is_sparing=True))
    return plan


def _plan(shortage: Shortage, groups: Sequence[NodeGroup], chooser: NodeChooser) -> ScaleUpPlan | None:
    model, state = shortage.model, shortage.model.state
    if state.limits.count_new_nodes and (shortfall := _lacking_slots(shortage)):
        return _plan_by_arithmetic(shortage, shortfall, groups, chooser)
    added: list[Option] = []
    partners = _pending_partners(shortage)
    with state.undo.fork():
        left: Shortage | None = shortage
        while left:
            if left.denial:
                return None
            if len(added) >= state.limits.simulated_new_nodes:
                further = _further_nodes(shortage, left, added, groups, chooser)
                if further is not None:
                    return _plan_of(added, len(added) + further) if further > 0 else None
            option = chooser.best(left.pod, left.missing, groups, added)
            for awaited in (next(iter(partner.pending)) for partner in partners if partner.pending):
                option = option or chooser.best(awaited, left.missing, groups, added, beside=left.pod)
            if option is None:
                return None
            added.append(option)
            join(state, [option.template], state.placement)
            state.continue_with([model, *partners])
            settle(state)
            left = Shortage.of(model, shortage.case)
    return _plan_of(added, len(added))


def _pending_partners(shortage: Shortage) -> list[ControllerModel]:
    """Find the workloads whose Pending pods the pod must run beside. They may need a new node first."""
    state, terms = shortage.model.state, shortage.pod.shape.affinity
    queued = state.queue.pods.items() if terms else ()
    sought = (pods[0] for shape, pods in queued if any(state.placement.selects(term.pods, shape) for term in terms))
    workloads = dict.fromkeys(filter(None, map(state.workloads.of, sought)))
    return [state.model(workload) for workload in workloads if workload.ref != shortage.victim.ref]


def _plan_of(added: list[Option], count: int) -> ScaleUpPlan:
    groups = [group for group, _ in Counter(option.group for option in added).most_common()]
    zones = Counter(option.template.labels[ZONE] for option in added if ZONE in option.template.labels)
    return ScaleUpPlan(count, groups, next(option for option in added if option.group is groups[0]), zones)


def _lacking_slots(shortage: Shortage) -> int:
    """Return how many more slots would end the shortage, or 0 unless slots are all that matters."""
    model, state, shape = shortage.model, shortage.model.state, shortage.pod.shape
    if (
        not isinstance(model, DeploymentModel | JobModel)
        or not model.is_current(shortage.pod)
        or not model.rolls_out_gradually
    ):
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
    shortage: Shortage, slots: int, groups: Sequence[NodeGroup], chooser: NodeChooser
) -> ScaleUpPlan | None:
    added: list[Option] = []
    while slots > 0:
        option = chooser.best(shortage.pod, slots, groups, added)
        if option is None:
            return None
        count = -(-slots // option.slots)
        if option.headroom is None:
            return _plan_of([*added, *[option] * min(count, len(added) + 1)], len(added) + count)
        added += [option] * min(count, option.headroom)
        slots -= option.slots * option.headroom
    return _plan_of(added, len(added))


def _further_nodes(
    start: Shortage, left: Shortage, added: list[Option], groups: Sequence[NodeGroup], chooser: NodeChooser
) -> int | None:
    """Extrapolate how many more nodes are needed: -1 if no number is enough, or None if it is too early to say."""
    state = chooser.state
    if isinstance(left.model, StatefulSetModel) and left.model.lacks_a_pod_with_claims():
        return None  # Its volumes may be out of every new node's reach.
    gained = start.missing - left.missing
    if gained <= 0 or state.quotas.allowed(left.pod.shape, left.missing) + len(left.model.pending) < left.missing:
        return -1
    further = -(-left.missing * len(added) // gained)
    usable = {option.group: option.template for option in added}
    for group in groups:
        if group not in usable and (option := chooser.best(left.pod, left.missing, [group], added)):
            usable[group] = option.template
    headrooms = [group.headroom_for(template, added_to(group, added)) for group, template in usable.items()]
    headroom = sum(each or 0 for each in headrooms)
    if None in headrooms or headroom >= min(left.missing, further * _SAFETY_FACTOR):
        return further
    return -1 if further > headroom * _SAFETY_FACTOR else None
