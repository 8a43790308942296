from collections.abc import Sequence

from schedaudit.diagnosis.culprits import Blame
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes import rollout_strategy
from schedaudit.rules.base import Rule
from schedaudit.scheduler.filters.base import Cause


class AttachLimit(Rule):
    name = "attach-limit"
    title = "Nodes can attach no more volumes"
    finds = "A pod whose volumes would take the nodes that it could use over their CSI driver's limit."
    hurts = "The nodes look half empty, since the limit shows in no node's allocatable resources."
    example = "Small nodes attach 25 disks each, and a StatefulSet brings the 26th."
    way_out = "Add nodes, or use nodes that attach more volumes."

    causes = (Cause.ATTACH_LIMIT,)
    fix_generators = (rollout_strategy.stop_old_pods_first, rollout_strategy.want_fewer_pods)

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        name, closed = diagnosis.victim.ref.name, diagnosis.closed_by(Cause.ATTACH_LIMIT)
        return f"{name} needs more volumes of {culprits[0].label} than can be attached to {closed}"
