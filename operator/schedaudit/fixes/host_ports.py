"""These candidates change a host port."""

from collections.abc import Iterator
from itertools import count

from schedaudit.cluster.pod_shape import Demands, HostPort
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes.candidate import Candidate, FixKind, Path, in_pod, newcomer_at_fault, path_of, written
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.state.pod_index import PORT
from schedaudit.snapshot.workload import Workload
from schedaudit.text import listing

_HIGHEST_PORT = 65535


def _clashing(workload: Workload, diagnosis: Diagnosis) -> dict[Path, HostPort]:
    taken = {obstacle.label for obstacle in diagnosis.led_by(Cause.PORT)}
    ports = Demands.of(written(workload).spec).ports
    return {path_of(f"spec.{port.field}"): port for port in ports if str(port) in taken}


def move_host_port(diagnosis: Diagnosis) -> Iterator[Candidate]:
    for workload in filter(None, (newcomer_at_fault(diagnosis), diagnosis.victim)):
        if diagnosis.led_by(Cause.PORT, own=False):
            yield from _move(workload, diagnosis)


def _move(workload: Workload, diagnosis: Diagnosis) -> Iterator[Candidate]:
    spec = written(workload).spec
    held, used = diagnosis.placement.index.holders, {port.port for port in Demands.of(spec).ports}
    edits, moves = [], []
    for path, port in _clashing(workload, diagnosis).items():
        start = port.port + 8000 if port.port < 1024 else port.port + 1  # For example, 80 becomes 8080.
        free = next(n for n in count(start) if n not in used and (PORT, (port.protocol, n)) not in held)
        if free > _HIGHEST_PORT:
            return
        used.add(free)
        moves.append(f"{port.port} to {free}")
        # With hostNetwork, the API server wants the two to be equal.
        fields = ("hostPort", "containerPort") if spec.host_network else ("hostPort",)
        edits += [in_pod(workload, (*path, field), free) for field in fields]
    name, moved = diagnosis.audience.name(workload.ref), listing(moves)
    step = f"{name} uses hostNetwork, so change the port that it listens on, and its probes, from {moved}."
    yield Candidate(
        FixKind.MOVE_PORT,
        f"Move {name}'s host port from {moved}",
        edits,
        f"Clients that reach {name} at a node's address must change their port from {moved}.",
        (step,) if spec.host_network else (),
    )


def drop_host_port(diagnosis: Diagnosis) -> Iterator[Candidate]:
    victim, ports = diagnosis.victim, _clashing(diagnosis.victim, diagnosis)
    if not written(victim).spec.host_network:
        named = listing(map(str, ports.values()))
        yield Candidate(
            FixKind.DROP,
            f"Drop {victim.ref.name}'s host port {named}",
            [in_pod(victim, (*path, "hostPort"), None) for path in ports],
            f"{victim.ref.name} can no longer be reached at {named} of a node's address. Use a Service instead.",
        )
