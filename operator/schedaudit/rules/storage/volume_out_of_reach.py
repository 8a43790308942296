from collections.abc import Sequence

from schedaudit.diagnosis.culprits import Blame
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes import node_selector
from schedaudit.rules.base import Rule
from schedaudit.scheduler.filters.base import Cause
from schedaudit.text import listing


class VolumeOutOfReach(Rule):
    name = "volume-out-of-reach"
    title = "Its volume is tied to nodes that it cannot use"
    finds = "A pod whose volume is in a zone, or on a node, that is gone, cordoned, tainted, full or not selected."
    hurts = "The pod can only follow its data. Room elsewhere, and new nodes elsewhere, do not help."
    example = "A broker's data is on one node's local disk, and that node is drained for an upgrade."
    way_out = "Bring back or free a node where the volume is, or move the data to a new volume."

    causes = (Cause.VOLUME_LOCATION,)
    fix_generators = (node_selector.drop_requirement,)

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        tied = diagnosis.led_by(*self.causes)
        volumes = listing(diagnosis.owner_of(obstacle).name for obstacle in tied)
        there = diagnosis.why_refused(~diagnosis.refused(*self.causes))
        return f"{diagnosis.victim.ref.name}'s volume {volumes} is tied to nodes with {tied[0].label}, and {there}"
