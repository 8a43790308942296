"""This module selects the workloads and rules that a policy covers."""

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from schedaudit.api.policy import Namespaces, PolicySpec, Rules, Workloads
from schedaudit.apiserver.workload_shapes import shapes_in_use, shapes_of
from schedaudit.cluster.meta import Ref
from schedaudit.engine.evaluation.suppressions import is_idle
from schedaudit.errors import SourceError
from schedaudit.rules import RULES
from schedaudit.simulation.core.state import SimulationState
from schedaudit.snapshot.workload import Workload


@dataclass(frozen=True)
class Subset:
    """An audit can judge only some of the policy's workloads. This says which, and what it does about the others."""

    victims: set[Ref]
    lints_others: bool = False
    """The result also has the Potential findings of the others, which must not be short or skipped."""
    is_users_choice: bool = False
    """No audit of the others goes with it, so the triggers of those that could preempt a victim are played too."""
    other_tie_searches: int = 0
    """This many of the others have a share of the budget for searches of ties."""


def _listed(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def unrestricted(policy: PolicySpec) -> PolicySpec:
    """Return the same policy for every workload and every shortage, without Potential findings."""
    everything = {"namespaces": Namespaces(), "workloads": Workloads(), "rules": Rules(potential=[])}
    return policy.model_copy(update=everything | {"hide_other_namespaces": False})


def subjects(state: SimulationState, policy: PolicySpec, victims: Collection[Ref] | None) -> list[Workload]:
    return _selected(state.workloads.in_namespace, state, policy, victims)


def others_than(chosen: Collection[Ref], state: SimulationState, policy: PolicySpec) -> list[Workload]:
    return [w for w in subjects(state, policy, None) if w.ref not in chosen and not is_idle(w, state.snapshot)]


def preemptors_of(chosen: list[Workload], state: SimulationState, policy: PolicySpec) -> list[Workload]:
    """List the policy's other workloads whose next pods have a higher priority than a pod of a chosen one."""
    shapes = (shape for w in chosen for shape in (*shapes_of(w, state.snapshot), *shapes_in_use(w)))
    lowest = min((shape.priority for shape in shapes), default=math.inf)
    return [
        workload
        for workload in others_than({each.ref for each in chosen}, state, policy)
        if any(s.priority > lowest and s.spec.preemption_policy != "Never" for s in shapes_of(workload, state.snapshot))
    ]


def deleted_but_present(state: SimulationState, policy: PolicySpec, victims: Collection[Ref] | None) -> list[Workload]:
    """List the workloads that are not judged because they have been deleted or have ended, but still have pods."""
    return _selected(state.workloads.ending_in_namespace, state, policy, victims)


def _selected(
    workloads_in: Callable[[str], list[Workload]],
    state: SimulationState,
    policy: PolicySpec,
    victims: Collection[Ref] | None,
) -> list[Workload]:
    spaces, kinds, selector = policy.namespaces, policy.workloads.kinds, policy.workloads.selector
    named = None if victims is None else {ref[:3] for ref in victims}
    return [
        workload
        for name in sorted(state.snapshot.scopes if named is None else {ref[1] for ref in named})
        if name
        and _listed(name, spaces.include or ["*"])
        and not _listed(name, spaces.exclude)
        and (spaces.selector is None or spaces.selector.matches(state.placement.snapshot.namespace_labels(name)))
        for workload in workloads_in(name)
        if (named is None or workload.ref[:3] in named)
        and (not kinds or workload.ref.kind in kinds)
        and (selector is None or selector.matches(workload.labels))
    ]


class ReportedRules:
    def __init__(self, policy: PolicySpec) -> None:
        rules = policy.rules
        for pattern in (*rules.include, *rules.exclude, *(rules.potential or ()), *(w.rule for w in policy.waivers)):
            if not any(fnmatchcase(name, pattern) for name in RULES):
                raise SourceError(
                    f"the policy names the rule {pattern!r}, which does not exist; see `schedaudit rules`"
                )
        self.excluded = {name for name in RULES if _listed(name, rules.exclude)}
        self.wanted = {name for name in RULES if _listed(name, rules.include or ["*"])} - self.excluded
        self.potential = {name for name in self.wanted if rules.potential is None or _listed(name, rules.potential)}
        """The Potential findings of these rules are reported too."""

    def reports(self, *names: str) -> bool:
        """A filter matches a finding by its rule or by the rule of its symptom."""
        return not self.wanted.isdisjoint(names) and self.excluded.isdisjoint(names)
