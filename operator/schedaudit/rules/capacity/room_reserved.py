from collections.abc import Sequence

from schedaudit.cluster.quantity import format_amount
from schedaudit.diagnosis.culprits import THROUGH_A_LIMIT, Blame
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes import requests_and_quotas, rollout_strategy
from schedaudit.rules.capacity.common import CapacityRule, scarcest
from schedaudit.scheduler.filters.base import Cause
from schedaudit.text import doing


class RoomReserved(CapacityRule):
    name = "room-reserved"
    title = "Other pods have reserved the room"
    finds = "Nodes whose CPU, memory or other resource is taken by requests, whether or not it is really used."
    hurts = "A container with a limit and no request reserves its whole limit, so idle nodes can be full."
    example = "A test service sets only limits of 15Gi, and so reserves every node's memory."
    way_out = "Set requests that match real use, let a rollout stop a pod before it starts one, or add nodes."

    fix_generators = (
        requests_and_quotas.state_requests,
        requests_and_quotas.lower_request,
        rollout_strategy.stop_old_pods_first,
        rollout_strategy.want_fewer_pods,
    )

    def explains(self, diagnosis: Diagnosis) -> bool:
        return True

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        victim, (resource, amount) = diagnosis.victim.ref, scarcest(diagnosis)
        need, nodes = (
            f"{victim.name} requests {format_amount(resource, amount)} {resource}",
            diagnosis.closed_by(Cause.RESOURCES),
        )
        others = [blame for blame in culprits if blame.label == resource and blame.owner != victim]
        if not others:
            return f"{need}, more than its own pods leave on {nodes}: {diagnosis.why_one_more()}"
        who = doing([blame.owner for blame in others], victim, "reserves", "reserve")
        how = " through limits that became requests" if all(b.detail.endswith(THROUGH_A_LIMIT) for b in others) else ""
        return f"{need}, more than is left on {nodes}: {who} it{how}"
