from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.rules import phrases
from schedaudit.rules.base import Rule
from schedaudit.scheduler.filters.base import Cause


class NodeLacksFeature(Rule):
    name = "node-lacks-feature"
    title = "The nodes lack a kubelet feature or a CSI driver that a pod needs"
    description = (
        "The pod needs a feature that is not in the nodes' `status.declaredFeatures`, or a volume of a CSI driver "
        "that sets `preventPodSchedulingIfMissing` and is not registered on them."
    )
    impact = "After an upgrade of the control plane, pods can use fields that the kubelets do not support yet."
    example = "A pod has the restart rule RestartAllContainers, and the nodes run an older kubelet."
    remediation = "Upgrade the nodes or install the driver on them, or remove the field that needs the feature."
    causes = (Cause.FEATURE,)

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        where = phrases.nodes_refused(diagnosis, Cause.FEATURE)
        return f"{diagnosis.victim.ref.name} {diagnosis.led_by(Cause.FEATURE)[0].detail}, which is missing on {where}"
