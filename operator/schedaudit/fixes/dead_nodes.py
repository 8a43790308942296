"""These candidates release the pods of nodes that will not come back."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from schedaudit.cluster.taints import OUT_OF_SERVICE, Taint
from schedaudit.diagnosis.dead_nodes import DeadNodes
from schedaudit.fixes.candidate import Candidate, FixKind, kubectl
from schedaudit.snapshot.snapshot import Deletion
from schedaudit.text import listing

_OUT_OF_SERVICE = Taint(OUT_OF_SERVICE, "NoExecute", "nodeshutdown")


def give_up_nodes(names: Sequence[str], dead: DeadNodes) -> Iterator[Candidate]:
    named, nodes = listing(names), [dead.node(name) for name in names]
    is_one = len(names) == 1
    risk = (
        f"If {named} {'is' if is_one else 'are'} only cut off from the network, the old pods still run, "
        "and two pods may write to one volume."
    )

    def after_power_off(kind: FixKind, summary: str, command: str) -> Candidate:
        step = f"Make sure that {named} {'is' if is_one else 'are'} powered off. Only then run: {command}"
        return Candidate(kind, summary, [], risk, (step,), (command,))

    command = kubectl("taint", "nodes", *names, str(_OUT_OF_SERVICE))
    tainted = (replace(node, spec=replace(node.spec, taints=(*node.spec.taints, _OUT_OF_SERVICE))) for node in nodes)
    pods = [pod for name in names for pod in dead.pods[name]]
    summary = f"Mark {named} as out of service, so that Kubernetes removes the pods and detaches their volumes"
    yield after_power_off(FixKind.MARK_OUT_OF_SERVICE, summary, command)._replace(effects=tuple(tainted))
    gone = tuple(map(Deletion, [node.ref for node in nodes] + [pod.ref for pod in pods]))
    summary = f"Delete the Node{'' if is_one else 's'} {named}"
    yield after_power_off(FixKind.DELETE_NODES, summary, kubectl("delete", "node", *names))._replace(effects=gone)
