"""This module runs the filter plugins, to find which nodes accept a pod and why the others do not."""

from collections import Counter
from contextlib import nullcontext
from itertools import filterfalse

import numpy as np
from msgspec.structs import replace

from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.filters.base import Cause, Obstacle, Refusal, Stage
from schedaudit.scheduler.filters.dependency import Dependency
from schedaudit.scheduler.filters.node_name import NodeName
from schedaudit.scheduler.profiles import Profile
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Mask

# These estimates are in the units of `Placement.work`, and include what usually follows a run.
_WORK_OF_A_RUN, _WORK_OF_A_NODE, _NODES_PER_WORK = 25, 4, 200
_NODE_NAME = NodeName({})


class Feasibility:
    """This holds the filters' results for one pod. Ask for its obstacles before the placement changes."""

    def __init__(self, pod: Pod, placement: Placement, profile: Profile, refusals: list[Refusal]) -> None:
        self.pod = pod
        self.placement = placement
        self.profile = profile
        self.refusals = refusals
        self.feasible: Mask = ~placement.nodes.union([refusal.nodes for refusal in refusals])

    @staticmethod
    def of(pod: Pod, placement: Placement, profile: Profile) -> "Feasibility":
        refusals = _run(pod, placement, profile)
        for node in sorted(set(placement.nominees.values())) if placement.nominees else ():
            refusals = _with_nominees(pod, placement, profile, node, refusals)
        return Feasibility(pod, placement, profile, refusals)

    @staticmethod
    def on(node: int, pod: Pod, placement: Placement, profile: Profile) -> "Feasibility":
        """Return a result that is valid for this node only, which is cheaper if many nodes have nominated pods."""
        refusals = _with_nominees(pod, placement, profile, node, _run(pod, placement, profile))
        return Feasibility(pod, placement, profile, refusals)

    @property
    def rejection(self) -> Refusal | None:
        return next((refusal for refusal in self.refusals if refusal.stage is Stage.REJECT), None)

    @property
    def dependencies(self) -> list[tuple[Dependency, Mask]]:
        """These are the refusals that other pods can change, apart from those for lack of resources."""
        return [(r.depends_on, r.nodes) for r in self.refusals if r.depends_on and r.cause is not Cause.RESOURCES]

    def reported(self) -> list[tuple[Refusal, Mask]]:
        """Return the refusals that kube-scheduler reports: for each node, those of the first plugin that fails."""
        reported = []
        open_nodes = before_plugin = self.placement.present
        plugin = None
        said: dict[str, Mask] = {}
        of_plugins = (refusal for refusal in self.refusals if refusal.cause is not Cause.ABSENT)
        for refusal in sorted(of_plugins, key=lambda r: (r.stage, self.profile.filters.index(r.plugin))):
            if refusal.plugin is not plugin:
                plugin, before_plugin = refusal.plugin, open_nodes
            nodes = refusal.nodes & open_nodes
            if refusal.plugin.reports_every_reason and refusal.stage is Stage.FILTER:
                earlier = said.get(refusal.reason, self.placement.nodes.nowhere)
                nodes = refusal.nodes & before_plugin & ~earlier
                said[refusal.reason] = earlier | nodes
            if nodes.any():
                reported.append((refusal, nodes))
                open_nodes = open_nodes & ~nodes
            if refusal.stage is Stage.REJECT:
                break
        return reported

    def reasons(self, among: Mask | None = None) -> Counter[str]:
        counts: Counter[str] = Counter()
        for refusal, nodes in self.reported():
            numbers = np.flatnonzero(nodes if among is None else nodes & among)
            if refusal.reason_at:
                counts.update(map(refusal.reason_at, numbers.tolist()))
            elif len(numbers):
                counts[refusal.reason] += len(numbers)
        return counts

    def resolvable(self) -> Mask:
        """Return the refusing nodes on which kube-scheduler would try preemption."""
        nodes = ~self.feasible & self.placement.present
        for refusal, reported in self.reported():
            if refusal.unresolvable:
                nodes = nodes & ~(reported & refusal.unresolvable() if callable(refusal.unresolvable) else reported)
        return nodes

    def obstacles(self, refusal: Refusal, node: int) -> list[Obstacle]:
        placement = self.placement
        with placement.undo.fork() if placement.nominees else nullcontext():
            _assume_nominees(self.pod, placement, node)
            found = list(refusal.plugin.obstacles(self.pod, placement, refusal, node))
        placement.work += _WORK_OF_A_NODE + len(found) // 2
        return found


def _run(pod: Pod, placement: Placement, profile: Profile) -> list[Refusal]:
    refusals = [
        refusal
        for plugin in profile.filters
        for refusal in plugin.refusals(pod, placement)
        if not plugin.is_pre_filter_only or refusal.stage is not Stage.FILTER
    ]
    shape = pod.shape
    entries = len(refusals) + len(shape.affinity) // 4 + 3 * len(shape.spec.volumes) * shape.demands.has_volumes
    placement.work += _WORK_OF_A_RUN + entries + placement.nodes.size // _NODES_PER_WORK
    refusals = list(filterfalse(placement.ignores, refusals)) if placement.ignores else refusals
    if placement.absent is not None:
        present = placement.present
        for refusal in refusals:
            refusal.nodes = refusal.nodes & present
        refusals.append(_NODE_NAME.static_refusal(Cause.ABSENT, "", placement.absent))
    for error in (each for each in refusals if each.is_error) if shape.demands.may_use_devices else ():
        if (error.nodes & ~placement.nodes.union(each.nodes for each in refusals if each is not error)).any():
            error.nodes, error.stage = placement.nodes.everywhere, Stage.REJECT
    return refusals


def _assume_nominees(pod: Pod, placement: Placement, node: int) -> bool:
    """Add the node's nominated pods of at least this pod's priority, and return whether there are any."""
    ahead = [
        nominee
        for nominee, nominated in placement.nominees.items()
        if nominated == node and nominee != pod and nominee.shape.priority >= pod.shape.priority
    ]
    for nominee in ahead:
        placement.assume(nominee, node, 1)
    return bool(ahead)


def _with_nominees(
    pod: Pod, placement: Placement, profile: Profile, node: int, without: list[Refusal]
) -> list[Refusal]:
    """Filter the node again with its nominated pods. It must pass both ways, and the first failure is reported."""
    if not placement.nominees:
        return without
    with placement.undo.fork():
        if not _assume_nominees(pod, placement, node):
            return without
        failed = [refusal for refusal in _run(pod, placement, profile) if refusal.nodes[node]]
    if not failed or any(refusal.stage is Stage.REJECT for refusal in without):
        return without
    here = placement.nodes.mask([node])
    return [replace(r, nodes=r.nodes & ~here) for r in without] + [replace(r, nodes=here) for r in failed]
