"""These candidates change a pod affinity or anti-affinity, or a label that one selects."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import msgspec

from schedaudit.api.trigger import Trigger
from schedaudit.apiserver.workload_shapes import shapes_of
from schedaudit.cluster.affinity_terms import Term
from schedaudit.cluster.node import HOSTNAME
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.podspec import PREFERRED, REQUIRED, PodAffinityTerm
from schedaudit.cluster.selectors import LabelSelector, Requirement, Selector
from schedaudit.cluster.workloads.deployment import Deployment
from schedaudit.diagnosis.diagnosis import ANTI_AFFINITIES, MOST_CULPRITS, Diagnosis
from schedaudit.fixes.candidate import APPEND, Candidate, Edit, FixKind, Path, in_pod, names, newcomer_at_fault, written
from schedaudit.scheduler.features import Feature
from schedaudit.scheduler.filters.base import Cause
from schedaudit.scheduler.state.pod_index import ALWAYS_KEPT
from schedaudit.simulation.fastpath.headroom import tells_revisions_apart
from schedaudit.snapshot.workload import Workload
from schedaudit.text import domain, listing

_ANTI_AFFINITY, _AFFINITY = "podAntiAffinity", "podAffinity"
_LONGEST_LABEL = 63


class _TemplateTerm(NamedTuple):
    """This is a required term, with its position in a workload's template."""

    holder: Workload
    part: str
    position: int
    source: PodAffinityTerm
    term: Term

    @property
    def path(self) -> Path:
        return "spec", "affinity", self.part, REQUIRED, self.position


def _next_shape(workload: Workload, diagnosis: Diagnosis) -> PodShape:
    """Return the next pod's shape, whose terms and constraints have the same positions as in the template."""
    return shapes_of(workload, diagnosis.state.snapshot)[0]


def _own_labels(workload: Workload) -> dict[str, str]:
    """Return the labels in the controller's selector or, if it has none, all the template's labels."""
    selector = workload.selector
    return dict(selector.match_labels if selector and selector.match_labels else written(workload).metadata.labels)


def _terms_of(holder: Workload, part: str, diagnosis: Diagnosis) -> list[_TemplateTerm]:
    affinity, shape = written(holder).spec.affinity, _next_shape(holder, diagnosis)
    source = affinity and (affinity.pod_anti_affinity if part == _ANTI_AFFINITY else affinity.pod_affinity)
    pairs = zip(
        source.required if source else (),
        shape.anti_affinity if part == _ANTI_AFFINITY else shape.affinity,
        strict=False,
    )
    return [_TemplateTerm(holder, part, position, *pair) for position, pair in enumerate(pairs)]


def _selectors(terms: Iterable[_TemplateTerm], diagnosis: Diagnosis) -> str:
    return listing(diagnosis.audience.selector(entry.term.pods, entry.holder.ref) for entry in terms)


def _others(diagnosis: Diagnosis) -> list[Workload]:
    """Return the workloads that repel the victim or that it avoids, starting with those on most nodes."""
    return diagnosis.memo.get(_others, lambda: _find_others(diagnosis))


def _find_others(diagnosis: Diagnosis) -> list[Workload]:
    obstacles = diagnosis.led_by(Cause.EXISTING_ANTI_AFFINITY, Cause.ANTI_AFFINITY, own=False) or [
        o for blockers in diagnosis.node_blockers for o in blockers.obstacles if o.cause in ANTI_AFFINITIES
    ]
    owners = Counter(map(diagnosis.owner_of, obstacles))
    del owners[diagnosis.victim.ref]
    ranked = sorted(owners, key=lambda ref: (-owners[ref], ref))[:MOST_CULPRITS]
    return list(filter(None, map(diagnosis.state.workloads.get, ranked)))


def _conflicts(diagnosis: Diagnosis) -> list[tuple[_TemplateTerm, list[Workload]]]:
    """Return each anti-affinity term between the victim and others, with the workloads that it keeps away."""
    victim, others, selects = diagnosis.victim, _others(diagnosis), diagnosis.placement.selects
    pairs = [(victim, others), *((other, [victim]) for other in others)]
    found = (
        (entry, [target for target in targets if selects(entry.term.pods, _next_shape(target, diagnosis))])
        for holder, targets in pairs
        for entry in _terms_of(holder, _ANTI_AFFINITY, diagnosis)
    )
    return [(entry, targets) for entry, targets in found if targets]


