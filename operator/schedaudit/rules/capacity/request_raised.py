from collections.abc import Iterator

from schedaudit.apiserver.admitted_pod import Mutator
from schedaudit.cluster.quantity import format_amount
from schedaudit.diagnosis.culprits import minimal_culprits, top_consumers
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.diagnosis.root_cause.additions import Addition
from schedaudit.fixes import added_requests
from schedaudit.fixes.candidate import Candidate
from schedaudit.rules import phrases
from schedaudit.rules.base import Rule
from schedaudit.scheduler.filters.base import Cause
from schedaudit.text import listing


def _addition(diagnosis: Diagnosis) -> tuple[Addition, str]:
    """Return the root cause, and the resource through which it acts."""
    addition = diagnosis.suspect and diagnosis.suspect.subject
    assert isinstance(addition, Addition)
    lacking = [refusal for refusal in diagnosis.refusals(Cause.RESOURCES) if refusal.subject[0] in addition.amounts]
    return addition, max(lacking, key=lambda refusal: int((refusal.nodes & diagnosis.usable).sum())).subject[0]


class RequestRaised(Rule):
    name = "request-raised"
    title = "Admission raises the pod's request until it does not fit"
    description = (
        "The pod would fit with the requests in its template. A RuntimeClass's overhead, a LimitRange's default, an "
        "injected sidecar or a VerticalPodAutoscaler's target makes it too large."
    )
    impact = "The amount that the scheduler refuses is written nowhere in the workload's manifest."
    example = "A VerticalPodAutoscaler recommends 20Gi of memory, and the largest node has 16Gi."
    remediation = "Correct or cap the amount where it comes from, state a request in the template, or add larger nodes."

    def names_root_cause(self, diagnosis: Diagnosis) -> bool:
        return bool(diagnosis.suspect and isinstance(diagnosis.suspect.subject, Addition))

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        addition, resource = _addition(diagnosis)
        added = f"{format_amount(resource, addition.amounts[resource])} {resource}"
        detail = {
            Mutator.LIMIT_RANGE: f"adds a default request of {added}",
            Mutator.RUNTIME_CLASS: f"adds an overhead of {added}",
            Mutator.WEBHOOK: f"gets {added} more from the injected container {listing(addition.containers)}",
            Mutator.VERTICAL_AUTOSCALER: f"raises the request by {added}",
        }[addition.mutator]
        own = Culprit(addition.owner, addition.field, 0, resource, detail).ruling_out(
            diagnosis.lacking(resource), diagnosis.nodes
        )
        others = [culprit for culprit in top_consumers(diagnosis) if culprit.owner != addition.owner]
        return minimal_culprits(diagnosis, own=[own, *others])

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        (addition, resource), name = _addition(diagnosis), diagnosis.victim.ref.name
        source = name if addition.mutator is Mutator.WEBHOOK else f"the {addition.owner.kind} {addition.owner.name}"
        total = format_amount(resource, diagnosis.shape.demands.requests[resource])
        if diagnosis.fits_no_empty_node:
            largest = format_amount(resource, int(diagnosis.nodes.allocatable(resource)[diagnosis.targeted].max()))
            room = f"and the largest node that it may use has {largest}"
        else:
            room = f"more than is left on {phrases.some_nodes(diagnosis, diagnosis.lacking(resource))}"
        return f"{source} {culprits[0].detail}, so a pod of {name} needs {total}, {room}"

    def advice(self, diagnosis: Diagnosis) -> Iterator[str]:
        addition, resource = _addition(diagnosis)
        if addition.containers:
            yield (
                f"Lower the {resource} request of {listing(addition.containers)} in the settings of the "
                f"webhook that injects it."
            )

    def candidates(self, diagnosis: Diagnosis) -> Iterator[Candidate]:
        return added_requests.reduce_addition(diagnosis, *_addition(diagnosis))
