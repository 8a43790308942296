"""The bound pods, found by shape: by their labels, their terms, their ports and their claims."""

from collections.abc import Hashable, Iterable, Iterator

from schedaudit.cluster.affinity_terms import PodSelector, Term
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.selectors import Labels

REPELS, ATTRACTS, PREFERS, PORT, CLAIM, VOLUMES = "repels", "attracts", "prefers", "port", "claim", "volumes"
IndexKey = tuple[str, Hashable]
"""Something that pods hold and others must reckon with: (REPELS, a term), (PORT, a protocol and number)."""
_ANYWHERE = None


def index_keys(shape: PodShape) -> list[IndexKey]:
    found: list[IndexKey] = [(REPELS, term) for term in shape.anti_affinity]
    found += [(ATTRACTS, term) for term in shape.affinity]
    found += [(PREFERS, term) for term, _ in shape.preferences]
    found += [(PORT, port[:2]) for port in shape.demands.ports]
    for volume in shape.spec.volumes:
        if volume.persistent_volume_claim:
            found.append((CLAIM, (shape.namespace, volume.persistent_volume_claim.claim_name)))
        if volume.bears_on_scheduling:
            found.append((VOLUMES, volume.disk is not None))
    return found


def _anchors(pods: PodSelector) -> list[Hashable]:
    """Keys of which every pod that the selector matches has at least one."""
    if pods.labels is None:
        return []
    places = [_ANYWHERE] if pods.namespace_labels is not None else pods.namespaces
    for requirement in pods.labels.requirements:
        if requirement.operator == "In":
            return [(place, requirement.key, value) for place in places for value in requirement.values]
    return list(places)


def _keys(pods: PodSelector) -> set[str]:
    return {requirement.key for requirement in pods.labels.requirements} if pods.labels else set()


class TermIndex:
    """Finds the terms that may match a pod without trying them all."""

    def __init__(self) -> None:
        self._by_anchor: dict[Hashable, dict[Term, None]] = {}
        self._by_key: dict[str, dict[Term, None]] = {}

    def add(self, term: Term) -> None:
        for key in _keys(term.pods):
            self._by_key.setdefault(key, {})[term] = None
        for anchor in _anchors(term.pods):
            self._by_anchor.setdefault(anchor, {})[term] = None

    def remove(self, term: Term) -> None:
        for key in _keys(term.pods):
            del self._by_key[key][term]
        for anchor in set(_anchors(term.pods)):
            del self._by_anchor[anchor][term]
            if not self._by_anchor[anchor]:
                del self._by_anchor[anchor]

    def __bool__(self) -> bool:
        return bool(self._by_anchor)

    def naming(self, keys: Iterable[str]) -> list[Term]:
        """Those whose selector asks about one of these label keys."""
        return [term for key in keys for term in self._by_key.get(key, ())]

    def matching(self, shape: PodShape, namespace_labels: Labels) -> list[Term]:
        if not self._by_anchor:
            return []
        get, namespace = self._by_anchor.get, shape.namespace
        groups = [get(namespace), get(_ANYWHERE)]
        for key, value in shape.labels.items():
            groups += get((namespace, key, value)), get((_ANYWHERE, key, value))
        return [term for group in groups if group for term in group if selects(term.pods, shape, namespace_labels)]


def selects(pods: PodSelector, shape: PodShape, namespace_labels: Labels) -> bool:
    labels = pods.labels
    return labels is not None and pods.reaches(shape.namespace, namespace_labels) and labels.matches(shape.labels)


class ShapeIndex:
    """Finds shapes by label. A label key is indexed when it is first asked for."""

    def __init__(self, shapes: Iterable[PodShape] = ()) -> None:
        self._in: dict[str | None, dict[PodShape, None]] = {}
        self._labelled: dict[str | None, dict[str, dict[str, dict[PodShape, None]]]] = {}
        for shape in shapes:
            self.add(shape)

    def add(self, shape: PodShape) -> None:
        for place in (shape.namespace, _ANYWHERE):
            self._in.setdefault(place, {})[shape] = None
            for key, by_value in self._labelled.get(place, {}).items():
                if key in shape.labels:
                    by_value.setdefault(shape.labels[key], {})[shape] = None

    def remove(self, shape: PodShape) -> None:
        for place in (shape.namespace, _ANYWHERE):
            del self._in[place][shape]
            for key, by_value in self._labelled.get(place, {}).items():
                if key in shape.labels:
                    del by_value[shape.labels[key]][shape]
                    if not by_value[shape.labels[key]]:
                        del by_value[shape.labels[key]]

    def _by_value(self, place: str | None, key: str) -> dict[str, dict[PodShape, None]]:
        keys = self._labelled.setdefault(place, {})
        if key not in keys:
            keys[key] = {}
            for shape in self._in.get(place, ()):
                if key in shape.labels:
                    keys[key].setdefault(shape.labels[key], {})[shape] = None
        return keys[key]

    def candidates(self, pods: PodSelector) -> Iterator[PodShape]:
        """Every shape that the selector matches, and maybe others."""
        if pods.labels is None:
            return
        for place in [_ANYWHERE] if pods.namespace_labels is not None else pods.namespaces:
            fewest = [self._in.get(place, {})]
            for requirement in pods.labels.requirements:
                if requirement.operator == "In":
                    by_value = self._by_value(place, requirement.key)
                    groups = [by_value[value] for value in set(requirement.values) if value in by_value]
                    fewest = min(fewest, groups, key=lambda groups: sum(map(len, groups)))
            for group in fewest:
                yield from group


class PodIndex:
    def __init__(self) -> None:
        self.pods: dict[PodShape, dict[Pod, int]] = {}
        """Each shape's pods, with their nodes."""
        self.shapes = ShapeIndex()
        self.holders: dict[IndexKey, dict[PodShape, None]] = {}
        self.terms = {REPELS: TermIndex(), ATTRACTS: TermIndex(), PREFERS: TermIndex()}

    def add(self, pod: Pod, node: int) -> None:
        shape = pod.shape
        if shape not in self.pods:
            self.pods[shape] = {}
            self.shapes.add(shape)
            for key in index_keys(shape):
                if key not in self.holders and isinstance(key[1], Term):
                    self.terms[key[0]].add(key[1])
                self.holders.setdefault(key, {})[shape] = None
        self.pods[shape][pod] = node

    def remove(self, pod: Pod) -> None:
        shape = pod.shape
        del self.pods[shape][pod]
        if self.pods[shape]:
            return
        del self.pods[shape]
        self.shapes.remove(shape)
        for key in set(index_keys(shape)):
            del self.holders[key][shape]
            if not self.holders[key]:
                del self.holders[key]
                if isinstance(key[1], Term):
                    self.terms[key[0]].remove(key[1])

    def holding(self, key: IndexKey) -> Iterator[tuple[Pod, int]]:
        for shape in self.holders.get(key, ()):
            yield from self.pods[shape].items()
