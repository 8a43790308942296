from schedaudit.apiserver.denial import Denier
from schedaudit.fixes import requests_and_quotas
from schedaudit.rules.admission.common import RefusalRule


class LimitRange(RefusalRule):
    name = "limit-range"
    title = "A LimitRange refuses the next pod"
    finds = "A pod outside a LimitRange's minimum, maximum or ratio, or whose request exceeds the default limit."
    hurts = "Running pods are untouched by a new LimitRange. The first one to be replaced does not come back."
    example = "A namespace gains a default memory limit of 1Gi. A service requests 2Gi and sets no limit."
    way_out = "Give the container requests and limits within the range, or widen the range."

    denier = Denier.LIMIT_RANGE
    fix_generators = (requests_and_quotas.fit_limit_range,)
