"""The rules about full nodes share this base class."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from schedaudit.apiserver.workload_shapes import shapes_of
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.node import ZONE
from schedaudit.cluster.quantity import format_amount
from schedaudit.diagnosis.audience import Audience
from schedaudit.diagnosis.culprits import minimal_culprits, own_request, top_consumers, waiting_rivals, wants_most
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.diagnosis.replica_count import ReplicaCount, mistyped_count
from schedaudit.fixes import priority, replicas, requests
from schedaudit.fixes.candidate import FixGenerator, consumer_at_fault
from schedaudit.rules.base import Rule, SharedCause, is_now
from schedaudit.scheduler.filters.base import Cause
from schedaudit.simulation.triggers.base import TriggerCase


def scarcest(diagnosis: Diagnosis) -> tuple[str, int]:
    """Return the request that most of the full nodes lack.

    This decides the symptom, which waivers match, so it must not take on the tie-breaks of `deciding_request`.
    """
    refusal = max(
        diagnosis.refusals(Cause.RESOURCES), key=lambda refusal: int((refusal.nodes & diagnosis.full_nodes).sum())
    )
    resource, amount = refusal.subject
    return resource, amount


def lack_of_room(case: TriggerCase) -> SharedCause:
    """All who are short of capacity after one drain, or the loss of one zone, share this cause."""
    return SharedCause((case.trigger, case.place), f"the other nodes have too little room for the pods of {case.place}")


def advice_on_shortfall(diagnosis: Diagnosis) -> Iterator[str]:
    if diagnosis.shortfall:
        resource, requested, left = diagnosis.shortfall
        if resource == "cpu" and requested - left >= 10_000:  # So much is easier to read in whole cores.
            requested, left = round(requested, -3), round(left, -3)
        lacking, wanted, free = (format_amount(resource, each) for each in (requested - left, requested, left))
        case = diagnosis.shortage.case
        more = f"Add {lacking} {resource} or more{' in other zones' if case.lost_zone else ''}"
        yield f"{more}: the pods of {case.place} need {wanted}, and {free} are left."


def too_many_pods(owner: Ref, wanted: int, fitting: int, audience: Audience) -> SharedCause:
    clause = f"{audience.name(owner)} wants {wanted} pods, and the nodes have room for {fitting}"
    return SharedCause((Cause.RESOURCES, owner), clause)


def _typo_at_fault(diagnosis: Diagnosis) -> ReplicaCount | None:
    owner = diagnosis.suspect and diagnosis.suspect.owner
    return mistyped_count(diagnosis.state.workloads.get(owner), diagnosis) if owner else None


def _closed_node(diagnosis: Diagnosis) -> Culprit:
    case = diagnosis.shortage.case
    assert case.closes is not None
    node = diagnosis.nodes.nodes[int(case.closes.argmax())].ref
    if case.lost_zone:
        return Culprit(node, f"metadata.labels.{ZONE}", 1, f"{ZONE}={case.lost_zone}", f"is lost with {case.place}")
    return Culprit(node, "spec.unschedulable", 1, "", "is drained")


class CapacityRule(Rule):
    fix_generators: ClassVar[tuple[FixGenerator, ...]] = (
        priority.raise_daemon_priority,
        requests.state_requests,
        requests.lower_request,
        requests.lower_consumer_request,
        replicas.scale_consumer_down,
        replicas.run_fewer_pods,
    )
    causes = (Cause.RESOURCES,)
    is_queueing = True

    def names_root_cause(self, diagnosis: Diagnosis) -> bool:
        suspect = diagnosis.suspect
        is_capacity = suspect and suspect.is_refusal_by(Cause.RESOURCES)
        return bool(is_capacity and diagnosis.full_nodes.any()) and self.suits(diagnosis, *diagnosis.deciding_request)

    def suits(self, diagnosis: Diagnosis, resource: str, amount: int) -> bool:
        """Return whether the rule describes the lack of the request that decides."""
        return resource != "pods"

    def cause(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> SharedCause | None:
        victim, model, case = diagnosis.victim.ref, diagnosis.model, diagnosis.shortage.case
        if case.place:
            return lack_of_room(case)
        if culprits and culprits[0].owner == victim and is_now(diagnosis) and wants_most(diagnosis):
            return too_many_pods(victim, model.wanted, model.wanted - diagnosis.shortage.missing, diagnosis.audience)
        if not culprits or culprits[0].owner == victim:
            return None
        first = culprits[0]
        if typo := _typo_at_fault(diagnosis):
            return too_many_pods(typo.workload.ref, typo.wanted, typo.fitting, diagnosis.audience)
        return SharedCause(
            (Cause.RESOURCES, first.owner),
            f"{diagnosis.audience.name(first.owner)} {first.detail}, and the nodes are full",
        )

    def advice(self, diagnosis: Diagnosis) -> Iterator[str]:
        yield from advice_on_shortfall(diagnosis)
        if typo := _typo_at_fault(diagnosis):
            yield typo.advice(diagnosis.audience)
        other = consumer_at_fault(diagnosis)
        theirs = shapes_of(other, diagnosis.state.snapshot)[0] if other and not other.is_daemon else None
        if other and theirs and theirs.priority > diagnosis.shape.priority and theirs.spec.preemption_policy != "Never":
            name, victim = diagnosis.audience.name(other.ref), diagnosis.victim.ref.name
            yield (
                f"{name} has a higher priority than {victim}, and so can preempt its pods. Check that this is intended."
            )

    def unlisted_culprits(self, diagnosis: Diagnosis) -> int:
        if diagnosis.is_crowded_out and (closes := diagnosis.shortage.case.closes) is not None:
            return int(np.count_nonzero(closes)) - 1
        return max((total - len(listed) for _, listed, total in diagnosis.top_consumers), default=0)

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        if diagnosis.is_crowded_out:
            return [_closed_node(diagnosis)]
        rivals, victim = {each.owner: each for each in waiting_rivals(diagnosis)}, diagnosis.victim.ref
        found = [*rivals.values(), *(each for each in top_consumers(diagnosis) if each.owner not in rivals)]
        if diagnosis.suspect and diagnosis.suspect.owner == victim and all(each.owner != victim for each in found):
            resource, amount = diagnosis.deciding_request
            found = [own_request(diagnosis, resource, amount, diagnosis.lacking(resource)), *found]
        if typo := _typo_at_fault(diagnosis):
            found = [typo.blamed(each) if each.owner == typo.workload.ref else each for each in found]
        return minimal_culprits(diagnosis, own=found)