def relabel(diagnosis: Diagnosis) -> Iterator[Candidate]:
    victim, labels = diagnosis.victim, written(diagnosis.victim).metadata.labels
    terms: list[Term] = [refusal.subject for refusal in diagnosis.refusals(Cause.EXISTING_ANTI_AFFINITY)]
    theirs = {
        term
        for other in _others(diagnosis)
        for shape in shapes_of(other, diagnosis.state.snapshot)
        for term in shape.anti_affinity
    }
    selectors = [term.pods.labels.requirements for term in terms if term.pods.labels and term in theirs]
    make = partial(Candidate, FixKind.RELABEL, is_workaround=newcomer_at_fault(diagnosis) is not None)
    own_value = victim.ref.name[:_LONGEST_LABEL].rstrip("-.")
    for key in labels if _others(diagnosis) else ():
        asked = [requirement for selector in selectors for requirement in selector if requirement.key == key]
        label = f"{key}={labels[key]}"
        if asked and not any(requirement.accepts(own_value) for requirement in asked):
            summary = f"Change {victim.ref.name}'s label {label} to {key}={own_value}"
            yield make(summary, [in_pod(victim, ("metadata", "labels", key), own_value)])
        if asked and not any(requirement.accepts(None) for requirement in asked):
            summary = f"Drop {victim.ref.name}'s label {label}"
            yield make(summary, [in_pod(victim, ("metadata", "labels", key), None)])


def to_own_pods(holder: Workload, path: Path, selector: LabelSelector | None) -> list[Edit]:
    """Return the edits after which the rule at the path selects only its holder's pods."""
    stated = selector.match_labels if selector else {}
    return [
        in_pod(holder, (*path, "labelSelector", "matchLabels", key), value)
        for key, value in _own_labels(holder).items()
        if key not in stated
    ]


def _exclusions(entry: _TemplateTerm, targets: list[Workload], diagnosis: Diagnosis) -> list[Requirement]:
    own, left_out = _next_shape(entry.holder, diagnosis).labels, dict[str, list[str]]()
    for target in targets:
        for key, value in [(key, value) for key, value in _own_labels(target).items() if own.get(key) != value][:1]:
            left_out.setdefault(key, []).append(value)
    return [Requirement(key, "NotIn", tuple(sorted(set(values)))) for key, values in left_out.items()]


def _is_emptied(entry: _TemplateTerm, exclusions: list[Requirement]) -> bool:
    selector = entry.term.pods.labels
    return selector is not None and Selector((*selector.requirements, *exclusions)).is_contradictory


def narrow_anti_affinity(diagnosis: Diagnosis) -> Iterator[Candidate]:
    conflicts, selects = _conflicts(diagnosis), diagnosis.placement.selects
    if not conflicts:
        return
    holders = names((entry.holder for entry, _ in conflicts), diagnosis)
    place = listing(domain(entry.term.topology_key) for entry, _ in conflicts)
    whose = "its" if len({entry.holder for entry, _ in conflicts}) == 1 else "each one's"
    if all(selects(entry.term.pods, _next_shape(entry.holder, diagnosis)) for entry, _ in conflicts):
        yield Candidate(
            FixKind.NARROW,
            f"Narrow the anti-affinity of {holders} to {whose} own pods",
            [
                edit
                for entry, _ in conflicts
                for edit in to_own_pods(entry.holder, entry.path, entry.source.label_selector)
            ],
            f"{holders} may then share a {place} with other workloads that carry "
            f"{_selectors((entry for entry, _ in conflicts), diagnosis)}.",
        )
    targets = names((target for _, targets in conflicts for target in targets), diagnosis)
    gives_up = f"{diagnosis.victim.ref.name} may then share a {place} with {names(_others(diagnosis), diagnosis)}."
    exclusions = {index: _exclusions(entry, kept_away, diagnosis) for index, (entry, kept_away) in enumerate(conflicts)}
    emptied = [entry for index, (entry, _) in enumerate(conflicts) if _is_emptied(entry, exclusions[index])]
    edits = [
        in_pod(
            entry.holder,
            (*entry.path, "labelSelector", "matchExpressions", APPEND),
            {"key": each.key, "operator": each.operator, "values": list(each.values)},
        )
        for index, (entry, _) in enumerate(conflicts)
        for each in (() if entry in emptied else exclusions[index])
    ]
    if not emptied:
        yield Candidate(FixKind.NARROW, f"Exclude {targets} from the anti-affinity of {holders}", edits, gives_up)
        return
    removal = (
        f"Remove the anti-affinity of {names((e.holder for e in emptied), diagnosis)} to "
        f"{_selectors(emptied, diagnosis)}"
    )
    rest = f", and exclude {targets} from the other terms" if edits else ""
    yield Candidate(FixKind.DROP, removal + rest, edits + _removals(emptied, diagnosis), gives_up)


def narrow_topology(diagnosis: Diagnosis) -> Iterator[Candidate]:
    terms = [entry for entry in _refusing_terms(diagnosis) if entry.term.topology_key != HOSTNAME]
    holders = names((entry.holder for entry in terms), diagnosis)
    wide = listing(domain(entry.term.topology_key) for entry in terms)
    yield Candidate(
        FixKind.NARROW_TOPOLOGY,
        f"Apply the anti-affinity of {holders} per node instead of per {wide}",
        [in_pod(entry.holder, (*entry.path, "topologyKey"), HOSTNAME) for entry in terms],
        f"{holders} may then share a {wide}, though not a node, with pods that carry {_selectors(terms, diagnosis)}.",
    )


