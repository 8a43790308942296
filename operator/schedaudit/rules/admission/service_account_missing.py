from collections.abc import Iterator
from difflib import get_close_matches

from schedaudit.apiserver.denial import Denier
from schedaudit.apiserver.service_account import hook_weight
from schedaudit.cluster.annotations import HELM_HOOK, HELM_HOOK_WEIGHT
from schedaudit.cluster.meta import Metadata
from schedaudit.cluster.namespace_objects import ServiceAccount
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes.candidate import Candidate, FixKind, annotated, in_pod, kubectl
from schedaudit.rules.admission.common import RefusalRule, denial_of, refuses
from schedaudit.rules.base import SharedCause


class ServiceAccountMissing(RefusalRule):
    name = "service-account-missing"
    title = "The pod's ServiceAccount does not exist"
    description = (
        "The pod names a ServiceAccount that its namespace lacks, or the workload is a Helm hook that runs before the "
        "chart creates the account."
    )
    impact = "No pod is created, so nothing is Pending. A Helm install waits for its hook until it times out."
    example = "A pre-install Job runs as the chart's ServiceAccount, which Helm creates only after the hooks."
    remediation = "Create the account or correct its name. For a hook, make the account a hook of a lower weight."
    denier = Denier.SERVICE_ACCOUNT

    def culprits(self, diagnosis: Diagnosis) -> list[Culprit]:
        denial, (own,) = denial_of(diagnosis), super().culprits(diagnosis)
        state = "Helm creates only after this hook" if denial.subject else "does not exist"
        own = own._replace(detail=f"runs as the ServiceAccount {denial.resource}, which {state}")
        if denial.subject is None:
            return [own]
        return [
            Culprit(denial.subject.ref, "metadata.annotations", own.nodes, HELM_HOOK, "is not created before the hook"),
            own,
        ]

    def cause(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> SharedCause:
        denial, namespace = denial_of(diagnosis), diagnosis.victim.ref.namespace
        state = "is created after the hooks" if denial.subject else "does not exist"
        return SharedCause((self.name, namespace, denial.resource), f"the ServiceAccount {denial.resource} {state}")

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        return f"{diagnosis.victim.ref.name} {culprits[-1].detail}, so the API server {refuses(diagnosis)} its pods"

    def candidates(self, diagnosis: Diagnosis) -> Iterator[Candidate]:
        denial, victim = denial_of(diagnosis), diagnosis.victim
        name, namespace = denial.resource, victim.ref.namespace
        if denial.subject or "pre-" in victim.annotation(HELM_HOOK):
            account = denial.subject or ServiceAccount(metadata=Metadata(name, namespace))
            hooks, weight = victim.annotation(HELM_HOOK), str(hook_weight(victim) - 1)
            marks = f'{HELM_HOOK}: "{hooks}" and {HELM_HOOK_WEIGHT}: "{weight}"'
            yield Candidate(
                FixKind.CORRECT,
                f"Make the ServiceAccount {name} a Helm hook that runs before {victim.ref.name}",
                [],
                "Helm does not remove a hook when the release is uninstalled.",
                manual_steps=(f"In the chart, annotate the ServiceAccount and its role bindings with {marks}.",),
                effects=(annotated(annotated(account, HELM_HOOK, hooks), HELM_HOOK_WEIGHT, weight),),
            )
        if denial.subject:
            return
        for meant in get_close_matches(name, diagnosis.state.snapshot.table(ServiceAccount, namespace), 1, 0.85):
            yield Candidate(
                FixKind.GUESS_LABEL,
                f"Let {victim.ref.name} run as the ServiceAccount {meant}",
                [in_pod(victim, ("spec", "serviceAccountName"), meant)],
                f"{victim.ref.name} gets the permissions of {meant}, which is only a guess at the intended account.",
            )
        yield Candidate(
            FixKind.CREATE,
            f"Create the ServiceAccount {name}",
            [],
            "The account has only the permissions that existing bindings give it. If a chart is to create it later, "
            "Helm will refuse to take over this one.",
            commands=(kubectl("create", "serviceaccount", name, f"--namespace={namespace}"),),
            effects=(ServiceAccount(metadata=Metadata(name, namespace, uid="created")),),
        )
