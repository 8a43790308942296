from collections.abc import Sequence

from schedaudit.audit.culprits import Blame
from schedaudit.audit.diagnosis import Diagnosis
from schedaudit.audit.fixes import rollouts, spreads
from schedaudit.audit.rules.base import Rule
from schedaudit.audit.wording import doing
from schedaudit.scheduler.filters.base import Cause


class SpreadCountsOthers(Rule):
    name = "spread-counts-others"
    title = "Its spread counts another workload's pods"
    finds = "A hard topology spread that would hold, but for other workloads' pods that its selector also matches."
    hurts = "The workload is kept from nodes by the placement of pods that it has nothing to do with."
    example = "A frontend spreads pods with tier=web over zones. A batch of tier=web pods fills one zone."
    way_out = "Narrow the spread's selector to the workload's own pods."

    causes = (Cause.SPREAD,)
    remedies = (spreads.narrow_spread, spreads.loosen_spread, rollouts.stop_old_pods_first, rollouts.want_fewer_pods)

    def explains(self, diagnosis: Diagnosis) -> bool:
        return bool(diagnosis.led_by(Cause.SPREAD, own=False))

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        victim, counted = diagnosis.victim.ref, diagnosis.led_by(Cause.SPREAD, own=False)
        who = doing([diagnosis.owner_of(obstacle) for obstacle in counted], victim, "carries", "carry")
        closed = diagnosis.closure(Cause.SPREAD)
        return f"{victim.name}'s spread counts pods with {counted[0].label}, which {who} too: {closed}"
