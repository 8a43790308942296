"""These candidates change a scenario's plan: its new nodes, its surge, its cordons, its order, or its steps."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from enum import IntEnum, auto
from typing import Any, NamedTuple

import jsonpatch
import numpy as np

from schedaudit.api.scenario import ReplaceNodes, ScenarioSpec
from schedaudit.cluster.node import ZONE
from schedaudit.cluster.pod import Pod
from schedaudit.diagnosis.root_cause.node_changes import NodeChange
from schedaudit.engine.scenario.explainer import Account
from schedaudit.engine.scenario.exploration import Exploration
from schedaudit.scenario.harm import HarmKind
from schedaudit.scenario.procedures import procedure_for
from schedaudit.scenario.stages import Failing
from schedaudit.text import count, listing

_MOST_ADDED = (1, 2, 4, 8, 16)
_ZONES_TRIED = 3


class PlanChangeKind(IntEnum):
    """The least costly kind comes first. A finding offers at most one of each."""

    KEEP_NODES_ALIKE = auto()
    DELETE_FAILED_NODES = auto()
    SURGE = auto()
    CORDON = auto()
    ORDER = auto()
    ADD_NODES = auto()


class PlanChange(NamedTuple):
    kind: PlanChangeKind
    summary: str
    operations: list[dict[str, Any]]
    gives_up: str = ""

    def applied_to(self, spec: ScenarioSpec) -> ScenarioSpec:
        written = spec.model_dump(mode="json", by_alias=True, exclude_unset=True)
        return ScenarioSpec.model_validate(jsonpatch.apply_patch(written, self.operations))


def plan_changes(account: Account, exploration: Exploration) -> Iterator[PlanChange]:
    spec, harm = exploration.scenario.spec, account.harm
    if account.node_changes:
        yield _keep_nodes_alike(account.node_changes, spec)
    if harm.kind is HarmKind.STRANDED:
        yield from _delete_failed_nodes(spec)
    if account.short_pod is None:
        return
    for position, step in reversed(list(enumerate(spec.steps[: harm.moment.step + 1]))):
        if step.replace_nodes:
            yield from _other_procedure(position, step.replace_nodes, account, exploration)
            break
    yield from _add_nodes(account.short_pod, exploration)


def _set(path: str, value: object) -> dict[str, Any]:
    return {"op": "add", "path": path, "value": value}


def _in_step(position: int, spec: ScenarioSpec) -> str:
    return f" in step {position + 1}" if spec.steps[1:] else ""


def _keep_nodes_alike(changes: Sequence[NodeChange], spec: ScenarioSpec) -> PlanChange:
    operations = []
    for position, step in enumerate(spec.steps):
        if action := step.replace_nodes or step.add_nodes:
            stated = action.changes.model_dump(mode="json", by_alias=True, exclude_unset=True)
            left = deepcopy(stated)
            for change in changes:
                if change.part == "taints":
                    left.pop("taints", None)
                else:
                    left.get(change.part, {}).pop(change.key, None)
                if change.part == "labels" and change.key in left.get("removeLabels", ()):
                    left["removeLabels"].remove(change.key)
            path = f"/steps/{position}/{'replaceNodes' if step.replace_nodes else 'addNodes'}/with"
            if left != stated:
                operations.append(_set(path, {key: value for key, value in left.items() if value or key == "taints"}))
    kept = [{"taints": "taints", "labels": f"label {each.key}", "allocatable": each.key}[each.part] for each in changes]
    return PlanChange(
        PlanChangeKind.KEEP_NODES_ALIKE, f"Give the new nodes the same {listing(kept)} as the old ones", operations
    )


def _delete_failed_nodes(spec: ScenarioSpec) -> Iterator[PlanChange]:
    operations = [
        _set(
            f"/steps/{position + 1}",
            {"removeNodes": step.fail_nodes.model_dump(mode="json", by_alias=True, exclude_unset=True)},
        )
        for position, step in reversed(list(enumerate(spec.steps)))
        if step.fail_nodes
    ]
    risk = "If a node is only cut off from the network, its pods still run, and two pods may write to one volume."
    yield PlanChange(
        PlanChangeKind.DELETE_FAILED_NODES,
        "Delete the failed nodes once they are known to be powered off",
        operations,
        risk,
    )


def _other_procedure(
    position: int, step: ReplaceNodes, account: Account, exploration: Exploration
) -> Iterator[PlanChange]:
    path, where = f"/steps/{position}/replaceNodes", _in_step(position, exploration.scenario.spec)
    procedure, planned = procedure_for(step), exploration.steps[position]
    surge, nodes = planned.surge, len(planned.replaced)
    for more in sorted({min(nodes, each) for each in (surge or 1, surge + 1, 2 * surge + 2, nodes)}):
        if more > surge or (more == surge and procedure.unavailable and procedure.surge_nodes != "by zone"):
            yield PlanChange(
                PlanChangeKind.SURGE,
                f"Set maxSurge to {more} and maxUnavailable to 0{where}",
                [_set(f"{path}/maxSurge", more), _set(f"{path}/maxUnavailable", 0)],
                f"During the upgrade, the cloud must have room for {count(more, 'more node')}.",
            )
    if procedure.cordon == "batch" and not procedure.checks_first:
        summary = f"Cordon all the old nodes before the first is drained{where}"
        yield PlanChange(PlanChangeKind.CORDON, summary, [_set(f"{path}/cordon", "all")])
    if step.procedure not in (None, "kubectl"):  # A provider decides the rest.
        return
    if procedure.cordon == "all":
        summary = f"Cordon each node only just before its drain{where}"
        yield PlanChange(PlanChangeKind.CORDON, summary, [_set(f"{path}/cordon", "batch")], "A pod may be moved twice.")
    orders = [each.journal.order_in(position) for each in exploration.played if not each.victims]
    reverse = list(reversed(planned.replaced))
    for order in dict.fromkeys(map(tuple, [*orders[:2], reverse])):
        operations = [
            _set(f"{path}/names", list(order)),
            _set(f"{path}/selector", None),
            _set(f"{path}/order", "listed"),
        ]
        yield PlanChange(
            PlanChangeKind.ORDER, f"Drain the nodes in this order{where}: {listing(order, 20)}", operations
        )


def _add_nodes(pod: Pod, exploration: Exploration) -> Iterator[PlanChange]:
    """Try copies of the nodes that the pod can use, first of those that stay."""
    setting = exploration.scenario.first_setting
    plan, placement = setting.plan, setting.at_start.placement
    refusals = setting.at_start.feasibility(pod).refusals
    closed = placement.nodes.union(each.nodes for each in refusals if each.depends_on is None)
    failing = {node for stage in plan.stages if isinstance(stage, Failing) for node in stage.nodes}
    zones, usable = placement.nodes.topology(ZONE), set(np.flatnonzero(~closed).tolist())
    lost_zones = {zones.ids[n] for n in failing} - {zones.ids[n] for n in range(plan.first_new) if n not in failing}
    by_zone: dict[int, int] = {}
    for node in sorted(
        usable, key=lambda n: (n in plan.drained or n in failing, -placement.nodes.allocatable("cpu")[n], n)
    ):
        if zones.ids[node] not in lost_zones:
            by_zone.setdefault(int(zones.ids[node]), node)
    for nodes in _MOST_ADDED:
        for node in list(by_zone.values())[:_ZONES_TRIED]:
            name, zone = placement.nodes.names[node], zones.value_at(node)
            yield PlanChange(
                PlanChangeKind.ADD_NODES,
                f"First add {count(nodes, 'node')} like {name}" + (f", in the zone {zone}" if zone else ""),
                [_set("/steps/0", {"addNodes": {"like": name, "count": nodes}})],
                f"The cluster keeps {count(nodes, 'more node')}.",
            )
