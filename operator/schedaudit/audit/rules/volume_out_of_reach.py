from collections.abc import Sequence

from schedaudit.audit.culprits import Blame
from schedaudit.audit.diagnosis import Diagnosis
from schedaudit.audit.fixes import selection
from schedaudit.audit.rules.base import Rule
from schedaudit.audit.wording import listing
from schedaudit.scheduler.filters.base import Cause


class VolumeOutOfReach(Rule):
    name = "volume-out-of-reach"
    title = "Its volume is tied to nodes that it cannot use"
    finds = "A pod whose volume is in a zone, or on a node, that is gone, cordoned, tainted, full or not selected."
    hurts = "The pod can only follow its data. Room elsewhere, and new nodes elsewhere, do not help."
    example = "A broker's data is on one node's local disk, and that node is drained for an upgrade."
    way_out = "Bring back or free a node where the volume is, or move the data to a new volume."

    causes = (Cause.VOLUME_LOCATION,)
    remedies = (selection.drop_requirement,)

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        tied = diagnosis.led_by(*self.causes)
        volumes = listing(diagnosis.owner_of(obstacle).name for obstacle in tied)
        there = diagnosis.why_refused(~diagnosis.refused(*self.causes))
        return f"{diagnosis.victim.ref.name}'s volume {volumes} is tied to nodes with {tied[0].label}, and {there}"
