"""This plugin prefers nodes that satisfy an earlier entry of a claim's `firstAvailable`."""

import numpy as np

from schedaudit.cluster.pod import Pod
from schedaudit.scheduler.devices.availability import Availability
from schedaudit.scheduler.features import Feature
from schedaudit.scheduler.filters.dynamic_resources import unusable_claims
from schedaudit.scheduler.scores.base import Score, share_of_highest
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Counts, Indices

_MOST_ALTERNATIVES = 8


class DynamicResources(Score):
    default_weight = 2

    def scores(self, pod: Pod, placement: Placement, nodes: Indices) -> Counts | None:
        if not pod.shape.spec.resource_claims or not placement.supports(Feature.DEVICE_PREFERENCES_SCORED):
            return None
        uses = placement.devices.uses(pod)
        has_choice = any(request.first_available for use in uses if use.spec for request in use.spec.requests)
        if not has_choice or any(unusable_claims(pod, placement)):
            return None
        outcomes = Availability(uses, placement).outcomes

        def preference(node: int) -> int:
            taken = (outcomes[node].taken if node in outcomes else None) or ()
            chosen = {(each.claim, each.request, each.alternative) for each in taken if each.request.first_available}
            return sum(_MOST_ALTERNATIVES - request.first_available.index(entry) for _, request, entry in chosen)

        return share_of_highest(np.array([preference(node) for node in nodes.tolist()], dtype=np.int64))
