"""These candidates let a DaemonSet's pod preempt others, since it cannot go to another node as they can."""

from collections.abc import Iterator

from schedaudit.cluster.namespace_objects import PriorityClass
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes.candidate import Candidate, FixKind, in_pod
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import Workload

_BUILT_IN = "system-node-critical"


def raise_daemon_priority(diagnosis: Diagnosis) -> Iterator[Candidate]:
    victim = diagnosis.victim
    if victim.is_daemon:
        yield from higher_priorities(victim, victim.ref.name, diagnosis.shape.priority, diagnosis.state.snapshot)


def higher_priorities(daemon: Workload, name: str, priority: int, snapshot: Snapshot) -> Iterator[Candidate]:
    """Offer the cluster's own highest class first, if it is above the DaemonSet's present `priority`."""
    classes = snapshot.table(PriorityClass).values()
    higher = [
        c for c in classes if c.value > priority and c.preemption_policy != "Never" and not c.name.startswith("system-")
    ]
    for class_name in (*(each.name for each in sorted(higher, key=lambda each: -each.value)[:1]), _BUILT_IN):
        yield Candidate(
            FixKind.RAISE_PRIORITY,
            f"Give {name} the priority class {class_name}",
            [in_pod(daemon, ("spec", "priorityClassName"), class_name)],
            f"{name} then preempts other pods on a full node, and those move to other nodes.",
        )
