"""PodDisruptionBudgets, as the eviction API applies them in a drain."""

from schedaudit.cluster.affinity_terms import PodSelector
from schedaudit.cluster.namespace_objects import PodDisruptionBudget
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import Shape
from schedaudit.cluster.workload_kinds import resolve
from schedaudit.simulation.core.state import World
from schedaudit.snapshot.snapshot import Scope


def budgets_in(scope: Scope) -> list[tuple[PodDisruptionBudget, PodSelector]]:
    def compile_all() -> list[tuple[PodDisruptionBudget, PodSelector]]:
        budgets = [budget for _, budget in sorted(scope.table(PodDisruptionBudget).items())]
        return [
            (b, PodSelector(b.spec.selector.compile(), frozenset((scope.name,)))) for b in budgets if b.spec.selector
        ]

    return scope.derived(budgets_in, compile_all)


def budgets_of(shape: Shape, world: World) -> list[tuple[PodDisruptionBudget, PodSelector]]:
    budgets = budgets_in(world.snapshot.scope(shape.namespace))
    return [(budget, pods) for budget, pods in budgets if world.placement.selects(pods, shape)]


def must_stay(budget: PodDisruptionBudget, expected: int) -> int:
    """How many of the expected pods must be healthy."""
    if budget.spec.max_unavailable is not None:
        return max(0, expected - resolve(budget.spec.max_unavailable, expected, round_up=True))
    return resolve(budget.spec.min_available or 0, expected, round_up=True)


def disruptions_allowed(budget: PodDisruptionBudget, pods: PodSelector, world: World) -> int:
    placement, spec = world.placement, budget.spec
    healthy = sum(placement.selected(pods, with_terminating=False).by_node.values())
    if isinstance(spec.min_available, int):
        return healthy - spec.min_available
    shapes = [shape for shape in placement.index.shapes.candidates(pods) if placement.selects(pods, shape)]
    owners = {world.workloads.of(pod) for shape in shapes for pod in placement.index.pods[shape]}
    expected = sum(world.peek(workload).wanted for workload in owners if workload)
    return healthy - must_stay(budget, expected)


def may_evict(pod: Pod, world: World) -> bool:
    """The API refuses outright to evict a pod that has several budgets."""
    budgets = budgets_of(pod.shape, world)
    return not budgets or (len(budgets) == 1 and disruptions_allowed(*budgets[0], world) > 0)
