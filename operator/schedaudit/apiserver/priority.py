"""This module resolves a pod's priority from its PriorityClass."""

from schedaudit.apiserver.denial import Denial, DeniedError, Denier, UnknownError
from schedaudit.cluster.namespace_objects import PriorityClass
from schedaudit.cluster.podspec import PodSpec
from schedaudit.snapshot.snapshot import Snapshot

_BUILT_IN = {"system-node-critical": 2_000_001_000, "system-cluster-critical": 2_000_000_000}
_PREEMPTS = "PreemptLowerPriority"


def priority(spec: PodSpec, snapshot: Snapshot, live: PodSpec | None) -> tuple[str, int, str]:
    """Return the class's name, priority and preemption policy. If a dump lacks the class, copy them from `live`."""
    name, classes = spec.priority_class_name, snapshot.table(PriorityClass)
    # Manifests may define one class and rely on the cluster for another. A cluster always has the built-in ones.
    knows_all = snapshot.covers("PriorityClass") and (not classes or any(c.is_live for c in classes.values()))
    knows_all |= snapshot.has_deleted("PriorityClass", "", name or (live.priority_class_name if live else ""))
    defaults = () if name else (c for c in classes.values() if c.global_default)
    chosen = classes.get(name) or min(defaults, key=lambda c: c.value, default=None)
    if chosen:
        found = chosen.name, chosen.value, chosen.preemption_policy
    elif name in _BUILT_IN:
        found = name, _BUILT_IN[name], _PREEMPTS
    elif not knows_all and live and name in ("", live.priority_class_name):
        found = live.priority_class_name, live.priority or 0, live.preemption_policy or _PREEMPTS
    elif not name:
        found = "", 0, _PREEMPTS
    elif knows_all:
        message = f"no PriorityClass with name {name} was found"
        raise DeniedError(Denial(Denier.OTHER, message, None, "priorityClassName"))
    else:
        raise UnknownError(f"it names the PriorityClass {name}, which the snapshot lacks")
    if spec.priority not in (None, found[1]):
        message = (
            f"the integer value of priority ({spec.priority}) must not be provided in pod spec; "
            f"priority admission controller computed {found[1]} from the given PriorityClass name"
        )
        raise DeniedError(Denial(Denier.OTHER, message, None, "priority"))
    return found
