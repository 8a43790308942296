import numpy as np

from schedaudit.cluster.quantity import format_amount
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.rules.capacity.common import CapacityRule, scarcest
from schedaudit.text import count


def _left(diagnosis: Diagnosis, resource: str) -> tuple[int, int]:
    """Return the total that the full nodes have free, and the most that one of them has."""
    left = np.maximum(diagnosis.placement.free[resource][diagnosis.full_nodes], 0)
    return int(left.sum()), int(left.max())


def _is_fragmented(diagnosis: Diagnosis, resource: str, amount: int) -> bool:
    """Return whether no full node has the amount free, although together they have it twice."""
    total, most = _left(diagnosis, resource)
    return most < amount <= total // 2


class Fragmentation(CapacityRule):
    name = "fragmentation"
    title = "There is enough free capacity, but not on one node"
    description = (
        "The free capacity of the usable nodes adds up to enough for all the missing pods, and for at least two, "
        "but no single node has enough for one."
    )
    impact = "The cluster looks far from full. The scheduler never moves pods to consolidate free capacity."
    example = "Ten nodes have 1 CPU free each, and a pod requests 2."
    remediation = "Lower the request, pack small pods onto fewer nodes, or add a node."

    def explains(self, diagnosis: Diagnosis) -> bool:
        return bool(diagnosis.full_nodes.any()) and _is_fragmented(diagnosis, *scarcest(diagnosis))

    def suits(self, diagnosis: Diagnosis, resource: str, amount: int) -> bool:
        shortage, requests = diagnosis.shortage, diagnosis.shape.demands.requests
        pods = 1 if shortage.old_pods else shortage.missing  # A rollout goes on in the room of the old pods.
        is_enough = all(_left(diagnosis, each)[0] >= pods * wanted for each, wanted in requests.items())
        return is_enough and _is_fragmented(diagnosis, resource, amount)

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        resource, amount = diagnosis.deciding_request
        wanted, total, most = (format_amount(resource, value) for value in (amount, *_left(diagnosis, resource)))
        nodes = count(int(diagnosis.full_nodes.sum()), "node")
        free = f"{nodes} have {total} free in total, but none has more than {most}"
        need = f"{diagnosis.victim.ref.name} requests {wanted} {resource}"
        if culprits[0].owner == diagnosis.victim.ref:
            return f"{need}: {free}"
        return f"{diagnosis.audience.name(culprits[0].owner)} leaves only gaps, and {need}: {free}"
