from collections.abc import Sequence

import numpy as np

from schedaudit.cluster.quantity import format_amount
from schedaudit.diagnosis.culprits import Blame
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes import requests_and_quotas, rollout_strategy
from schedaudit.rules.capacity.common import CapacityRule, scarcest
from schedaudit.text import count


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

    fix_generators = (
        requests_and_quotas.state_requests,
        requests_and_quotas.lower_request,
        rollout_strategy.stop_old_pods_first,
        rollout_strategy.want_fewer_pods,
    )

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
