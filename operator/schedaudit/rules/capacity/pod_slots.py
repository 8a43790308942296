from schedaudit.diagnosis.diagnosis import Culprit, Diagnosis
from schedaudit.fixes import priority, replicas
from schedaudit.rules import phrases
from schedaudit.rules.capacity.common import CapacityRule, scarcest


class PodSlots(CapacityRule):
    name = "pod-slots"
    title = "The nodes have reached their pod limit"
    description = "The nodes run as many pods as their allocatable pods allows."
    impact = "CPU and memory look free on every dashboard. On some clouds the limit is as low as 8 or 17 pods."
    example = "Small nodes take 17 pods each, and DaemonSets use 9 of them."
    remediation = "Raise the kubelet's maxPods, or add nodes."

    fix_generators = (
        priority.raise_daemon_priority,
        replicas.scale_consumer_down,
        replicas.run_fewer_pods,
    )

    def explains(self, diagnosis: Diagnosis) -> bool:
        return bool(diagnosis.full_nodes.any()) and scarcest(diagnosis)[0] == "pods"

    def suits(self, diagnosis: Diagnosis, resource: str, amount: int) -> bool:
        return resource == "pods"

    def summary(self, diagnosis: Diagnosis, culprits: list[Culprit]) -> str:
        nodes = phrases.some_nodes(diagnosis, diagnosis.lacking("pods"))
        return f"{diagnosis.victim.ref.name} does not fit, because the kubelet's pod limit is reached on {nodes}"
