"""Candidates that change a pod affinity or anti-affinity, or the label that one selects."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from schedaudit.api.trigger import Trigger
from schedaudit.cluster.affinity_terms import Term
from schedaudit.cluster.podspec import PREFERRED, REQUIRED, PodAffinityTerm
from schedaudit.cluster.selectors import LabelSelector
from schedaudit.cluster.workloads.deployment import Deployment
from schedaudit.diagnosis.culprits import MOST_CULPRITS
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes.candidate import (
    APPEND,
    Candidate,
    Edit,
    FixKind,
    Path,
    in_pod,
    names,
    next_shape,
    own_labels,
    written,
)
from schedaudit.scheduler.features import Feature
from schedaudit.scheduler.filters.base import Cause
from schedaudit.simulation.fastpath.headroom import tells_revisions_apart
from schedaudit.snapshot.workload import Workload
from schedaudit.text import listing

_APART, _BESIDE = "podAntiAffinity", "podAffinity"
_LONGEST_LABEL = 63


class _Held(NamedTuple):
    """A required term in a workload's template."""

    holder: Workload
    part: str
    position: int
    source: PodAffinityTerm
    term: Term

    @property
    def path(self) -> Path:
        return "spec", "affinity", self.part, REQUIRED, self.position


def _held(holder: Workload, part: str, diagnosis: Diagnosis) -> list[_Held]:
    affinity, shape = written(holder).spec.affinity, next_shape(holder, diagnosis)
    source = affinity and (affinity.pod_anti_affinity if part == _APART else affinity.pod_affinity)
    pairs = zip(
        source.required if source else (), shape.anti_affinity if part == _APART else shape.affinity, strict=False
    )
    return [_Held(holder, part, position, *pair) for position, pair in enumerate(pairs)]


def _others(diagnosis: Diagnosis) -> list[Workload]:
    """The workloads that repel the victim or that it avoids; those on most nodes."""
    return diagnosis.memo.get(_others, lambda: _find_others(diagnosis))


def _find_others(diagnosis: Diagnosis) -> list[Workload]:
    obstacles = diagnosis.led_by(Cause.EXISTING_ANTI_AFFINITY, Cause.ANTI_AFFINITY, own=False) or [
        o
        for blockers in diagnosis.node_blockers
        for o in blockers.obstacles
        if o.cause in (Cause.EXISTING_ANTI_AFFINITY, Cause.ANTI_AFFINITY)
    ]
    owners = Counter(map(diagnosis.owner_of, obstacles))
    del owners[diagnosis.victim.ref]
    ranked = sorted(owners, key=lambda ref: (-owners[ref], ref))[:MOST_CULPRITS]
    return list(filter(None, map(diagnosis.state.workloads.get, ranked)))


def _clashes(diagnosis: Diagnosis) -> list[tuple[_Held, list[Workload]]]:
    """Each anti-affinity between the victim and others, with the workloads that it keeps away."""
    victim, others, selects = diagnosis.victim, _others(diagnosis), diagnosis.placement.selects
    pairs = [(victim, others), *((other, [victim]) for other in others)]
    found = (
        (held, [target for target in targets if selects(held.term.pods, next_shape(target, diagnosis))])
        for holder, targets in pairs
        for held in _held(holder, _APART, diagnosis)
    )
    return [(held, targets) for held, targets in found if targets]


def relabel(diagnosis: Diagnosis) -> Iterator[Candidate]:
    victim, labels = diagnosis.victim, written(diagnosis.victim).metadata.labels
    terms: list[Term] = [refusal.subject for refusal in diagnosis.refusals(Cause.EXISTING_ANTI_AFFINITY)]
    selectors = [term.pods.labels.requirements for term in terms if term.pods.labels]
    own_value = victim.ref.name[:_LONGEST_LABEL].rstrip("-.")
    for key in labels if _others(diagnosis) else ():
        asked = [requirement for selector in selectors for requirement in selector if requirement.key == key]
        label = f"{key}={labels[key]}"
        if asked and not any(requirement.accepts(own_value) for requirement in asked):
            summary = f"Change {victim.ref.name}'s label {label} to {key}={own_value}"
            yield Candidate(FixKind.RELABEL, summary, [in_pod(victim, ("metadata", "labels", key), own_value)])
        if asked and not any(requirement.accepts(None) for requirement in asked):
            summary = f"Drop {victim.ref.name}'s label {label}"
            yield Candidate(FixKind.RELABEL, summary, [in_pod(victim, ("metadata", "labels", key), None)])


def to_own_pods(holder: Workload, path: Path, selector: LabelSelector | None) -> list[Edit]:
    """Edits after which the rule at the path selects only its holder's pods."""
    stated = selector.match_labels if selector else {}
    return [
        in_pod(holder, (*path, "labelSelector", "matchLabels", key), value)
        for key, value in own_labels(holder).items()
        if key not in stated
    ]


def _leaving_out(held: _Held, targets: list[Workload], diagnosis: Diagnosis) -> list[Edit]:
    own, left_out = next_shape(held.holder, diagnosis).labels, dict[str, list[str]]()
    for target in targets:
        for key, value in [(key, value) for key, value in own_labels(target).items() if own.get(key) != value][:1]:
            left_out.setdefault(key, []).append(value)
    path = *held.path, "labelSelector", "matchExpressions", APPEND
    return [
        in_pod(held.holder, path, {"key": key, "operator": "NotIn", "values": sorted(set(values))})
        for key, values in left_out.items()
    ]


