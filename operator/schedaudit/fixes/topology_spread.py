"""These candidates change a DoNotSchedule topology spread constraint."""

from collections.abc import Iterator
from typing import Any

from schedaudit.cluster.node import HOSTNAME
from schedaudit.cluster.podspec import SpreadConstraint
from schedaudit.cluster.workloads.deployment import Deployment
from schedaudit.diagnosis.diagnosis import Diagnosis
from schedaudit.fixes.candidate import APPEND, Candidate, Edit, FixKind, Path, in_pod, written
from schedaudit.fixes.pod_affinity import to_own_pods
from schedaudit.fixes.rollout_strategy import is_rolling
from schedaudit.scheduler.features import Feature
from schedaudit.scheduler.filters.base import Cause
from schedaudit.text import listing


def _refusing(diagnosis: Diagnosis) -> dict[Path, SpreadConstraint]:
    """Return the template's constraints that rule out a usable node, by their skew or because it lacks their key."""
    hard = {
        ("spec", "topologySpreadConstraints", position): spread
        for position, spread in enumerate(written(diagnosis.victim).spec.topology_spread_constraints)
        if spread.when_unsatisfiable == "DoNotSchedule"
    }
    usable, topology = diagnosis.usable, diagnosis.nodes.topology
    keyless = {s.topology_key for s in hard.values() if (usable & ~topology(s.topology_key).has).any()}
    skewed = {r.subject.spread.topology_key for r in diagnosis.refusals(Cause.SPREAD) if (r.nodes & usable).any()}
    keys = keyless if diagnosis.refuses_all(Cause.TOPOLOGY_KEY) else keyless | skewed
    return {path: spread for path, spread in hard.items() if spread.topology_key in keys}


def _setting(diagnosis: Diagnosis, spreads: dict[Path, SpreadConstraint], *field: str, value: Any) -> list[Edit]:
    return [in_pod(diagnosis.victim, (*path, *field), value) for path in spreads]


def _without_min_domains(diagnosis: Diagnosis, spreads: dict[Path, SpreadConstraint]) -> list[Edit]:
    with_minimum = {path: spread for path, spread in spreads.items() if spread.min_domains}
    return _setting(diagnosis, with_minimum, "minDomains", value=None)


def _keys(spreads: dict[Path, SpreadConstraint]) -> str:
    return listing(spread.topology_key for spread in spreads.values())


def narrow_spread(diagnosis: Diagnosis) -> Iterator[Candidate]:
    victim, spreads = diagnosis.victim, _refusing(diagnosis)
    yield Candidate(
        FixKind.NARROW,
        f"Narrow {victim.ref.name}'s topology spread to its own pods",
        [edit for path, spread in spreads.items() for edit in to_own_pods(victim, path, spread.label_selector)],
        f"{victim.ref.name} no longer counts other workloads' pods when it spreads over {_keys(spreads)}.",
    )


def loosen_spread(diagnosis: Diagnosis) -> Iterator[Candidate]:
    name, spreads = diagnosis.victim.ref.name, _refusing(diagnosis)
    keys = _keys(spreads)
    if diagnosis.refusals(Cause.TAINT, Cause.CORDON):
        yield Candidate(
            FixKind.HONOR_TAINTS,
            f"Let {name}'s topology spread ignore nodes whose taints it does not tolerate",
            _setting(diagnosis, spreads, "nodeTaintsPolicy", value="Honor"),
            f"While a {keys} is tainted or cordoned, {name}'s pods gather in the others.",
        )
    has_revisions = diagnosis.victim.is_like(Deployment) and diagnosis.placement.supports(
        Feature.SPREAD_MATCH_LABEL_KEYS
    )
    if has_revisions and is_rolling(diagnosis):
        label = diagnosis.victim.revision_label
        unkeyed = {p: s for p, s in spreads.items() if s.label_selector and label not in s.match_label_keys}
        yield Candidate(
            FixKind.ONE_REVISION,
            f"Let {name}'s topology spread count pods of one revision",
            _setting(diagnosis, unkeyed, "matchLabelKeys", APPEND, value=label),
            f"During a rollout, old and new pods together may be uneven over {keys}.",
        )
    yield Candidate(
        FixKind.LOOSEN,
        f"Drop minDomains from {name}'s topology spread",
        _without_min_domains(diagnosis, spreads),
        f"{name} may run in fewer {keys} domains.",
    )
    skew = max((spread.max_skew for spread in spreads.values()), default=0) + 1
    yield Candidate(
        FixKind.LOOSEN,
        f"Raise the maxSkew of {name}'s topology spread to {skew}",
        _setting(diagnosis, spreads, "maxSkew", value=skew),
        f"One {keys} may hold {skew} pods more than another.",
    )
    yield from prefer_spread(diagnosis)


def spread_over_nodes(diagnosis: Diagnosis) -> Iterator[Candidate]:
    name = diagnosis.victim.ref.name
    spreads = {path: spread for path, spread in _refusing(diagnosis).items() if spread.topology_key != HOSTNAME}
    yield Candidate(
        FixKind.NARROW_TOPOLOGY,
        f"Spread {name} over nodes instead of over {_keys(spreads)}",
        _setting(diagnosis, spreads, "topologyKey", value=HOSTNAME),
        f"{name}'s pods may then gather in one {_keys(spreads)}, though not on one node.",
    )


def prefer_spread(diagnosis: Diagnosis) -> Iterator[Candidate]:
    name, spreads = diagnosis.victim.ref.name, _refusing(diagnosis)
    edits = _setting(diagnosis, spreads, "whenUnsatisfiable", value="ScheduleAnyway")
    edits += _without_min_domains(diagnosis, spreads)  # The API server allows minDomains only with DoNotSchedule.
    yield Candidate(
        FixKind.PREFER,
        f"Make {name}'s topology spread over {_keys(spreads)} a preference (ScheduleAnyway)",
        edits,
        f"{name}'s pods may then gather in one {_keys(spreads)}.",
    )


def correct_topology_key(diagnosis: Diagnosis, absent: str, real: str) -> Iterator[Candidate]:
    spreads = {path: spread for path, spread in _refusing(diagnosis).items() if spread.topology_key == absent}
    yield Candidate(
        FixKind.CORRECT,
        f"Spread {diagnosis.victim.ref.name} over {real}, which the nodes have",
        _setting(diagnosis, spreads, "topologyKey", value=real),
        f"It is not spread over {absent} if nodes get that label later.",
    )
