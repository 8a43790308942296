"""Several rules use these phrases in their summaries."""

from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes.rollout_strategy import is_rolling
from schedaudit.scheduler.filters.base import Cause, Refusal
from schedaudit.scheduler.state.topology import Mask
from schedaudit.text import count, listing

_REASONS = {
    Cause.CORDON: "cordoned",
    Cause.SELECTOR: "outside its node selector",
    Cause.PORT: "its host port is taken",
    Cause.VOLUME_LOCATION: "its volume is not available there",
    Cause.NO_DEVICE: "no suitable device",
    Cause.DEVICE: "its devices are in use or on another node",
    Cause.SPREAD: "ruled out by its topology spread constraint",
    Cause.AFFINITY: "ruled out by its pod affinity",
    Cause.ANTI_AFFINITY: "ruled out by its anti-affinity",
    Cause.EXISTING_ANTI_AFFINITY: "ruled out by a running pod's anti-affinity",
}


def nodes_refused(diagnosis: Diagnosis, *causes: Cause) -> str:
    return some_nodes(diagnosis, diagnosis.reported(*causes))


def some_nodes(diagnosis: Diagnosis, refused: Mask) -> str:
    """Return a phrase such as "10 of 12 nodes". For a DaemonSet, name the node of the pod that was diagnosed."""
    if not diagnosis.victim.is_daemon or refused.sum() != 1:
        part, whole = int(refused.sum()), diagnosis.placement.node_count
        return "the only node" if part == whole == 1 else f"{part} of {whole} nodes"
    name = diagnosis.nodes.names_of(refused)[0]
    return name if diagnosis.shortage.missing == 1 else f"nodes such as {name}"


def reasons(diagnosis: Diagnosis, nodes: Mask) -> str:
    """List the reasons for which these nodes refuse the pod."""
    refusing = ((refusal, reported & nodes) for refusal, reported in diagnosis.feasibility.reported())
    return listing(_reason(diagnosis, refusal, int(mask.argmax())) for refusal, mask in refusing if mask.any())


def _reason(diagnosis: Diagnosis, refusal: Refusal, node: int) -> str:
    if refusal.cause is Cause.RESOURCES:
        return "pod limit reached" if refusal.subject[0] == "pods" else f"too little {refusal.subject[0]} left"
    if refusal.cause is Cause.TAINT and (taints := diagnosis.feasibility.obstacles(refusal, node)):
        return f"tainted {taints[0].label}"
    return _REASONS.get(refusal.cause, refusal.reason)


def why_refused(diagnosis: Diagnosis, nodes: Mask) -> str:
    """Return a clause such as "n1 and n2 cannot take the pod (cordoned)"."""
    if not nodes.any():
        return "there is no such node"
    return f"{listing(diagnosis.nodes.names_of(nodes))} cannot take the pod ({reasons(diagnosis, nodes)})"


def why_one_more(diagnosis: Diagnosis) -> str:
    """Say why a victim that is blocked by its own pods wants another one."""
    model = diagnosis.model
    if not is_rolling(diagnosis):
        return f"it wants {count(model.wanted, 'pod')}, and can place {model.wanted - diagnosis.shortage.missing}"
    if model.surge_and_unavailable()[0]:
        return "the rollout waits for a new pod before it stops an old one"
    return "the rollout cannot place its next pod"
