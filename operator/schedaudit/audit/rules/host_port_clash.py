from collections.abc import Sequence

from schedaudit.audit.culprits import Blame
from schedaudit.audit.diagnosis import Diagnosis
from schedaudit.audit.fixes import ports, rollouts
from schedaudit.audit.rules.base import Rule
from schedaudit.audit.wording import doing, listing
from schedaudit.scheduler.filters.base import Cause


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
    remedies = (ports.move_host_port, ports.drop_host_port, rollouts.stop_old_pods_first, rollouts.want_fewer_pods)

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        victim, held = diagnosis.victim.ref, diagnosis.led_by(Cause.PORT)
        ports = listing(obstacle.label for obstacle in held)
        holders = {diagnosis.owner_of(obstacle) for obstacle in held}
        where = diagnosis.closed_by(Cause.PORT)
        if others := [blame.owner for blame in culprits if blame.owner in holders - {victim}]:
            who = doing([*others, *(holders & {victim})], victim, "holds", "hold")
            return f"{who} host port {ports}, which {victim.name} needs, on {where}"
        return f"{victim.name}'s own pods hold host port {ports} on {where}: {diagnosis.why_one_more()}"
