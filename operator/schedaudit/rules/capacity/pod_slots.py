from collections.abc import Sequence

from schedaudit.diagnosis.culprits import Blame
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes import rollout_strategy
from schedaudit.rules.capacity.common import CapacityRule, scarcest
from schedaudit.scheduler.filters.base import Cause


class PodSlots(CapacityRule):
    name = "pod-slots"
    title = "The nodes hold as many pods as they may"
    finds = "Nodes that have reached their allocatable number of pods."
    hurts = "CPU and memory look free on every dashboard. On some clouds the limit is as low as 8 or 17 pods."
    example = "Small nodes take 17 pods each, and DaemonSets use 9 of them."
    way_out = "Raise the kubelet's maxPods, or add nodes."

    fix_generators = (rollout_strategy.stop_old_pods_first, rollout_strategy.want_fewer_pods)

    def explains(self, diagnosis: Diagnosis) -> bool:
        return bool(diagnosis.only_full.any()) and scarcest(diagnosis)[0] == "pods"

    def summary(self, diagnosis: Diagnosis, culprits: Sequence[Blame]) -> str:
        return (
            f"{diagnosis.victim.ref.name} needs a pod slot, and all are taken on {diagnosis.closed_by(Cause.RESOURCES)}"
        )
