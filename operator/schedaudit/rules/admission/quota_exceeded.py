from schedaudit.apiserver.denial import Denier
from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes import quotas, replicas, rollout_strategy, units
from schedaudit.rules.admission.common import RefusalRule, is_refused_by
from schedaudit.rules.base import is_now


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
        wanted, summary = diagnosis.model.wanted, super().summary(diagnosis, culprits)
        fitting = wanted - diagnosis.shortage.missing
        is_typo = is_now(diagnosis) and fitting > 0 and replicas.is_likely_typo(wanted, fitting)
        if not is_typo or rollout_strategy.is_rolling(diagnosis):
            return summary
        return f"{diagnosis.victim.ref.name} wants {wanted} pods, but after {fitting} {summary}"
