"""These tests apply each recorded incident's first fix with kubectl on a real control plane.

test_stuck_cases.py has the incidents that have lasted for hours.
"""

import json
from functools import cache

import pytest
import ryaml

from schedaudit.api.findings import Verdict
from schedaudit.api.policy import PolicySpec
from schedaudit.api.trigger import DEFAULT_TRIGGERS
from schedaudit.engine.audit import audit
from testbed import RECORDINGS, Scenario
from testbed.differential.outcome import moment_of, snapshot_of
from tests.fixes.helpers import apply, wait_for_all_pods

INCIDENTS = {
    case.name: harm
    for case in sorted((RECORDINGS / "cases").iterdir())
    for harm in json.loads((case / "expected.json").read_text())["expect"]
    if harm["verdict"] in ("Blocking", "Latent") and not Scenario.load(case.name).age
}
WITHOUT_A_PATCH = {"local-volume-on-drained-node"}  # Its data is on the one node.


def finding_in(objects, harm):
    policy = PolicySpec(triggers=[*DEFAULT_TRIGGERS, harm["trigger"]])
    result = audit(snapshot_of(objects), policy, moment_of(objects))
    assert not [warning for warning in result.warnings if "failed" in warning]
    (finding,) = (
        f
        for f in result.findings
        if f"{f.victim.kind}/{f.victim.namespace}/{f.victim.name}" == harm["victim"]
        and f.verdict is not Verdict.POTENTIAL
        and harm["trigger"] in f.triggers
    )
    return finding


@cache
def recorded_fixes(case):
    objects = ryaml.loads((RECORDINGS / "cases" / case / "cluster.yaml").read_text())["items"]
    return finding_in(objects, INCIDENTS[case]).fixes


def test_every_incident_that_a_patch_can_resolve_gets_one():
    assert {case for case in INCIDENTS if not recorded_fixes(case)} == WITHOUT_A_PATCH
    assert len(WITHOUT_A_PATCH) <= len(INCIDENTS) / 5


def apply_and_check_fix(control_plane, case, rank):
    scenario, harm = Scenario.load(case), INCIDENTS[case]
    scenario.run(control_plane)
    finding = finding_in(control_plane.dump()["items"], harm)
    fix = finding.fixes[min(rank, len(finding.fixes) - 1)]
    workloads = [finding.victim, *(patch for patch in fix.patches if patch.group == "apps")]
    commands = [f"kubectl {step.partition(': kubectl ')[2]}" for step in fix.manual_steps if ": kubectl " in step]

    apply(control_plane, fix)
    wait_for_all_pods(control_plane, workloads, commands)
    if harm["trigger"] == "scale":  # No metrics drive the autoscaler here, so its maximum is set by hand.
        (autoscaler,) = control_plane.client.list("HorizontalPodAutoscaler")
        control_plane.kubectl(
            "scale", f"deployment/{finding.victim.name}", f"--replicas={autoscaler['spec']['maxReplicas']}"
        )
    else:
        scenario.run_trigger(control_plane)
    wait_for_all_pods(control_plane, workloads)


@pytest.mark.parametrize("case", sorted(INCIDENTS.keys() - WITHOUT_A_PATCH))
def test_the_first_fix_resolves_the_incident_on_a_real_cluster(control_plane, case):
    apply_and_check_fix(control_plane, case, 0)
