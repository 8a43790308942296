from collections.abc import Sequence

from schedaudit.diagnosis.culprits import Blame
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes import host_ports, rollout_strategy
from schedaudit.rules.base import Rule
from schedaudit.scheduler.filters.base import Cause
from schedaudit.text import doing, listing


class HostPortClash(Rule):
    name = "host-port-clash"
    title = "Its host port is taken"
    finds = (
        "A pod whose host port is held, on the nodes that it could use, by another workload or by its own pods. "
        "With hostNetwork, every container port is a host port."
    )
    hurts = "A host port allows one pod a node. A rollout that starts the new pod first needs a node to spare."
    example = "Two monitoring agents, both DaemonSets, listen on 9100."
    way_out = "Change or drop the host port, or let the old pod stop before the new one starts."

    causes = (Cause.PORT,)
    fix_generators = (
        host_ports.move_host_port,
        host_ports.drop_host_port,
        rollout_strategy.stop_old_pods_first,
        rollout_strategy.want_fewer_pods,
    )

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        victim, held = diagnosis.victim.ref, diagnosis.led_by(Cause.PORT)
        ports = listing(obstacle.label for obstacle in held)
        holders = {diagnosis.owner_of(obstacle) for obstacle in held}
        where = diagnosis.closed_by(Cause.PORT)
        if others := [blame.owner for blame in culprits if blame.owner in holders - {victim}]:
            who = doing([*others, *(holders & {victim})], victim, "holds", "hold")
            return f"{who} host port {ports}, which {victim.name} needs, on {where}"
        return f"{victim.name}'s own pods hold host port {ports} on {where}: {diagnosis.why_one_more()}"
