"""Whether new nodes would end a shortage, and how many it takes."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from schedaudit.cluster import karpenter
from schedaudit.cluster.blueprint import Blueprint
from schedaudit.cluster.controllers import DaemonSet
from schedaudit.cluster.meta import Metadata
from schedaudit.cluster.node import HOSTNAME, ZONE, Node
from schedaudit.cluster.node_groups import NodeGroup, pool_headroom
from schedaudit.cluster.pod import Pod
from schedaudit.rehearsal.actors.daemon_set import DaemonSetActor
from schedaudit.rehearsal.moves import settle
from schedaudit.rehearsal.queue import Queue
from schedaudit.rehearsal.room import Room
from schedaudit.rehearsal.shortage import Shortage
from schedaudit.rehearsal.trigger import Trigger
from schedaudit.rehearsal.world import World

_MOST_REHEARSED = 24
"""Beyond so many new nodes, the rest is worked out from what each has cured."""


class Cure(NamedTuple):
    nodes: int
    group: NodeGroup
    shape: Node
    """The group and shape of which most are added."""


class _Option(NamedTuple):
    group: NodeGroup
    shape: Node
    headroom: int | None


def cure(shortage: Shortage, groups: Sequence[NodeGroup]) -> Cure | None:
    """Like an autoscaler, add a node only if a waiting pod would fit on it."""
    actor, world = shortage.actor, shortage.actor.world
    if shortage.denial or isinstance(actor, DaemonSetActor) or not groups:
        return None
    added: list[_Option] = []
    with world.undo.fork():
        world.undo.assign(world, "cast", frozenset([actor.workload.ref]))
        lost = _lost_zones(shortage)
        left: Shortage | None = shortage
        while left and not left.denial and len(added) < _MOST_REHEARSED:
            option = _best_option(left.pod, groups, added, lost, world)
            if option is None:
                return None
            added.append(option)
            _join(world, [option.shape])
            world.undo.assign(world, "queue", Queue(world.placement))
            for pod in sorted(actor.pending, key=lambda pod: (pod.created, pod.name)):
                world.queue.push(pod)
            settle(world)
            left = Shortage.of(actor, shortage.occasion)
        count = len(added) + (_further_nodes(shortage, left, added, groups, world) if left else 0)
    if count < len(added):
        return None
    most = Counter(option.group for option in added).most_common(1)[0][0]
    return Cure(count, most, next(option.shape for option in added if option.group is most))


def _further_nodes(
    start: Shortage, left: Shortage, added: list[_Option], groups: Sequence[NodeGroup], world: World
) -> int:
    """Negative where there can never be enough."""
    cured = start.missing - left.missing
    if (
        left.denial
        or cured <= 0
        or world.quotas.room(left.pod.shape, left.missing) + len(left.actor.pending) < left.missing
    ):
        return -1
    further = -(-left.missing * len(added) // cured)
    usable = {option.group: option.shape for option in added}
    for group in groups:
        if group not in usable and (option := _best_option(left.pod, [group], added, set(), world)):
            usable[group] = option.shape
    rooms = [
        pool_headroom(group, shape, [o.shape for o in added if o.group is group]) for group, shape in usable.items()
    ]
    return further if None in rooms or sum(room or 0 for room in rooms) >= further else -1


def _lost_zones(shortage: Shortage) -> set[str | None]:
    closes = shortage.occasion.closes
    if shortage.occasion.trigger is not Trigger.ZONE_LOSS or closes is None:
        return set()
    return {shortage.actor.world.placement.nodes.topology(ZONE).value_at(int(closes.argmax()))}


def _best_option(
    pod: Pod, groups: Sequence[NodeGroup], added: list[_Option], lost: set[str | None], world: World
) -> _Option | None:
    nodes = world.placement.nodes
    options = []
    for group in groups:
        own = [option.shape for option in added if option.group is group]
        to_measure = (
            karpenter.nodes_for(group.pool, group.members, pod.shape, nodes.topology(ZONE).values) if group.pool else ()
        )
        for shape in (*group.shapes, *to_measure):
            headroom = pool_headroom(group, shape, own)
            if headroom != 0 and shape.labels.get(ZONE) not in lost:
                options.append(_Option(group, shape, headroom))
    if not options:
        return None
    with world.undo.fork():
        _join(world, [option.shape for option in options])
        answer = world.feasibility(pod)
        slots = (Room(answer).slots * answer.feasible)[nodes.size :]
    joining = np.array([option.group.is_joining for option in options]) & (slots > 0)
    return options[int((joining if joining.any() else slots).argmax())] if slots.any() else None


def _join(world: World, shapes: Sequence[Node]) -> None:
    """Add a node of each shape, with the pods that DaemonSets would put on it."""
    placement, first = world.placement, world.placement.nodes.size
    names = [f"new-node-{first + number}" for number in range(len(shapes))]
    placement.add_nodes(
        [
            replace(s, metadata=Metadata(name, labels={HOSTNAME: name} | s.labels))
            for name, s in zip(names, shapes, strict=True)
        ]
    )
    for daemon_set in world.snapshot.every(DaemonSet):
        workload = world.workloads.get(daemon_set.ref)
        if workload and not daemon_set.template.spec.node_name:
            shape, nodes = Blueprint.of(workload, world.snapshot).shape(), placement.nodes
            barred = nodes.excluded_by(shape.demands.node_rule) | nodes.untolerated(shape.spec.tolerations)
            for node in (first + np.flatnonzero(~barred[first:])).tolist():
                placement.add(Pod(f"{daemon_set.name}-{nodes.names[node]}", shape, workload.owner), node)
