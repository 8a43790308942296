"""This candidate lets a DaemonSet's pod preempt others, since it cannot go to another node as they can."""

from collections.abc import Iterator

from schedaudit.cluster.namespace_objects import PriorityClass
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes.candidate import Candidate, FixKind, in_pod

_BUILT_IN = "system-node-critical"


def raise_daemon_priority(diagnosis: Diagnosis) -> Iterator[Candidate]:
    victim, priority = diagnosis.victim, diagnosis.shape.priority
    if not victim.is_daemon:
        return
    classes = diagnosis.state.snapshot.table(PriorityClass).values()
    higher = [
        c for c in classes if c.value > priority and c.preemption_policy != "Never" and not c.name.startswith("system-")
    ]
    for name in (*(each.name for each in sorted(higher, key=lambda each: -each.value)[:1]), _BUILT_IN):
        yield Candidate(
            FixKind.RAISE_PRIORITY,
            f"Give {victim.ref.name} the priority class {name}",
            [in_pod(victim, ("spec", "priorityClassName"), name)],
            f"{victim.ref.name} then preempts other pods on a full node, and those move to other nodes.",
        )
