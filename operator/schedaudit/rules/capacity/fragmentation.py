import numpy as np

from schedaudit.cluster.quantity import format_amount
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.rules.capacity.common import CapacityRule, scarcest
from schedaudit.text import count


def _left(diagnosis: Diagnosis, resource: str) -> tuple[int, int]:
    """Return the total that the full nodes have free, and the most that one of them has."""
    left = np.maximum(diagnosis.placement.free[resource][diagnosis.full_nodes], 0)
    return int(left.sum()), int(left.max())


class Fragmentation(CapacityRule):
    name = "fragmentation"
    title = "There is enough free capacity, but not on one node"
    description = "The nodes' free capacity adds up to at least twice the pod's request, but no single node has enough."
    impact = "The cluster looks far from full. The scheduler never moves pods to consolidate free capacity."
    example = "Ten nodes have 1 CPU free each, and a pod requests 2."
    remediation = "Lower the request, pack small pods onto fewer nodes, or add a node."

    def explains(self, diagnosis: Diagnosis) -> bool:
        if not diagnosis.full_nodes.any():
            return False
        resource, amount = scarcest(diagnosis)
        total, most = _left(diagnosis, resource)
        return most < amount <= total // 2

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        resource, amount = scarcest(diagnosis)
        wanted, total, most = (format_amount(resource, value) for value in (amount, *_left(diagnosis, resource)))
        nodes = count(int(diagnosis.full_nodes.sum()), "node")
        free = f"{nodes} have {total} free in total, but none has more than {most}"
        return f"{diagnosis.victim.ref.name} requests {wanted} {resource}: {free}"
