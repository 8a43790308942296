from collections.abc import Iterator

from schedaudit.api.trigger import Trigger
from schedaudit.apiserver.resource_quota import claim_usage
from schedaudit.apiserver.service_account import hooks_before
from schedaudit.cluster.annotations import HELM_HOOK
from schedaudit.cluster.quantity import format_milli_units, milli_units
from schedaudit.cluster.storage import DEFAULT_CLASS, PersistentVolumeClaim, StorageClass
from schedaudit.diagnosis.csi_drivers import seems_installed
from schedaudit.diagnosis.culprits import culprits_of
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.fixes import claims
from schedaudit.rules.base import BETWEEN_PODS, Rule, SharedCause, StaticFinding
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.state.csi_migration import driver_of


def _as_written(culprit: Culprit, diagnosis: Diagnosis) -> Culprit:
    """A PersistentVolumeClaim that a StatefulSet has not created yet can be changed only in its template."""
    names = list(diagnosis.shape.new_claims)
    if (
        culprit.owner.kind != "PersistentVolumeClaim"
        or culprit.owner.name not in names
        or diagnosis.state.snapshot.get(*culprit.owner[:3])
    ):
        return culprit
    field = f"spec.volumeClaimTemplates[{names.index(culprit.owner.name)}].{culprit.field}"
    return culprit._replace(
        owner=diagnosis.victim.ref, field=field, detail=f"has a volumeClaimTemplate that {culprit.detail}"
    )


def _full_quotas(diagnosis: Diagnosis) -> list[Culprit]:
    """If a claim does not exist, find the quotas that would have refused even a small one."""
    if all(use.claim or use.is_ephemeral for use in diagnosis.placement.storage.claims(diagnosis.pod)):
        return []
    default = diagnosis.placement.storage.class_name(PersistentVolumeClaim())
    found = []
    for quota, used in diagnosis.state.quotas.of_claims(diagnosis.pod.namespace).items():
        if denial := quota.exceeded_by(claim_usage(milli_units("1Gi"), default), used):
            name = denial.resource
            taken, hard = (format_milli_units(name, amounts[name]) for amounts in (used, quota.hard))
            found.append(
                Culprit(
                    quota.ref, denial.field, 0, name, f"has no room for another claim ({name}: {taken} of {hard} used)"
                )
            )
    return found[:1]


def _misspelt_defaults(diagnosis: Diagnosis) -> list[Culprit]:
    storage = diagnosis.placement.storage
    if not any(
        use.claim and use.claim.class_name is None and not storage.class_of(use.claim)
        for use in storage.claims(diagnosis.pod)
    ):
        return []
    marks = ((each.ref, claims.misspelt_default(each)) for each in diagnosis.state.snapshot.every(StorageClass))
    detail = f"is annotated {{}}, and only {DEFAULT_CLASS}=true makes a class the default"
    return [Culprit(ref, "metadata.annotations", 0, mark, detail.format(mark)) for ref, mark in marks if mark]


class UnusableClaim(Rule):
    name = "unusable-claim"
    title = "A PersistentVolumeClaim is missing or cannot be bound"
    description = (
        "The pod's PersistentVolumeClaim does not exist, is being deleted, has a missing StorageClass or none, is "
        "promised to a node that is gone, waits for a Released volume, or cannot get a volume where the pod may run."
    )
    impact = "The pod stays Pending, and the scheduler's message does not say which PersistentVolumeClaim or why."
    example = "A StatefulSet asks for the StorageClass fast-ssd, which this cluster calls gp3."
    remediation = "Create the PersistentVolumeClaim or a PersistentVolume for it, or correct its StorageClass."

    is_conclusive = True
    causes = (Cause.CLAIM,)
    fix_generators = (
        claims.give_a_class,
        claims.supply_missing_class,
        claims.forget_selected_node,
        claims.hand_over_released_volumes,
    )

    def stuck_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        """Find the Helm hooks that mount a claim which Helm creates only after them."""
        for victim in (each for each in context.unsettled() if each.annotation(HELM_HOOK)):
            stored = context.state.snapshot.table(PersistentVolumeClaim, victim.ref.namespace)
            pods = context.unstarted_pods(victim)
            names = (use.name for pod, _ in pods[:1] for use in context.state.placement.storage.claims(pod))
            for claim in (stored[name] for name in names if name in stored and not stored[name].is_live):
                if "pre-install" in hooks_before(claim, victim):
                    yield StaticFinding(
                        victim,
                        f"{victim.ref.name} mounts the PersistentVolumeClaim {claim.name}, which Helm "
                        f"creates only after this hook",
                        [Culprit(claim.ref, "metadata.annotations", 0, HELM_HOOK, "is not created before the hook")],
                        missing=len(pods),
                        trigger=Trigger.NOW,
                        is_certain=True,
                        advice=[
                            "No fix is offered, because Helm deletes a claim that is a hook, and its "
                            "data, on the next run. Run the workload as a post-install hook, or create "
                            "the claim outside the chart."
                        ],
                    )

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
        culprits = [*_full_quotas(diagnosis), *(_as_written(each, diagnosis) for each in culprits_of(diagnosis, found))]
        return [
            each._replace(nodes=diagnosis.placement.node_count) for each in (*culprits, *_misspelt_defaults(diagnosis))
        ]

    def cause(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> SharedCause | None:
        storage = diagnosis.placement.storage
        for claim in (
            use.claim for use in storage.claims(diagnosis.pod) if use.claim and not use.claim.spec.volume_name
        ):
            if (
                claim.class_name != ""
                and storage.class_of(claim) is None
                and culprits[0].owner.kind != "PersistentVolume"
            ):
                name = claim.class_name
                return SharedCause(
                    (self.name, name),
                    f"the StorageClass {name} does not exist" if name else "no StorageClass is the default",
                )
        return None

    def advice(self, diagnosis: Diagnosis) -> Iterator[str]:
        storage = diagnosis.placement.storage
        first = "Raise the quota or delete unused claims, and then apply" if _full_quotas(diagnosis) else "Apply"
        for use in storage.claims(diagnosis.pod):
            storage_class = storage.class_of(use.claim) if use.claim and not storage.is_bound(use.claim) else None
            if use.claim is None and not use.is_ephemeral:
                yield (
                    f"No fix is offered, because only its source says what {use.name} should request. "
                    f"{first} the claim again."
                )
            elif (
                use.claim
                and storage_class
                and storage_class.provisions
                and not storage_class.waits_for_consumer
                and not use.claim.spec.volume_name
            ):
                driver = driver_of(storage_class)
                if seems_installed(storage_class, diagnosis.state):
                    yield f"No patch can help. The events of {use.name} give the error of {driver}."
                else:
                    yield (
                        f"No patch can help. Nothing in the cluster shows that {driver} is installed: "
                        f"install it, or use another class."
                    )

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        victim, main = diagnosis.victim.ref, culprits[0]
        if main.owner.kind == "ResourceQuota":
            return f"the ResourceQuota {main.owner.name} {main.detail}, and {victim.name} {culprits[1].detail}"
        if main.owner == victim:
            return f"{victim.name} {main.detail}"
        return f"{victim.name} waits for storage: the {main.owner.kind} {main.owner.name} {main.detail}"
