from collections.abc import Sequence

import numpy as np

from schedaudit.audit.culprits import Blame
from schedaudit.audit.diagnosis import Diagnosis
from schedaudit.audit.fixes import amounts, rollouts
from schedaudit.audit.rules.capacity import CapacityRule, scarcest
from schedaudit.audit.wording import count
from schedaudit.cluster.quantity import format_amount


def _left(diagnosis: Diagnosis, resource: str) -> tuple[int, int]:
    """What the full nodes have left in all, and the most that one has."""
    left = np.maximum(diagnosis.placement.free[resource][diagnosis.only_full], 0)
    return int(left.sum()), int(left.max())


class Fragmentation(CapacityRule):
    name = "fragmentation"
    title = "There is room, but not on one node"
    finds = "Nodes whose free room adds up to twice the pod's request or more, while none has enough by itself."
    hurts = "The cluster looks far from full. The scheduler never moves pods to gather the room."
    example = "Ten nodes have 1 CPU free each, and a pod requests 2."
    way_out = "Lower the request, move small pods together, or add a node."

    remedies = (amounts.state_requests, amounts.lower_request, rollouts.stop_old_pods_first, rollouts.want_fewer_pods)

    def explains(self, diagnosis: Diagnosis) -> bool:
        if not diagnosis.only_full.any():
            return False
        resource, amount = scarcest(diagnosis)
        total, most = _left(diagnosis, resource)
        return most < amount <= total // 2

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        resource, amount = scarcest(diagnosis)
        wanted, total, most = (format_amount(resource, value) for value in (amount, *_left(diagnosis, resource)))
        nodes = count(int(diagnosis.only_full.sum()), "node")
        free = f"{nodes} have {total} free between them, but none has more than {most}"
        return f"{diagnosis.victim.ref.name} requests {wanted} {resource}: {free}"
