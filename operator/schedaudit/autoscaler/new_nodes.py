"""This module chooses the next node to add for a Pending pod, and adds it to a simulation."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from schedaudit.apiserver.admitted_pod import AdmittedPod
from schedaudit.autoscaler.group import NodeGroup
from schedaudit.autoscaler.provisioner import UNKNOWN_VALUE, Need
from schedaudit.cluster.meta import Metadata
from schedaudit.cluster.node import HOSTNAME, ZONE, Node
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.selectors import Requirement
from schedaudit.cluster.workloads import WORKLOAD_KINDS
from schedaudit.cluster.workloads.daemon_set import DaemonSet
from schedaudit.scheduler.capacity import Capacity
from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.state.node_table import NodeTable
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Counts
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.snapshot import Scope, Snapshot
from schedaudit.snapshot.workload import Workload

_DAEMON_RESOURCES = ("cpu", "memory", "ephemeral-storage")


class Option(NamedTuple):
    group: NodeGroup
    template: Node
    headroom: int | None
    is_chosen_for_pod: bool
    """This is true if a provisioner made up the template, and false if it is like a known node."""
    slots: int = 0
    """One such node takes this many of the Pending pods."""


def added_to(group: NodeGroup, added: Sequence[Option]) -> list[Node]:
    return [option.template for option in added if group.counts_nodes_of(option.group)]


class NodeChooser(NamedTuple):
    state: SimulationState
    lost_zones: Collection[str]
    is_sparing: bool
    """If this is set, a group with resource limits gets only the smallest nodes, of which it can have the most."""

    def best(
        self, pod: Pod, missing: int, groups: Sequence[NodeGroup], added: Sequence[Option], beside: Pod | None = None
    ) -> Option | None:
        """Choose a node for one of `missing` such pods. It must also hold the pod that has to run `beside` it."""
        options = [option for group in groups for option in self._options(group, pod, missing, added, beside)]
        for together in _in_order_of_trial(options, pod.shape):
            slots = _slots_on([option.template for option in together], pod, self.state)
            if slots.any():
                usable = [each._replace(slots=int(n)) for each, n in zip(together, slots, strict=True) if n]
                return max(usable, key=lambda each: (each.group.is_joining, each.slots))
        return None

    def _options(
        self, group: NodeGroup, pod: Pod, missing: int, added: Sequence[Option], beside: Pod | None
    ) -> Iterator[Option]:
        known, chosen = group.templates, list[Node]()
        if group.provisioner:
            counts = [1]
            if group.has_max_size and not self.is_sparing:
                counts = sorted({1, *(missing >> halvings for halvings in range(missing.bit_length()))})
            need = self._need(pod, counts, beside)
            chosen += group.provisioner.nodes_for(need)
            if not group.provisioner.considers(need) or (self.is_sparing and group.limits):
                known = []
        own = added_to(group, added)
        for is_chosen, templates in ((False, known), (True, chosen)):
            for template in templates:
                headroom = group.headroom_for(template, own)
                if headroom != 0 and template.labels.get(ZONE) not in self.lost_zones:
                    yield Option(group, template, headroom, is_chosen)

    def _need(self, pod: Pod, counts: Sequence[int], beside: Pod | None) -> Need:
        requests, nodes = Counter(pod.shape.demands.requests), self.state.placement.nodes
        requests.update(beside.shape.demands.requests if beside else {})
        batches = [{resource: count * amount for resource, amount in requests.items()} for count in counts]
        daemons = partial(_daemon_requests, self.state)
        return Need(pod.shape, _volume_zones(pod, self.state), batches, lambda key: nodes.topology(key).values, daemons)


def _in_order_of_trial(options: Sequence[Option], shape: PodShape) -> Iterator[list[Option]]:
    """Yield the options that are tried together, starting with those that rest on the fewest assumptions."""
    tiers: dict[tuple[bool, ...], list[Option]] = {}
    for each in options:
        has_unknown_domain = any(value.startswith(UNKNOWN_VALUE) for value in each.template.labels.values())
        is_assumed = each.is_chosen_for_pod and not each.group.limits  # Under limits, the best size must compete.
        tier = bool(each.group.failure), each.group.is_unknown, has_unknown_domain, is_assumed
        tiers.setdefault(tier, []).append(each)
    for _, tier_options in sorted(tiers.items()):
        yield tier_options
        # A node that opens a domain changes the skew of the others, even if it cannot take the pod itself.
        by_domain: dict[tuple[str | None, ...], list[Option]] = {}
        for each in tier_options if shape.hard_spreads else ():
            domain = tuple(each.template.labels.get(spread.topology_key) for spread in shape.hard_spreads)
            by_domain.setdefault(domain, []).append(each)
        yield from by_domain.values() if len(by_domain) > 1 else ()


def _volume_zones(pod: Pod, state: SimulationState) -> list[Requirement]:
    """List the zone requirements of the pod's volumes."""
    storage, ties = state.placement.storage, list[Requirement]()
    for claim in filter(None, (use.claim for use in storage.claims(pod))):
        source = storage.volume_of(claim) or storage.class_of(claim)
        for term in source.node_selector.node_selector_terms[:1] if source and source.node_selector else ():
            ties += [requirement for requirement in term.match_expressions if requirement.key.endswith("/zone")]
    return ties


def _daemon_sets(state: SimulationState) -> list[Workload]:
    kinds = (kind for kind in WORKLOAD_KINDS.values() if issubclass(kind, DaemonSet))
    found = (d for kind in kinds for d in state.snapshot.every(kind) if not d.template.spec.node_name)
    return state.memo.get(DaemonSet, lambda: [workload for d in found if (workload := state.workloads.get(d.ref))])


def _daemon_requests(state: SimulationState, template: Node) -> Mapping[str, int]:
    def total() -> Mapping[str, int]:
        table, shapes = NodeTable([template]), (AdmittedPod.of(w, state.snapshot).shape() for w in _daemon_sets(state))
        requests = sum(
            (Counter(shape.demands.requests) for shape in shapes if table.allowed_for(shape)[0]), Counter[str]()
        )
        return {resource: requests[resource] for resource in _DAEMON_RESOURCES if resource in requests}

    return state.memo.get((_daemon_requests, *template.labels.items(), template.spec.taints), total)


def join(state: SimulationState, templates: Sequence[Node], placement: Placement) -> None:
    """Add a copy of each template node to the placement, with the pods that DaemonSets would put on it."""
    first = placement.nodes.size
    placement.add_nodes([_named(template, f"new-node-{number}") for number, template in enumerate(templates, first)])
    for workload in _daemon_sets(state):
        shape, nodes, owner = AdmittedPod.of(workload, state.snapshot).shape(), placement.nodes, workload.owner
        for node in (first + np.flatnonzero(nodes.allowed_for(shape)[first:])).tolist():
            placement.add(Pod(f"{owner.name}-{nodes.names[node]}", shape, owner), node)


def _named(template: Node, name: str) -> Node:
    metadata = Metadata(name, labels={HOSTNAME: name} | template.labels, annotations=template.metadata.annotations)
    return msgspec.structs.replace(template, metadata=metadata)


def _slots_on(templates: Sequence[Node], pod: Pod, state: SimulationState) -> Counts:
    """Count how many such pods each template node would take."""
    placement, profile = state.placement, state.profiles.of(pod.shape)
    uses_other_objects = pod.shape.demands.has_volumes or pod.shape.demands.may_use_devices
    if not uses_other_objects and all(r.is_local for r in state.feasibility(pod).refusals):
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
