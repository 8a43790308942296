"""These tests reproduce each lasting incident on a real control plane, and apply its fix there."""

import dataclasses
import json
import os
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
import ryaml

from schedaudit.api.policy import PolicySpec
from schedaudit.api.trigger import Trigger
from schedaudit.engine.audit import audit
from schedaudit.engine.check import check
from schedaudit.sources.live import read_cluster
from testbed import RECORDINGS, ControlPlane, Scenario, binaries, wait_until
from testbed.differential.outcome import moment_of, snapshot_of
from testbed.faults import node_failures
from testbed.faults.live import LiveCluster
from testbed.scenario import drain, run_steps
from tests import builders as b

POLICY = PolicySpec(triggers=list(Trigger))
RECORDED = {each.name: Scenario.load(each.name) for each in sorted((RECORDINGS / "cases").iterdir())}
WITHOUT_A_FIX = {
    "device-claim-template-deleted": "Create the ResourceClaimTemplate one-card",
    "gate-never-lifted": "only the controller that owns example.com/prechecks knows",
    "provisioner-never-installed": "the provisioner is software outside the workload",
    "storage-quota-refuses-the-claim": "only its source says what workspace should request",
    "two-volumes-two-zones": "No patch can move a volume",
}


def incident(victim, *steps, nodes=3):
    expect = [{"victim": victim, "verdict": "Blocking"}]
    steps = [{"apply": step} if isinstance(step, list) else step for step in steps]
    return Scenario("", [{"name": "n", "count": nodes}], steps, [], expect, age=180)


def namespace(name, level):
    return b.resource("Namespace", name, labels={"pod-security.kubernetes.io/enforce": level})


def new_image(workload):
    return b.changed(workload, spec={"template": {"spec": {"containers": [b.container("next")]}}})


DISKS = b.storage_class("gp3", waits=False)
AGENT = b.daemon_set("web")
ON_N1 = b.stateful_set(
    "web",
    affinity={
        "nodeAffinity": {
            b.PREFERRED: [{"weight": 100, "preference": {"matchExpressions": [b.requirement(b.HOSTNAME, "n-1")]}}]
        }
    },
)
VARIATIONS = {
    "a misspelt class": incident("StatefulSet/default/web", [DISKS, b.stateful_set("web", 2, storage_class="gp2")]),
    "no default class for a StatefulSet": incident(
        "StatefulSet/default/web",
        [
            DISKS,
            b.changed(
                b.stateful_set("web", 2),
                spec={"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": b.claim("data")["spec"]}]},
            ),
        ],
    ),
    "a storage quota": incident(
        "StatefulSet/default/web",
        [DISKS, b.quota({"requests.storage": "1Gi"})],
        [b.stateful_set("web", 3, storage_class="gp3", parallel=True)],
    ),
    "the restricted level": incident(
        "Deployment/shop/web", [namespace("shop", "restricted")], [b.deployment("web", namespace="shop")]
    ),
    "a system class without its quota": incident(
        "Deployment/default/web", [b.deployment("web", priorityClassName="system-cluster-critical")]
    ),
    "a missing ServiceAccount": incident("Deployment/default/web", [b.deployment("web", serviceAccountName="web")]),
    "a DaemonSet without tolerations": incident("DaemonSet/default/web", [AGENT], {"kill": "n-3"}, [new_image(AGENT)]),
    "two budgets": incident(
        "Deployment/default/web",
        [b.deployment("web", 3), b.budget("web", "old", minAvailable=1), b.budget("web", "new", maxUnavailable=1)],
        {"drain": "n-1"},
    ),
    "a budget with neither field": incident(
        "Deployment/default/web", [b.deployment("web", 3), b.budget("web")], {"drain": "n-1"}
    ),
}
INCIDENTS = {name: each for name, each in RECORDED.items() if each.age and name not in WITHOUT_A_FIX} | VARIATIONS


