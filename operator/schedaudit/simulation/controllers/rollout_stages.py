"""This module lists the sizes through which Argo Rollouts takes the new and the stable ReplicaSet."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from schedaudit.cluster.workloads.rollout import BlueGreen, Canary, CanaryScale, Rollout


class Stage(NamedTuple):
    """The controller goes on to the next stage once the new ReplicaSet has this many available pods."""

    new: int
    stable: int
    step: int
    """This is the index of the canary step. A blue-green update has the steps 0 (preview) and 1."""
    pauses: bool = False


def stages(rollout: Rollout, replicas: int) -> list[Stage]:
    if rollout.blue_green:
        return list(_blue_green(rollout.blue_green, replicas))
    return list(_canary(rollout.canary, replicas, rollout.surge_and_unavailable(replicas)[0] > 0))


def _blue_green(strategy: BlueGreen, replicas: int) -> Iterator[Stage]:
    preview = replicas if strategy.preview_replica_count is None else strategy.preview_replica_count
    yield Stage(preview, replicas, 0, not strategy.auto_promotion_enabled)
    yield Stage(replicas, replicas, 1)
    yield Stage(replicas, 0, 1)


def _canary(canary: Canary, replicas: int, may_surge: bool) -> Iterator[Stage]:
    whole = (canary.traffic_routing and canary.traffic_routing.max_traffic_weight) or 100
    weight, scale, stable = 0, CanaryScale(), replicas

    def pods_for(share: int) -> int:
        pods = -(-replicas * min(share, whole) // whole)
        return pods and max(pods, min(canary.min_pods_per_replica_set, replicas))

    for index, step in enumerate(canary.steps):
        weight = weight if step.set_weight is None else min(step.set_weight, whole)
        scale, pauses = step.set_canary_scale or scale, step.pause is not None
        if not canary.traffic_routing:
            yield Stage(*split(replicas, Fraction(weight, whole), may_surge), index, pauses)
            continue
        new = pods_for(weight if scale.weight is None else scale.weight) if scale.replicas is None else scale.replicas
        if canary.dynamic_stable_scale:  # The stable pods go only after the traffic has moved to the new ones.
            yield Stage(new, stable, index)
            stable = pods_for(whole - weight)
        yield Stage(new, stable, index, pauses)
    if canary.traffic_routing:
        yield Stage(replicas, stable, len(canary.steps))
    yield Stage(replicas, 0, len(canary.steps))


def split(replicas: int, share: Fraction, may_surge: bool) -> tuple[int, int]:
    """Return the numbers of new and stable pods whose ratio is nearest to a canary's share of the traffic."""
    if not replicas:
        return 0, 0
    exact = replicas * share
    up, down = -(-exact // 1), exact // 1
    may_be_one_sided = share in (0, 1) or (replicas == 1 and not may_surge)
    options = []
    for total in (replicas, replicas + 1)[: 1 + may_surge]:
        is_tied = (total * share).denominator == 2
        options += [(up, total)] if up < total or may_be_one_sided else []
        options += [(down, total)] if not is_tied and (down or may_be_one_sided) else []
    new, total = min(options, key=lambda option: abs(Fraction(*option) - share), default=(0, replicas))
    return new, total - new
