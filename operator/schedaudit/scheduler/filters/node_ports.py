"""This filter refuses the nodes on which another pod holds one of the pod's host ports."""

from collections.abc import Iterator
from functools import partial

from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import HostPort, PodShape
from schedaudit.scheduler.capacity import Capacity
from schedaudit.scheduler.features import Feature
from schedaudit.scheduler.filters.base import Cause, Filter, Obstacle, Refusal
from schedaudit.scheduler.filters.dependency import Dependency
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.pod_counts import PodCounts
from schedaudit.scheduler.state.pod_index import PORT

_REASON = "node(s) didn't have free ports for the requested pod ports"


def host_ports(shape: PodShape, placement: Placement) -> tuple[HostPort, ...]:
    if placement.supports(Feature.SIDECAR_HOST_PORTS):
        return shape.demands.ports
    return tuple(port for port in shape.demands.ports if port.field.startswith("containers"))


def port_holders(port: HostPort, placement: Placement) -> PodCounts:
    return placement.pod_counts.get(
        (PORT, *port[:3]),
        lambda: placement.index.holders.get((PORT, port[:2]), ()),
        lambda shape: any(port.clashes(held) for held in host_ports(shape, placement)),
    )


def _uses(port: HostPort, shape: PodShape) -> bool:
    return any(map(port.clashes, shape.demands.ports))


class NodePorts(Filter):
    is_incremental = True

    def refusals(self, pod: Pod, placement: Placement) -> Iterator[Refusal]:
        for port in host_ports(pod.shape, placement):
            nodes = placement.nodes.each_alone
            taken = port_holders(port, placement).present(nodes)
            pods = Dependency(is_local=True, condition=partial(_uses, port), keys=((PORT, port[:2]),), domains=nodes)
            yield Refusal(self, Cause.PORT, _REASON, taken, port, pods)

    def obstacles(self, pod: Pod, placement: Placement, refusal: Refusal, node: int) -> Iterator[Obstacle]:
        shapes = placement.index.holders.get((PORT, refusal.subject[:2]), ())
        holders = [resident for resident in placement.residents[node] if resident.shape in shapes]
        for resident in sorted(holders, key=lambda holder: (holder.namespace, holder.name)):
            for held in host_ports(resident.shape, placement):
                if held.clashes(refusal.subject):
                    how = " through hostNetwork" if resident.shape.spec.host_network else ""
                    yield Obstacle(Cause.PORT, resident, held.field, str(held), f"holds host port {held}{how}")

    def limit_capacity(self, capacity: Capacity, refusals: list[Refusal]) -> None:
        if refusals:
            capacity.limit_to_one_per(capacity.placement.nodes.each_alone)
