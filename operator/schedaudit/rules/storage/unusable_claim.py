from collections.abc import Sequence

from schedaudit.diagnosis.culprits import Blame, blame_for
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.rules.base import BETWEEN_PODS, Rule
from schedaudit.scheduler.filters.base import Cause


def _as_written(blame: Blame, diagnosis: Diagnosis) -> Blame:
    """A claim that a StatefulSet has yet to create can only be changed in its template."""
    claims = list(diagnosis.shape.new_claims)
    if (
        blame.owner.kind != "PersistentVolumeClaim"
        or blame.owner.name not in claims
        or diagnosis.state.snapshot.get(*blame.owner[:3])
    ):
        return blame
    field = f"spec.volumeClaimTemplates[{claims.index(blame.owner.name)}].{blame.field}"
    return blame._replace(owner=diagnosis.victim.ref, field=field, detail=f"has a claim that {blame.detail}")


class UnusableClaim(Rule):
    name = "unusable-claim"
    title = "A claim is missing or can get no volume"
    finds = (
        "A pod whose PersistentVolumeClaim does not exist, is being deleted, names a missing StorageClass, "
        "or can get a volume on no node that the pod may use."
    )
    hurts = "The pod waits for ever, and the scheduler's message does not say which claim or why."
    example = "A StatefulSet asks for the class fast-ssd, which this cluster calls gp3."
    way_out = "Create the claim or a volume for it, or correct its StorageClass."

    causes = (Cause.CLAIM,)

    def explains(self, diagnosis: Diagnosis) -> bool:
        rejection = diagnosis.feasibility.rejection
        if rejection:
            return rejection.cause is Cause.CLAIM
        return bool(diagnosis.led_by(Cause.CLAIM)) and not diagnosis.led_by(*BETWEEN_PODS)

    def culprits(self, diagnosis: Diagnosis) -> list[Blame]:
        return [_as_written(blame, diagnosis) for blame in self._blames(diagnosis)]

    def _blames(self, diagnosis: Diagnosis) -> list[Blame]:
        if not diagnosis.feasibility.rejection:
            return super().culprits(diagnosis)
        obstacles = [
            o for refusal in diagnosis.refusals(Cause.CLAIM) for o in diagnosis.feasibility.obstacles(refusal, 0)
        ]
        blames = blame_for(diagnosis, ((obstacle, 0) for obstacle in obstacles))
        return [blame._replace(nodes=diagnosis.nodes.size) for blame in blames]

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        victim, chief = diagnosis.victim.ref, culprits[0]
        if chief.owner == victim:
            return f"{victim.name} {chief.detail}"
        return f"{victim.name} waits for storage: the {chief.owner.kind} {chief.owner.name} {chief.detail}"
