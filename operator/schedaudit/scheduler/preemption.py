"""Which pods of lower priority the scheduler would evict to make room, and on which node."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from schedaudit.cluster.namespace_objects import PodDisruptionBudget
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.scheduler.filtering import Feasibility
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.preemption_check import PreemptionCheck
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Mask
from schedaudit.snapshot.snapshot import Scope

_NOT_STARTED = "~"  # Sorts after every time, as upstream's "now" does.


@dataclass
class PreemptionCandidate:
    node: int
    evicted: list[Pod]
    """The most important first."""
    violations: int

    @property
    def harm(self) -> tuple[int, int, int, int]:
        priorities = [pod.shape.priority for pod in self.evicted]
        return self.violations, priorities[0], sum(priority + 2**31 for priority in priorities), len(priorities)

    @property
    def oldest_start(self) -> str:
        return _importance(self.evicted[0])[1]


@dataclass
class Preemption:
    candidates: list[PreemptionCandidate] = field(default_factory=list)
    failures: Counter[str] = field(default_factory=Counter)
    """Why each other node will not do."""
    ineligible: str = ""

    @property
    def best(self) -> list[PreemptionCandidate]:
        """The candidates among which upstream picks arbitrarily, by node name."""
        if not self.candidates:
            return []
        least = min(candidate.harm for candidate in self.candidates)
        tied = [candidate for candidate in self.candidates if candidate.harm == least]
        latest = max(candidate.oldest_start for candidate in tied)
        return [candidate for candidate in tied if candidate.oldest_start == latest]


def can_preempt(feasibility: Feasibility) -> bool:
    shape = feasibility.pod.shape
    allowed = feasibility.profile.preempts and shape.spec.preemption_policy != "Never"
    return allowed and feasibility.placement.has_pods_below(shape.priority)


def preempt(feasibility: Feasibility, enough: int | None = None, use_arithmetic: bool = True) -> Preemption:
    """For a pod that fits nowhere. Like upstream, the search may stop at `enough` candidates.

    With that limit, `failures` is incomplete.
    """
    pod, placement = feasibility.pod, feasibility.placement
    if pod.shape.spec.preemption_policy == "Never":
        return Preemption(ineligible="not eligible due to preemptionPolicy=Never.")
    resolvable, nominated = feasibility.resolvable(), placement.nominees.get(pod)
    if nominated is not None and resolvable[nominated]:
        leaving = [other for other in placement.residents[nominated] if other.terminating and other.preempted]
        if any(other.shape.priority < pod.shape.priority for other in leaving):
            return Preemption(ineligible="not eligible due to a terminating pod on the nominated node.")
    outcome = Preemption()
    outcome.failures["Preemption is not helpful for scheduling"] = int((~resolvable).sum())
    outcome.failures["No preemption victims found for incoming pod"] = int(resolvable.sum())
    priority = pod.shape.priority
    worth_trying = _worth_trying(feasibility, resolvable) if enough and use_arithmetic else resolvable
    for node in np.flatnonzero(worth_trying).tolist() if placement.has_pods_below(priority) else ():
        lower = [other for other in placement.residents[node] if other.shape.priority < priority]
        if lower:
            outcome.failures["No preemption victims found for incoming pod"] -= 1
            with placement.undo.fork():
                check = PreemptionCheck(feasibility, node, use_arithmetic)
                _try_node(check, sorted(lower, key=_importance), outcome)
            if enough and len(outcome.candidates) >= enough and any(not c.violations for c in outcome.candidates):
                break
    outcome.failures = +outcome.failures
    return outcome


def _worth_trying(feasibility: Feasibility, nodes: Mask) -> Mask:
    """Those on which a pod of lower priority may be behind each rule that refuses."""
    placement, priority = feasibility.placement, feasibility.pod.shape.priority
    for refusal in feasibility.refusals:
        if refusal.cause is not Cause.RESOURCES and (refusal.nodes & nodes).any():
            shapes = refusal.depends_on.bound_shapes(placement) if refusal.depends_on else ()
            lower = (shape for shape in shapes if shape.priority < priority)
            theirs = placement.nodes.mask(node for shape in lower for node in placement.index.pods[shape].values())
            nodes = nodes & (theirs | ~refusal.nodes)
    return nodes


def _importance(pod: Pod) -> tuple[int, str, str, str]:
    return -pod.shape.priority, pod.started or _NOT_STARTED, pod.shape.namespace, pod.name


def _try_node(check: PreemptionCheck, lower: list[Pod], outcome: Preemption) -> None:
    for other in lower:
        check.move(other, -1)
    if not check.fits():
        outcome.failures.update(check.reasons())
        return
    violators = _violators(lower, check.placement)
    evicted = []
    for other in sorted(lower, key=lambda other: other not in violators) if violators else lower:
        check.move(other, 1)
        if not check.fits():
            check.move(other, -1)
            evicted.append(other)
    if evicted:
        outcome.candidates.append(
            PreemptionCandidate(check.node, sorted(evicted, key=_importance), len(violators & set(evicted)))
        )


class _PdbsByShape(dict[PodShape, list[PodDisruptionBudget]]):
    """Those of one namespace that cover each shape. An empty selector, and a pod without labels, are exempt here."""

    def __init__(self, scope: Scope) -> None:
        pdbs = scope.table(PodDisruptionBudget).values()
        self._selectors = [(pdb, pdb.spec.selector.compile()) for pdb in pdbs if pdb.spec.selector]

    def __missing__(self, shape: PodShape) -> list[PodDisruptionBudget]:
        selectors = self._selectors if shape.labels else []
        found = self[shape] = [pdb for pdb, each in selectors if each.requirements and each.matches(shape.labels)]
        return found


def _violators(pods: list[Pod], placement: Placement) -> set[Pod]:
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
