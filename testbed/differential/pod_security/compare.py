"""Compare each decision, and the whole message of each refusal, with the API server's."""

from collections import Counter

from schedaudit.apiserver.admitted_pod import AdmittedPod
from schedaudit.snapshot.workload import WorkloadIndex
from testbed.client import Json
from testbed.differential.outcome import Outcome, snapshot_of
from testbed.differential.pod_security.generate import namespaces


def objects(recording: Json) -> list[Json]:
    return [*namespaces(), *(case["pod"] for case in recording["cases"])]


def compare(recording: Json) -> Outcome:
    snapshot, outcome = snapshot_of(objects(recording), recording["version"]), Outcome()
    workloads = {workload.ref.name: workload for workload in WorkloadIndex(snapshot)}
    for case in recording["cases"]:
        workload = workloads[case["pod"]["metadata"]["name"]]
        denial = AdmittedPod.of(workload, snapshot).denial
        mine = denial.message if denial else None
        if mine != case["refusal"]:
            outcome.differences.append(
                f"seed {recording['seed']}, {workload.ref}: {mine!r}, really {case['refusal']!r}"
            )
        outcome.counts.update({"pods": 1, "agreed": mine == case["refusal"], "refused": bool(case["refusal"])})
    return outcome


def summary(counts: Counter[str]) -> str:
    return (
        f"{counts['agreed']} of {counts['pods']} pods get the same decision and message ({counts['refused']} refused)"
    )
