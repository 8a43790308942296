"""This module completes a result's warnings with those that need the whole of it."""

import fnmatch
from collections.abc import Iterator

from schedaudit.api.findings import AuditResult
from schedaudit.api.policy import PolicySpec, Waiver
from schedaudit.snapshot.repeated_warnings import KeyedWarning, grouped
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import WorkloadIndex
from schedaudit.text import listing

_WAIVERS_NAMED = 20


def final_warnings(result: AuditResult, policy: PolicySpec, *snapshots: Snapshot) -> list[str]:
    """Group the warnings that repeat for several workloads, and add one for the waivers that no snapshot needs."""
    subjects = result.warning_subjects
    keyed = [
        KeyedWarning(text.removeprefix(str(subjects[text].ref)) if text in subjects else text, text)
        for text in result.warnings
    ]
    return grouped([*keyed, *_unused_waivers(policy, snapshots)])


def _unused_waivers(policy: PolicySpec, snapshots: tuple[Snapshot, ...]) -> Iterator[KeyedWarning]:
    indexes, unused = list(map(WorkloadIndex, snapshots)), {}
    for position, waiver in enumerate(policy.waivers):
        fields = {"kind": waiver.kind, "namespace": waiver.namespace, "name": waiver.name}
        stated = ", ".join(f"{key} {value}" for key, value in fields.items() if value != "*")
        if stated and not any(_matches_a_workload(waiver, index) for index in indexes):
            unused[f"spec.waivers[{position}]"] = stated
    if unused:
        first, *others = unused
        likewise = f"; likewise {listing(others, _WAIVERS_NAMED)}" if others else ""
        yield KeyedWarning("waiver", f"{first} matches no workload: it has the {unused[first]}{likewise}")


def _matches_a_workload(waiver: Waiver, index: WorkloadIndex) -> bool:
    """The policy's scope does not matter, since one run may narrow it."""
    for namespace in fnmatch.filter(index.snapshot.scopes.keys() - {""}, waiver.namespace):
        for ref in (workload.ref for workload in index.in_namespace(namespace)):
            if fnmatch.fnmatchcase(ref.name, waiver.name) and fnmatch.fnmatchcase(ref.kind, waiver.kind):
                return True
    return False
