"""These candidates correct or add a toleration."""

from collections.abc import Iterable, Iterator, Sequence

from schedaudit.cluster.taints import CONTROL_PLANE_KEYS, Taint, Toleration
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.diagnosis.near_miss import near_miss
from schedaudit.fixes.candidate import APPEND, Candidate, Edit, FixKind, in_pod, written
from schedaudit.scheduler.state.topology import Mask
from schedaudit.snapshot.workload import Workload
from schedaudit.text import listing

_TOLERATIONS = "spec", "tolerations"
_MOST_TAINT_SETS = 3


def tolerate(diagnosis: Diagnosis, ranked: Sequence[Taint], among: Mask) -> Iterator[Candidate]:
    """Each candidate tolerates all the blocking taints of one node, starting with the most likely nodes."""
    victim, nodes = diagnosis.victim, diagnosis.nodes
    on_nodes = (nodes.nodes[n].spec.taints for taint in ranked for n in nodes.tainted[taint] if among[n])
    sets = dict.fromkeys(tuple(taint for taint in ranked if taint in taints) for taints in dict.fromkeys(on_nodes))
    for taints in sorted(sets, key=len)[:_MOST_TAINT_SETS]:
        unused, edits, how = _unused(diagnosis), [], ""
        for taint in taints:
            if miss := near_miss(taint, unused):
                path, how = (*_TOLERATIONS, unused.pop(miss[0])), ", by correcting its toleration"
                edits += [
                    in_pod(victim, (*path, field), value) for field, value in _corrections(miss[0], taint).items()
                ]
            else:
                edits.append(in_pod(victim, (*_TOLERATIONS, APPEND), _toleration(taint)))
        named = listing(map(str, taints))
        yield Candidate(
            FixKind.TOLERATE,
            f"Let {victim.ref.name} tolerate {named}{how}",
            edits,
            f"Nodes with {named} no longer keep {victim.ref.name} out.",
        )


def _unused(diagnosis: Diagnosis) -> dict[Toleration, int]:
    """Return the template's tolerations that match no node's taint, with their positions.

    One for the other control-plane taint is not a mistake, because it serves clusters of another version.
    """
    return {
        toleration: position
        for position, toleration in enumerate(written(diagnosis.victim).spec.tolerations)
        if toleration.key not in CONTROL_PLANE_KEYS and not any(map(toleration.tolerates, diagnosis.nodes.tainted))
    }


def _corrections(toleration: Toleration, taint: Taint) -> dict[str, str | None]:
    """Return only the fields that are wrong. None removes a field."""
    fields: dict[str, str | None] = {"key": taint.key} if toleration.key != taint.key else {}
    if toleration.operator != "Exists" and toleration.value != taint.value:
        fields |= {"operator": "Equal"} if toleration.operator in ("Gt", "Lt") else {}
        fields["value"] = taint.value or None
    if toleration.effect not in ("", taint.effect):
        fields |= {"effect": taint.effect, "tolerationSeconds": None}  # Only NoExecute allows the seconds.
    return fields


def _toleration(taint: Taint) -> dict[str, str]:
    match = {"operator": "Equal", "value": taint.value} if taint.value else {"operator": "Exists"}
    return {"key": taint.key, **match, "effect": taint.effect}


def add_tolerations(workload: Workload, taints: Iterable[Taint]) -> list[Edit]:
    return [in_pod(workload, (*_TOLERATIONS, APPEND), _toleration(taint)) for taint in taints]
