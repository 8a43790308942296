"""An occasion is one instance of a trigger: this pod is replaced, that node is drained."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.node import ZONE
from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.capacity import Room
from schedaudit.scheduler.state.topology import Mask
from schedaudit.simulation.controllers.bare_pod import BarePodActor
from schedaudit.simulation.controllers.base import Actor
from schedaudit.simulation.controllers.deployment import DeploymentActor
from schedaudit.simulation.controllers.job import CronJobActor
from schedaudit.simulation.core.state import World
from schedaudit.snapshot.workload import Workload


@dataclass(frozen=True, eq=False)
class Occasion:
    trigger: Trigger
    description: str
    start: Callable[[World], None]
    subject: Workload | None = None
    """The workload to which it happens, unless it happens to nodes."""
    closes: Mask | None = None
    """The nodes to which it happens."""


def now(unsettled: Iterable[Workload]) -> Occasion:
    by_ref = {workload.ref: workload for workload in unsettled}
    leaving: dict[World, list[Pod]] = {}

    def start(world: World) -> None:
        if world not in leaving:
            leaving[world] = _terminating(world) + _expelled(world)
        for pod in leaving[world]:
            if pod.terminating:
                world.undo.put(world.terminating, pod, None)
            elif pod in world.placement.node_of:
                world.delete(pod)
        for ref in by_ref if world.cast is None else sorted(ref for ref in world.cast if ref in by_ref):
            world.wake(world.actor(by_ref[ref]))

    return Occasion(Trigger.NOW, "", start)


def _terminating(world: World) -> list[Pod]:
    def in_namespace(name: str) -> list[Pod]:
        return [pod for pod in world.snapshot.table(Pod, name).values() if pod.terminating]

    found = world.snapshot.gathered(_terminating, in_namespace)
    return [pod for pods in found.values() for pod in pods if pod in world.placement.node_of]


def _expelled(world: World) -> list[Pod]:
    """The pods that a NoExecute taint is about to evict. An outage's taints often pass, and evict none here."""
    placement = world.placement
    found: dict[Pod, None] = {}
    for taint, nodes in placement.nodes.tainted.items():
        for node in nodes if taint.effect == "NoExecute" and not taint.is_transient else ():
            for pod in placement.pods_on(node):
                lasting = [t for t in pod.shape.spec.tolerations if t.toleration_seconds is None]
                if not (pod.terminating or pod.is_static or taint.tolerated_by(lasting)):
                    found[pod] = None
    return list(found)


def restarts(actor: Actor) -> Iterator[Occasion]:
    workload, placement = actor.workload, actor.world.placement
    if isinstance(actor, CronJobActor):
        yield Occasion(Trigger.RESTART, "it next runs", partial(_run_again, workload), workload)
    elif not isinstance(actor, BarePodActor):
        distinct = {(pod.shape, placement.node_of[pod]): pod for pod in actor.bound() if pod in placement.node_of}
        for (_, node), pod in distinct.items():
            description = f"its pod on {placement.nodes.names[node]} is replaced"
            yield Occasion(Trigger.RESTART, description, partial(_replace, workload, pod, node), workload)


def _run_again(workload: Workload, world: World) -> None:
    actor = world.actor(workload)
    assert isinstance(actor, CronJobActor)
    actor.run_again()
    world.wake(actor)


def _replace(workload: Workload, pod: Pod, node: int, world: World) -> None:
    """In a search, `now` may have ended otherwise, and then the likest pod stands in."""
    node_of, actor = world.placement.node_of, world.actor(workload)
    bound = [other for other in ([pod] if pod in actor.pods and pod.uid else actor.bound()) if other in node_of]
    if bound:
        world.delete(min(bound, key=lambda other: (other != pod, other.shape is not pod.shape, node_of[other] != node)))


def rollout(workload: Workload) -> Occasion:
    def start(world: World) -> None:
        actor = world.actor(workload)
        actor.start_rollout()
        world.wake(actor)

    return Occasion(Trigger.ROLLOUT, "it is rolled out", start, workload)


def scale(workload: Workload, replicas: int, is_foregone: bool = False) -> Occasion:
    """`is_foregone`: its pods' slots are all that matters, so if they run out it is clear where the pods end."""

    def start(world: World) -> None:
        actor = world.actor(workload)
        if is_foregone and isinstance(actor, DeploymentActor) and world.cast is None:
            pod = actor.next_pods()[0]
            slots = Room(world.feasibility(pod)).slots
            if (
                0 < (total := int(slots.sum())) < replicas - actor.wanted
                and world.quotas.room(pod.shape, total) == total
            ):
                actor.fill(slots)
        actor.scale_to(replicas)
        world.wake(actor)

    return Occasion(Trigger.SCALE, f"it is scaled to {replicas} replicas", start, workload)


def is_drained(pod: Pod) -> bool:
    """Whether `kubectl drain --ignore-daemonsets` evicts it."""
    return not (pod.terminating or pod.is_static or (pod.owner and pod.owner.kind == "DaemonSet"))


def drained_pods(world: World, node: int) -> list[Pod]:
    return list(filter(is_drained, world.placement.pods_on(node)))


def drain(world: World, node: int) -> Occasion:
    closes = world.placement.nodes.mask([node])

    def start(world: World) -> None:
        world.placement.cordon(closes)
        world.undo.assign(world, "to_evict", tuple(drained_pods(world, node)))

    return Occasion(Trigger.DRAIN, f"{world.placement.nodes.names[node]} is drained", start, closes=closes)


def zone_losses(world: World) -> Iterator[Occasion]:
    zones = world.placement.nodes.topology(ZONE)
    for number, zone in sorted(enumerate(zones.values), key=lambda pair: pair[1]) if zones.size > 1 else ():
        closes = zones.ids == number
        yield Occasion(Trigger.ZONE_LOSS, f"the zone {zone} is lost", partial(_lose, closes), closes=closes)


def _lose(closes: Mask, world: World) -> None:
    world.placement.cordon(closes)
    for node in np.flatnonzero(closes).tolist():
        world.lose(drained_pods(world, node))
    world.finish(world.terminating)
    world.queue.retry_all()
