"""This module lists the obstacles that may be the root cause of a shortage, with the likeliest of each tier first."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial
from operator import attrgetter

import numpy as np

from schedaudit.apiserver.admitted_pod import Mutator, current_revision
from schedaudit.apiserver.denial import Denial
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.node import PLATFORM_KEYS
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import Demands, NodeRule, PodShape
from schedaudit.cluster.workloads.daemon_set import DaemonSet
from schedaudit.cluster.workloads.stateful_set import StatefulSet
from schedaudit.diagnosis.culprits import top_consumers, waiting_rivals, wants_most
from schedaudit.diagnosis.diagnosis import ANTI_AFFINITIES, Diagnosis
from schedaudit.diagnosis.near_miss import near_miss
from schedaudit.diagnosis.root_cause.additions import additions_to, without_addition, without_selector
from schedaudit.diagnosis.root_cause.node_changes import NodeChange, changes_of
from schedaudit.diagnosis.root_cause.node_conditions import (
    NodeCondition,
    State,
    conditions_of,
    lost_devices,
    lost_labels,
    without,
)
from schedaudit.diagnosis.root_cause.stray_taints import is_stray
from schedaudit.diagnosis.root_cause.suspect import StalePods, Suspect, Tier
from schedaudit.scheduler.filters.base import Cause, Refusal
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Counts
from schedaudit.simulation.core.state import SimulationState

_OWN_RULES = (
    (Cause.VOLUME_LOCATION,),
    (Cause.SPREAD,),
    ANTI_AFFINITIES,
    (Cause.PORT,),
    (Cause.EXCLUSIVE_VOLUME,),
    (Cause.AFFINITY,),
    (Cause.TOPOLOGY_KEY,),
    (Cause.ATTACH_LIMIT,),
    (Cause.FEATURE,),
    (Cause.DEVICE,),
    (Cause.NO_DEVICE,),
    (Cause.RESOURCES,),
)
_LARGE_SHARE = 10
"""An addition of at least a tenth of a node is blamed before the workloads that fill the node."""


def _leave_as_is(state: SimulationState) -> None:
    """Change nothing."""


def selects_a_pool(shape: PodShape) -> bool:
    """Return whether the selector picks particular nodes, and does not merely exclude unsuitable ones."""
    requirements = (r for alternative in shape.demands.node_rule.alternatives() for r in alternative)
    return any(r.operator in ("In", "Exists") and not r.key.startswith(PLATFORM_KEYS) for r in requirements)


def node_states(diagnosis: Diagnosis) -> list[Suspect]:
    table, closes = diagnosis.nodes, diagnosis.shortage.case.closes
    wanted = diagnosis.targeted if closes is None else diagnosis.targeted & ~closes
    devices = [lost_devices(table, resource) for resource, _ in diagnosis.unmet_requests if "/" in resource]
    found = []
    for condition in (*conditions_of(table, diagnosis.startup_keys), *devices):
        if condition.taint and (diagnosis.shape.spec.node_name or not diagnosis.is_excluded_by(condition.taint)):
            continue
        refusing = diagnosis.refused(Cause.RESOURCES) if condition in devices else ~diagnosis.usable
        if nodes := int(np.count_nonzero(condition.nodes & wanted & refusing)):
            found.append((condition, nodes))
    required = dict.fromkeys(each for terms in diagnosis.shape.demands.node_rule.alternatives() for each in terms)
    if any(each.operator == "In" and not table.topology(each.key).has.all() for each in required):
        lost = diagnosis.state.memo.get(lost_labels, lambda: lost_labels(diagnosis.state.snapshot, table))
        found += [(lost[each], int(lost[each].nodes.sum())) for each in required if each in lost]
    found.sort(key=lambda entry: (entry[0].is_of_control_plane, -entry[1], entry[0].key))
    taints = [entry for entry in found if entry[0].taint][: diagnosis.state.limits.suspects_per_kind]
    return [_node_suspect(*entry, diagnosis) for entry in found if not entry[0].taint or entry in taints]


def _node_suspect(condition: NodeCondition, nodes: int, diagnosis: Diagnosis) -> Suspect:
    def remove(state: SimulationState) -> None:
        state.placement.replace_nodes(without(condition, state.placement.nodes))

    taint, shape = condition.taint, diagnosis.shape
    if taint is None:
        is_normal = condition.is_of_control_plane and not selects_a_pool(shape)
        cause = {State.NO_DEVICES: Cause.RESOURCES, State.LABEL_LOST: Cause.SELECTOR}.get(condition.state, Cause.CORDON)
        return Suspect(Tier.NORMAL if is_normal else Tier.BROKEN, cause, remove, None, condition, nodes)
    stray = is_stray(taint, diagnosis.victim, diagnosis.state)
    needs_devices = diagnosis.refuses_all(Cause.NO_DEVICE) or any(
        "/" in r and not diagnosis.nodes.allocatable(r)[diagnosis.usable].any() for r, _ in diagnosis.unmet_requests
    )
    has_no_choice = not condition.is_of_control_plane and (needs_devices or not diagnosis.usable.any())
    is_meant = selects_a_pool(shape) or has_no_choice or near_miss(taint, shape.spec.tolerations)
    tier = Tier.CONFIGURATION if stray or is_meant else Tier.NORMAL
    return Suspect(tier, Cause.TAINT, remove, None, condition, nodes, stray)


def node_changes(diagnosis: Diagnosis) -> list[Suspect]:
    """The plan of a scenario is the first thing to change, so it goes before other configuration."""

    def remove(change: NodeChange, state: SimulationState) -> None:
        state.placement.replace_nodes(change.undone(state.placement.nodes))

    table, unchanged = diagnosis.nodes, diagnosis.shortage.case.unchanged_nodes
    changes = table.memo.get(changes_of, lambda: changes_of(table, unchanged)) if unchanged else []
    return [Suspect(Tier.CONFIGURATION, Cause.OTHER, partial(remove, each), None, each, table.size) for each in changes]


def stale_pods(diagnosis: Diagnosis) -> list[Suspect]:
    """Suspect a pod only on evidence of a change, since an unknown webhook may treat its replacement alike."""
    model, victim = diagnosis.model, diagnosis.victim
    if victim.controller is None or diagnosis.shortage.denial or not diagnosis.pod.uid:
        return []
    admitted, revision = model.admitted(), current_revision(victim)
    is_resized = admitted.mutations.keys() & {Mutator.LIMIT_RANGE, Mutator.VERTICAL_AUTOSCALER}

    def is_stale(pod: Pod) -> bool:
        if victim.is_like(StatefulSet, DaemonSet) and pod.labels.get(victim.revision_label, revision) != revision:
            return True
        differs = pod.shape.demands.requests != Demands.of(admitted.spec).requests
        return differs and bool(is_resized or pod.shape.spec.overhead)

    def remove(state: SimulationState) -> None:
        for pod in pods:
            state.delete(pod)

    pods = sorted((pod for pod in model.pending if pod.uid and is_stale(pod)), key=lambda pod: pod.name)
    return [Suspect(Tier.BROKEN, Cause.OTHER, remove, None, StalePods(pods), diagnosis.nodes.size)] if pods else []


def _bound_pods(ref: Ref, state: SimulationState) -> list[Pod]:
    model, workload = state.models.get(ref), state.workloads.get(ref)
    pods = [*model.pods, *model.leaving] if model else workload.pods if workload else []
    return list(filter(state.placement.node_of.__contains__, pods))


def conflicting_workloads(diagnosis: Diagnosis) -> list[Suspect]:
    """Suspect the workloads whose anti-affinities, labels, host ports, volumes or devices keep the victim off nodes."""

    def remove(owner: Ref, state: SimulationState) -> None:
        state.remove_pods(_bound_pods(owner, state))

    def find() -> list[Suspect]:
        nodes: Counter[Ref] = Counter()
        causes: dict[Ref, Cause] = {}
        for blockers in diagnosis.node_blockers:
            held = {diagnosis.owner_of(o): o.cause for o in blockers.obstacles if isinstance(o.owner, Pod)}
            held.pop(diagnosis.victim.ref, None)
            nodes.update(dict.fromkeys(held, len(diagnosis.samples[blockers.node])))
            causes |= held
        ranked = sorted(nodes, key=lambda ref: (-nodes[ref], ref))[: diagnosis.state.limits.suspects_per_kind]
        return [Suspect(Tier.CONFIGURATION, causes[ref], partial(remove, ref), ref, None, nodes[ref]) for ref in ranked]

    return diagnosis.memo.get(conflicting_workloads, find)


def additions(diagnosis: Diagnosis) -> list[Suspect]:
    found, table, lacking = [], diagnosis.nodes, diagnosis.unmet_requests
    for addition in additions_to(diagnosis.pod, diagnosis.model) if lacking else ():
        added = [(resource, addition.amounts[resource]) for resource, _ in lacking if resource in addition.amounts]
        sizes = {resource: table.allocatable(resource)[diagnosis.usable].max(initial=0) for resource, _ in added}
        is_large = diagnosis.fits_no_empty_node or any(amount * _LARGE_SHARE >= sizes[r] for r, amount in added)
        # If its running pods are just as large, the addition is a normal part of the workload.
        is_usual = any(
            pod.uid and pod.shape.demands.requests == diagnosis.shape.demands.requests
            for pod in diagnosis.victim.pods
            if pod.node
        )
        if added and not is_usual:
            tier = Tier.CONFIGURATION if is_large else Tier.CAPACITY
            nodes = int(diagnosis.refused(Cause.RESOURCES).sum()) if is_large else 0
            suspect = Suspect(tier, Cause.RESOURCES, _leave_as_is, addition.owner, addition, nodes)
            found.append(replace(suspect, pod_without=partial(without_addition, addition=addition)))
    return found


def namespace_selector(diagnosis: Diagnosis) -> list[Suspect]:
    selector = diagnosis.model.admitted().namespace_selector if diagnosis.victim.controller else None
    if selector is None or not selector.is_in(diagnosis.shape.spec):
        return []
    assert diagnosis.victim.controller is not None
    written = diagnosis.victim.controller.template.spec.node_selector or {}
    added = {key: value for key, value in selector.labels.items() if key not in written}
    nodes = int(diagnosis.nodes.excluded_by(NodeRule(tuple(added.items()))).sum())
    # While it leaves the workload some nodes, it is as much a part of the workload as a selector of its own.
    tier = Tier.NORMAL if diagnosis.targeted.any() else Tier.CONFIGURATION
    suspect = Suspect(tier, Cause.SELECTOR, _leave_as_is, selector.namespace, selector, nodes)
    return [replace(suspect, pod_without=partial(without_selector, keys=added))] if nodes else []


def _use(pods: list[Pod], resources: Iterable[str], placement: Placement) -> dict[str, Counts]:
    nodes = np.fromiter(map(placement.node_of.__getitem__, pods), np.intp, len(pods))
    requests = list(map(attrgetter("shape.demands.requests"), pods))
    if requests and requests.count(requests[0]) == len(requests):
        requests = requests[:1]  # NumPy repeats the one amount.
    used = {"pods": np.bincount(nodes, minlength=placement.nodes.size).astype(np.int64, copy=False)}
    for resource in set(resources) - {"pods"}:
        used[resource] = np.zeros(placement.nodes.size, dtype=np.int64)
        np.add.at(used[resource], nodes, [each.get(resource, 0) for each in requests])
    return used


def consumers(diagnosis: Diagnosis) -> list[Suspect]:
    """Suspect the largest other workloads on the full nodes. Removing one frees its requests and nothing else."""

    def remove(owner: Ref, state: SimulationState) -> None:
        placement, pods = state.placement, _bound_pods(owner, state)
        for resource, used in _use(pods, diagnosis.shape.demands.requests, placement).items():
            state.undo.put(placement.free, resource, placement.free[resource] + used)

    def is_needed(owner: Ref) -> bool:
        pods = _bound_pods(owner, diagnosis.state)[:1] if diagnosis.shape.affinity else ()
        return any(diagnosis.placement.selects(t.pods, pod.shape) for pod in pods for t in diagnosis.shape.affinity)

    rivals = [each._replace(nodes=diagnosis.nodes.size) for each in waiting_rivals(diagnosis)]  # They go first.
    found = rivals or ([] if wants_most(diagnosis) else top_consumers(diagnosis))
    others = [c for c in found if c.owner != diagnosis.victim.ref and not is_needed(c.owner)]
    return [
        Suspect(Tier.CAPACITY, Cause.RESOURCES, partial(remove, each.owner), each.owner, None, each.nodes)
        for each in others[: diagnosis.state.limits.suspects_per_kind]
    ]


def all_consumers(diagnosis: Diagnosis, largest: Suspect) -> Suspect:
    """Suspect all other workloads' requests together, under the name of the largest."""

    def remove(state: SimulationState) -> None:
        placement, own = state.placement, _bound_pods(diagnosis.victim.ref, state)
        for resource, used in _use(own, diagnosis.shape.demands.requests, placement).items():
            state.undo.put(placement.free, resource, placement.nodes.allocatable(resource) - used)

    return replace(largest, remove=remove)


