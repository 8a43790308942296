from collections.abc import Iterator

from schedaudit.cluster.affinity_terms import PodSelector
from schedaudit.cluster.namespace_objects import PodDisruptionBudget
from schedaudit.diagnosis.diagnosis import Culprit
from schedaudit.diagnosis.lint_context import LintContext, StaticFinding, replicas_of
from schedaudit.rules.base import Rule
from schedaudit.simulation.core.eviction import must_stay, pdbs_in
from schedaudit.snapshot.workload import Workload
from schedaudit.text import count, listing

_HANGS = "so a drain of any of its nodes hangs"


class BudgetBlocksDrain(Rule):
    name = "budget-blocks-drain"
    title = "A PodDisruptionBudget allows no eviction"
    description = (
        "A PodDisruptionBudget allows no disruption even while every pod is healthy, or two of them select one pod, "
        "which the Eviction API refuses. One that an operator owns is assumed to be deliberate."
    )
    impact = "Node upgrades hang or time out, and an autoscaler can never remove the node."
    example = "A chart sets minAvailable: 1, and is installed with one replica."
    remediation = "Add a replica, set maxUnavailable to 1, or let only one PodDisruptionBudget select each pod."

    def static_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        if context.state.placement.nodes.size == 1:
            return  # Nobody drains the only node.
        subjects = set(context.subjects)
        for namespace in sorted({workload.ref.namespace for workload in subjects}):
            yield from (found for found in _findings_in(namespace, context) if found.victim in subjects)


def _findings_in(namespace: str, context: LintContext) -> Iterator[StaticFinding]:
    over: dict[Workload, list[tuple[PodDisruptionBudget, PodSelector]]] = {}
    for pdb, pods in pdbs_in(context.state.snapshot.scope(namespace)):
        covered = {
            workload: _covered(workload, pods, context)
            for workload in filter(None, map(context.state.workloads.get, context.graph.carriers(pods)))
        }
        expected = sum(covered.values())
        allows_none = must_stay(pdb, expected) >= expected and not pdb.metadata.owner_references
        for workload in filter(covered.get, covered):
            over.setdefault(workload, []).append((pdb, pods))
            if allows_none:
                yield _allowing_none(workload, pdb, expected)
    for workload, pdbs in over.items():
        if len(pdbs) > 1:
            shape, selects = context.shape(workload), context.state.placement.selects
            overlapping = [pdb for pdb, pods in pdbs if selects(pods, shape)]
            if len(overlapping) > 1:
                yield _overlapping(workload, overlapping)


def _covered(workload: Workload, pods: PodSelector, context: LintContext) -> int:
    """Count the selected pods. A selector may match only some of a workload's pods, such as its leader."""
    replicas, shapes = replicas_of(workload), [pod.shape for pod in workload.pods]
    verdicts = {shape: context.state.placement.selects(pods, shape) for shape in set(shapes)}
    return min(replicas, sum(map(verdicts.__getitem__, shapes))) if len(set(verdicts.values())) > 1 else replicas


def _allowing_none(victim: Workload, pdb: PodDisruptionBudget, expected: int) -> StaticFinding:
    spec = pdb.spec
    field, value = (
        ("minAvailable", spec.min_available)
        if spec.max_unavailable is None
        else ("maxUnavailable", spec.max_unavailable)
    )
    setting = f"{field} {value} of {count(expected, 'pod')}"
    summary = f"the PodDisruptionBudget {pdb.name} lets no pod of {victim.ref.name} be evicted ({setting}), {_HANGS}"
    return StaticFinding(
        victim, summary, [Culprit(pdb.ref, f"spec.{field}", 0, f"{field}={value}", "allows no disruption")]
    )


def _overlapping(victim: Workload, pdbs: list[PodDisruptionBudget]) -> StaticFinding:
    names = listing(pdb.name for pdb in pdbs)
    under = f"{victim.ref.name} is selected by the PodDisruptionBudgets {names}"
    summary = f"{under}, which makes every eviction fail, {_HANGS}"
    return StaticFinding(
        victim, summary, [Culprit(b.ref, "spec.selector", 0, "", "overlaps another PodDisruptionBudget") for b in pdbs]
    )
