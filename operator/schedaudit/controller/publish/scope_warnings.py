"""The parts of a policy's scope that match nothing. They are no error, as what they name may be yet to come."""

from fnmatch import filter as matching

from schedaudit.api.policy import PolicySpec
from schedaudit.controller.common.audit_summary import Outcome
from schedaudit.sources.policy import kind_warnings


def scope_warnings(spec: PolicySpec, outcome: Outcome) -> list[str]:
    namespaces, selector = outcome.namespace_labels, spec.namespaces.selector
    warnings = kind_warnings(spec) + [
        f"spec.namespaces.include: {pattern!r} matches no namespace"
        for pattern in spec.namespaces.include
        if pattern not in namespaces and not matching(namespaces, pattern)
    ]
    if selector and not any(map(selector.matches, namespaces.values())):
        warnings.append("spec.namespaces.selector matches no namespace")
    narrowed = [
        f"spec.{part}" for part in ("namespaces", "workloads") if getattr(spec, part).model_dump(exclude_defaults=True)
    ]
    if narrowed and not (outcome.counts.workloads or warnings):
        warnings.append(f"no workload matches {' and '.join(narrowed)}")
    return warnings
