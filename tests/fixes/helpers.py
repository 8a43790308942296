"""These helpers find a finding with its fixes, and apply a fix on a real control plane."""

import json
import shlex

from testbed import wait_until
from tests import builders as b

SHARED = {"tier": "core"}


def finding_of(*objects, victim="web", **policy):
    result = b.audit_of(*objects, suggest_fixes=True, **policy)
    assert not [warning for warning in result.warnings if "failed" in warning]
    return next(f for f in result.findings if f.victim.name == victim and f.verdict != "Potential")


def run(control_plane, command, *more):
    program, *words = shlex.split(command)
    assert program == "kubectl"
    return control_plane.kubectl(*words, *more)


def apply(control_plane, fix):
    for patch in fix.patches:
        as_snippet = [f"{patch.kind}/{patch.name}", f"--namespace={patch.namespace}", "--patch", patch.snippet]
        merged = control_plane.kubectl("patch", *as_snippet, "--dry-run=server", "--output=json")
        assert json.loads(run(control_plane, patch.command, "--output=json"))["spec"] == json.loads(merged)["spec"]


def has_rolled_out(workload):
    status = workload["status"]
    if workload["kind"] == "DaemonSet":
        wanted, counts = status["desiredNumberScheduled"], ("updatedNumberScheduled", "numberReady")
    else:
        wanted, counts = workload["spec"]["replicas"], ("replicas", "updatedReplicas", "readyReplicas")
    is_seen = status.get("observedGeneration") == workload["metadata"]["generation"]
    return is_seen and wanted > 0 and all(status.get(count) == wanted for count in counts)


def wait_for_all_pods(control_plane, refs, commands=()):
    """The commands are those of the manual steps, which a person runs while pods stay Pending."""

    def is_done():
        control_plane.settle(quiet=0.2)
        workloads = [control_plane.client.get(ref.kind, ref.name, ref.namespace) for ref in refs]
        if all(map(has_rolled_out, workloads)) and all(
            p["spec"].get("nodeName") for p in control_plane.client.list("Pod")
        ):
            return True
        for command in commands:
            run(control_plane, command)
        return False

    wait_until(is_done, "every pod to be bound, and every rollout to end")