@pytest.fixture(scope="module")
def strict_control_plane(tmp_path_factory):
    """Its API server runs PodNodeSelector, limits a system PriorityClass, and calls webhooks at their endpoints."""
    scope = {"scopeName": "PriorityClass", "operator": "In", "values": ["system-cluster-critical"]}
    version = {"apiVersion": "apiserver.config.k8s.io/v1"}
    quota = {
        **version,
        "kind": "ResourceQuotaConfiguration",
        "limitedResources": [{"resource": "pods", "matchScopes": [scope]}],
    }
    path = tmp_path_factory.mktemp("admission") / "configuration.json"
    path.write_text(
        json.dumps(
            {
                **version,
                "kind": "AdmissionConfiguration",
                "plugins": [{"name": "ResourceQuota", "configuration": quota}],
            }
        )
    )
    flags = [
        "--enable-admission-plugins=PodNodeSelector",
        "--enable-aggregator-routing",
        f"--admission-control-config-file={path}",
    ]
    with ControlPlane(api_server_flags=flags) as control_plane:
        control_plane.kubelet.checks_claims = True
        yield control_plane


@pytest.fixture
def plane(strict_control_plane):
    strict_control_plane.reset()
    return strict_control_plane


def findings_of(result, victim):
    return [f for f in result.findings if "/".join(f.victim.ref[:3]) == victim and f.verdict != "Potential"]


def audited(plane):
    snapshot = read_cluster(str(plane.kubeconfig), None)
    snapshot = snapshot.with_coverage(dataclasses.replace(snapshot.coverage, taken_at=""))
    return audit(snapshot, POLICY, datetime.now(UTC) + timedelta(hours=3))


def provision(plane):
    """Create a volume for each claim that awaits one, as a provisioner would."""
    for claim in plane.client.list("PersistentVolumeClaim"):
        meta, spec = claim["metadata"], claim["spec"]
        if "volume.kubernetes.io/storage-provisioner" in meta.get("annotations", {}) and not spec.get("volumeName"):
            volume = {
                "capacity": spec["resources"]["requests"],
                "accessModes": spec["accessModes"],
                "storageClassName": spec["storageClassName"],
                "claimRef": {"namespace": meta["namespace"], "name": meta["name"]},
                "csi": {"driver": "disks.example.com", "volumeHandle": meta["uid"]},
            }
            plane.client.apply(b.resource("PersistentVolume", f"pv-{meta['uid']}", spec=volume))


def apply(plane, finding, fix):
    """Run the fix's commands in a shell, and do by hand what it leaves to a person."""
    path = f"{binaries.fetch('kubectl').parent}{os.pathsep}{os.environ['PATH']}"
    env = {"PATH": path, "KUBECONFIG": str(plane.kubeconfig), "HOME": str(plane.folder)}
    for command in (*(patch.command for patch in fix.patches), *fix.commands):
        subprocess.run(command, shell=True, check=True, env=env, timeout=60)
    if fix.summary.startswith("Bring back"):
        for culprit in (each for each in finding.culprits if each.kind == "Node"):
            node_failures.restore(LiveCluster(plane), b.node(culprit.name))
    if "a Helm hook" in fix.summary:  # Helm then creates the account before the Job.
        plane.client.create(b.resource("ServiceAccount", finding.culprits[0].label))


def is_healthy(plane, victim):
    obj = plane.client.get(victim.kind, victim.name, victim.namespace)
    spec, status = obj["spec"], obj["status"]
    if victim.kind == "Job":
        return status.get("ready") == 1
    counts = (
        ("updatedNumberScheduled", "numberReady")
        if victim.kind == "DaemonSet"
        else ("updatedReplicas", "readyReplicas")
    )
    wanted = spec.get("replicas", status.get("desiredNumberScheduled"))
    return status["observedGeneration"] == obj["metadata"]["generation"] and all(
        status.get(each) == wanted for each in counts
    )


def wait_until_healthy(plane, victim):
    def has_recovered():
        provision(plane)
        touch = {"metadata": {"annotations": {"testbed.schedaudit.io/retry": str(datetime.now(UTC))}}}
        # The scheduler can retry a pod before its own cache has a patched claim, and then waits five minutes.
        retried = "ReplicaSet", "StatefulSet", "DaemonSet", "PersistentVolumeClaim"
        for each in (obj for kind in retried for obj in plane.client.list(kind)):
            plane.client.patch(each["kind"], each["metadata"]["name"], touch, each["metadata"]["namespace"])
        plane.settle(quiet=0.2)
        return is_healthy(plane, victim)

    wait_until(has_recovered, f"{victim.name} to have all its pods", timeout=90)


