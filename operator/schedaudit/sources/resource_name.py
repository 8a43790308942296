"""This module finds the object that a user names as KIND/NAME."""

from difflib import get_close_matches

from schedaudit.cluster.kinds import KINDS
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.workloads import WORKLOAD_KINDS
from schedaudit.cluster.workloads.base import Controller
from schedaudit.errors import SourceError
from schedaudit.snapshot.snapshot import Snapshot

_SHORT_NAMES = {"po": "pod", "rc": "replicationcontroller"} | {
    kind.short_name: name.lower() for name, kind in reversed(WORKLOAD_KINDS.items()) if kind.short_name
}


class AmbiguousNameError(SourceError):
    """Several namespaces have an object of the given name."""


def node_named(text: str) -> str:
    """Return NAME if the text is node/NAME, in any of kubectl's spellings, and otherwise ""."""
    kind, _, name = text.partition("/")
    return name if kind.lower() in ("node", "nodes", "no") else ""


def split_name(text: str) -> tuple[str, str, str]:
    """Split [KIND/[NAMESPACE/]]NAME. The kind comes in lower case, without its group, and no longer abbreviated."""
    kind, _, name = text.rpartition("/")
    kind, _, namespace = kind.partition("/")
    word = kind.lower().partition(".")[0]
    return _SHORT_NAMES.get(word, word), namespace, name


def is_of_kind(kind: str, word: str) -> bool:
    return word in (kind.lower(), f"{kind.lower()}s")


def find_subject(snapshot: Snapshot, text: str, namespace: str | None) -> Ref:
    """Resolve KIND/NAME as kubectl does. A bare NAME is a pod. Without a namespace, the name must be unique."""
    word, stated, name = split_name(text)
    word, namespace = word or "pod", stated or namespace
    of_kind = {ref for ref in _subjects(snapshot) if is_of_kind(ref.kind, word)}
    named = sorted(ref for ref in of_kind if ref.name == name)
    here = [ref for ref in named if ref.namespace == namespace or not namespace]
    if len(here) == 1:
        return here[0]
    namespaces = ", ".join(ref.namespace for ref in named)
    if here:
        raise AmbiguousNameError(f"{text} is in several namespaces; choose one with -n: {namespaces}")
    missing = f"there is no pod or workload {word}/{name}" + (f" in the namespace {namespace}" if namespace else "")
    if named:
        raise SourceError(f"{missing}; it is in: {namespaces}")
    exact = [ref for ref in _subjects(snapshot) if ref.name == name]
    close = get_close_matches(name, {ref.name for ref in of_kind}, 1, 0.65)
    meant = exact or [ref for ref in of_kind if ref.name in close]
    raise SourceError(missing + (f"; did you mean {meant[0].kind.lower()}/{meant[0].name}?" if meant else ""))


def _subjects(snapshot: Snapshot) -> list[Ref]:
    """Return all pods and controllers, and the owners of pods whose kind the snapshot does not hold."""
    refs = []
    for obj in snapshot.objects():
        if isinstance(obj, Pod | Controller):
            refs.append(obj.ref)
            owner = obj.owner if isinstance(obj, Pod) else None
            if owner and (owner.kind not in KINDS or owner.kind == "ReplicationController"):
                refs.append(owner.ref(obj.namespace))
    return refs
