"""Node autoscalers add nodes for Pending pods while a scenario is played."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from schedaudit.api.scenario import NodeChanges
from schedaudit.autoscaler.group import NodeGroup
from schedaudit.autoscaler.new_nodes import NodeChooser, Option, join
from schedaudit.autoscaler.node_templates import dead_zones
from schedaudit.autoscaler.scale_down import EXPENDABLE
from schedaudit.cluster.node import Node
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.scenario.new_nodes import changed
from schedaudit.scenario.state import ObservedState


class Autoscalers:
    """This tracks the node groups and the nodes that they have added. It changes only through the undo log."""

    def __init__(self, state: ObservedState, groups: Sequence[NodeGroup]) -> None:
        self._state = state
        self.groups = list(groups)
        self.earlier_groups: list[NodeGroup] = []
        """These could add nodes before an upgrade changed their kind of node."""
        self.added: list[Option] = []
        self.lost_zones = dead_zones(state.snapshot.table(Node).values()) if groups else frozenset()
        self._without_node: dict[PodShape, int] = {}
        """No new node was found for these shapes. Each is tried again when its number of Pending pods changes."""

    def note_upgrade(self, nodes: Collection[str], changes: NodeChanges, is_first_stage: bool) -> None:
        """From the start of an upgrade, the groups of these nodes make the new kind of node."""

        def upgraded(group: NodeGroup) -> NodeGroup:
            templates = [changed(template, changes) for template in group.templates]
            is_affected = templates != group.templates and any(member.name in nodes for member in group.members)
            return replace(group, templates=templates) if is_affected else group

        before = self.groups
        self._set_groups(map(upgraded, before))
        if self.added or not is_first_stage:
            self._state.undo.assign(
                self, "earlier_groups", self.earlier_groups + [each for each in before if each not in self.groups]
            )

    def note_loss(self, nodes: Collection[str], live: Iterable[Node]) -> None:
        """Nodes that are gone or have failed no longer count towards a maximum. A zone with none left gets none."""

        def without(group: NodeGroup) -> NodeGroup:
            members = [member for member in group.members if member.name not in nodes]
            freed = len(group.members) - len(members)
            return replace(group, members=members, headroom=None if group.headroom is None else group.headroom + freed)

        if self.groups:
            self._set_groups(map(without, self.groups))
            self._state.undo.assign(self, "lost_zones", dead_zones(live))

    def _set_groups(self, groups: Iterable[NodeGroup]) -> None:
        successors = dict(zip(self.groups, groups, strict=True))
        self._state.undo.assign(self, "groups", list(successors.values()))
        self._state.undo.assign(self, "added", [each._replace(group=successors[each.group]) for each in self.added])
        self.try_again()

    def try_again(self) -> None:
        self._state.undo.assign(self, "_without_node", {})

    def respond(self) -> bool:
        """Add nodes for the first kind of Pending pod that a new node would take, and return whether there is one."""
        state, groups = self._state, [group for group in self.groups if group.is_expected_to_grow]
        room = state.limits.scenario_new_nodes - len(self.added)
        for shape, pods in list(state.queue.pods.items()) if groups and room > 0 else ():
            workload = state.workloads.of(pods[0])
            if (
                not workload
                or workload.is_daemon
                or self._without_node.get(shape) == len(pods)
                or shape.priority < EXPENDABLE
            ):
                continue
            missing = state.model(workload).missing()
            option = NodeChooser(state, self.lost_zones, is_sparing=False).best(pods[0], missing, groups, self.added)
            if option is None:
                state.undo.put(self._without_node, shape, len(pods))
                continue
            is_alike = not (shape.needs_others or shape.anti_affinity or shape.demands.has_volumes)
            self._add(option, min(max(1, missing // option.slots) if is_alike else 1, option.headroom or room, room))
            return True
        return False

    def _add(self, option: Option, nodes: int) -> None:
        state = self._state
        first = state.placement.nodes.size
        join(state, [option.template] * nodes, state.placement)
        state.undo.assign(self, "added", self.added + [option] * nodes)
        state.observer.acted("autoscale", range(first, first + nodes))
        state.queue.retry_all()

    def advice(self, pod: Pod) -> list[str]:
        """Say what keeps an autoscaler from adding a node that would take the pod."""
        chooser, found = NodeChooser(self._state, self.lost_zones, is_sparing=True), []
        for group in (each for each in self.groups if not each.is_joining and not each.is_unknown):
            if (group.failure or group.has_max_size) and chooser.best(pod, 1, [group.without_max_size()], []):
                found.append(
                    f"Resolve the failure of the autoscaler's group {group.name}: {group.failure}."
                    if group.failure
                    else (
                        f"Raise the maximum size of the autoscaler's group {group.name}, whose new nodes "
                        f"would take the pod."
                    )
                )
        return list(dict.fromkeys(found))

    def most_pods(self, pod: Pod, groups: Iterable[NodeGroup]) -> float:
        """Return how many such pods these groups could hold on new nodes at best, if no other pod needed any."""
        chooser, total = NodeChooser(self._state, self.lost_zones, is_sparing=True), 0.0
        for group in groups:
            if option := chooser.best(pod, 1, [group.at_best()], []):
                is_bounded = option.headroom is not None and group.provisioner is None and not group.limits
                total += (option.headroom or 0) * option.slots if is_bounded else math.inf
        return total
