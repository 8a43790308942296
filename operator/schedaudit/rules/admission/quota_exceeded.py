from schedaudit.apiserver.denial import Denier
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.diagnosis.replica_count import mistyped_count
from schedaudit.fixes import quotas, replicas, units
from schedaudit.rules.admission.common import RefusalRule, is_refused_by


class QuotaExceeded(RefusalRule):
    name = "quota-exceeded"
    title = "A ResourceQuota refuses the next pod"
    description = (
        "The pod would exceed a ResourceQuota, or lacks a request or limit that the quota requires. Old pods count "
        "against the quota until they are gone."
    )
    impact = "The pod is never created, so nothing is Pending and no alert on Pending pods fires."
    example = "Two replicas of 500m use up a quota of 1 CPU. A rollout needs a third pod first, and hangs."
    remediation = "Raise the quota, lower the request, or let a rollout stop a pod before it starts one."

    denier = Denier.QUOTA
    fix_generators = (
        units.correct_refusing_object,
        quotas.state_what_quota_demands,
        quotas.raise_quota,
        replicas.run_fewer_pods,
    )
    is_queueing = True

    def explains(self, diagnosis: Diagnosis) -> bool:
        return is_refused_by(diagnosis, self.denier)

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        summary = super().summary(diagnosis, culprits)
        if typo := mistyped_count(diagnosis.victim, diagnosis):
            return f"{diagnosis.victim.ref.name} wants {typo.wanted} pods, but after {typo.fitting} {summary}"
        return summary
