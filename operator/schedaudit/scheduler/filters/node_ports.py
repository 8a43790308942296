"""Host ports that another pod holds."""

from collections.abc import Iterator

from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import HostPort, PodShape
from schedaudit.scheduler.features import Feature
from schedaudit.scheduler.filters.base import Cause, Filter, Obstacle, Refusal
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.pod_counts import PodCounts
from schedaudit.scheduler.state.pod_index import PORT


def host_ports(shape: PodShape, placement: Placement) -> tuple[HostPort, ...]:
    if placement.supports(Feature.SIDECAR_HOST_PORTS):
        return shape.demands.ports
    return tuple(port for port in shape.demands.ports if port.field.startswith("containers"))


def port_holders(port: HostPort, placement: Placement) -> PodCounts:
    return placement.tallies.get(
        (PORT, *port[:3]),
        lambda: placement.index.holders.get((PORT, port[:2]), ()),
        lambda shape: any(port.clashes(held) for held in host_ports(shape, placement)),
    )


class NodePorts(Filter):
    def refusals(self, pod: Pod, placement: Placement) -> Iterator[Refusal]:
        for port in host_ports(pod.shape, placement):
            taken = port_holders(port, placement).present(placement.nodes.each_alone)
            yield Refusal(self, Cause.PORT, "node(s) didn't have free ports for the requested pod ports", taken, port)

    def obstacles(self, pod: Pod, placement: Placement, refusal: Refusal, node: int) -> Iterator[Obstacle]:
        shapes = placement.index.holders.get((PORT, refusal.subject[:2]), ())
        holders = [resident for resident in placement.residents[node] if resident.shape in shapes]
        for resident in sorted(holders, key=lambda holder: (holder.namespace, holder.name)):
            for held in host_ports(resident.shape, placement):
                if held.clashes(refusal.subject):
                    how = " through hostNetwork" if resident.shape.spec.host_network else ""
                    yield Obstacle(Cause.PORT, resident, held.field, str(held), f"holds host port {held}{how}")
