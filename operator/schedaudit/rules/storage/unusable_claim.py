from schedaudit.diagnosis.culprits import culprits_of
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.rules.base import BETWEEN_PODS, Rule
from schedaudit.scheduler.filters.base import Cause


def _as_written(culprit: Culprit, diagnosis: Diagnosis) -> Culprit:
    """A PersistentVolumeClaim that a StatefulSet has not created yet can be changed only in its template."""
    claims = list(diagnosis.shape.new_claims)
    if (
        culprit.owner.kind != "PersistentVolumeClaim"
        or culprit.owner.name not in claims
        or diagnosis.state.snapshot.get(*culprit.owner[:3])
    ):
        return culprit
    field = f"spec.volumeClaimTemplates[{claims.index(culprit.owner.name)}].{culprit.field}"
    return culprit._replace(
        owner=diagnosis.victim.ref, field=field, detail=f"has a volumeClaimTemplate that {culprit.detail}"
    )


class UnusableClaim(Rule):
    name = "unusable-claim"
    title = "A PersistentVolumeClaim is missing or cannot be bound"
    description = (
        "The pod's PersistentVolumeClaim does not exist, is being deleted, names a missing StorageClass, or cannot get "
        "a volume on any node that the pod may use."
    )
    impact = "The pod stays Pending, and the scheduler's message does not say which PersistentVolumeClaim or why."
    example = "A StatefulSet asks for the StorageClass fast-ssd, which this cluster calls gp3."
    remediation = "Create the PersistentVolumeClaim or a PersistentVolume for it, or correct its StorageClass."

    is_conclusive = True
    causes = (Cause.CLAIM,)

    def explains(self, diagnosis: Diagnosis) -> bool:
        rejection = diagnosis.feasibility.rejection
        if rejection:
            return rejection.cause is Cause.CLAIM
        return bool(diagnosis.led_by(Cause.CLAIM)) and not diagnosis.led_by(*BETWEEN_PODS)

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        feasibility = diagnosis.feasibility
        if not feasibility.rejection:
            return [_as_written(culprit, diagnosis) for culprit in super().culprits(diagnosis)]
        found = ((o, 0) for refusal in diagnosis.refusals(Cause.CLAIM) for o in feasibility.obstacles(refusal, 0))
        return [_as_written(c, diagnosis)._replace(nodes=diagnosis.nodes.size) for c in culprits_of(diagnosis, found)]

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        victim, main = diagnosis.victim.ref, culprits[0]
        if main.owner == victim:
            return f"{victim.name} {main.detail}"
        return f"{victim.name} waits for storage: the {main.owner.kind} {main.owner.name} {main.detail}"
