"""A journal records one run: each action with the pods that it moved, and what was lost on the way."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from schedaudit.api.scenario_result import ActionKind, Move, ReplayAction, ReplayNode
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.node import ZONE
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.workloads.cron_job import CronJob
from schedaudit.cluster.workloads.job import Job
from schedaudit.scenario.player import Player
from schedaudit.scenario.state import Observer
from schedaudit.simulation.core.state import SimulationState
from schedaudit.text import listing

_ACTIONS_WITH_MOVES = 150
"""Only this many of the first actions, and as many of the last, keep their moves."""
_MOST_MOVES = 100
_MOST_SHORT = 20
_SUMMARIES: dict[ActionKind, tuple[str, str]] = {
    "start": ("the scenario starts",) * 2,
    "add": ("{} joins", "{} join"),
    "autoscale": ("an autoscaler adds {}",) * 2,
    "cordon": ("{} is cordoned", "{} are cordoned"),
    "drain": ("{} is drained", "{} are drained"),
    "force": ("the pods left on {} are deleted by force",) * 2,
    "delete": ("{} is deleted", "{} are deleted"),
    "fail": ("{} becomes unreachable", "{} become unreachable"),
    "scale": ("the workloads are scaled",) * 2,
    "apply": ("the manifests are applied",) * 2,
    "skip": ("{} is skipped", "{} are skipped"),
}


@dataclass
class Entry:
    step: int
    kind: ActionKind
    nodes: list[str]
    moves: list[tuple[Ref, str, str]] = field(default_factory=list)
    """Each move has a workload, the node that its pod has left, and the node that its replacement has got."""
    moved: int = 0
    pods: dict[str, int] = field(default_factory=dict)
    short: dict[Ref, int] = field(default_factory=dict)
    is_stop: bool = False

    @property
    def summary(self) -> str:
        return _SUMMARIES[self.kind][len(self.nodes) > 1].format(listing(self.nodes))

    def to_action(self) -> ReplayAction:
        moves = [Move(workload=ref.seen_from(""), source=source, target=target) for ref, source, target in self.moves]
        return ReplayAction(
            step=self.step + 1,
            kind=self.kind,
            nodes=self.nodes,
            summary=self.summary,
            moves=moves,
            more_moves=self.moved - len(moves),
            pods=self.pods,
            short={ref.seen_from(""): missing for ref, missing in self.short.items()},
            is_stop=self.is_stop,
        )


class Journal(Observer):
    """It holds no reference to a state once the run has ended, so that many can be kept."""

    def __init__(self) -> None:
        self.nodes: dict[str, ReplayNode] = {}
        self.entries: list[Entry] = []
        self.outages: dict[Ref, tuple[int, str]] = {}
        """These workloads, which want this many pods, had none after this action."""
        self.lost_pods: dict[Ref, str] = {}
        self.deleted_data: dict[Ref, tuple[int, list[str]]] = {}
        self.returning: dict[Ref, str] = {}
        """A pod of each of these workloads was placed on this node while it was drained."""
        self.is_after_stop = False
        self.cause = ""
        """This is the scenario's own last action, to which autoscalers may have responded since."""
        self._latest = Entry(0, "start", [])
        self._player: Player | None = None
        self._first_step = 0
        self._left: dict[Ref, deque[str]] = {}
        """The pods that have left these nodes have not been replaced yet."""
        self._changed: set[int] = set()

    def follow(self, player: "Player | None", step: int = 0) -> None:
        self._player, self._first_step = player, step
        if player:
            player.cluster.state.observer = self
            placement = player.cluster.placement
            for number in np.flatnonzero(placement.present).tolist() if not self.nodes else ():
                self._note_node(number, len(placement.residents[number]))

    @property
    def _state(self) -> SimulationState:
        assert self._player is not None
        return self._player.cluster.state

    @property
    def step(self) -> int:
        stage = self._player and self._player.stage
        return stage.step if stage else self._first_step

    def _note_node(self, number: int, pods: int | None) -> None:
        node = self._state.placement.nodes.nodes[number]
        self.nodes.setdefault(node.name, ReplayNode(name=node.name, zone=node.labels.get(ZONE, ""), pods=pods))

    def acted(self, kind: ActionKind, nodes: Sequence[int] = ()) -> None:
        self._count_pods()
        names = self._state.placement.nodes.names
        self._latest = Entry(self.step, kind, [names[node] for node in nodes], short=self._latest.short)
        self.cause = self.cause if kind == "autoscale" else self._latest.summary
        if self.is_after_stop:
            return
        for node in nodes if kind in ("add", "autoscale") else ():
            self._note_node(node, None)
        self._changed.update(nodes)
        self.entries.append(self._latest)
        if len(self.entries) > 2 * _ACTIONS_WITH_MOVES:
            self.entries[-_ACTIONS_WITH_MOVES - 1].moves = []

    def placed(self, pod: Pod, node: int) -> None:
        self._changed.add(node)
        workload, rotation = self._state.workloads.of(pod), self._player and self._player.rotation
        if workload and not workload.is_daemon:
            name, left = self._state.placement.nodes.names[node], self._left.get(workload.ref)
            self._note_move(workload.ref, left.popleft() if left else "", name)
            if rotation and rotation.stage.procedure.repeats_drain and node in rotation.draining:
                self.returning.setdefault(workload.ref, name)

    def _note_move(self, workload: Ref, source: str, target: str) -> None:
        self._latest.moved += 1
        if len(self._latest.moves) < _MOST_MOVES:
            self._latest.moves.append((workload, source, target))

    def removed(self, pod: Pod, node: int) -> None:
        self._changed.add(node)
        state = self._state
        workload, name = state.workloads.of(pod), state.placement.nodes.names[node]
        if workload is None or workload.is_daemon:
            return
        ref, model = workload.ref, state.model(workload)
        if pod.owner is None:
            self.lost_pods[ref] = name
            self._note_move(ref, name, "")
        else:
            self._left.setdefault(ref, deque()).append(name)
        is_real = not (self.is_after_stop and self._latest.kind == "force")
        if is_real and model.wanted and len(model.pods) == len(model.pending) and not workload.is_like(Job, CronJob):
            self.outages.setdefault(ref, (model.wanted, self.cause))
        if pod.uid and (volumes := [each.name for each in pod.shape.spec.volumes if each.empty_dir]):
            self.deleted_data[ref] = self.deleted_data.get(ref, (0,))[0] + 1, volumes

    def rested(self, short: Mapping[Ref, int]) -> None:
        self._latest.short = dict(islice(short.items(), _MOST_SHORT))
        self._count_pods()

    def _count_pods(self) -> None:
        placement = self._state.placement
        self._latest.pods |= {
            placement.nodes.names[node]: len(placement.residents[node]) for node in sorted(self._changed)
        }
        self._changed.clear()

    def note_stop(self, ends_the_scenario: bool) -> None:
        """Mark the last action, unless an earlier one has been marked."""
        if self.entries and not any(entry.is_stop for entry in self.entries):
            self.entries[-1].is_stop = True
        self.is_after_stop |= ends_the_scenario

    def order_in(self, step: int | None = None) -> list[str]:
        """List the nodes that one step, or any, has drained."""
        drains = (entry for entry in self.entries if entry.kind == "drain" and step in (None, entry.step))
        return [name for entry in drains for name in entry.nodes]
