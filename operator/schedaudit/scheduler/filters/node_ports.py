"""This filter refuses the nodes on which another pod holds one of the pod's host ports."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import HostPort, PodShape
from schedaudit.scheduler.capacity import Capacity
from schedaudit.scheduler.features import Feature
from schedaudit.scheduler.filters.base import Cause, Filter, Obstacle, Refusal
from schedaudit.scheduler.filters.dependency import Dependency
from schedaudit.scheduler.state.long_lists import first_in_conflict, in_written_order
from schedaudit.scheduler.state.placement import Placement
from schedaudit.scheduler.state.pod_counts import PodCounts
from schedaudit.scheduler.state.pod_index import ALWAYS_KEPT, PORT, PORT_USERS

_REASON = "node(s) didn't have free ports for the requested pod ports"


def host_ports(shape: PodShape, placement: Placement) -> tuple[HostPort, ...]:
    ports = shape.demands.ports
    return ports and tuple(port for port in ports if _is_counted(port, placement))


def _is_counted(port: HostPort, placement: Placement) -> bool:
    return port.field.startswith("containers") or placement.supports(Feature.SIDECAR_HOST_PORTS)


def port_holders(port: HostPort, placement: Placement) -> PodCounts:
    return placement.pod_counts.get(
        (PORT, *port[:3]),
        lambda: placement.index.holders.get((PORT, port[:2]), ()),
        lambda shape: bool(_clashing(port, shape, placement)),
    )


def _clashing(port: HostPort, shape: PodShape, placement: Placement) -> list[HostPort]:
    """List the shape's host ports that clash with this one."""

    def by_number() -> dict[tuple[str, int], list[HostPort]]:
        found: dict[tuple[str, int], list[HostPort]] = {}
        for each in shape.demands.ports:
            found.setdefault(each[:2], []).append(each)
        return found

    same = shape.demands.memo.get(_clashing, by_number).get(port[:2], ()) if shape.demands.ports else ()
    return [held for held in same if held.clashes(port) and _is_counted(held, placement)]


def _deciding_ports(shape: PodShape, placement: Placement) -> Sequence[HostPort]:
    """Of a long list, keep the first port that clashes with each bound pod."""
    ports = shape.demands.ports
    if len(ports) <= ALWAYS_KEPT:
        return host_ports(shape, placement)

    def first_clash(other: PodShape) -> list[HostPort]:
        theirs = (port for port in other.demands.ports if _is_counted(port, placement))
        return list(islice((own for port in theirs for own in _clashing(port, shape, placement)), 1))

    found = first_in_conflict(ports, list(placement.index.holders.get(PORT_USERS, ())), lambda: first_clash, placement)
    return [port for port in in_written_order(ports, found, shape) if _is_counted(port, placement)]


def _uses(port: HostPort, placement: Placement, shape: PodShape) -> bool:
    return bool(_clashing(port, shape, placement))


class NodePorts(Filter):
    is_incremental = True

    def refusals(self, pod: Pod, placement: Placement) -> Iterator[Refusal]:
        for port in _deciding_ports(pod.shape, placement):
            nodes = placement.nodes.each_alone
            taken = port_holders(port, placement).present(nodes)
            uses = partial(_uses, port, placement)
            pods = Dependency(is_local=True, condition=uses, keys=((PORT, port[:2]),), domains=nodes)
            yield Refusal(self, Cause.PORT, _REASON, taken, port, pods)

    def obstacles(self, pod: Pod, placement: Placement, refusal: Refusal, node: int) -> Iterator[Obstacle]:
        shapes = placement.index.holders.get((PORT, refusal.subject[:2]), ())
        holders = [resident for resident in placement.residents[node] if resident.shape in shapes]
        for resident in sorted(holders, key=lambda holder: (holder.namespace, holder.name)):
            for held in _clashing(refusal.subject, resident.shape, placement):
                how = " through hostNetwork" if resident.shape.spec.host_network else ""
                yield Obstacle(Cause.PORT, resident, held.field, str(held), f"holds host port {held}{how}")

    def limit_capacity(self, capacity: Capacity, refusals: list[Refusal]) -> None:
        if refusals:
            capacity.limit_to_one_per(capacity.placement.nodes.each_alone)
