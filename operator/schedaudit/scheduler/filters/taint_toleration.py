"""This filter refuses the nodes with a taint that the pod does not tolerate."""

from collections.abc import Iterator

from schedaudit.cluster.pod import Pod
from schedaudit.cluster.taints import CORDON, Taint
from schedaudit.scheduler.features import Feature
from schedaudit.scheduler.filters.base import Cause, Obstacle, Refusal, StaticFilter
from schedaudit.scheduler.state.placement import Placement


class TaintToleration(StaticFilter):
    effects: tuple[str, ...] = ("NoSchedule", "NoExecute")

    def untolerated(self, pod: Pod, placement: Placement, node: int) -> list[tuple[int, Taint]]:
        tolerations, taints = pod.shape.spec.tolerations, placement.nodes.nodes[node].spec.taints
        return [(i, t) for i, t in enumerate(taints) if t.effect in self.effects and not t.tolerated_by(tolerations)]

    def refusals(self, pod: Pod, placement: Placement) -> Iterator[Refusal]:
        def naming_the_taint(node: int) -> str:
            taint = next((taint for _, taint in self.untolerated(pod, placement, node)), CORDON)
            return f"node(s) had untolerated taint {{{taint.key}: {taint.value}}}"

        tainted = placement.untolerated(pod.shape)
        if tainted is not placement.nodes.nowhere:
            wording = None if placement.supports(Feature.TAINT_HIDDEN_IN_MESSAGE) else naming_the_taint
            reason = "node(s) had untolerated taint(s)"
            yield Refusal(self, Cause.TAINT, reason, tainted, depends_on=None, unresolvable=True, reason_at=wording)

    def obstacles(self, pod: Pod, placement: Placement, refusal: Refusal, node: int) -> Iterator[Obstacle]:
        ref = placement.nodes.nodes[node].ref
        for index, taint in self.untolerated(pod, placement, node):
            yield Obstacle(Cause.TAINT, ref, f"spec.taints[{index}]", str(taint), f"has the taint {taint}")


class KubeletTaints(TaintToleration):
    """A kubelet refuses a pod that bypassed the scheduler only for NoExecute."""

    effects = ("NoExecute",)

    def refusals(self, pod: Pod, placement: Placement) -> Iterator[Refusal]:
        tainted = placement.nodes.repelling(pod.shape.spec.tolerations, self.effects) > 0
        yield self.static_refusal(Cause.TAINT, "node(s) had untolerated taint(s)", tainted)
