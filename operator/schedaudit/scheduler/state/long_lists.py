"""A pod may have thousands of host ports or terms. This module picks the few that decide which nodes refuse it."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Generic, TypeVar
from weakref import WeakKeyDictionary

from schedaudit.cluster.affinity_terms import Term
from schedaudit.cluster.namespace_objects import Namespace
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.memo import Memo
from schedaudit.scheduler.state.pod_index import ALWAYS_KEPT, TermIndex

if TYPE_CHECKING:
    from schedaudit.scheduler.state.placement import Placement

MANY_TERMS = 32
"""A list of more terms than this is shortened in the relation graph, and reported as one cause."""
_LISTS_REMEMBERED = 256
_SHAPES_PER_WORK = 8
_T = TypeVar("_T", bound=Hashable)
_Find = Callable[[PodShape], Iterable[_T]]


def one_of_each(entries: Sequence[_T], effect: Callable[[_T], Hashable]) -> Sequence[_T]:
    """Leave out the later entries that have the same effect as an earlier one."""
    if len(entries) <= ALWAYS_KEPT:
        return entries
    first: dict[Hashable, _T] = {}
    return [e for n, e in enumerate(entries) if first.setdefault(effect(e), e) is e or n < ALWAYS_KEPT]


class _Conflicts(Generic[_T]):
    """This remembers which entries of one list are the first to conflict with each shape."""

    def __init__(self, find: _Find[_T]) -> None:
        self._find = find
        self._known: WeakKeyDictionary[PodShape, tuple[_T, ...]] = WeakKeyDictionary()

    def with_shape(self, shape: PodShape) -> tuple[_T, ...]:
        known = self._known.get(shape)
        if known is None:
            known = self._known[shape] = tuple(self._find(shape))
        return known


def first_in_conflict(
    entries: Sequence[_T], shapes: Sequence[PodShape], prepare: Callable[[], _Find[_T]], placement: "Placement"
) -> list[_T]:
    """Return the entries that a function finds for any of these shapes. `prepare` builds it once for each list."""
    lists = placement.memo.get(_Conflicts, lambda: Memo(_LISTS_REMEMBERED), placement.snapshot.table(Namespace))
    conflicts = lists.get(id(entries), lambda: _Conflicts(prepare()), entries)
    placement.work += len(shapes) // _SHAPES_PER_WORK
    return [entry for shape in shapes for entry in conflicts.with_shape(shape)]


def first_terms_selecting(terms: Sequence[Term], shapes: Sequence[PodShape], placement: "Placement") -> list[Term]:
    """For each shape and topology key, return the first of these terms that selects the shape."""

    def prepare() -> _Find[Term]:
        by_key: dict[str, TermIndex] = {}
        for term in terms:
            by_key.setdefault(term.topology_key, TermIndex()).add(term)
        return lambda shape: filter(None, (each.first_matching(shape, placement.selects) for each in by_key.values()))

    return first_in_conflict(terms, shapes, prepare, placement)


def all_select(terms: Sequence[Term], shape: PodShape, placement: "Placement") -> bool:
    def first_refusing(other: PodShape) -> Iterable[Term]:
        return islice((term for term in terms if not placement.selects(term.pods, other)), 1)

    is_long = len(terms) > ALWAYS_KEPT
    return not any(
        first_in_conflict(terms, [shape], lambda: first_refusing, placement) if is_long else first_refusing(shape)
    )


def deciding_anti_affinity(shape: PodShape, placement: "Placement") -> Iterable[Term]:
    """Of a long list, keep the terms that are the first to select the pod itself or a bound pod."""
    terms = shape.anti_affinity
    if len(terms) <= ALWAYS_KEPT:
        return terms
    bound = placement.index.shapes.within(namespaces_of_terms(shape))
    return in_written_order(terms, first_terms_selecting(terms, [shape, *bound], placement), shape)


def namespaces_of_terms(shape: PodShape) -> set[str | None]:
    """Return the namespaces in which the shape's required anti-affinity selects pods. None stands for any."""

    def find() -> set[str | None]:
        selectors = (term.pods for term in shape.anti_affinity)
        return {name for pods in selectors for name in (pods.namespaces if pods.namespace_labels is None else [None])}

    return shape.demands.memo.get((namespaces_of_terms, shape.namespace), find)


def in_written_order(entries: Sequence[_T], chosen: Iterable[_T], shape: PodShape) -> list[_T]:
    """Return the first entry of one of the shape's lists with the chosen ones, whatever order pods arrived in."""
    positions = shape.demands.memo.get(id(entries), lambda: {e: n for n, e in reversed(list(enumerate(entries)))})
    return sorted({entries[0], *chosen}, key=positions.__getitem__)
