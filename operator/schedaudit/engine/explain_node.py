"""This module lists everything that stops one node from being drained or scaled down."""

from collections.abc import Collection, Iterator, Mapping
from datetime import datetime

from schedaudit.api.base import ObjectRef
from schedaudit.api.explanation import ExplainResult, NodeExplanation, NodeObstacle, ObstacleKind, SkippedSubject
from schedaudit.api.findings import Verdict
from schedaudit.api.policy import PolicySpec
from schedaudit.api.scenario import NodeSelection, ScenarioSpec, Step
from schedaudit.autoscaler import scale_down
from schedaudit.cluster.clock import Clock
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.node import Node
from schedaudit.cluster.pod import Pod
from schedaudit.diagnosis.evictions import refused_evictions
from schedaudit.engine.evaluation.selection import unrestricted
from schedaudit.engine.simulate import simulate
from schedaudit.limits import DEFAULT_LIMITS
from schedaudit.rules.operations.budget_blocks_drain import holding_up
from schedaudit.scenario.cluster import Cluster
from schedaudit.scenario.selection import unknown_node
from schedaudit.scenario.setting import Setting
from schedaudit.scheduler.fit_error import filter_message
from schedaudit.simulation.controllers.base import ControllerModel
from schedaudit.simulation.core.eviction import drained_pods
from schedaudit.simulation.core.state import SimulationState
from schedaudit.simulation.core.steps import settle
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.text import count, listing

_NOT_JUDGED = {
    "Karpenter": "Prices, consolidateAfter and the NodePool's disruption budgets were not judged.",
    "Cluster Autoscaler": (
        "Cluster Autoscaler's default flags were assumed. Its group's minimum size and its delays were not judged."
    ),
    "": "No autoscaler was found for this node, so annotations for autoscalers have no effect.",
}


def explain_node(snapshot: Snapshot, policy: PolicySpec, name: str, now: datetime) -> ExplainResult:
    if name not in snapshot.table(Node):
        raise unknown_node(name, snapshot.table(Node))
    # Whoever asks about a node wants all its pods, even those that the policy leaves out of reports.
    policy = unrestricted(policy)
    played = simulate(snapshot, ScenarioSpec(steps=[Step(remove_nodes=NodeSelection(names=[name]))]), policy, now)
    setting = Setting(snapshot, [], policy, Clock(now, snapshot.coverage.taken_at), DEFAULT_LIMITS)
    cluster = Cluster(setting)
    state, number = cluster.state, cluster.placement.nodes.index[name]
    autoscaler = scale_down.autoscaler_of(snapshot.table(Node)[name], setting.node_groups)
    pods = drained_pods(state, number)
    here = {workload.ref for workload in map(state.workloads.of, pods) if workload}
    held_up = {each.victim.ref for each in played.findings if each.is_about_drain and each.missing_pods}
    obstacles = [*_budgets(number, state, bool(autoscaler)), *_of_drain_and_autoscaler(number, state, autoscaler)]
    obstacles += _without_other_node(number, cluster, bool(autoscaler), held_up)
    explanation = NodeExplanation(
        node=name,
        pods=len(pods),
        autoscaler=autoscaler,
        obstacles=sorted(
            obstacles, key=lambda each: (not each.stops_drain, each.kind != "no-other-node", each.subject.ref)
        ),
        outcome=played.outcome,
        summary=played.summary,
        findings=[each for each in played.findings if each.verdict is Verdict.LATENT],
        notes=[_NOT_JUDGED[autoscaler]],
    )
    skipped = [SkippedSubject(**dict(each)) for each in played.skipped if each.subject.ref in here]
    return ExplainResult(node=explanation, skipped=skipped, warnings=played.warnings)


def _subject(owner: Pod | Node, state: SimulationState) -> ObjectRef:
    workload = state.workloads.of(owner) if isinstance(owner, Pod) else None
    return ObjectRef.of((workload or owner).ref)


def _budgets(node: int, state: SimulationState, is_autoscaled: bool) -> Iterator[NodeObstacle]:
    first = {state.workloads.of(each.pod): each for each in reversed(list(refused_evictions([node], state)))}
    for workload, refused in first.items():
        assert workload is not None
        detail = f"cannot be evicted: {holding_up(workload, refused.budgets, state).summary}"
        yield NodeObstacle(
            kind="budget",
            subject=ObjectRef.of(workload.ref),
            detail=detail,
            stops_drain=True,
            stops_scale_down=is_autoscaled,
        )


def _of_drain_and_autoscaler(
    node: int, state: SimulationState, autoscaler: scale_down.AutoscalerName
) -> list[NodeObstacle]:
    """What both `kubectl drain` and the autoscaler object to is listed once."""
    found: dict[tuple[Ref, str], NodeObstacle] = {}

    def note(kind: ObstacleKind, owner: Pod | Node, detail: str) -> NodeObstacle:
        subject = _subject(owner, state)
        return found.setdefault((subject.ref, kind), NodeObstacle(kind=kind, subject=subject, detail=detail))

    rules = {"Karpenter": scale_down.karpenter_blocks, "Cluster Autoscaler": scale_down.cluster_autoscaler_blocks}
    for pod in drained_pods(state, node):
        if pod.owner is None:
            note("bare-pod", pod, "has no controller, and would be lost for good").drain_flag = "--force"
    for block in rules[autoscaler](node, state) if autoscaler else ():
        note(*block).stops_scale_down = True
    for pod in drained_pods(state, node):
        if volumes := [each.name for each in pod.shape.spec.volumes if each.empty_dir]:
            note("local-storage", pod, f"has local storage in {listing(volumes)}").drain_flag = "--delete-emptydir-data"
    return list(found.values())


def _without_other_node(
    node: int, cluster: Cluster, is_autoscaled: bool, held_up: Collection[Ref]
) -> list[NodeObstacle]:
    """Move all the node's pods at once, whatever their budgets say. A scale-down cannot count on a new node."""
    state = cluster.state
    cluster.start()
    settle(state)
    pods = [pod for pod in drained_pods(state, node) if not cluster.is_skipped(pod)]
    models = [state.model(each) for each in dict.fromkeys(map(state.workloads.of, pods)) if each]
    before = {model: model.missing() for model in models}
    cluster.cordon([node])
    state.lose(pods)
    settle(state)
    found = list(_newly_short(before, is_autoscaled, held_up))
    cluster.delete([node], {})  # A pod that tolerates the cordon, or that sets nodeName, has come back until now.
    settle(state)
    known = [each.subject for each in found]
    return found + [each for each in _newly_short(before, is_autoscaled, held_up) if each.subject not in known]


def _newly_short(
    before: Mapping[ControllerModel, int], is_autoscaled: bool, held_up: Collection[Ref]
) -> Iterator[NodeObstacle]:
    for model, earlier in before.items():
        pod = next(iter(model.pending), None)
        if (missing := model.missing() - earlier) > 0 and (pod or model.denial):
            why = filter_message(model.state.feasibility(pod)) if pod else model.denial and model.denial[0].message
            yield NodeObstacle(
                kind="no-other-node",
                subject=ObjectRef.of(model.workload.ref),
                detail=f"has {count(missing, 'pod')} with nowhere else to go: {why}",
                stops_drain=model.workload.ref in held_up,
                stops_scale_down=is_autoscaled and pod is not None,
            )
