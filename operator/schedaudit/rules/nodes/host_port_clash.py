from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes import host_ports, replicas
from schedaudit.rules import phrases
from schedaudit.rules.base import Rule, SharedCause
from schedaudit.scheduler.filters.base import Cause
from schedaudit.text import listing


class HostPortClash(Rule):
    name = "host-port-clash"
    title = "The pod's host port is taken"
    description = (
        "Another workload, or the victim's own pods, hold its host port on the nodes that it could use. With "
        "hostNetwork, every container port is a host port."
    )
    impact = "A host port allows one pod per node. A rollout that starts the new pod first needs a spare node."
    example = "Two monitoring agents, both DaemonSets, listen on 9100."
    remediation = "Change or drop the host port, or let the old pod stop before the new one starts."

    causes = (Cause.PORT,)
    fix_generators = (host_ports.move_host_port, host_ports.drop_host_port, replicas.run_fewer_pods)

    def cause(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> SharedCause | None:
        """Two workloads that want one port are often each other's victims, and that is one cause."""
        first, victim = culprits[0], diagnosis.victim.ref
        if first.owner == victim or first.cause is not Cause.PORT:
            return None
        clause = f"{diagnosis.audience.names(sorted((first.owner, victim)))} both need host port {first.label}"
        return SharedCause((self.name, first.label), clause)

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        victim, held = diagnosis.victim.ref, diagnosis.led_by(Cause.PORT)
        ports = listing(obstacle.label for obstacle in held)
        holders = {diagnosis.owner_of(obstacle) for obstacle in held}
        if others := [culprit.owner for culprit in culprits if culprit.owner in holders - {victim}]:
            who = diagnosis.audience.clause(others, "holds", "hold")
            where = phrases.some_nodes(diagnosis, diagnosis.held_by_others(Cause.PORT))
            return f"{who} host port {ports}, which {victim.name} needs, on {where}"
        where = phrases.nodes_refused(diagnosis, Cause.PORT)
        return f"{victim.name}'s own pods hold host port {ports} on {where}: {phrases.why_one_more(diagnosis)}"
