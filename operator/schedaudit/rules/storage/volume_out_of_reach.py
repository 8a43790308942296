from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes import node_selector
from schedaudit.rules import phrases
from schedaudit.rules.base import Rule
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

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        tied = diagnosis.led_by(*self.causes)
        volumes = listing(diagnosis.owner_of(obstacle).name for obstacle in tied)
        there = phrases.why_refused(diagnosis, ~diagnosis.refused(*self.causes))
        return f"{diagnosis.victim.ref.name}'s volume {volumes} is tied to nodes with {tied[0].label}, and {there}"
