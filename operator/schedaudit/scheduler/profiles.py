"""A scheduler profile says which plugins, weights and arguments apply to the pods of one schedulerName."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec

from schedaudit.cluster.meta import ApiStruct
from schedaudit.cluster.pod_shape import PodShape
from schedaudit.cluster.podspec import DEFAULT_SCHEDULER
from schedaudit.errors import SourceError
from schedaudit.scheduler.filters import FILTERS
from schedaudit.scheduler.filters.base import Filter, StaticFilter
from schedaudit.scheduler.filters.node_affinity import NodeAffinity
from schedaudit.scheduler.filters.node_name import NodeName
from schedaudit.scheduler.filters.node_ports import NodePorts
from schedaudit.scheduler.filters.node_resources_fit import NodeResourcesFit
from schedaudit.scheduler.filters.taint_toleration import KubeletTaints
from schedaudit.scheduler.scores import SCORES, Score

ENTRY_POINT_GROUP = "schedaudit.scores"
_PREEMPTION, _RESOURCE_CLAIMS = "DefaultPreemption", "DynamicResources"
_WITHOUT_EFFECT = {
    *("PrioritySort", "DefaultBinder", "SchedulingGates"),
    *("EBSLimits", "GCEPDLimits", "AzureDiskLimits", "CinderLimits"),
}
_SCORES = {plugin.__name__: plugin for plugin in SCORES}


class _Plugin(ApiStruct):
    name: str
    weight: int = 0


class _PluginSet(ApiStruct):
    enabled: tuple[_Plugin, ...] | None = None
    disabled: tuple[_Plugin, ...] | None = None

    def applied_to(self, weights: dict[str, int]) -> dict[str, int]:
        disabled = {plugin.name for plugin in self.disabled or ()}
        kept = {} if "*" in disabled else {name: weight for name, weight in weights.items() if name not in disabled}
        return kept | {plugin.name: plugin.weight or 1 for plugin in self.enabled or ()}


class _PluginConfig(ApiStruct):
    name: str
    args: dict[str, Any] | None = None


class _WrittenProfile(ApiStruct):
    scheduler_name: str = DEFAULT_SCHEDULER
    plugins: dict[str, _PluginSet] | None = None
    plugin_config: tuple[_PluginConfig, ...] | None = None


class _Configuration(ApiStruct):
    profiles: tuple[_WrittenProfile, ...] | None = None
    extenders: tuple[dict[str, Any], ...] | None = None


class PreemptionArgs(ApiStruct):
    min_candidate_nodes_percentage: int = 10
    min_candidate_nodes_absolute: int = 100

    def sample_size(self, nodes: int) -> int:
        """Return how many candidates DefaultPreemption compares, given the number of nodes on which it may help."""
        return max(1, nodes * self.min_candidate_nodes_percentage // 100, self.min_candidate_nodes_absolute)


@dataclass(eq=False)
class Profile:
    filters: list[Filter]
    scores: list[tuple[Score, int]] = field(default_factory=list)
    preempts: bool = False
    preemption: PreemptionArgs = field(default_factory=PreemptionArgs)
    unmodelled: str = ""
    """If this is set, it says why the profile's pods are skipped."""
    frees_resource_claims: bool = False
    """This is true if the DynamicResources plugin adds to the scheduler's message."""

    @cached_property
    def pod_dependent_filters(self) -> list[Filter]:
        return [plugin for plugin in self.filters if not isinstance(plugin, StaticFilter)]


KUBELET = Profile([plugin({}) for plugin in (NodeName, KubeletTaints, NodeAffinity, NodePorts, NodeResourcesFit)])
"""A kubelet runs these checks on a pod that names its node, and so bypasses the scheduler."""
_MOST_ALLOCATED = _PluginConfig("NodeResourcesFit", {"scoringStrategy": {"type": "MostAllocated"}})
_KNOWN = (_WrittenProfile(), _WrittenProfile("gke.io/optimize-utilization-scheduler", None, (_MOST_ALLOCATED,)))


class Profiles:
    def __init__(self, configuration: Mapping[str, Any] | None = None) -> None:
        self.warnings: list[str] = []
        try:
            written = msgspec.convert(configuration or {}, _Configuration)
            self._by_name = {p.scheduler_name: self._build(p) for p in (*_KNOWN, *(written.profiles or ()))}
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise SourceError(f"the scheduler configuration is not valid: {error}") from None
        if written.extenders:
            self.warnings.append("the scheduler's extenders are not modelled, and may refuse more nodes")

    def of(self, shape: PodShape) -> Profile:
        if shape.spec.node_name:
            return KUBELET
        name = shape.scheduler
        if name not in self._by_name:
            reason = f"its scheduler, {name}, is unknown; describe it in a scheduler configuration"
            self._by_name[name] = Profile(self._by_name[DEFAULT_SCHEDULER].filters, unmodelled=reason)
        return self._by_name[name]

    def _build(self, written: _WrittenProfile) -> Profile:
        points = written.plugins or {}
        args = {config.name: config.args or {} for config in written.plugin_config or ()}
        defaults = dict.fromkeys((*(plugin.__name__ for plugin in FILTERS), _PREEMPTION), 1)
        defaults |= {name: plugin.default_weight for name, plugin in _SCORES.items()}
        everywhere = points.get("multiPoint", _PluginSet()).applied_to(defaults)
        before, filters, after, scores = (
            points.get(point, _PluginSet()).applied_to(everywhere)
            for point in ("preFilter", "filter", "postFilter", "score")
        )
        profile = Profile([kind(args.get(kind.__name__, {})) for kind in FILTERS if kind.__name__ in filters | before])
        for each in profile.filters:
            each.is_pre_filter_only = each.name not in filters
        profile.preempts, profile.frees_resource_claims = _PREEMPTION in after, _RESOURCE_CLAIMS in after
        stated = {name: value for name, value in args.get(_PREEMPTION, {}).items() if value is not None}
        profile.preemption = msgspec.convert(stated, PreemptionArgs)
        foreign = (filters.keys() | scores) - defaults.keys() - _WITHOUT_EFFECT
        installed = _installed_scores(foreign) if foreign else {}
        for name, weight in scores.items():
            if plugin := _SCORES.get(name) or installed.get(name):
                profile.scores.append((plugin(args.get(name, {})), weight))
        for name in sorted(foreign - installed.keys()):
            if name in filters:
                profile.unmodelled = f"its scheduler, {written.scheduler_name}, uses the unknown plugin {name}"
            else:
                self.warnings.append(f"the score plugin {name} is not installed, so scores leave it out")
        return profile


def _installed_scores(names: set[str]) -> dict[str, type[Score]]:
    from importlib.metadata import entry_points  # The import is slow and rarely needed.

    return {point.name: point.load() for point in entry_points(group=ENTRY_POINT_GROUP) if point.name in names}
