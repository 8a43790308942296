"""This module indexes the shapes of bound pods by their labels, affinity terms, host ports and volumes."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator

from schedaudit.cluster.affinity_terms import PodSelector, Term
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.pod_shape import PodShape

REPELS, ATTRACTS, PREFERS, PORT, CLAIM, VOLUMES = "repels", "attracts", "prefers", "port", "claim", "volumes"
IndexKey = tuple[str, Hashable]
"""A key names what a pod has that affects other pods, such as (REPELS, an anti-affinity term) or (PORT, a port)."""
DEVICE_USERS: IndexKey = ("devices", None)
PORT_USERS: IndexKey = (PORT, None)
ALWAYS_KEPT = 8
"""A list of more host ports, terms or volumes than this is long, and only some of its later entries are examined."""
SCORED_TERMS = 32
"""Only this many of a pod's preferred terms, and of its required affinity terms, count for the scores."""
_ANYWHERE = None


def index_keys(shape: PodShape) -> Collection[IndexKey]:
    demands = shape.demands
    has_terms = shape.anti_affinity or shape.affinity or shape.preferences
    if not (has_terms or demands.ports or demands.has_volumes or demands.may_use_devices):
        return ()
    if len(demands.ports) + len(shape.anti_affinity) + len(shape.spec.volumes) <= ALWAYS_KEPT:
        return dict.fromkeys(_find_keys(shape))
    return shape.demands.memo.get((index_keys, shape.namespace), lambda: dict.fromkeys(_find_keys(shape)))


def _find_keys(shape: PodShape) -> list[IndexKey]:
    demands = shape.demands
    found: list[IndexKey] = [(REPELS, term) for term in shape.anti_affinity]
    found += [(ATTRACTS, term) for term in shape.affinity[:SCORED_TERMS]]
    found += [(PREFERS, term) for term, _ in shape.preferences[:SCORED_TERMS]]
    found += [(PORT, port[:2]) for port in shape.demands.ports]
    found += [PORT_USERS] if demands.ports else []
    found += [DEVICE_USERS] if demands.may_use_devices else []
    for volume in shape.spec.volumes if demands.has_volumes else ():
        if volume.persistent_volume_claim:
            found.append((CLAIM, (shape.namespace, volume.persistent_volume_claim.claim_name)))
        if volume.affects_scheduling:
            found.append((VOLUMES, volume.disk is not None))
    return found


def _lookup_keys(pods: PodSelector) -> list[Hashable]:
    """Return keys of which every pod that the selector matches has at least one."""
    if pods.labels is None:
        return []
    places = [_ANYWHERE] if pods.namespace_labels is not None else pods.namespaces
    for requirement in pods.labels.requirements:
        if requirement.operator == "In":
            return [(place, requirement.key, value) for place in places for value in requirement.values]
    return list(places)


def _label_keys(pods: PodSelector) -> set[str]:
    return {requirement.key for requirement in pods.labels.requirements} if pods.labels else set()


class TermIndex:
    """This index finds the terms that may match a pod without trying them all."""

    def __init__(self) -> None:
        self._by_lookup_key: dict[Hashable, dict[Term, None]] = {}
        self._by_key: dict[str, dict[Term, None]] = {}

    def add(self, term: Term) -> None:
        for key in _label_keys(term.pods):
            self._by_key.setdefault(key, {})[term] = None
        for lookup in _lookup_keys(term.pods):
            self._by_lookup_key.setdefault(lookup, {})[term] = None

    def remove(self, term: Term) -> None:
        for key in _label_keys(term.pods):
            del self._by_key[key][term]
        for lookup in set(_lookup_keys(term.pods)):
            del self._by_lookup_key[lookup][term]
            if not self._by_lookup_key[lookup]:
                del self._by_lookup_key[lookup]

    def __bool__(self) -> bool:
        return bool(self._by_lookup_key)

    def naming(self, keys: Iterable[str]) -> list[Term]:
        """Return the terms whose selector uses one of these label keys."""
        return [term for key in keys for term in self._by_key.get(key, ())]

    def matching(self, shape: PodShape, matches: Callable[[PodSelector, PodShape], bool]) -> list[Term]:
        return [term for group in self._groups(shape) for term in group if matches(term.pods, shape)]

    def first_matching(self, shape: PodShape, matches: Callable[[PodSelector, PodShape], bool]) -> Term | None:
        return next((term for group in self._groups(shape) for term in group if matches(term.pods, shape)), None)

    def _groups(self, shape: PodShape) -> Iterable[dict[Term, None]]:
        if not self._by_lookup_key:
            return ()
        get, namespace = self._by_lookup_key.get, shape.namespace
        groups = [get(namespace), get(_ANYWHERE)]
        for key, value in shape.labels.items():
            if key in self._by_key:
                groups += get((namespace, key, value)), get((_ANYWHERE, key, value))
        return filter(None, groups)


class ShapeIndex:
    """This index finds shapes by label. A label key is indexed when it is first used."""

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

    def within(self, namespaces: Iterable[str | None]) -> list[PodShape]:
        """List the shapes of these namespaces. None stands for all."""
        return [shape for place in namespaces for shape in self._in.get(place, ())]

    def candidates(self, pods: PodSelector) -> Iterator[PodShape]:
        """Yield every shape that the selector matches, and possibly others."""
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
        """This maps each shape to its pods and their nodes."""
        self.shapes = ShapeIndex()
        self.holders: dict[IndexKey, dict[PodShape, None]] = {}
        self.with_long_anti_affinity: dict[PodShape, None] = {}
        """The required anti-affinity terms of these shapes are in `holders`, but not in `terms`."""
        self._term_users: Counter[IndexKey] = Counter()
        self.terms = {REPELS: TermIndex(), ATTRACTS: TermIndex(), PREFERS: TermIndex()}

    def add(self, pod: Pod, node: int) -> None:
        shape = pod.shape
        if shape not in self.pods:
            self.pods[shape] = {}
            self.shapes.add(shape)
            for key in index_keys(shape):
                self.holders.setdefault(key, {})[shape] = None
            if shape.spec.affinity:
                self._index_terms(shape, 1)
        self.pods[shape][pod] = node

    def remove(self, pod: Pod) -> None:
        shape = pod.shape
        del self.pods[shape][pod]
        if self.pods[shape]:
            return
        del self.pods[shape]
        self.shapes.remove(shape)
        for key in index_keys(shape):
            del self.holders[key][shape]
            if not self.holders[key]:
                del self.holders[key]
        if shape.spec.affinity:
            self._index_terms(shape, -1)

    def _index_terms(self, shape: PodShape, sign: int) -> None:
        is_long = len(shape.anti_affinity) > ALWAYS_KEPT
        if is_long and sign > 0:
            self.with_long_anti_affinity[shape] = None
        elif is_long:
            del self.with_long_anti_affinity[shape]
        for key in index_keys(shape):
            if isinstance(key[1], Term) and not (is_long and key[0] == REPELS):
                self._term_users[key] += sign
                if not self._term_users[key]:
                    del self._term_users[key]
                    self.terms[key[0]].remove(key[1])
                elif self._term_users[key] == sign:
                    self.terms[key[0]].add(key[1])

    def holding(self, key: IndexKey) -> Iterator[tuple[Pod, int]]:
        for shape in self.holders.get(key, ()):
            yield from self.pods[shape].items()
