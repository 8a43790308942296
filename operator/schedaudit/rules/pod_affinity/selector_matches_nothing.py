from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from schedaudit.cluster.affinity_terms import PodSelector
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.podspec import PREFERRED
from schedaudit.diagnosis.culprits import Blame
from schedaudit.diagnosis.lint_context import LintContext, StaticFinding
from schedaudit.rules.base import Rule
from schedaudit.scheduler.filters.inter_pod_affinity import ANTI_AFFINITY_FIELD

_ALIKE = 0.65


class _Use(NamedTuple):
    noun: str
    field: str
    pods: PodSelector


class SelectorMatchesNothing(Rule):
    name = "selector-matches-nothing"
    title = "Its anti-affinity or spread selects no pod"
    finds = (
        "An anti-affinity or a topology spread whose selector matches no pod and no template, its own included. "
        "In manifests alone, an anti-affinity counts only if it looks meant for the workload's own pods."
    )
    hurts = "The rule is accepted and does nothing, so replicas that seem to be kept apart can share a node."
    example = "A chart renames app to app.kubernetes.io/name, and its anti-affinity still selects app."
    way_out = "Make the selector match the pods' labels."

    def static_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        for victim in context.subjects:
            shape = context.shape(victim)
            if not (shape.anti_affinity or shape.preferences or shape.spec.topology_spread_constraints):
                continue
            unmatched = [use for use in _uses(shape) if _matches_nothing(use, shape, context)]
            if unmatched:
                blames = [
                    Blame(victim.ref, victim.field(f"spec.{u.field}"), 0, str(u.pods), _fault(u)) for u in unmatched
                ]
                own = _meant(unmatched[0].pods, shape)
                hint = f"; its own pods carry {own}" if own else ""
                noun = unmatched[0].noun
                yield StaticFinding(
                    victim, f"{victim.ref.name}'s {noun} does nothing: it {blames[0].detail}{hint}", blames[:1]
                )


def _uses(shape: PodShape) -> Iterator[_Use]:
    for spread in (*shape.hard_spreads, *shape.soft_spreads):
        pods = spread.pods if spread.counts_pods else PodSelector(None, spread.pods.namespaces)
        yield _Use("spread", f"topologySpreadConstraints[{spread.position}].labelSelector", pods)
    written = shape.spec.affinity.pod_anti_affinity if shape.spec.affinity else None
    if written is None:
        return
    # A term with mismatchLabelKeys is meant for pods that may never come.
    for index, (required, term) in enumerate(zip(written.required, shape.anti_affinity, strict=True)):
        if not required.mismatch_label_keys:
            yield _Use("anti-affinity", f"{ANTI_AFFINITY_FIELD}[{index}].labelSelector", term.pods)
    avoided = [term for term, _ in shape.preferences[len(shape.preferences) - len(written.preferred) :]]
    for index, (weighted, term) in enumerate(zip(written.preferred, avoided, strict=True)):
        if not weighted.pod_affinity_term.mismatch_label_keys:
            field = f"affinity.podAntiAffinity.{PREFERRED}[{index}].podAffinityTerm.labelSelector"
            yield _Use("anti-affinity", field, term.pods)


def _matches_nothing(use: _Use, shape: PodShape, context: LintContext) -> bool:
    placement, snapshot = context.state.placement, context.state.snapshot
    if use.pods.labels is None:
        return True
    if placement.selects(use.pods, shape):
        return False
    if use.pods.namespace_labels and not snapshot.covers("Namespace"):
        return False
    if any(placement.selects(use.pods, other) for other in placement.index.shapes.candidates(use.pods)):
        return False
    sees_all = snapshot.covers("Pod") and snapshot.coverage.namespaces is None
    is_telling = sees_all or use.noun == "spread" or _meant(use.pods, shape)
    return bool(is_telling) and not context.graph.carriers(use.pods)


def _fault(use: _Use) -> str:
    return "has no selector" if use.pods.labels is None else f"selects {use.pods}, which no pod carries"


def _meant(pods: PodSelector, shape: PodShape) -> str:
    """The workload's own label that the selector narrowly misses, if there is one."""
    for requirement in pods.labels.requirements if pods.labels else ():
        if requirement.operator != "In" or requirement.matches(shape.labels):
            continue
        for key, value in shape.labels.items():
            likeness = max(SequenceMatcher(a=value, b=wanted).ratio() for wanted in requirement.values)
            if likeness >= (_ALIKE if key == requirement.key else 1):
                return f"{key}={value}"
    return ""
