"""A bound that shows a victim to be short however the pods are placed: it needs more room than there can ever be."""

from collections.abc import Iterable, Sequence

import numpy as np

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import Shape
from schedaudit.scheduler.capacity import Room
from schedaudit.scheduler.preemption import can_preempt
from schedaudit.scheduler.state.pod_index import CLAIM, REPELS, traits
from schedaudit.scheduler.state.topology import Mask
from schedaudit.simulation.controllers.base import Actor
from schedaudit.simulation.controllers.daemon_set import DaemonSetActor
from schedaudit.simulation.controllers.job import CronJobActor
from schedaudit.simulation.core.state import World
from schedaudit.simulation.fastpath.headroom import schedule_alike
from schedaudit.simulation.triggers.base import Occasion, is_drained
from schedaudit.snapshot.workload import Workload

_MOST_PREEMPTED = 5000


def exceeds_ceiling(world: World, victim: Workload, occasion: Occasion, departed: Iterable[Pod]) -> bool:
    """`departed` are the pods that leave in `now`."""
    if occasion.trigger is Trigger.DRAIN:
        return False  # A budget may keep a pod where it is.
    with world.undo.fork():
        actor, placement = world.actor(victim), world.placement
        if occasion.trigger is Trigger.RESTART and not isinstance(actor, CronJobActor):
            return False
        if occasion.closes is not None:
            placement.cordon(occasion.closes)
        elif occasion.trigger is not Trigger.NOW:
            occasion.start(world)
        pods = actor.next_pods()
        if not pods or (len(pods) > 1 and victim.obj is None):
            return False
        if occasion.closes is not None:
            _remove(_lost_with(occasion.closes, actor, pods[0]), world)
        return _exceeds(actor, pods, occasion, departed)


def _lost_with(closes: Mask, actor: Actor, pod: Pod) -> list[Pod]:
    """The pods that go with these nodes and that matter to the actor's pod on other nodes."""
    placement, shape = actor.world.placement, pod.shape
    index = placement.index
    shapes = {own.shape for own in actor.pods}
    for rule in shape.anti_affinity + shape.needs_others:
        shapes.update(other for other in index.shapes.candidates(rule.pods) if placement.selects(rule.pods, other))
    for trait in (*((REPELS, term) for term in placement.terms_matching(REPELS, shape)), *traits(shape)):
        shapes.update(index.holders.get(trait, ()) if trait[0] in (REPELS, CLAIM) else ())
    return [
        other for s in shapes for other, node in index.pods.get(s, {}).items() if closes[node] and is_drained(other)
    ]


def _remove(pods: Sequence[Pod], world: World) -> None:
    for pod in pods:
        if pod in world.placement.node_of:
            world.quotas.charge(pod.shape, -1)
            world.placement.remove(pod)


def _exceeds(actor: Actor, pods: list[Pod], occasion: Occasion, departed: Iterable[Pod]) -> bool:
    world, placement = actor.world, actor.world.placement
    shape = pods[0].shape
    staying = [pod for pod in actor.pods if pod in placement.node_of and actor.is_current(pod)]
    old = [pod for pod in actor.pods if pod in placement.node_of and not actor.is_current(pod)]
    old_counts = np.bincount([placement.node_of[pod] for pod in old], minlength=placement.nodes.size)
    surge, unavailable = actor.surge_and_unavailable()
    going = [*departed, *([] if isinstance(actor, DaemonSetActor) and surge else old)]
    if placement.has_pods_below(shape.priority) and can_preempt(world.feasibility(pods[0])):
        if len(placement.node_of) > _MOST_PREEMPTED:
            return False
        going += [pod for pod in placement.node_of if pod.shape.priority < shape.priority]
    # While they are still there, such pods can open nodes that are closed once they have gone.
    if any(placement.selects(rule.pods, pod.shape) for rule in shape.needs_others for pod in going):
        return False
    _remove(going, world)
    for pod in actor.pending:
        world.quotas.charge(pod.shape, -1)
    for nominee in list(placement.nominees):
        world.undo.drop(placement.nominees, nominee)
    if len(pods) > 1:  # A StatefulSet with claims: only what its pods have in common gives a ceiling.
        pods = [actor.draft(Shape(shape.namespace, shape.labels, actor.blueprint().spec))]
    room = Room(world.feasibility(pods[0]))
    needed = actor.wanted - len(staying)
    if isinstance(actor, DaemonSetActor):
        served = placement.nodes.mask(placement.node_of[pod] for pod in staying if pod in placement.node_of)
        return world.quotas.room(shape, int(np.count_nonzero(actor.eligible & room.open & ~served))) < needed
    if occasion.trigger is Trigger.ROLLOUT and not unavailable and (room.slots >= old_counts).all():
        # The last new pod must fit beside an old one, which takes just as much room.
        olds = {pod.shape for pod in old} | {actor.blueprint().shape()}
        needed += not room.skews and all(schedule_alike(other, shape, world) for other in olds)
    # Others' pods that are lost with their nodes free quota too.
    return (room.at_most() if occasion.closes is not None else world.quotas.room(shape, room.at_most())) < needed
