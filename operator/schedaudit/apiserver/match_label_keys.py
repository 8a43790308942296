"""The API server merges matchLabelKeys and mismatchLabelKeys into the selectors of a pod's affinity terms."""

from msgspec.structs import replace

from schedaudit.cluster.podspec import PodAffinity, PodAffinityTerm, PodSpec
from schedaudit.cluster.selectors import Labels, Requirement


def with_label_keys(spec: PodSpec, labels: Labels) -> PodSpec:
    """Merge the keys into the affinity terms. The scheduler merges those of spread constraints itself."""
    affinity = spec.affinity
    if affinity is None or not any(t.match_label_keys or t.mismatch_label_keys for t in affinity.pod_terms()):
        return spec

    def merge_term(term: PodAffinityTerm) -> PodAffinityTerm:
        if term.label_selector is None:
            return term
        added = [Requirement(key, "In", (labels[key],)) for key in term.match_label_keys if key in labels]
        added += [Requirement(key, "NotIn", (labels[key],)) for key in term.mismatch_label_keys if key in labels]
        expressions = (*term.label_selector.match_expressions, *added)
        return replace(term, label_selector=replace(term.label_selector, match_expressions=expressions))

    def merge(written: PodAffinity | None) -> PodAffinity | None:
        if written is None:
            return None
        preferred = tuple(replace(w, pod_affinity_term=merge_term(w.pod_affinity_term)) for w in written.preferred)
        return PodAffinity(tuple(map(merge_term, written.required)), preferred)

    merged = replace(
        affinity, pod_affinity=merge(affinity.pod_affinity), pod_anti_affinity=merge(affinity.pod_anti_affinity)
    )
    return replace(spec, affinity=merged)
