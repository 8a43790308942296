"""Which objects a snapshot holds, and which of the others deserve a word."""

from functools import lru_cache

from schedaudit.cluster.kinds import KINDS, Kind
from schedaudit.snapshot.snapshot import ClusterObject
from schedaudit.sources.unknown_fields import nearest


@lru_cache(maxsize=1024)
def known_kind(api_version: str, name: str) -> Kind | None:
    """Another group's kind of the same name, such as Knative's Service, is not ours."""
    kind = KINDS.get(name)
    return kind if kind and (not api_version or _group(api_version) == kind.group) else None


@lru_cache(maxsize=1024)
def mistaken_kind(api_version: str, name: str) -> Kind | None:
    """The kind that was probably meant, where Kubernetes itself serves no such kind in that group."""
    group = _group(api_version)
    if "." in group and not group.endswith(".k8s.io"):
        return None
    kind = KINDS.get(nearest(name, list(KINDS), 0.85) or "")
    if kind and "." in group and group != kind.group:  # Such as events.k8s.io's Event.
        return None
    return kind


def is_listed(kind: Kind, obj: ClusterObject) -> bool:
    """Whether a list of this kind from a live cluster would hold the object."""
    if kind.namespace and obj.namespace != kind.namespace:
        return False
    field, _, value = kind.field_selector.partition("=")
    return not field or getattr(obj, field.removeprefix("metadata.")) == value


def _group(api_version: str) -> str:
    return api_version.rpartition("/")[0]
