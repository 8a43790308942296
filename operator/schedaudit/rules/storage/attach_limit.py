from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes import replicas
from schedaudit.rules import phrases
from schedaudit.rules.base import Rule
from schedaudit.scheduler.filters.base import Cause


class AttachLimit(Rule):
    name = "attach-limit"
    title = "The nodes have reached their volume attachment limit"
    description = "The pod's volumes would exceed the CSI driver's limit on the nodes that it could use."
    impact = "The nodes look half empty, because their allocatable resources do not show the limit."
    example = "Small nodes attach 25 disks each, and a StatefulSet brings the 26th."
    remediation = "Add nodes, or use nodes that attach more volumes."

    causes = (Cause.ATTACH_LIMIT,)
    fix_generators = (replicas.run_fewer_pods,)

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        name, ruled_out = diagnosis.victim.ref.name, phrases.nodes_refused(diagnosis, Cause.ATTACH_LIMIT)
        return f"{name} needs more volumes of {culprits[0].label} than can be attached to {ruled_out}"
