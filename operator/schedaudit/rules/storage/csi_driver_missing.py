from collections.abc import Iterator

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.clock import LASTING_TIME, STARTING_TIME
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.storage import CSINode
from schedaudit.diagnosis.csi_drivers import node_plugin_of, nodes_with
from schedaudit.diagnosis.diagnosis import Culprit
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.fixes.candidate import Candidate, FixKind
from schedaudit.fixes.tolerations import add_tolerations
from schedaudit.rules.base import Rule, SharedCause, StaticFinding
from schedaudit.scheduler.state.csi_migration import is_csi
from schedaudit.simulation.controllers.daemon_set import written_daemon_shape
from schedaudit.snapshot.workload import Workload
from schedaudit.text import listing


class CsiDriverMissing(Rule):
    name = "csi-driver-missing"
    title = "The pod's node lacks the CSI driver of its volume"
    description = (
        "A pod has been placed, or would be, on a node where its volume's CSI driver has not registered, usually "
        "because the driver's DaemonSet does not run there."
    )
    impact = "The scheduler does not check for the driver. The pod has a node, and stays in ContainerCreating."
    example = "A new GPU pool has a taint that the storage driver's DaemonSet does not tolerate."
    remediation = "Let the driver's DaemonSet run on the node, or keep the pod off it."

    def stuck_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        for victim in context.unsettled() if context.state.snapshot.table(CSINode) else ():
            stuck = [
                (pod, node, driver)
                for pod, node in context.unstarted_pods(victim)
                for driver in _lacking(pod, node, context)[:1]
            ]
            if stuck:
                yield _finding(victim, stuck, context)


def _lacking(pod: Pod, number: int, context: LintContext) -> list[str]:
    state, node = context.state, context.state.placement.nodes.nodes[number]
    if (
        not pod.shape.demands.has_volumes
        or node.name not in state.snapshot.table(CSINode)
        or node.name in context.dead_nodes
    ):
        return []
    if not (
        context.is_overdue(pod) if pod.node else context.clock.is_older(node.metadata.creation_timestamp, STARTING_TIME)
    ):
        return []
    drivers = sorted({driver for driver, _ in state.placement.storage.attachments(pod) if is_csi(driver)})
    known = ((driver, nodes_with(driver, state.snapshot)) for driver in drivers)
    return [
        d
        for d, nodes in known
        if (nodes or pod.node) and node.name not in nodes and not _is_arriving(d, number, context)
    ]


def _is_arriving(driver: str, node: int, context: LintContext) -> bool:
    plugin = node_plugin_of(driver, context.state)
    pods = [
        pod for pod in context.state.placement.residents[node] if plugin and context.state.workloads.of(pod) is plugin
    ]
    return any(not pod.node or not context.is_overdue(pod) for pod in pods)


def _finding(victim: Workload, stuck: list[tuple[Pod, int, str]], context: LintContext) -> StaticFinding:
    state, audience, (pod, number, driver) = context.state, context.audience(victim), stuck[0]
    node, plugin = state.placement.nodes.nodes[number], node_plugin_of(driver, state)
    culprits = [
        Culprit(state.snapshot.table(CSINode)[node.name].ref, "spec.drivers", 1, driver, f"does not list {driver}")
    ]
    clause, candidates = f"{node.name} lacks the CSI driver {driver}", []
    advice = [f"No fix is offered, because the snapshot does not show what should install {driver} on {node.name}."]
    if plugin:
        shape, name = written_daemon_shape(plugin), audience.name(plugin.ref)
        nodes = (state.placement.nodes.nodes[each] for _, each, _ in stuck)
        taints = list(
            dict.fromkeys(
                t
                for each in nodes
                for t in each.spec.taints
                if t.filters and not t.tolerated_by(shape.spec.tolerations)
            )
        )
        if state.placement.nodes.excluded_by(shape.demands.node_rule)[number]:
            field = "spec.nodeSelector" if shape.spec.node_selector else "spec.affinity"
            why = "does not select that node"
            advice = [
                f"No fix is offered, because {name} may leave the node out on purpose. Widen its "
                f"selector, or narrow {victim.ref.name}'s."
            ]
        elif taints:
            field, why, advice = "spec.tolerations", f"does not tolerate {listing(map(str, taints))}", []
            summary = f"Let {name} tolerate {listing(map(str, taints))}"
            candidates = [
                Candidate(
                    FixKind.TOLERATE,
                    summary,
                    add_tolerations(plugin, taints),
                    f"{name} is rolled out on all its nodes.",
                )
            ]
        else:
            field, why = "spec", "has not registered it there"
            advice = [
                f"No patch can help. Find out why the pod of {name} on {node.name} is missing or has "
                f"not registered the driver."
            ]
        culprits.insert(0, Culprit(plugin.ref, plugin.field(field), 1, driver, f"runs the driver, and {why}"))
        clause += f", since {name} {why}"
    return StaticFinding(
        victim,
        f"{clause}, so {victim.ref.name}'s volume {'cannot' if pod.uid else 'could not'} be attached there",
        culprits,
        missing=len(stuck),
        trigger=Trigger.NOW,
        is_certain=bool(pod.node) and context.clock.is_older(pod.created, LASTING_TIME),
        cause=SharedCause((CsiDriverMissing.name, driver), clause),
        advice=advice,
        candidates=candidates,
    )
