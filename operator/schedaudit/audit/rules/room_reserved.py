from collections.abc import Sequence

from schedaudit.audit.culprits import Blame
from schedaudit.audit.diagnosis import Diagnosis
from schedaudit.audit.rules.capacity import CapacityRule, scarcest
from schedaudit.audit.wording import doing
from schedaudit.cluster.quantity import format_amount
from schedaudit.scheduler.filters.base import Cause


class RoomReserved(CapacityRule):
    name = "room-reserved"
    title = "Other pods have reserved the room"
    finds = "Nodes whose CPU, memory or other resource is taken by requests, whether or not it is really used."
    hurts = "A container with a limit and no request reserves its whole limit, so idle nodes can be full."
    example = "A test service sets only limits of 15Gi, and so reserves every node's memory."
    way_out = "Set requests that match real use, let a rollout stop a pod before it starts one, or add nodes."

    def explains(self, diagnosis: Diagnosis) -> bool:
        return True

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        victim, (resource, amount) = diagnosis.victim.ref, scarcest(diagnosis)
        need = f"{victim.name} requests {format_amount(resource, amount)} {resource}, which {diagnosis.closed_by(Cause.ROOM)} lack"
        users = [blame for blame in culprits if blame.label == resource]
        others = [blame for blame in users if blame.owner != victim]
        if not others:
            return f"{need}: its own pods take the room"
        how = " through limits that became requests" if "limit" in others[0].detail else ""
        return f"{need}: {doing([blame.owner for blame in others], victim, 'reserves', 'reserve')} it{how}"
