"""`zone-loss` takes all nodes of one zone away at once, with their pods."""

import numpy as np

from schedaudit.cluster.node import ZONE
from schedaudit.scheduler.state.topology import Mask
from schedaudit.simulation.core.eviction import drained_pods
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.triggers.base import NodeTrigger, TriggerCase


class ZoneLoss(NodeTrigger):
    def weight(self) -> int:
        return len(self.cases())

    def cases(self) -> list[TriggerCase]:
        zones = self.state.placement.nodes.topology(ZONE)
        numbered = sorted(enumerate(zones.values), key=lambda pair: pair[1]) if zones.size > 1 else []
        return [self._case(zone, zones.ids == number) for number, zone in numbered]

    def _case(self, zone: str, closes: Mask) -> TriggerCase:
        def start(state: SimulationState) -> None:
            state.placement.cordon(closes)
            for node in np.flatnonzero(closes).tolist():
                state.lose(drained_pods(state, node))
            state.finish(state.terminating)
            state.queue.retry_all()

        place = f"the zone {zone}"
        return TriggerCase(
            self.trigger,
            lambda _: f"{place} is lost",
            start,
            tie_steps=self.limits.tie_steps,
            has_upper_bound=True,
            closes=closes,
            place=place,
            lost_zone=zone,
        )
