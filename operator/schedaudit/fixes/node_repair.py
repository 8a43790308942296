"""These candidates put nodes back into service, by a command or by a repair that a person makes."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial, reduce

import numpy as np
from msgspec.structs import replace

from schedaudit.cluster.node import Node
from schedaudit.diagnosis.audience import Audience
from schedaudit.diagnosis.dead_nodes import DeadNodes
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.diagnosis.root_cause.node_conditions import NodeCondition, State, pressure_name
from schedaudit.fixes.candidate import Candidate, FixKind, kubectl
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.topology import Mask
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.snapshot import ClusterObject
from schedaudit.text import listing, with_command


def restore_nodes(diagnosis: Diagnosis) -> Iterator[Candidate]:
    """A node may be cordoned for a good reason, so first try to uncordon only those that the missing pods take."""
    root = diagnosis.root
    if root is None or root.taken_nodes is None:
        return
    strays = {each.subject for each in root.suspects if each.is_stray}
    parts = {
        condition: nodes for condition, nodes in root.conditions.items() if condition in strays or not condition.taint
    }
    parts |= {condition: condition.nodes for condition in parts if condition.state is State.ZONE_DOWN}
    taken = {c: nodes & root.taken_nodes for c, nodes in parts.items() if c.state is State.CORDONED}
    for chosen in (parts | taken, parts) if taken else (parts,):
        if chosen and all(nodes.any() for nodes in chosen.values()):
            key = (
                restore_nodes,
                diagnosis.audience.is_tenant and diagnosis.audience.namespace,
                *((condition.key, nodes.tobytes()) for condition, nodes in chosen.items()),
            )
            yield diagnosis.state.memo.get(key, partial(restoring, chosen, diagnosis.state, diagnosis.audience))


def restoring(parts: Mapping[NodeCondition, Mask], state: SimulationState, audience: Audience) -> Candidate:
    steps, repaired = [], dict[str, Node]()
    for condition, mask in parts.items():
        nodes = [state.placement.nodes.nodes[number] for number in np.flatnonzero(mask).tolist()]
        steps.append(_step(condition, nodes, state.placement, audience))
        repaired |= {node.name: condition.repaired(repaired.get(node.name, node)) for node in nodes}
    return reduce(Candidate.joined, steps)._replace(effects=back_in_service(repaired.values(), state))


def back_in_service(nodes: Iterable[Node], state: SimulationState) -> tuple[ClusterObject, ...]:
    """Return the repaired nodes, and the pods that a kubelet which was down then starts or stops."""
    dead, repaired = DeadNodes.of(state), tuple(nodes)
    pods = (pod for node in repaired for pod in dead.pods.get(node.name, ()) if pod.terminating or not pod.ready)
    return *repaired, *(replace(pod, ready=pod.phase == "Running", termination=None) for pod in pods)


def _step(condition: NodeCondition, nodes: list[Node], placement: Placement, audience: Audience) -> Candidate:
    names = [node.name for node in nodes]
    named, make = listing(names), partial(Candidate, FixKind.RESTORE_NODES, edits=[])
    if taint := condition.taint:
        check = f"Someone set the taint for a reason. Check that it no longer applies to {named}."
        command = kubectl("taint", "nodes", *names, f"{taint}-")
        return make(f"Remove the taint {taint} from {named}", gives_up=check, commands=(command,))
    if condition.state is State.CORDONED:
        check = f"If {named} {'is' if len(names) == 1 else 'are'} cordoned for maintenance, finish that first."
        return make(f"Uncordon {named}", gives_up=check, commands=(kubectl("uncordon", *names),))
    if condition.state is State.LABEL_LOST:
        check = "If the label was removed on purpose, this brings back the pods that it was meant to keep away."
        command = kubectl("label", "nodes", *names, condition.name)
        return make(f"Put the label {condition.name} back on {named}", gives_up=check, commands=(command,))
    if condition.state is State.NO_DEVICES:
        step = _restart_step(condition.name, nodes, placement, audience)
        return make(f"Restart the device plugin for {condition.name} on {named}", manual_steps=(step,))
    steps = [with_command("To see a node's conditions and events, run", kubectl("describe", "node", names[0]))]
    if cordoned := [node.name for node in nodes if node.spec.unschedulable]:
        steps.append(with_command("After the repair, run", kubectl("uncordon", *cordoned)))
    summary = {
        State.ZONE_DOWN: f"Bring back the zone {condition.name}",
        State.UNREACHABLE: f"Bring back or replace {named}",
        State.NOT_READY: f"Repair {named}, so that {'it becomes' if len(names) == 1 else 'they become'} ready",
        State.PRESSURE: f"Relieve the {pressure_name(condition.name)} on {named}",
    }[condition.state]
    return make(summary, manual_steps=tuple(steps))


def _restart_step(resource: str, nodes: list[Node], placement: Placement, audience: Audience) -> str:
    pods = (pod for node in nodes for pod in placement.pods_on(placement.nodes.index[node.name]))
    plugins = [p for p in pods if p.owner and p.owner.kind == "DaemonSet" and "device-plugin" in p.owner.name and p.uid]
    check = f"check that the nodes' allocatable {resource} is back"
    if not plugins or audience.hides(plugins[0]):
        return f"Read the log of the device plugin's pod on each node, restart it, and {check}."
    names = (pod.name for pod in plugins if pod.namespace == plugins[0].namespace)
    command = kubectl("delete", "pod", *names, f"--namespace={plugins[0].namespace}")
    return with_command(f"Read the log of the plugin's pods, and {check} after you restart them with", command)
