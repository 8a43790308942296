"""A workload's margin is how many nodes could close before its own triggers might leave it short."""

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import takewhile
from typing import NamedTuple

from schedaudit.cluster.meta import Ref

NO_MARGIN = -1
_WORTH_RENEWING = 16


class _Margin(NamedTuple):
    """These are thresholds on the running count of lost nodes.

    They are absolute, so they need no update as it grows.
    """

    exhausted_without_own: int
    """At this count the margin is gone, if other pods also take the places of the workload's own."""
    exhausted: int
    due_for_refresh: int
    ref: Ref


class _Block(NamedTuple):
    margins: list[_Margin]
    """The narrowest margin comes first."""
    due_for_refresh: int

    @staticmethod
    def of(margins: Iterable[_Margin]) -> "_Block":
        ordered = sorted(margins)
        return _Block(ordered, min((margin.due_for_refresh for margin in ordered), default=sys.maxsize))


class Margins(NamedTuple):
    """The margins are grouped by namespace, so that a change costs only what it touches."""

    namespaces: Mapping[str, _Block] = {}
    lost: int = 0
    """This many nodes may have closed since the last whole audit."""

    def narrower_than(self, nodes: int, without_own: bool) -> Iterator[Ref]:
        limit = self.lost + nodes
        for namespace in self.namespaces.values():
            for margin in takewhile(lambda margin: margin.exhausted_without_own < limit, namespace.margins):
                if without_own or margin.exhausted < limit:
                    yield margin.ref

    def due_for_refresh(self) -> Iterator[Ref]:
        """Yield the workloads that have used half their margin. Measuring it again usually widens it."""
        for namespace in self.namespaces.values():
            if namespace.due_for_refresh < self.lost:
                yield from (margin.ref for margin in namespace.margins if margin.due_for_refresh < self.lost)

    def updated(self, measured: Mapping[Ref, tuple[int, int]], rejudged: Collection[Ref], lost: int) -> "Margins":
        """`measured` gives some of the `rejudged` a new margin and pod count. All others lose `lost` nodes."""
        total = self.lost + lost
        touched: dict[str, list[_Margin]] = {ref.namespace: [] for ref in (*rejudged, *measured)}
        for name in touched.keys() & self.namespaces.keys():
            kept = self.namespaces[name].margins
            touched[name] += (margin for margin in kept if margin.ref not in rejudged and margin.ref not in measured)
        for ref, (nodes, pods) in measured.items():
            due_for_refresh = total + nodes // 2 if nodes >= _WORTH_RENEWING else sys.maxsize
            touched[ref.namespace].append(_Margin(total + nodes - pods, total + nodes, due_for_refresh, ref))
        namespaces = {**self.namespaces, **{name: _Block.of(margins) for name, margins in touched.items()}}
        return Margins({name: each for name, each in namespaces.items() if each.margins}, total)
