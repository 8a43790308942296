"""Two states of a search have the same future if they differ only in which of several equal nodes is which."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from schedaudit.cluster.node import ZONE
from schedaudit.cluster.pod import Pod
from schedaudit.scenario.player import Player
from schedaudit.scenario.stages import Drains, Failing, Joining, Stage
from schedaudit.simulation.core.health import is_healthy


class Symmetry:
    """A unit is an old node together with its replacement, or any other node alone."""

    def __init__(self, player: Player, pods: Sequence[Pod]) -> None:
        """`pods` holds one of each kind of pod that may be scheduled."""
        self._player, self._placement = player, player.cluster.placement
        roles: dict[int, list[Hashable]] = {node: [] for node in range(self._placement.nodes.size)}
        partners: dict[int, int] = {}
        for stage in player.cluster.setting.plan.stages:
            for node, role in _roles(stage):
                roles[node].append((stage, role))
            if isinstance(stage, Drains):
                partners |= stage.new
        kinds, numbers = self._kinds(pods), dict[Hashable, int]()
        paired = {*partners, *partners.values()}
        chained = partners.keys() & set(partners.values())
        self._units: list[tuple[int, tuple[int, ...]]] = []
        for unit in (*partners.items(), *((node,) for node in roles if node not in paired)):
            kind = unit if chained.intersection(unit) else tuple((kinds[node], *roles[node]) for node in unit)
            self._units.append((numbers.setdefault(kind, len(numbers)), unit))
        self._contents: dict[tuple[int, int], int] = {}
        self._numbers: dict[Hashable, int] = {}

    def _kinds(self, pods: Sequence[Pod]) -> list[Hashable]:
        """Describe each node by all that these pods can tell about it, apart from the pods that run on it."""
        state, placement, table = self._player.cluster.state, self._placement, self._placement.nodes
        uses = [use for pod in pods for use in placement.storage.claims(pod)]
        if any(pod.shape.demands.may_use_devices for pod in pods) or any(
            use.claim and not placement.storage.is_bound(use.claim) and placement.storage.suitable_volumes(use.claim)[0]
            for use in uses
        ):
            return list(range(table.size))
        with state.undo.fork():
            state.undo.assign(placement, "absent", None)
            masks = [each.nodes for pod in pods for each in state.feasibility(pod).refusals if each.depends_on is None]
        shapes = {*(pod.shape for pod in pods), *placement.index.pods}
        keys = {ZONE, *(rule.topology_key for shape in shapes for rule in (*shape.anti_affinity, *shape.needs_others))}
        topologies = [table.topology(key) for key in sorted(keys)]
        resources = sorted({"pods", *(resource for pod in pods for resource in pod.shape.demands.requests)})
        limits = placement.storage.limits.values() if uses else ()
        columns = [
            *masks,
            table.cordoned,
            *(each.has if each.is_per_node else each.ids for each in topologies),
            *map(table.allocatable, resources),
            *(np.array([each.get(name, -1) for name in table.names]) for each in limits),
        ]
        return list(zip(*(column.tolist() for column in columns), strict=True))

    def fingerprint(self) -> Hashable:
        placement, cluster, rotation = self._placement, self._player.cluster, self._player.rotation
        signatures, present, cordoned = (
            placement.signatures.tolist(),
            placement.present.tolist(),
            placement.cordoned.tolist(),
        )
        evicting: dict[int, list[int]] = {}
        for pod, node in cluster.refused().items():
            evicting.setdefault(node, []).append(id(pod.shape))
        units = []
        for kind, unit in self._units:
            nodes = [
                (self._content(node, signatures[node]), cordoned[node], *sorted(evicting.get(node, ())))
                if present[node]
                else None
                for node in unit
            ]
            status = (kind, rotation and rotation.status(unit[0]), rotation and rotation.status(unit[-1]), *nodes)
            units.append(self._numbers.setdefault(status, len(self._numbers)))
        return tuple(sorted(units))

    def _content(self, node: int, signature: int) -> int:
        """Number the sets of pods that are alike."""
        if (node, signature) not in self._contents:
            clock = self._player.cluster.state.clock
            pods = Counter(
                (pod.shape, pod.terminating, is_healthy(pod, clock)) for pod in self._placement.residents[node]
            )
            self._contents[node, signature] = self._numbers.setdefault(frozenset(pods.items()), len(self._numbers))
        return self._contents[node, signature]


def _roles(stage: Stage) -> Iterator[tuple[int, Hashable]]:
    """Yield each node of the stage with a value that is equal only for the nodes that the stage treats alike."""
    if isinstance(stage, Drains):
        is_ordered = stage.procedure.order != "any"
        yield from ((node, position if is_ordered else None) for position, node in enumerate(stage.old))
    elif isinstance(stage, Joining):
        yield from ((node, number) for number, choice in enumerate(stage.choices) for node in choice)
    elif isinstance(stage, Failing):
        yield from ((node, None) for node in stage.nodes)