def _own_suspect(causes: tuple[Cause, ...], diagnosis: Diagnosis) -> Suspect:
    shapes = {diagnosis.shape, *(pod.shape for pod in diagnosis.model.pods)} if causes == ANTI_AFFINITIES else ()
    terms = {term for shape in shapes for term in shape.anti_affinity if diagnosis.placement.selects(term.pods, shape)}

    def is_ignored(refusal: Refusal) -> bool:
        return refusal.cause in causes and (causes != ANTI_AFFINITIES or refusal.subject in terms)

    def remove(state: SimulationState) -> None:
        earlier = state.placement.ignores
        state.undo.assign(state.placement, "ignores", lambda r: is_ignored(r) or bool(earlier and earlier(r)))

    owner = None if causes[0] in (Cause.VOLUME_LOCATION, Cause.ATTACH_LIMIT, Cause.DEVICE) else diagnosis.victim.ref
    return Suspect(Tier.OWN, causes[0], remove, owner)


def own_rules(diagnosis: Diagnosis, first: Collection[Cause] = ()) -> list[Suspect]:
    """Suspect each of the victim's rules that is the only thing to keep it off some node."""
    if diagnosis.refuses_all(Cause.VOLUME_LOCATION):
        return [_own_suspect((Cause.VOLUME_LOCATION,), diagnosis)]
    sole = [causes for causes in _OWN_RULES if diagnosis.refused_only_by(*causes).any()]
    if not diagnosis.refuses_all(Cause.NO_DEVICE):  # It is normal for some nodes to have no devices.
        sole = [causes for causes in sole if Cause.NO_DEVICE not in causes]
    sole.sort(key=lambda causes: (causes[0] is not Cause.VOLUME_LOCATION, causes[0] not in first))
    return [_own_suspect(causes, diagnosis) for causes in sole]


def unproven(cause: Cause, owner: Ref | None = None, denial: Denial | None = None) -> Suspect:
    """Return a suspect that is taken to be the root cause without a simulation."""
    return Suspect(Tier.OWN, cause, _leave_as_is, owner, denial)
