"""This module finds the pods of lower priority that kube-scheduler would evict for a pod, and on which node."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from schedaudit.cluster.clock import parse_time
from schedaudit.cluster.namespace_objects import PodDisruptionBudget
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Mask
from schedaudit.snapshot.snapshot import Scope

_NOT_STARTED = "~"  # This sorts after every timestamp, as kube-scheduler's "now" does.
_LATEST = 2**62
PRIORITY_OFFSET = 2**31
"""kube-scheduler adds this to each priority, so that every evicted pod adds to the cost."""


class Cost(NamedTuple):
    """kube-scheduler picks the candidate with the lowest cost, and compares the fields in this order."""

    violations: int
    top_priority: int
    priority_sum: int
    pods: int
    top_age: int
    """This is the `age_rank` of the most important evicted pod."""


def age_rank(pod: Pod) -> int:
    """Return a number that is higher for a pod that started earlier."""
    started = parse_time(pod.started) if pod.started else None
    return -int(started.timestamp()) if started else -_LATEST


@dataclass
class PreemptionCandidate:
    node: int
    evicted: list[Pod]
    """The most important pod comes first."""
    violations: int

    @property
    def cost(self) -> Cost:
        priorities = [pod.shape.priority for pod in self.evicted]
        total = sum(priority + PRIORITY_OFFSET for priority in priorities)
        return Cost(self.violations, priorities[0], total, len(priorities), age_rank(self.evicted[0]))


@dataclass
class Preemption:
    candidates: list[PreemptionCandidate] = field(default_factory=list)
    failures: Counter[str] = field(default_factory=Counter)
    """This counts the other nodes by the reason why preemption fails there."""
    ineligible: str = ""

    @property
    def best(self) -> list[PreemptionCandidate]:
        """These candidates tie, and kube-scheduler picks any of them. They are sorted by node name."""
        least = min((candidate.cost for candidate in self.candidates), default=None)
        return [candidate for candidate in self.candidates if candidate.cost == least]


def can_preempt(feasibility: Feasibility) -> bool:
    shape = feasibility.pod.shape
    allowed = feasibility.profile.preempts and shape.spec.preemption_policy != "Never"
    return allowed and feasibility.placement.has_pods_below(shape.priority)


def why_ineligible(feasibility: Feasibility, resolvable: Mask) -> str:
    """Return kube-scheduler's reason not to try preemption for the pod, or "" if it has none."""
    pod, placement = feasibility.pod, feasibility.placement
    if pod.shape.spec.preemption_policy == "Never":
        return "not eligible due to preemptionPolicy=Never."
    nominated = placement.nominees.get(pod)
    if nominated is not None and resolvable[nominated]:
        leaving = [other for other in placement.residents[nominated] if other.terminating and other.preempted]
        if any(other.shape.priority < pod.shape.priority for other in leaving):
            return "not eligible due to a terminating pod on the nominated node."
    return ""


def preempt(feasibility: Feasibility) -> Preemption:
    """Try every node for a pod that fits nowhere, and keep the reasons that kube-scheduler's message gives."""
    placement, resolvable = feasibility.placement, feasibility.resolvable()
    if reason := why_ineligible(feasibility, resolvable):
        return Preemption(ineligible=reason)
    outcome = Preemption()
    outcome.failures["Preemption is not helpful for scheduling"] = int((~resolvable).sum())
    for node in np.flatnonzero(resolvable).tolist():
        if not (lower := pods_below(feasibility.pod.shape.priority, node, placement)):
            outcome.failures["No preemption victims found for incoming pod"] += 1
            continue
        with placement.undo.fork():
            check = PreemptionCheck(feasibility, node, use_arithmetic=True)
            if not check.fits_without(lower):
                outcome.failures.update(check.reasons())
            elif candidate := _reprieve(check, lower):
                outcome.candidates.append(candidate)
    outcome.failures = +outcome.failures
    return outcome


def candidate_on(
    node: int, feasibility: Feasibility, use_arithmetic: bool, favoured: Collection[Pod] = ()
) -> PreemptionCandidate | None:
    """Choose the pods to evict from one node, or return None if no eviction makes the pod fit there.

    The `favoured` pods are put back before others of equal importance.
    """
    placement = feasibility.placement
    lower = pods_below(feasibility.pod.shape.priority, node, placement)
    if favoured:
        lower.sort(key=lambda pod: (importance(pod), pod not in favoured))
    with placement.undo.fork():
        check = PreemptionCheck(feasibility, node, use_arithmetic)
        return _reprieve(check, lower) if lower and check.fits_without(lower) else None


def pods_below(priority: int, node: int, placement: Placement) -> list[Pod]:
    """Return the node's pods of lower priority, with the most important first."""
    return sorted(
        (pod for pod in placement.residents[node] if pod.shape.priority < priority), key=_most_important_first
    )


def importance(pod: Pod) -> tuple[int, str]:
    """A more important pod sorts first. kube-scheduler has no fixed order for pods that tie."""
    return -pod.shape.priority, pod.started or _NOT_STARTED


def _most_important_first(pod: Pod) -> tuple[int, str, str, str]:
    return *importance(pod), pod.shape.namespace, pod.name


def _others_pass(feasibility: Feasibility, node: int) -> bool:
    return not any(r.nodes[node] for r in feasibility.refusals if r.cause is not Cause.RESOURCES)