def narrow_anti_affinity(diagnosis: Diagnosis) -> Iterator[Candidate]:
    clashes, selects = _clashes(diagnosis), diagnosis.placement.selects
    if not clashes:
        return
    holders = names((held.holder for held, _ in clashes), diagnosis)
    domain = listing(held.term.topology_key for held, _ in clashes)
    whose = "its" if len({held.holder for held, _ in clashes}) == 1 else "each one's"
    if all(selects(held.term.pods, next_shape(held.holder, diagnosis)) for held, _ in clashes):
        yield Candidate(
            FixKind.NARROW,
            f"Narrow the anti-affinity of {holders} to {whose} own pods",
            [edit for held, _ in clashes for edit in to_own_pods(held.holder, held.path, held.source.label_selector)],
            f"{holders} may then share a {domain} with other workloads that carry "
            f"{listing(str(held.term.pods) for held, _ in clashes)}.",
        )
    targets = names((target for _, targets in clashes for target in targets), diagnosis)
    yield Candidate(
        FixKind.NARROW,
        f"Leave {targets} out of the anti-affinity of {holders}",
        [edit for held, targets in clashes for edit in _leaving_out(held, targets, diagnosis)],
        f"{diagnosis.victim.ref.name} may then share a {domain} with {names(_others(diagnosis), diagnosis)}.",
    )


def repel_one_revision(diagnosis: Diagnosis) -> Iterator[Candidate]:
    victim, placement = diagnosis.victim, diagnosis.placement
    is_possible = victim.is_like(Deployment) and placement.supports(Feature.AFFINITY_MATCH_LABEL_KEYS)
    # Running pods would keep their rule through the very rollout that changes it.
    if not is_possible or victim.pods or diagnosis.shortage.case.trigger is not Trigger.ROLLOUT:
        return
    own = [
        held
        for held in _held(victim, _APART, diagnosis)
        if placement.selects(held.term.pods, diagnosis.shape) and not tells_revisions_apart(held.term.pods)
    ]
    yield Candidate(
        FixKind.ONE_REVISION,
        f"Limit {victim.ref.name}'s anti-affinity to pods of one revision",
        [in_pod(victim, (*held.path, "matchLabelKeys", APPEND), victim.revision_label) for held in own],
        f"During a rollout, an old and a new pod may share a {listing(held.term.topology_key for held in own)}.",
    )


def _as_preferences(terms: Sequence[_Held], diagnosis: Diagnosis) -> list[Edit]:
    edits = []
    for holder, part in dict.fromkeys((held.holder, held.part) for held in terms):
        own, path = [held for held in terms if held.holder is holder], ("spec", "affinity", part)
        for held in own:
            weighted = {"weight": 100, "podAffinityTerm": msgspec.json.decode(msgspec.json.encode(held.source))}
            edits.append(in_pod(holder, (*path, PREFERRED, APPEND), weighted))
        if len(own) == len(_held(holder, part, diagnosis)):
            edits.append(in_pod(holder, (*path, REQUIRED), None))
        else:
            edits += [in_pod(holder, held.path, None) for held in reversed(own)]
    return edits


def prefer_anti_affinity(diagnosis: Diagnosis) -> Iterator[Candidate]:
    victim, avoided = (
        diagnosis.victim,
        {refusal.subject.topology_key for refusal in diagnosis.refusals(Cause.ANTI_AFFINITY)},
    )
    terms = [held for held, _ in _clashes(diagnosis)] or [
        held
        for held in _held(victim, _APART, diagnosis)
        if held.term.topology_key in avoided
        and diagnosis.placement.selects(held.term.pods, next_shape(victim, diagnosis))
    ]
    holders, domain = names((held.holder for held in terms), diagnosis), listing(h.term.topology_key for h in terms)
    yield Candidate(
        FixKind.PREFER,
        f"Make the anti-affinity of {holders} a preference",
        _as_preferences(terms, diagnosis),
        f"{holders} may then share a {domain} with pods with {listing(str(held.term.pods) for held in terms)}.",
    )


def prefer_affinity(diagnosis: Diagnosis) -> Iterator[Candidate]:
    name, terms = diagnosis.victim.ref.name, _held(diagnosis.victim, _BESIDE, diagnosis)
    for chosen in [*([held] for held in reversed(terms)), *([terms] if len(terms) > 1 else [])]:
        wanted = listing(str(held.term.pods) for held in chosen)
        yield Candidate(
            FixKind.PREFER,
            f"Make {name}'s affinity to {wanted} a preference",
            _as_preferences(chosen, diagnosis),
            f"{name} may then run apart from pods with {wanted}.",
        )


def list_namespaces(diagnosis: Diagnosis, namespaces: Sequence[str]) -> Iterator[Candidate]:
    victim = diagnosis.victim
    for namespace in namespaces[:3]:
        edits = []
        for held in _held(victim, _BESIDE, diagnosis):
            # A term that lists none looks in its own, and should go on doing so.
            listed = sorted(held.term.pods.namespaces | {namespace})
            edits.append(in_pod(victim, (*held.path, "namespaces"), listed))
        yield Candidate(FixKind.CORRECT, f"Let {victim.ref.name}'s affinity look in the namespace {namespace}", edits)
