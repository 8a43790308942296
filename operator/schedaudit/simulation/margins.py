"""How many nodes could close before each workload's own triggers might leave it short."""

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import takewhile
from typing import NamedTuple

from schedaudit.cluster.meta import Ref

NO_MARGIN = -1
_WORTH_RENEWING = 16


class _Margin(NamedTuple):
    """Each figure is the number of lost nodes at which something holds, so that none changes as nodes are lost."""

    spent_without_own: int
    """The margin is gone if others take the places of its own pods too."""
    spent: int
    half_spent: int
    ref: Ref


class _Block(NamedTuple):
    margins: list[_Margin]
    """The narrowest first."""
    half_spent: int

    @staticmethod
    def of(margins: Iterable[_Margin]) -> "_Block":
        ordered = sorted(margins)
        return _Block(ordered, min((margin.half_spent for margin in ordered), default=sys.maxsize))


class Margins(NamedTuple):
    """Held by namespace, so that a change costs what it touches."""

    namespaces: Mapping[str, _Block] = {}
    lost: int = 0
    """How many nodes may have closed since the last whole audit."""

    def narrower_than(self, nodes: int, without_own: bool) -> Iterator[Ref]:
        limit = self.lost + nodes
        for namespace in self.namespaces.values():
            for margin in takewhile(lambda margin: margin.spent_without_own < limit, namespace.margins):
                if without_own or margin.spent < limit:
                    yield margin.ref

    def half_spent(self) -> Iterator[Ref]:
        """Pods that move open as many nodes as they close, so judging these again widens their margins."""
        for namespace in self.namespaces.values():
            if namespace.half_spent < self.lost:
                yield from (margin.ref for margin in namespace.margins if margin.half_spent < self.lost)

    def updated(self, measured: Mapping[Ref, tuple[int, int]], rejudged: Collection[Ref], lost: int) -> "Margins":
        """`measured` gives some of the `rejudged` their margin and number of pods. The others lose `lost` nodes."""
        total = self.lost + lost
        touched: dict[str, list[_Margin]] = {ref.namespace: [] for ref in (*rejudged, *measured)}
        for name in touched.keys() & self.namespaces.keys():
            kept = self.namespaces[name].margins
            touched[name] += (margin for margin in kept if margin.ref not in rejudged and margin.ref not in measured)
        for ref, (nodes, pods) in measured.items():
            half_spent = total + nodes // 2 if nodes >= _WORTH_RENEWING else sys.maxsize
            touched[ref.namespace].append(_Margin(total + nodes - pods, total + nodes, half_spent, ref))
        namespaces = {**self.namespaces, **{name: _Block.of(margins) for name, margins in touched.items()}}
        return Margins({name: each for name, each in namespaces.items() if each.margins}, total)
