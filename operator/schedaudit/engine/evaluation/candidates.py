"""This module collects the candidate fixes of a shortage: those that undo its root cause, and the workarounds."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes.candidate import Candidate, FixKind
from schedaudit.fixes.rollback import restore_from_old_pods, roll_back
from schedaudit.rules.base import Rule, ranked_culprits


class Explained(NamedTuple):
    """A rule comes with the evidence from which it writes a finding."""

    rule: Rule
    diagnosis: Diagnosis


def candidates_for(root: Explained, workarounds: Sequence[Explained], is_for_tenants: bool) -> list[Candidate]:
    found = _collect(root, workarounds)
    if not is_for_tenants:
        return found
    root, *others = (Explained(rule, diagnosis.for_tenant()) for rule, diagnosis in (root, *workarounds))
    local = _collect(root, others)
    return [candidate._replace(is_local=candidate in local) for candidate in found]


def _collect(root: Explained, workarounds: Sequence[Explained]) -> list[Candidate]:
    rule, diagnosis = root
    culprits = ranked_culprits(rule, diagnosis)
    is_own = bool(culprits) and culprits[0].owner == diagnosis.victim.ref
    undoing = [
        *rule.candidates(diagnosis),
        *(
            c._replace(is_workaround=not is_own)
            for c in chain(roll_back(diagnosis, culprits), restore_from_old_pods(diagnosis))
        ),
    ]
    others = [c._replace(is_workaround=True) for each in workarounds for c in each.rule.candidates(each.diagnosis)]
    if diagnosis.root and len(diagnosis.root.suspects) > 1:  # Restoring the nodes may be only a part of the fix.
        repairs = [each for each in undoing if each.kind is FixKind.RESTORE_NODES][-1:]
        rest = [each for each in (*undoing, *others) if each.edits and not each.kind.is_last_resort]
        undoing += [repair.joined(each)._replace(kind=each.kind) for repair in repairs for each in rest]
    return undoing + others