@pytest.mark.controlplane
@pytest.mark.parametrize("name", INCIDENTS)
def test_the_first_fix_ends_the_incident(plane, name):
    scenario = INCIDENTS[name]
    scenario.run(plane)
    if name == "a storage quota":  # Its first pod gets its volume, so that only the quota is in the way.
        provision(plane)
        run_steps(plane, [{}])
    (finding,) = findings_of(audited(plane), scenario.expect[0]["victim"])
    assert finding.verdict == scenario.expect[0]["verdict"]

    if finding.is_about_drain:
        node = next(step["drain"] for step in (*scenario.steps, *scenario.then) if "drain" in step)
        assert drain(plane, node)
        apply(plane, finding, finding.fixes[0])
        wait_until(lambda: not drain(plane, node), "the drain to finish")
    else:
        assert not is_healthy(plane, finding.victim)
        apply(plane, finding, finding.fixes[0])
        wait_until_healthy(plane, finding.victim)


@pytest.mark.controlplane
def test_deleting_one_of_two_budgets_ends_the_drain_even_if_the_status_of_the_other_was_out_of_date(plane):
    INCIDENTS["two budgets"].run(plane)
    pod = next(each for each in plane.client.list("Pod") if each["spec"]["nodeName"] != "n-1")["metadata"]["name"]

    def allowed_after_the_pod_is(ready):
        status = {"status": {"conditions": [{"type": "Ready", "status": str(ready)}]}}
        plane.client.patch("Pod", pod, status, subresource="status")
        plane.settle(quiet=0.2)
        return plane.client.get("PodDisruptionBudget", "new")["status"]["disruptionsAllowed"]

    # The disruption controller picks one of the two budgets at random for each change of a pod.
    wait_until(lambda: (allowed_after_the_pod_is(False), allowed_after_the_pod_is(True)) == (0, 0), "an old status")
    (finding,) = findings_of(audited(plane), "Deployment/default/web")
    assert finding.fixes[0].summary.startswith("Delete the PodDisruptionBudget old")
    apply(plane, finding, finding.fixes[0])
    wait_until(lambda: not drain(plane, "n-1"), "the drain to finish")


@pytest.mark.controlplane
def test_marking_a_dead_node_as_out_of_service_replaces_its_pod(plane):
    incident("", [ON_N1], {"kill": "n-1"}).run(plane)
    (finding,) = findings_of(audited(plane), "StatefulSet/default/web")
    assert not is_healthy(plane, finding.victim)

    apply(plane, finding, next(fix for fix in finding.fixes if "out of service" in fix.summary))

    wait_until_healthy(plane, finding.victim)


@pytest.mark.controlplane
@pytest.mark.parametrize("tolerations", [[], [{"operator": "Exists"}]], ids=["plain", "tolerant"])
@pytest.mark.parametrize(
    "strategy", [{"unavailable": 2}, {"unavailable": "25%"}, {"surge": 1, "unavailable": 0}], ids=str
)
def test_a_daemon_set_is_reported_exactly_if_dead_nodes_stall_its_rollout(plane, strategy, tolerations):
    agent = b.daemon_set("web", tolerations=tolerations, **strategy)
    incident("", [agent], {"kill": "n-5"}, nodes=5).run(plane)
    before = read_cluster(str(plane.kubeconfig), None)
    before = before.with_coverage(dataclasses.replace(before.coverage, taken_at=""))
    foreseen = check(before, b.decoded(new_image(agent)), POLICY, datetime.now(UTC) + timedelta(hours=3))

    run_steps(plane, [{"apply": [new_image(agent)]}])

    is_stalled = any(
        pod["spec"]["containers"][0]["name"] == "main"
        for pod in LiveCluster(plane).pods_on(["n-1", "n-2", "n-3", "n-4"])
    )
    for result in (foreseen, audited(plane)):
        assert any(f.verdict == "Blocking" for f in result.findings) == is_stalled


@pytest.mark.parametrize("name", WITHOUT_A_FIX)
def test_a_finding_without_a_fix_says_why(name):
    objects = ryaml.loads((RECORDINGS / "cases" / name / "cluster.yaml").read_text())["items"]
    result = audit(snapshot_of(objects), POLICY, moment_of(objects) + timedelta(hours=3))
    (finding,) = findings_of(result, RECORDED[name].expect[0]["victim"])
    assert finding.fixes == []
    assert WITHOUT_A_FIX[name] in finding.advice[0]
