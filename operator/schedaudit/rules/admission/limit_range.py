from schedaudit.apiserver.denial import Denier
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes import limit_ranges, units
from schedaudit.rules.admission.common import RefusalRule, is_refused_by


class LimitRange(RefusalRule):
    name = "limit-range"
    title = "A LimitRange refuses the next pod"
    description = (
        "The pod is outside a LimitRange's minimum, maximum or ratio, or its request exceeds the default limit."
    )
    impact = "A new LimitRange does not affect running pods, but the first one that is replaced does not come back."
    example = "A namespace gains a default memory limit of 1Gi. A service requests 2Gi and sets no limit."
    remediation = "Give the container requests and limits within the range, or widen the range."

    denier = Denier.LIMIT_RANGE
    fix_generators = (
        units.correct_refusing_object,
        units.correct_request,
        limit_ranges.fit_limit_range,
        limit_ranges.widen_limit_range,
    )

    def explains(self, diagnosis: Diagnosis) -> bool:
        return is_refused_by(diagnosis, self.denier)
