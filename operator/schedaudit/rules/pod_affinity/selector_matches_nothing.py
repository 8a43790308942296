from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from schedaudit.cluster.affinity_terms import PodSelector
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.podspec import PREFERRED
from schedaudit.diagnosis.diagnosis import Culprit
from schedaudit.diagnosis.lint_context import LintContext
from schedaudit.rules.base import Rule, StaticFinding
from schedaudit.scheduler.filters.inter_pod_affinity import ANTI_AFFINITY_FIELD

_MIN_SIMILARITY = 0.65


class _Use(NamedTuple):
    field: str
    pods: PodSelector
    is_spread: bool = False


class SelectorMatchesNothing(Rule):
    name = "selector-matches-nothing"
    title = "An anti-affinity or topology spread constraint selects no pod"
    description = (
        "The selector of an anti-affinity or topology spread constraint matches no pod and no template, not even its "
        "own. Without a cluster, an anti-affinity is reported only if it seems meant for the workload's own pods."
    )
    impact = "The rule is accepted but has no effect, so replicas that seem to be kept apart can share a node."
    example = "A chart renames app to app.kubernetes.io/name, and its anti-affinity still selects app."
    remediation = "Make the selector match the pods' labels."

    def static_findings(self, context: LintContext) -> Iterator[StaticFinding]:
        for victim in context.subjects:
            shape = context.shape(victim)
            if not (shape.anti_affinity or shape.preferences or shape.spec.topology_spread_constraints):
                continue
            if use := next((use for use in _uses(shape) if _matches_nothing(use, shape, context)), None):
                label, own = context.audience(victim).selector(use.pods), _similar_own_label(use.pods, shape)
                detail = "has no selector" if use.pods.labels is None else f"selects {label}, which no pod carries"
                hint = f"; its own pods carry {own}" if own else ""
                noun = "topology spread constraint" if use.is_spread else "anti-affinity"
                summary = f"{victim.ref.name}'s {noun} has no effect: it {detail}{hint}"
                culprit = Culprit(victim.ref, victim.field(f"spec.{use.field}"), 0, label, detail)
                yield StaticFinding(victim, summary, [culprit])


def _uses(shape: PodShape) -> Iterator[_Use]:
    for spread in (*shape.hard_spreads, *shape.soft_spreads):
        pods = spread.pods if spread.counts_pods else PodSelector(None, spread.pods.namespaces)
        yield _Use(f"topologySpreadConstraints[{spread.position}].labelSelector", pods, is_spread=True)
    written = shape.spec.affinity.pod_anti_affinity if shape.spec.affinity else None
    if written is None:
        return
    # A term with mismatchLabelKeys is meant for pods that may never come.
    for index, (required, term) in enumerate(zip(written.required, shape.anti_affinity, strict=True)):
        if not required.mismatch_label_keys:
            yield _Use(f"{ANTI_AFFINITY_FIELD}[{index}].labelSelector", term.pods)
    avoided = [term for term, _ in shape.preferences[len(shape.preferences) - len(written.preferred) :]]
    for index, (weighted, term) in enumerate(zip(written.preferred, avoided, strict=True)):
        if not weighted.pod_affinity_term.mismatch_label_keys:
            field = f"affinity.podAntiAffinity.{PREFERRED}[{index}].podAffinityTerm.labelSelector"
            yield _Use(field, term.pods)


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
    is_conclusive = sees_all or use.is_spread or _similar_own_label(use.pods, shape)
    # The graph leaves out the later terms of a very long list, which are then not reported.
    return bool(is_conclusive) and context.graph.has_selector(use.pods) and not context.graph.carriers(use.pods)


def _similar_own_label(pods: PodSelector, shape: PodShape) -> str:
    """Return the workload's own label that the selector almost matches, if there is one."""
    for requirement in pods.labels.requirements if pods.labels else ():
        if requirement.operator != "In" or requirement.matches(shape.labels):
            continue
        for key, value in shape.labels.items():
            likeness = max(SequenceMatcher(a=value, b=wanted).ratio() for wanted in requirement.values)
            if likeness >= (_MIN_SIMILARITY if key == requirement.key else 1):
                return f"{key}={value}"
    return ""