class PreemptionCheck:
    """This checks a node as pods are evicted from it, by arithmetic where only resources matter. Use it in a fork."""

    def __init__(self, feasibility: Feasibility, node: int, use_arithmetic: bool) -> None:
        self._feasibility, self.node = feasibility, node
        self.placement = placement = feasibility.placement
        self._lacking = [r for r in feasibility.refusals if r.cause is Cause.RESOURCES and r.nodes[node]]
        self._spare = {r.subject[0]: int(placement.free[r.subject[0]][node]) - r.subject[1] for r in self._lacking}
        self._runs_all_filters = not use_arithmetic or node in placement.nominees.values()
        self._others_pass: bool | None = _others_pass(feasibility, node)
        """This says whether the filters accept the node apart from resources. It is None if they must run again."""
        self._dependencies = [dependency for dependency, _ in feasibility.dependencies]
        hurts = (dependency.departure_hurts for dependency in self._dependencies)
        needs_pods = any(nodes if isinstance(nodes, bool) else node in nodes for nodes in hurts)
        self._only_resources_matter = self._others_pass and not self._runs_all_filters and not needs_pods
        self._left_in_place: dict[Pod, None] = {}
        """These pods are subtracted in the arithmetic, but stay in the placement."""

    def _affects_filters(self, other: Pod) -> bool:
        # Volumes can matter without a refusal: see VolumeRestrictions._evicted_with_same_name.
        both_have_volumes = other.shape.demands.has_volumes and self._feasibility.pod.shape.demands.has_volumes
        if self._runs_all_filters or both_have_volumes:
            return True
        return any(dependency.includes(other.shape, self.placement) for dependency in self._dependencies)

    def move(self, other: Pod, sign: int) -> None:
        """Take a pod off the node (-1), or put it back (1)."""
        for resource in self._spare:
            self._spare[resource] -= sign * other.shape.demands.requests_with_pod_slot.get(resource, 0)
        if other in self._left_in_place:
            del self._left_in_place[other]
        elif sign < 0 and (self._only_resources_matter or not self._affects_filters(other)):
            self._left_in_place[other] = None
        else:
            self.placement.assume(other, self.node, sign)
            self._others_pass = None

    def fits_without(self, pods: list[Pod]) -> bool:
        """Take the pods off the node, and return whether the incoming pod then fits."""
        for other in pods:
            self.move(other, -1)
        return self.fits()

    def fits(self) -> bool:
        if self._runs_all_filters:
            return bool(self._run_filters().feasible[self.node])
        if min(self._spare.values(), default=0) < 0:
            return False
        if self._others_pass is None:
            self._others_pass = _others_pass(self._run_filters(), self.node)
        return self._others_pass

    def reasons(self) -> list[str]:
        """Return kube-scheduler's reasons why the pod does not fit."""
        if self._only_resources_matter:
            return [refusal.reason for refusal in self._lacking if self._spare[refusal.subject[0]] < 0]
        with self.placement.undo.fork():
            for other in self._left_in_place:
                self.placement.assume(other, self.node, -1)
            return list(self._run_filters().reasons(self.placement.nodes.mask([self.node])))

    def _run_filters(self) -> Feasibility:
        return Feasibility.on(self.node, self._feasibility.pod, self.placement, self._feasibility.profile)


def _reprieve(check: PreemptionCheck, lower: list[Pod]) -> PreemptionCandidate | None:
    """Put back each pod that still leaves room, starting with those that a PodDisruptionBudget protects."""
    violators = pdb_violators(lower, check.placement)
    evicted = []
    for other in sorted(lower, key=lambda other: other not in violators) if violators else lower:
        check.move(other, 1)
        if not check.fits():
            check.move(other, -1)
            evicted.append(other)
    evicted.sort(key=_most_important_first)
    return PreemptionCandidate(check.node, evicted, len(violators.intersection(evicted))) if evicted else None


class _PdbsByShape(dict[PodShape, list[PodDisruptionBudget]]):
    """This maps a shape to its PodDisruptionBudgets. Preemption ignores empty selectors and pods without labels."""

    def __init__(self, scope: Scope) -> None:
        pdbs = scope.table(PodDisruptionBudget).values()
        self._selectors = [(pdb, pdb.spec.selector.compile()) for pdb in pdbs if pdb.spec.selector]

    def __missing__(self, shape: PodShape) -> list[PodDisruptionBudget]:
        selectors = self._selectors if shape.labels else []
        found = self[shape] = [pdb for pdb, each in selectors if each.requirements and each.matches(shape.labels)]
        return found


def pdb_violators(pods: list[Pod], placement: Placement) -> set[Pod]:
    """Return the pods that would exceed a PodDisruptionBudget if all were evicted in this order."""
    spent: Counter[tuple[str, str]] = Counter()
    violators = set()
    scopes = map(placement.snapshot.scope, {pod.shape.namespace for pod in pods})
    pdbs = {scope.name: scope.memo.get(_PdbsByShape, partial(_PdbsByShape, scope)) for scope in scopes}
    for pod in pods:
        for pdb in pdbs[pod.shape.namespace][pod.shape]:
            if pod.name not in pdb.status.disrupted_pods:
                spent[pod.namespace, pdb.name] += 1
                if spent[pod.namespace, pdb.name] > pdb.status.disruptions_allowed:
                    violators.add(pod)
    return violators
