"""These are affinity terms and topology spread constraints, resolved for one pod's namespace and labels."""

from schedaudit.cluster.interning import shared
from schedaudit.cluster.meta import Value
from schedaudit.cluster.podspec import PodAffinityTerm, SpreadConstraint
from schedaudit.cluster.selectors import Labels, Selector


class PodSelector(Value, frozen=True, cache_hash=True):
    """This selects pods by their labels and namespace."""

    labels: Selector | None
    """None matches no pod."""
    namespaces: frozenset[str]
    namespace_labels: Selector | None = None
    """The namespaces with these labels are selected in addition to `namespaces`."""

    def includes_namespace(self, namespace: str, namespace_labels: Labels) -> bool:
        if namespace in self.namespaces:
            return True
        return self.namespace_labels is not None and self.namespace_labels.matches(namespace_labels)

    def crosses_namespace(self, namespace: str) -> bool:
        """Return whether the selector may match pods outside this namespace."""
        return self.namespace_labels is not None or self.namespaces != {namespace}

    def __str__(self) -> str:
        return "nothing" if self.labels is None else str(self.labels)


class Term(Value, frozen=True, cache_hash=True):
    """A term names the pods that a pod must be with, or apart from, in a topology domain."""

    pods: PodSelector
    topology_key: str

    @staticmethod
    def of(written: PodAffinityTerm, namespace: str) -> "Term":
        labels = written.label_selector.compile() if written.label_selector else None
        if written.namespace_selector is not None:
            pods = PodSelector(labels, frozenset(written.namespaces), written.namespace_selector.compile())
        else:
            pods = PodSelector(labels, shared(frozenset(written.namespaces or (namespace,))))
        return Term(pods, written.topology_key)


class Spread(Value, frozen=True):
    pods: PodSelector
    topology_key: str
    max_skew: int
    min_domains: int = 1
    honors_affinity: bool = True
    honors_taints: bool = False
    position: int = 0
    """This is the index in `topologySpreadConstraints`."""

    @staticmethod
    def of(written: SpreadConstraint, position: int, namespace: str, labels: Labels) -> "Spread":
        selector = written.label_selector.compile() if written.label_selector else None
        if selector is not None and written.match_label_keys:
            own = {key: labels[key] for key in written.match_label_keys if key in labels}
            selector = Selector.of(own, selector.requirements)
        return Spread(
            PodSelector(selector, shared(frozenset((namespace,)))),
            written.topology_key,
            written.max_skew,
            written.min_domains or 1,
            written.node_affinity_policy != "Ignore",
            written.node_taints_policy == "Honor",
            position,
        )

    @property
    def counts_pods(self) -> bool:
        """This is false for an empty selector, which counts no pods, unlike that of an affinity term."""
        return self.pods.labels is not None and bool(self.pods.labels.requirements)
