"""This module reads Cluster Autoscaler's status ConfigMap, which is YAML since version 1.30 and plain text before."""

import re
from collections.abc import Iterable
from datetime import timedelta
from functools import lru_cache
from typing import NamedTuple

import msgspec
import yaml
from msgspec import field, structs

from schedaudit.autoscaler.group import failure_text
from schedaudit.cluster.clock import parse_time
from schedaudit.cluster.meta import ApiStruct
from schedaudit.cluster.node import Node
from schedaudit.cluster.node_autoscaling import AUTOSCALER_STATUS, ConfigMap, StatusData
from schedaudit.snapshot.snapshot import Snapshot

_TEXT_START = "Cluster-autoscaler status"
_GCE_GROUP = re.compile(r"/zones/([^/]+)/instanceGroup")


class _Registered(ApiStruct):
    total: int | None = None


class _NodeCounts(ApiStruct):
    registered: _Registered = field(default_factory=_Registered)


class _Health(ApiStruct):
    status: str = ""
    node_counts: _NodeCounts = field(default_factory=_NodeCounts)
    cloud_provider_target: int = 0
    max_size: int = 0


class _BackoffInfo(ApiStruct):
    error_code: str | int = ""
    error_message: str = ""


class _ScaleUp(ApiStruct):
    status: str = ""
    backoff_info: _BackoffInfo = field(default_factory=_BackoffInfo)


class _Section(ApiStruct):
    name: str = ""
    health: _Health = field(default_factory=_Health)
    scale_up: _ScaleUp = field(default_factory=_ScaleUp)


class _Status(ApiStruct):
    cluster_wide: _Section = field(default_factory=_Section)
    node_groups: list[_Section] | None = None


class ReportedGroup(NamedTuple):
    name: str
    """This is the cloud's name for the group, which contains the name of the node pool."""
    size: int
    max_size: int
    zone: str
    """Only Google's names say which zone a group is in."""
    failure: str
    source: ConfigMap | None = None

    @property
    def headroom(self) -> int:
        return max(0, self.max_size - self.size)


def statuses(snapshot: Snapshot, namespace: str) -> list[ConfigMap]:
    """Anyone may create such a ConfigMap in a namespace of their own, so the one in kube-system overrides the rest."""
    if trusted := snapshot.table(ConfigMap, namespace or "kube-system").get(AUTOSCALER_STATUS):
        return [trusted]
    found = () if namespace else (each for each in snapshot.every(ConfigMap) if each.name == AUTOSCALER_STATUS)
    return sorted(found, key=lambda each: each.namespace)


def without_failures(status: ConfigMap) -> ConfigMap:
    return structs.replace(status, data=StatusData(re.sub(r"\b(Unhealthy|Backoff)\b", "Healthy", status.data.status)))


def with_larger_maximums(status: ConfigMap, more: int) -> ConfigMap:
    text = re.sub(r"\b(maxSize\W+)(\d{1,9})", lambda found: f"{found[1]}{int(found[2]) + more}", status.data.status)
    return structs.replace(status, data=StatusData(text))


def is_outdated(status: ConfigMap, nodes: Iterable[Node]) -> bool:
    """A running autoscaler rewrites its status every few seconds, so no node is much younger than that."""
    written = parse_time(f"{status.data.date}T00:00:00Z")
    created = (parse_time(node.metadata.creation_timestamp or "") for node in nodes)
    return written is not None and any(each - written > timedelta(days=2) for each in created if each)


def _text_section(text: str) -> _Section:
    def word(name: str) -> str:
        return found[1] if (found := re.search(rf"^ *{name}: *(\S+)", text, re.MULTILINE)) else ""

    def number(name: str) -> int | None:
        return int(found[1]) if (found := re.search(rf"\b{name}=(\d{{1,9}})", text)) else None

    counts = _NodeCounts(_Registered(number("registered")))
    health = _Health(word("Health"), counts, number("cloudProviderTarget") or 0, number("maxSize") or 0)
    return _Section(word("Name"), health, _ScaleUp(word("ScaleUp")))


def _parse(text: str) -> _Status:
    if text.lstrip().startswith(_TEXT_START):
        whole, *groups = map(_text_section, re.split(r"^(?= *Name:)", text, flags=re.MULTILINE))
        return _Status(whole, groups)
    try:
        return msgspec.convert(yaml.safe_load(text), _Status)
    except (yaml.YAMLError, ValueError, RecursionError):
        return _Status()


def _failure(name: str, group: _Section, whole: _Section) -> str:
    if whole.health.status == "Unhealthy":
        return "Cluster Autoscaler has stopped, because too many of the cluster's nodes are not ready"
    if group.scale_up.status == "Backoff":
        error = group.scale_up.backoff_info
        message = ": ".join(filter(None, (str(error.error_code), error.error_message)))
        return failure_text(f"Cluster Autoscaler is backing off from the group {name}", message)
    is_unhealthy = "Unhealthy" in (group.health.status, group.scale_up.status)
    return f"Cluster Autoscaler reports that the group {name} is unhealthy" if is_unhealthy else ""


@lru_cache(maxsize=8)
def reported_groups(text: str) -> tuple[ReportedGroup, ...]:
    """Return the groups that a status lists. There are none if it cannot be parsed."""
    status, groups = _parse(text), []
    for group in status.node_groups or ():
        name, zone = group.name.rpartition("/")[2].removesuffix("-grp"), _GCE_GROUP.search(group.name)
        # Nodes that are asked for and not yet registered are still to come, so the target is only a fallback.
        registered = group.health.node_counts.registered.total
        size = group.health.cloud_provider_target if registered is None else registered
        failure = _failure(name, group, status.cluster_wide)
        groups.append(ReportedGroup(name, size, group.health.max_size, zone[1] if zone else "", failure))
    return tuple(groups)
