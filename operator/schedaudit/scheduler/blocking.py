"""Which pods can be behind a refusal, told from their shape alone."""

from collections.abc import Iterable, Iterator

from schedaudit.cluster.pod_shape import PodShape
from schedaudit.scheduler.filters.base import Cause, Refusal
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.pod_index import PORT, REPELS, VOLUMES

LASTING = (
    Cause.CORDON,
    Cause.NODE_NAME,
    Cause.TAINT,
    Cause.SELECTOR,
    Cause.CLAIM,
    Cause.VOLUME_LOCATION,
    Cause.TOPOLOGY_KEY,
)
"""The causes that no pod's coming or going changes."""


def may_be_behind(refusal: Refusal, shape: PodShape, placement: Placement) -> bool:
    """False only where the coming or going of a pod of this shape cannot lift the refusal."""
    cause, subject = refusal.cause, refusal.subject
    if cause is Cause.EXISTING_ANTI_AFFINITY:
        return subject in shape.anti_affinity
    if cause in (Cause.ANTI_AFFINITY, Cause.AFFINITY, Cause.SPREAD):
        return placement.selects(subject.spread.pods if cause is Cause.SPREAD else subject.pods, shape)
    if cause is Cause.PORT:
        return any(subject.clashes(port) for port in shape.demands.ports)
    if cause in (Cause.EXCLUSIVE_VOLUME, Cause.ATTACH_LIMIT):
        return shape.demands.has_volumes
    return cause is Cause.RESOURCES


def shapes_behind(refusal: Refusal, placement: Placement) -> Iterator[PodShape]:
    """The bound shapes that `may_be_behind` a refusal whose cause is not room."""
    cause, subject, index = refusal.cause, refusal.subject, placement.index
    candidates: Iterable[PodShape] = ()
    if cause in (Cause.ANTI_AFFINITY, Cause.AFFINITY, Cause.SPREAD):
        candidates = index.shapes.candidates(subject.spread.pods if cause is Cause.SPREAD else subject.pods)
    elif cause in (Cause.EXISTING_ANTI_AFFINITY, Cause.PORT):
        candidates = index.holders.get(
            (REPELS, subject) if cause is Cause.EXISTING_ANTI_AFFINITY else (PORT, subject[:2]), ()
        )
    elif cause not in LASTING:
        candidates = (shape for inline in (False, True) for shape in index.holders.get((VOLUMES, inline), ()))
    return (shape for shape in candidates if may_be_behind(refusal, shape, placement))


def is_local(refusal: Refusal, placement: Placement) -> bool:
    """Whether what happens on one node can change the refusal on that node only."""
    if refusal.cause in (Cause.ANTI_AFFINITY, Cause.EXISTING_ANTI_AFFINITY):
        return placement.nodes.topology(refusal.subject.topology_key).is_per_node
    return refusal.cause not in (Cause.SPREAD, Cause.AFFINITY, Cause.EXCLUSIVE_VOLUME)


def is_repulsion_by_node(refusal: Refusal, placement: Placement) -> bool:
    """Such a refusal lasts on a node for as long as any pod there holds its term."""
    return refusal.cause is Cause.EXISTING_ANTI_AFFINITY and is_local(refusal, placement)
