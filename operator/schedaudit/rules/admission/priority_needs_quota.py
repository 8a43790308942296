from collections.abc import Iterator

from schedaudit.apiserver.denial import Denier
from schedaudit.apiserver.workload_shapes import shapes_of
from schedaudit.cluster.meta import Metadata
from schedaudit.cluster.namespace_objects import QuotaSpec, ResourceQuota
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes.candidate import Candidate, FixKind, in_pod, kubectl
from schedaudit.rules.admission.common import RefusalRule
from schedaudit.rules.base import SharedCause

_QUOTA = "critical-pods"


class PriorityNeedsQuota(RefusalRule):
    name = "priority-needs-quota"
    title = "The pod's PriorityClass needs a ResourceQuota in its namespace"
    description = (
        "The API server is configured to admit a PriorityClass only where a ResourceQuota has that scope. Only its own "
        "refusal shows this."
    )
    impact = "A chart that runs in kube-system gets no pod in any other namespace."
    example = "A storage driver with system-cluster-critical is installed in a namespace of its own on GKE."
    remediation = "Create a ResourceQuota with the PriorityClass scope, or use another class."
    denier = Denier.MISSING_QUOTA

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        name = diagnosis.shape.spec.priority_class_name
        return [
            each._replace(label=name, detail=f"has the PriorityClass {name}") for each in super().culprits(diagnosis)
        ]

    def cause(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> SharedCause:
        namespace = diagnosis.victim.ref.namespace
        return SharedCause(
            (self.name, namespace), f"the namespace {namespace} has no ResourceQuota for the PriorityClass"
        )

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        victim = diagnosis.victim.ref
        rule = "which this cluster admits only where a ResourceQuota has that scope"
        return f"{victim.name} {culprits[0].detail}, {rule}, and {victim.namespace} has none"

    def candidates(self, diagnosis: Diagnosis) -> Iterator[Candidate]:
        victim, state = diagnosis.victim, diagnosis.state
        namespace, name = victim.ref.namespace, diagnosis.shape.spec.priority_class_name
        counted = (
            w
            for w in state.workloads.in_namespace(namespace)
            if shapes_of(w, state.snapshot)[0].spec.priority_class_name
        )
        pods = max(100, 4 * sum(max(state.peek(each).wanted, each.max_replicas) for each in counted))
        if _QUOTA not in state.snapshot.table(ResourceQuota, namespace):
            words = (
                "create",
                "quota",
                _QUOTA,
                f"--hard=pods={pods}",
                "--scopes=PriorityClass",
                f"--namespace={namespace}",
            )
            yield Candidate(
                FixKind.CREATE,
                f"Create a ResourceQuota with the PriorityClass scope in {namespace}",
                [],
                f"Up to {pods} pods in {namespace} may then have any PriorityClass, and so preempt others.",
                commands=(kubectl(*words),),
                effects=(
                    ResourceQuota(QuotaSpec({"pods": pods}, ("PriorityClass",)), metadata=Metadata(_QUOTA, namespace)),
                ),
            )
        yield Candidate(
            FixKind.LOOSEN,
            f"Remove the PriorityClass {name} from {victim.ref.name}",
            [in_pod(victim, ("spec", "priorityClassName"), None)],
            f"{victim.ref.name} can then be preempted or evicted like any other pod.",
        )
