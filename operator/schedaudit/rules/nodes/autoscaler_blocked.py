from collections.abc import Iterator

from msgspec.structs import replace

from schedaudit.autoscaler.obstacles import AutoscalerObstacle
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes.candidate import Candidate, Edit, FixKind
from schedaudit.fixes.tolerations import add_tolerations
from schedaudit.rules.base import Rule, SharedCause


def _obstacle(diagnosis: Diagnosis) -> AutoscalerObstacle:
    assert diagnosis.autoscaler_obstacle is not None
    return diagnosis.autoscaler_obstacle


class AutoscalerBlocked(Rule):
    name = "autoscaler-blocked"
    title = "A node autoscaler cannot add the node that a pod needs"
    description = (
        "A new node would end the shortage, but the autoscaler reports a failure, the node group is at its maximum "
        "size, or a requirement or taint of a Karpenter NodePool excludes the pod."
    )
    impact = (
        "The scheduler's message describes only the present nodes, on which the pod may never have been meant to run."
    )
    example = "Cluster Autoscaler backs off from a group, because the cloud account's CPU quota is used up."
    remediation = "Resolve the failure, raise the maximum size, or bring the NodePool and the pod into agreement."

    def names_root_cause(self, diagnosis: Diagnosis) -> bool:
        return diagnosis.autoscaler_obstacle is not None

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        obstacle = _obstacle(diagnosis)
        return [Culprit(obstacle.source.ref, obstacle.field, 0, "", obstacle.detail)]

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        return f"{diagnosis.victim.ref.name} needs a new node, but {_obstacle(diagnosis).clause}"

    def cause(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> SharedCause | None:
        obstacle = _obstacle(diagnosis)
        return SharedCause((self.name, obstacle.source.ref, obstacle.clause), obstacle.clause)

    def candidates(self, diagnosis: Diagnosis) -> Iterator[Candidate]:
        obstacle = _obstacle(diagnosis)
        if taint := obstacle.taint:
            edits = add_tolerations(diagnosis.victim, [taint])
            cost = f"The NodePool {obstacle.source.name} may be meant for other pods."
            yield Candidate(FixKind.TOLERATE, f"Let {diagnosis.victim.ref.name} tolerate {taint}", edits, cost)
        if not obstacle.action:
            return
        edits = [Edit(obstacle.source.ref, ("spec", "limits", name), value) for name, value in obstacle.limits.items()]
        # The pods that have waited too long give the autoscaler its time again.
        waiting = [replace(pod, created="") for pod in diagnosis.model.pending if pod.uid]
        yield Candidate(
            FixKind.LET_NODES_BE_ADDED,
            obstacle.action,
            edits,
            "The autoscaler then adds nodes, which cost money.",
            () if edits else ("This is done in the settings of the cloud or of the autoscaler, and not with a patch.",),
            effects=(*filter(None, [obstacle.repaired]), *waiting),
        )
