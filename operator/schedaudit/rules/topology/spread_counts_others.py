from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes import replicas, topology_spread
from schedaudit.rules import phrases
from schedaudit.rules.base import Rule
from schedaudit.scheduler.filters.base import Cause


class SpreadCountsOthers(Rule):
    name = "spread-counts-others"
    title = "A topology spread constraint counts another workload's pods"
    description = (
        "A DoNotSchedule topology spread constraint fails only because its selector also matches other workloads' pods."
    )
    impact = "The placement of unrelated pods keeps the workload off nodes."
    example = "A frontend spreads pods with tier=web over zones. A batch of tier=web pods fills one zone."
    remediation = "Narrow the constraint's selector to the workload's own pods."

    causes = (Cause.SPREAD,)
    fix_generators = (topology_spread.narrow_spread, topology_spread.loosen_spread, replicas.run_fewer_pods)

    def explains(self, diagnosis: Diagnosis) -> bool:
        return bool(diagnosis.led_by(Cause.SPREAD, own=False))

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        victim, counted = diagnosis.victim.ref, diagnosis.led_by(Cause.SPREAD, own=False)
        who = diagnosis.audience.clause([diagnosis.owner_of(obstacle) for obstacle in counted], "carries", "carry")
        ruled_out = phrases.nodes_refused(diagnosis, Cause.SPREAD)
        counts = f"{victim.name}'s topology spread constraint counts pods with {counted[0].label}"
        return f"{counts}, which {who} too: this rules out {ruled_out}"