def repel_one_revision(diagnosis: Diagnosis) -> Iterator[Candidate]:
    victim, placement = diagnosis.victim, diagnosis.placement
    is_possible = victim.is_like(Deployment) and placement.supports(Feature.AFFINITY_MATCH_LABEL_KEYS)
    # Running pods would keep their rule through the very rollout that changes it.
    if not is_possible or victim.pods or diagnosis.shortage.case.trigger is not Trigger.ROLLOUT:
        return
    own = [
        entry
        for entry in _terms_of(victim, _ANTI_AFFINITY, diagnosis)
        if placement.selects(entry.term.pods, diagnosis.shape) and not tells_revisions_apart(entry.term.pods)
    ]
    yield Candidate(
        FixKind.ONE_REVISION,
        f"Limit {victim.ref.name}'s anti-affinity to pods of one revision",
        [in_pod(victim, (*entry.path, "matchLabelKeys", APPEND), victim.revision_label) for entry in own],
        f"During a rollout, an old and a new pod may share a {listing(entry.term.topology_key for entry in own)}.",
    )


def _as_preferences(terms: Sequence[_TemplateTerm], diagnosis: Diagnosis) -> list[Edit]:
    edits = []
    for entry in terms:
        weighted = {"weight": 100, "podAffinityTerm": msgspec.json.decode(msgspec.json.encode(entry.source))}
        edits.append(in_pod(entry.holder, ("spec", "affinity", entry.part, PREFERRED, APPEND), weighted))
    return edits + _removals(terms, diagnosis)


def _removals(terms: Sequence[_TemplateTerm], diagnosis: Diagnosis) -> list[Edit]:
    edits = []
    for holder, part in dict.fromkeys((entry.holder, entry.part) for entry in terms):
        own = [entry for entry in terms if entry.holder is holder]
        if len(own) == len(_terms_of(holder, part, diagnosis)):
            edits.append(in_pod(holder, ("spec", "affinity", part, REQUIRED), None))
        else:
            edits += [in_pod(holder, entry.path, None) for entry in reversed(own)]
    return edits


def _refusing_terms(diagnosis: Diagnosis) -> list[_TemplateTerm]:
    """Return the anti-affinity terms between the victim and others, or else those between its own pods."""
    victim = diagnosis.victim
    avoided = {refusal.subject.topology_key for refusal in diagnosis.refusals(Cause.ANTI_AFFINITY)}
    return [entry for entry, _ in _conflicts(diagnosis)] or [
        entry
        for entry in _terms_of(victim, _ANTI_AFFINITY, diagnosis)
        if entry.term.topology_key in avoided
        and diagnosis.placement.selects(entry.term.pods, _next_shape(victim, diagnosis))
    ]


def prefer_anti_affinity(diagnosis: Diagnosis) -> Iterator[Candidate]:
    terms = _refusing_terms(diagnosis)
    yield _preferring(terms, diagnosis)
    # The terms of a long list may each refuse other nodes or other victims, so it is also tried as a whole.
    lists = (_terms_of(holder, _ANTI_AFFINITY, diagnosis) for holder in dict.fromkeys(each.holder for each in terms))
    whole = [entry for own in lists for entry in own if len(own) > MOST_CULPRITS or entry in terms]
    if len(whole) > len(terms):
        yield _preferring(whole, diagnosis)


def _preferring(terms: Sequence[_TemplateTerm], diagnosis: Diagnosis) -> Candidate:
    holders = names((entry.holder for entry in terms), diagnosis)
    place = listing(domain(entry.term.topology_key) for entry in terms)
    return Candidate(
        FixKind.PREFER,
        f"Make the anti-affinity of {holders} preferred instead of required",
        _as_preferences(terms, diagnosis),
        f"{holders} may then share a {place} with pods that carry {_selectors(terms, diagnosis)}.",
    )


def prefer_affinity(diagnosis: Diagnosis) -> Iterator[Candidate]:
    name, terms = diagnosis.victim.ref.name, _terms_of(diagnosis.victim, _AFFINITY, diagnosis)
    for chosen in [*([entry] for entry in reversed(terms[-ALWAYS_KEPT:])), *([terms] if len(terms) > 1 else [])]:
        wanted = _selectors(chosen, diagnosis)
        yield Candidate(
            FixKind.PREFER,
            f"Make {name}'s affinity to {wanted} preferred instead of required",
            _as_preferences(chosen, diagnosis),
            f"{name} may then run apart from pods with {wanted}.",
        )


def list_namespaces(diagnosis: Diagnosis, namespaces: Sequence[str]) -> Iterator[Candidate]:
    victim = diagnosis.victim
    for namespace in namespaces[:3]:
        edits = []
        for entry in _terms_of(victim, _AFFINITY, diagnosis):
            # A term without `namespaces` covers its own namespace, and must continue to do so.
            listed = sorted(entry.term.pods.namespaces | {namespace})
            edits.append(in_pod(victim, (*entry.path, "namespaces"), listed))
        yield Candidate(FixKind.CORRECT, f"Let {victim.ref.name}'s affinity look in the namespace {namespace}", edits)
