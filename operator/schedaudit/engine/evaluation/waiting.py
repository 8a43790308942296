"""Every pod that is Pending, refused or stuck, and that no finding covers, is listed as waiting with a reason."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from schedaudit.api.base import ObjectRef
from schedaudit.api.findings import WaitingPods
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.workloads.stateful_set import StatefulSet
from schedaudit.diagnosis.dead_nodes import DeadNodes, why_terminating
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.engine.evaluation.coverage_warnings import unlisted_nodes
from schedaudit.engine.evaluation.suppressions import is_placeholder
from schedaudit.rules.operations.unexplained_pending import is_wanted
from schedaudit.simulation.core.reported_failures import reported_message
from schedaudit.simulation.skip_reasons import may_be_partial
from schedaudit.snapshot.workload import Workload
from schedaudit.text import listing

NOW_FITS = (
    "the pod now fits. The scheduler can take five minutes to retry it; if it has a controller, delete it "
    "to skip the wait"
)


class ExcusedShortage(NamedTuple):
    """The trigger `now` leaves a workload short, which is no finding for this reason."""

    missing: int
    reason: str


def waiting_pods(
    workloads: Iterable[Workload], excused: Mapping[Ref, ExcusedShortage], acted: Collection[Ref], context: LintContext
) -> Iterator[WaitingPods]:
    """`workloads` have no finding that they are short, and were not skipped. `acted` are those that act in `now`."""
    has_lost_nodes = context.dead_nodes.conditions or unlisted_nodes(context.state.placement)
    for workload in workloads:
        if workload.has_unready_pods or workload.ref in acted or has_lost_nodes or workload.is_suspended:
            for reason, pods in sorted(_by_reason(workload, excused.get(workload.ref), context).items()):
                yield WaitingPods(subject=ObjectRef.of(workload.ref), pods=pods, reason=reason)


def left_behind(workloads: Iterable[Workload], dead: DeadNodes) -> Iterator[WaitingPods]:
    """List the pods that stay Terminating although their workloads are gone."""
    for workload in workloads:
        reasons = Counter(_why_terminating(pod, dead) for pod in workload.pods if dead.never_ends(pod))
        for reason, pods in sorted(reasons.items()):
            yield WaitingPods(subject=ObjectRef.of(workload.ref), pods=pods, reason=reason)


def _why_terminating(pod: Pod, dead: DeadNodes) -> str:
    return f"the pod stays Terminating, since {why_terminating(pod, dead)}"


def _by_reason(workload: Workload, excused: ExcusedShortage | None, context: LintContext) -> Counter[str]:
    pods = [pod for pod in (*workload.pods, *workload.finished_pods) if pod.is_live]
    reasons = Counter(_why_waiting(pod, workload, excused, context) for pod in pods)
    controller = workload.controller
    if excused:
        reasons[excused.reason] = max(reasons[excused.reason], excused.missing)
    elif controller and controller.is_live and not controller.previous_template:
        model, refusal = context.state.peek(workload), reported_message(workload, context.state.snapshot)
        reason = f"the API server last said: {refusal}" if refusal else "its controller has yet to create the pod"
        if not refusal and isinstance(controller, StatefulSet) and (unready := [p.name for p in pods if not p.ready]):
            reason = f"the StatefulSet creates the pod only once {unready[0]} is ready"
        reasons[reason] = model.wanted - len(model.pods) - len(model.leaving)
    del reasons[""]
    return +reasons


def _why_waiting(pod: Pod, workload: Workload, excused: ExcusedShortage | None, context: LintContext) -> str:
    """Return "" for a pod that runs, has finished, or is terminating as usual."""
    dead = context.dead_nodes
    if pod.terminating:
        return _why_terminating(pod, dead) if dead.never_ends(pod) else ""
    if pod.finished:
        return ""
    if pod.node and pod.node not in context.state.placement.nodes.index and pod.phase == "Running":
        if may_be_partial(context.state.snapshot):
            return ""  # A warning names the nodes that the dump leaves out.
        # It is no finding, because a snapshot may list the nodes just before one joins.
        return f"the pod is bound to {pod.node}, which no longer exists, so Kubernetes is about to delete it"
    if pod.node in dead and (not pod.ready or dead.is_unreachable(pod.node)):
        return f"the pod is on {pod.node}, which {dead.conditions[pod.node].phrase(dead.node(pod.node))}"
    if pod.node:
        return _why_not_started(pod, context) if pod.phase == "Pending" else ""
    if gates := pod.shape.spec.scheduling_gates:
        return f"the pod has the scheduling gate {listing(gate.name for gate in gates)}"
    if excused:
        return excused.reason
    if is_placeholder(pod.shape):
        return "the pod has a negative priority, and so is taken to be a placeholder"
    if not pod.is_refused:
        return "the scheduler has not placed the pod yet"
    if workload.is_daemon and not is_wanted(pod, workload, context):
        return "the pod is meant for a node that is joining or leaving the cluster"
    if any(pod is fitting for fitting, _ in context.pending_but_fitting.get(workload, ())):
        return NOW_FITS
    return "the scheduler has refused the pod, which is expected to fit, or to be replaced, once other pods have gone"


def _why_not_started(pod: Pod, context: LintContext) -> str:
    if not context.is_overdue(pod):
        return "the pod has a node, and is starting"
    return "the pod has had a node for over ten minutes, but its containers have not started; its events say why"
