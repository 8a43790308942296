from collections.abc import Iterator

from schedaudit.cluster.node import HOSTNAME
from schedaudit.cluster.storage import PersistentVolume, StorageClass
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes import node_selector
from schedaudit.rules import phrases
from schedaudit.rules.base import Rule, is_now
from schedaudit.rules.storage.immediate_binding import binding_culprit
from schedaudit.scheduler.filters.base import Cause
from schedaudit.text import listing


class VolumeOutOfReach(Rule):
    name = "volume-out-of-reach"
    title = "The pod's volume is tied to nodes that it cannot use"
    description = "The pod's volume is in a zone, or on a node, that is gone, cordoned, tainted, full or not selected."
    impact = "The pod must run where its volume is. Free capacity and new nodes elsewhere do not help."
    example = "A broker's data is on one node's local disk, and that node is drained for an upgrade."
    remediation = "Bring back or free a node where the volume is, or move the data to a new volume."

    causes = (Cause.VOLUME_LOCATION,)
    fix_generators = (node_selector.drop_requirement,)

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        return [*super().culprits(diagnosis), *map(binding_culprit, _immediate_classes(diagnosis))]

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        name, tied = diagnosis.victim.ref.name, diagnosis.led_by(*self.causes)
        ties = {diagnosis.owner_of(obstacle).name: obstacle.label for obstacle in tied}
        reachable = diagnosis.spared_by(*self.causes)
        if len(set(ties.values())) > 1 and not reachable.any():
            places = listing(f"{volume} is tied to {where}" for volume, where in ties.items())
            return f"no node can use all of {name}'s volumes: {places}"
        if node := _deleted_node(diagnosis):
            return f"{name}'s volume {listing(ties)} is on the node {node}, and is lost with it"
        return (
            f"{name}'s volume {listing(ties)} is tied to nodes with {tied[0].label}, and "
            f"{phrases.why_refused(diagnosis, reachable)}"
        )

    def advice(self, diagnosis: Diagnosis) -> Iterator[str]:
        if is_now(diagnosis):
            yield (
                "No patch can move a volume. Restore a snapshot of it where the pod can run or, if its data can be "
                "rebuilt, delete its claim and the pod."
            )
        if node := _deleted_node(diagnosis):
            yield (
                f"Copy the data off {node} beforehand. If the application can rebuild it, delete the claim and the "
                f"pod once the node is gone."
            )
        for storage_class in _immediate_classes(diagnosis):
            yield (
                f"First replace the StorageClass {storage_class.name} with one that has "
                f"WaitForFirstConsumer, or this can recur."
            )


def _immediate_classes(diagnosis: Diagnosis) -> list[StorageClass]:
    """List the classes that chose the zones of the volumes in the way without regard to the pod."""
    snapshot = diagnosis.state.snapshot
    volumes = (
        snapshot.table(PersistentVolume).get(diagnosis.owner_of(each).name)
        for each in diagnosis.led_by(Cause.VOLUME_LOCATION)
    )
    classes = map(snapshot.table(StorageClass).get, sorted({volume.class_name for volume in volumes if volume}))
    return [each for each in classes if each and each.provisions and not each.waits_for_consumer]


def _deleted_node(diagnosis: Diagnosis) -> str:
    """Return the one node to which a volume is tied, if a scenario has deleted that node."""
    key, _, name = diagnosis.led_by(*VolumeOutOfReach.causes)[0].label.partition("=")
    node = diagnosis.nodes.index.get(name) if key == HOSTNAME else None
    return "" if node is None or diagnosis.placement.present[node] else name
