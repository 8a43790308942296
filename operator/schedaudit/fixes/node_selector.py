"""These candidates change which nodes a workload selects."""

from collections.abc import Iterator
from difflib import get_close_matches

from schedaudit.cluster.podspec import REQUIRED
from schedaudit.cluster.selectors import Requirement
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.diagnosis.root_cause.node_conditions import conditions_of
from schedaudit.diagnosis.root_cause.stray_taints import is_stray
from schedaudit.fixes.candidate import Candidate, FixKind, Path, in_pod, written
from schedaudit.fixes.node_repair import restoring
from schedaudit.fixes.tolerations import tolerate
from schedaudit.scheduler.state.node_table import NodeTable

_NODE_AFFINITY = "spec", "affinity", "nodeAffinity", REQUIRED


def _requirements(diagnosis: Diagnosis) -> Iterator[tuple[Requirement, Path, Path]]:
    """Yield each requirement in the template, its path, and the path to remove in order to drop it."""
    spec = written(diagnosis.victim).spec
    for key, value in (spec.node_selector or {}).items():
        yield Requirement(key, "In", (value,)), ("spec", "nodeSelector", key), ("spec", "nodeSelector", key)
    required = spec.affinity.node_affinity.required if spec.affinity and spec.affinity.node_affinity else None
    for number, term in enumerate(required.node_selector_terms if required else ()):
        for position, requirement in enumerate(term.match_expressions):
            path = *_NODE_AFFINITY, "nodeSelectorTerms", number, "matchExpressions", position
            # An empty term matches no node, where no requirement at all matches every one.
            is_alone = len(term.match_expressions) + len(term.match_fields) == 1
            yield requirement, path, _NODE_AFFINITY if is_alone else path


def nearest_label(requirement: Requirement, nodes: NodeTable) -> tuple[str, str] | None:
    """Return the existing node label that was most likely intended."""
    if requirement.operator not in ("In", "Exists"):
        return None
    real = nodes.memo.get(
        nearest_label, lambda: sorted({label for node in nodes.nodes for label in node.labels.items()})
    )
    key, value = requirement.key, requirement.values[0] if requirement.values else None
    same_key = [label for label in real if label[0] == key]
    same_value = [label for label in real if label[1] == value and value not in ("", "true")]
    texts = {f"{k}={v}".lower(): (k, v) for k, v in same_key or same_value or real}
    asked = f"{key}={value or ''}".lower()
    close = get_close_matches(asked, texts, n=1, cutoff=0 if same_key else 0.4 if same_value else 0.75)
    return texts[close[0]] if close else None


def correct_selector(diagnosis: Diagnosis) -> Iterator[Candidate]:
    victim, nodes = diagnosis.victim, diagnosis.nodes
    for requirement, path, _ in _requirements(diagnosis):
        if nodes.meeting(requirement).any() or not (near := nearest_label(requirement, nodes)):
            continue
        key, value = near
        if path[1] == "nodeSelector":
            edits = [in_pod(victim, path, None)] if key != requirement.key else []
            edits.append(in_pod(victim, (*path[:-1], key), value))
        else:
            values = {"values": [value]} if requirement.values else {}
            edits = [in_pod(victim, path, {"key": key, "operator": requirement.operator, **values})]
        corrected = Candidate(
            FixKind.GUESS_LABEL,
            f"Let {victim.ref.name} select {key}={value} instead of {requirement}",
            edits,
            f"{victim.ref.name} then runs on nodes with {key}={value}, which is only a guess at the intended label.",
        )
        meant = nodes.meeting(Requirement(key, "In", (value,)))
        if (meant & ~nodes.untolerated(diagnosis.shape.spec.tolerations)).any():
            yield corrected
        taints = [t for t, numbers in nodes.tainted.items() if diagnosis.is_excluded_by(t) and meant[numbers].any()]
        if strays := [taint for taint in taints if is_stray(taint, victim, diagnosis.state)]:
            conditions = (each for each in conditions_of(nodes, diagnosis.startup_keys) if each.taint in strays)
            corrected = corrected.joined(
                restoring({each: each.nodes & meant for each in conditions}, diagnosis.state, diagnosis.audience)
            )
            yield corrected
        yield from map(corrected.joined, tolerate(diagnosis, [t for t in taints if t not in strays], meant))


def drop_requirement(diagnosis: Diagnosis) -> Iterator[Candidate]:
    victim, nodes = diagnosis.victim, diagnosis.nodes
    for requirement, _, path in sorted(_requirements(diagnosis), key=lambda entry: int(nodes.meeting(entry[0]).sum())):
        yield Candidate(
            FixKind.DROP,
            f"Drop {victim.ref.name}'s node requirement {requirement}",
            [in_pod(victim, path, None)],
            f"{victim.ref.name} may then run on nodes without {requirement}.",
        )


def drop_node_name(diagnosis: Diagnosis) -> Iterator[Candidate]:
    victim = diagnosis.victim
    if name := written(victim).spec.node_name:
        yield Candidate(
            FixKind.DROP if name in diagnosis.nodes.index else FixKind.CORRECT,
            f"Drop {victim.ref.name}'s nodeName, so that the scheduler places it",
            [in_pod(victim, ("spec", "nodeName"), None)],
            f"{victim.ref.name} may then run on nodes other than {name}.",
        )
