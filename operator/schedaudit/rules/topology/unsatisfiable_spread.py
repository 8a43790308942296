import numpy as np

from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes import replicas, topology_spread
from schedaudit.rules import phrases
from schedaudit.rules.base import Rule
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.state.spread_domains import Skew
from schedaudit.text import count, listing


class UnsatisfiableSpread(Rule):
    name = "unsatisfiable-spread"
    title = "A topology spread constraint waits for a domain that cannot take a pod"
    description = (
        "The emptiest domain of a DoNotSchedule topology spread constraint is tainted, cordoned, lost or full, or "
        "there are fewer domains than minDomains."
    )
    impact = "A domain counts even if the pod can never run there, and caps every other domain at maxSkew above it."
    example = "Six replicas spread over three zones, of which one has only tainted GPU nodes. Two are placed."
    remediation = "Set nodeTaintsPolicy to Honor, raise maxSkew, or use ScheduleAnyway."

    causes = (Cause.SPREAD,)
    fix_generators = (topology_spread.loosen_spread, topology_spread.spread_over_nodes, replicas.run_fewer_pods)

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        skew: Skew = next(r.subject for r in diagnosis.refusals(Cause.SPREAD) if (r.nodes & diagnosis.usable).any())
        spread, topology = skew.spread, skew.topology
        rule = f"{diagnosis.victim.ref.name} allows a skew of {spread.max_skew} over {spread.topology_key}"
        if topology.domains < spread.min_domains:
            return f"{rule} and sets minDomains to {spread.min_domains}, but finds only {topology.domains}"
        emptiest = np.append((skew.counts[:-1] == skew.least) & topology.populated, False)
        names = listing(sorted(topology.values[domain] for domain in np.flatnonzero(emptiest).tolist()))
        why = phrases.reasons(diagnosis, topology.by_node(emptiest))
        pods = count(skew.least, "pod")
        return f"{rule}, but its emptiest domain ({names}, with {pods}) cannot take a pod: {why}"
