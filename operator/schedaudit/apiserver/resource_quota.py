"""This module decides which pods a ResourceQuota counts, what they use, and when it denies another."""

from collections.abc import Mapping

from schedaudit.apiserver.denial import Denial, Denier
from schedaudit.cluster.namespace_objects import ResourceQuota, ScopeRequirement
from schedaudit.cluster.podspec import PodSpec
from schedaudit.cluster.quantity import format_milli_units, parse_all
from schedaudit.cluster.requests import ResourceList, pod_limits, pod_requests, qos_class
from schedaudit.memo import Memo

FINISHED_POD_USAGE: ResourceList = {"count/pods": 1000}
_MUST_BE_STATED = ("cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory")
_RECENT = Memo(size=512)
"""Keeping the usage with every spec would take 20 MB on the largest cluster."""


def usage(spec: PodSpec) -> ResourceList:
    """Return the pod's usage in milli-units, under every name by which a quota can limit it."""
    return _RECENT.get(id(spec), lambda: _usage(spec), spec)


def _usage(spec: PodSpec) -> ResourceList:
    used = {"pods": 1000, **FINISHED_POD_USAGE}
    for resource, value in pod_requests(spec).items():
        used[f"requests.{resource}"] = value
        if "/" not in resource:
            used[resource] = value
    limits = pod_limits(spec)
    return used | {f"limits.{r}": limits[r] for r in ("cpu", "memory", "ephemeral-storage") if r in limits}


def claim_usage(size: int, class_name: str) -> ResourceList:
    """Return the usage of a PersistentVolumeClaim of this size."""
    used = {"requests.storage": size, "persistentvolumeclaims": 1000}
    of_class = {f"{class_name}.storageclass.storage.k8s.io/{name}": amount for name, amount in used.items()}
    return used | of_class | {"count/persistentvolumeclaims": 1000}


def _in_scope(scope: ScopeRequirement, spec: PodSpec) -> bool:
    if scope.scope_name in ("Terminating", "NotTerminating"):
        return (spec.active_deadline_seconds is not None) == (scope.scope_name == "Terminating")
    if scope.scope_name in ("BestEffort", "NotBestEffort"):
        return (qos_class(spec) == "BestEffort") == (scope.scope_name == "BestEffort")
    if scope.scope_name == "PriorityClass":
        name = spec.priority_class_name
        listed = bool(name) and name in scope.values
        return {"In": listed, "NotIn": not listed, "Exists": bool(name)}.get(scope.operator, not name)
    terms = spec.affinity.pod_terms() if spec.affinity and scope.scope_name == "CrossNamespacePodAffinity" else ()
    return any(term.namespaces or term.namespace_selector is not None for term in terms)


class Quota:
    def __init__(self, written: ResourceQuota) -> None:
        self.ref = written.ref
        self.hard = parse_all(written.spec.hard)
        self._must_be_stated = [name for name in _MUST_BE_STATED if name in self.hard]
        selector = written.spec.scope_selector
        self._scopes = (*map(ScopeRequirement, written.spec.scopes), *(selector.match_expressions if selector else ()))

    @property
    def limits_claims(self) -> bool:
        return not self._scopes and any(
            name.endswith(("requests.storage", "persistentvolumeclaims")) for name in self.hard
        )

    def has_scope(self, name: str) -> bool:
        return any(scope.scope_name == name for scope in self._scopes)

    def counts(self, spec: PodSpec) -> bool:
        return not self._scopes or all(_in_scope(scope, spec) for scope in self._scopes)

    def remaining_pods(self, spec: PodSpec, used: Mapping[str, int]) -> int | None:
        """Return how many more such pods the quota admits, or None if it does not limit them."""
        if self.unstated(spec):
            return 0
        needs = usage(spec)
        fitting = [
            max(0, hard - used.get(name, 0)) // needs[name] for name, hard in self.hard.items() if needs.get(name)
        ]
        return min(fitting, default=None)

    def unstated(self, spec: PodSpec) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        if spec.resources and (spec.resources.requests or spec.resources.limits):
            return found
        for name in self._must_be_stated:
            which, _, resource = name.rpartition(".")
            for container in spec.containers + spec.init_containers:
                own = container.resources
                if own is None or not (resource in own.limits or (which != "limits" and resource in own.requests)):
                    found.setdefault(name, []).append(container.name)
        return found

    def denial(self, spec: PodSpec, used: Mapping[str, int]) -> Denial | None:
        if unstated := self.unstated(spec):
            listing = "; ".join(f"{name} for: {','.join(sorted(names))}" for name, names in sorted(unstated.items()))
            return self._deny(f"failed quota: {self.ref.name}: must specify {listing}", min(unstated))
        return self.exceeded_by(usage(spec), used)

    def exceeded_by(self, needs: ResourceList, used: Mapping[str, int]) -> Denial | None:
        over = sorted(
            name for name, hard in self.hard.items() if needs.get(name) and used.get(name, 0) + needs[name] > hard
        )
        if not over:
            return None
        requested, taken, limited = (
            ",".join(f"{name}={format_milli_units(name, sums.get(name, 0))}" for name in over)
            for sums in (needs, used, self.hard)
        )
        message = f"exceeded quota: {self.ref.name}, requested: {requested}, used: {taken}, limited: {limited}"
        return self._deny(message, over[0])

    def _deny(self, message: str, resource: str) -> Denial:
        return Denial(Denier.QUOTA, message, self.ref, f"spec.hard.{resource}", resource)
