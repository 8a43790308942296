from collections.abc import Sequence

from schedaudit.diagnosis.culprits import Blame
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes import rollout_strategy, topology_spread
from schedaudit.rules.base import Rule
from schedaudit.scheduler.filters.base import Cause
from schedaudit.text import doing


class SpreadCountsOthers(Rule):
    name = "spread-counts-others"
    title = "Its spread counts another workload's pods"
    finds = "A hard topology spread that would hold, but for other workloads' pods that its selector also matches."
    hurts = "The workload is kept from nodes by the placement of pods that it has nothing to do with."
    example = "A frontend spreads pods with tier=web over zones. A batch of tier=web pods fills one zone."
    way_out = "Narrow the spread's selector to the workload's own pods."

    causes = (Cause.SPREAD,)
    fix_generators = (
        topology_spread.narrow_spread,
        topology_spread.loosen_spread,
        rollout_strategy.stop_old_pods_first,
        rollout_strategy.want_fewer_pods,
    )

    def explains(self, diagnosis: Diagnosis) -> bool:
        return bool(diagnosis.led_by(Cause.SPREAD, own=False))

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        victim, counted = diagnosis.victim.ref, diagnosis.led_by(Cause.SPREAD, own=False)
        who = doing([diagnosis.owner_of(obstacle) for obstacle in counted], victim, "carries", "carry")
        closed = diagnosis.closure(Cause.SPREAD)
        return f"{victim.name}'s spread counts pods with {counted[0].label}, which {who} too: {closed}"
