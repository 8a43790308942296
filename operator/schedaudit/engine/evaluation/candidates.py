"""This module collects the candidate fixes of a shortage: those that undo its root cause, and the workarounds."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.diagnosis.root_cause.ranking import CauseFinder
from schedaudit.diagnosis.root_cause.suspect import RootCause, StalePods, Tier
from schedaudit.fixes.candidate import Candidate, FixKind
from schedaudit.fixes.rollback import restore_from_old_pods, roll_back
from schedaudit.rules import rule_for
from schedaudit.rules.base import Rule, ranked_culprits


class Explained(NamedTuple):
    """A rule comes with the evidence from which it writes a finding."""

    rule: Rule
    diagnosis: Diagnosis

    def traced(self, causes: CauseFinder) -> "Explained":
        """Follow a symptom to its root cause."""
        return self.under(causes.find(self.diagnosis, self.rule.causes, self.rule.is_conclusive))

    def under(self, root: RootCause | None) -> "Explained":
        return Explained(*rule_for(self.diagnosis, self.rule, root))


def _workarounds(root: Explained, symptom: Explained, causes: CauseFinder) -> list[Explained]:
    found, suspect = [symptom], root.diagnosis.suspect
    if suspect and isinstance(suspect.subject, StalePods):
        return []  # The symptom is of a spec that has already been corrected.
    if suspect and suspect.tier is not Tier.OWN:
        found.insert(0, symptom.under(causes.own_rule(symptom.diagnosis, symptom.rule.causes)))
    return list({each.rule: each for each in found if each.rule is not root.rule}.values())


def candidates_for(root: Explained, symptom: Explained, causes: CauseFinder, is_for_tenants: bool) -> list[Candidate]:
    if root.diagnosis.state.is_large and root.diagnosis.shortfall and root.diagnosis.shortage.case.lost_zone:
        return []  # Among so many workloads, a change to one would only decide who else goes short.
    workarounds = _workarounds(root, symptom, causes)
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
