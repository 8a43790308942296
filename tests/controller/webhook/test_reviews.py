"""These tests run kubectl against a real API server, which calls the operator."""

import json
import re

import pytest

from testbed import wait_until
from tests.controller.operator_harness import install_add_on
from tests.controller.webhook.helpers import user_service

DENIED = 'admission webhook "workloads.schedaudit.io" denied the request'


@pytest.fixture
def denying(cluster):
    cluster.set_policy(admission={"mode": "Deny"})
    yield cluster
    cluster.control_plane.kubectl("delete", "deployment,statefulset", "app", "--ignore-not-found")
    wait_until(lambda: not cluster.client.list("Pod", labels="name=app"), "the pods to go")


def annotated(workload, annotations):
    return workload | {"metadata": workload["metadata"] | {"annotations": annotations}}


def with_pod(workload, **fields):
    workload["spec"]["template"]["spec"] |= fields
    return workload


def released(workload, version):
    workload["spec"]["template"]["spec"]["containers"][0]["image"] = f"example.com/app:{version}"
    return workload


def logged(cluster):
    return [json.loads(line) for line in cluster.replicas[0].process.output().splitlines()]


def force(cluster, *workloads):
    """Apply each workload with break-glass, and let it roll out as far as it can."""
    for workload in workloads:
        assert DENIED not in cluster.apply(annotated(workload, {"schedaudit.io/break-glass": "test"}))
        cluster.control_plane.settle()
    cluster.control_plane.kubectl("annotate", workload["kind"], "app", "schedaudit.io/break-glass-")


def test_by_default_the_incident_is_admitted_with_a_warning_that_names_the_culprits(cluster):
    cluster.set_policy()
    printed = cluster.try_out(user_service())
    assert "deployment.apps/user-service created" in printed
    warning = re.findall("Warning: .*", printed)[0]  # Its Pending pods also endanger the others' restarts.
    assert warning.startswith("Warning: schedaudit: Blocking: Deployment default/user-service would be short of 2 pods")
    assert all(word in warning for word in ("gateway", "billing", "ledger", "app=platform-core"))


def test_deny_refuses_the_incident_and_admits_its_fixed_form_without_a_warning(denying):
    earlier = len(logged(denying))
    printed = denying.apply(user_service())
    [record] = logged(denying)[earlier:]
    assert (record["level"], record["message"], record["dryRun"]) == ("INFO", "denied a change", False)
    assert (record["object"], record["user"]) == ("Deployment default/user-service", "admin")
    assert f"{DENIED}: AuditPolicy default denies this change" in printed
    assert "gateway" in printed.partition(DENIED)[2]
    assert denying.client.get("Deployment", "user-service") is None
    assert denying.apply(user_service("app", repelled=False)) == "deployment.apps/app created\n"


@pytest.mark.parametrize("kind", ["StatefulSet", "ReplicaSet", "DaemonSet", "Job", "CronJob"])
def test_every_kind_of_workload_is_reviewed(denying, kind):
    workload = user_service(kind=kind)
    if kind == "DaemonSet":
        del workload["spec"]["replicas"]
    elif "Job" in kind:
        job = {"parallelism": 3, "template": with_pod(workload, restartPolicy="Never")["spec"]["template"]}
        job["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "100"
        spec = job if kind == "Job" else {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job}}
        workload |= {"apiVersion": "batch/v1", "spec": spec}
    assert DENIED in denying.try_out(workload)


def test_an_argo_rollout_is_reviewed_although_its_crd_is_newer_than_the_operator(denying):
    def as_rollout(workload):
        workload["spec"]["strategy"] = {"canary": {"maxSurge": 0, "maxUnavailable": 1}}
        return workload | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}

    install_add_on(denying.control_plane, "Rollout")
    printed = denying.try_out(as_rollout(user_service()))
    assert "Rollout default/user-service would be short" in printed.partition(DENIED)[2], printed
    assert "Warning" not in denying.try_out(as_rollout(user_service(repelled=False)))


def test_a_review_of_over_a_mebibyte_is_served(denying):
    env = [{"name": "BALLAST", "value": "x" * 1_200_000}]
    workload = user_service()
    workload["spec"]["template"]["spec"]["containers"][0]["env"] = env
    assert DENIED in denying.try_out(workload, "--server-side")


@pytest.mark.parametrize(
    ("workload", "flags"),
    [
        pytest.param(
            with_pod(user_service(namespace="kube-system"), nodeSelector={"no": "node"}), [], id="kube-system"
        ),
        pytest.param(with_pod(user_service(namespace="schedaudit"), nodeSelector={"no": "node"}), [], id="own"),
        pytest.param(user_service(), ["--as=system:kube-controller-manager", "--as-group=system:masters"], id="system"),
    ],
)
def test_system_namespaces_and_users_are_exempt(denying, workload, flags):
    printed = denying.try_out(workload, *flags)
    assert "created" in printed
    assert "schedaudit:" not in printed


def test_a_workload_may_be_applied_before_its_persistent_volume_claim(denying):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "comes-next"}}]
    printed = denying.try_out(with_pod(user_service(repelled=False), volumes=volumes))
    assert "[unusable-claim]" in printed
    assert "created" in printed


def test_break_glass(denying):
    printed = denying.try_out(annotated(user_service(), {"schedaudit.io/break-glass": "incident 42"}))
    assert "created" in printed
    assert "admitted despite mode Deny, because it carries schedaudit.io/break-glass" in printed
    record = logged(denying)[-1]
    assert record["message"] == "admitted a change by break-glass"
    assert (record["reason"], record["user"], record["dryRun"]) == ("incident 42", "admin", True)
    for no_reason in ("", " "):
        assert DENIED in denying.try_out(annotated(user_service(), {"schedaudit.io/break-glass": no_reason}))


def test_an_invalid_policy_admits_with_a_warning_that_names_it(cluster):
    cluster.set_policy(admission={"mode": "Deny"}, alerts={"timeZone": "Europe/Berln"})
    unchecked = cluster.replicas[0].metric("schedaudit_admission_reviews_total", outcome="unchecked")
    printed = cluster.try_out(user_service())
    assert "created" in printed
    assert "admitted unchecked by AuditPolicy default, whose spec is not valid" in printed
    assert cluster.replicas[0].metric("schedaudit_admission_reviews_total", outcome="unchecked") > unchecked


def test_a_waiver_and_the_policys_scope_are_honoured(cluster):
    for spec in (
        {"waivers": [{"reason": "known", "rule": "repelled-label"}]},
        {"namespaces": {"exclude": ["default"]}},
    ):
        cluster.set_policy(admission={"mode": "Deny"}, **spec)
        assert cluster.try_out(user_service()) == "deployment.apps/user-service created (server dry run)\n"


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_a_rollback_is_admitted_but_a_new_release_with_the_old_mistake_is_not(denying, kind):
    bad = released(user_service("app", kind=kind, podManagementPolicy="Parallel"), 1)
    good = released(user_service("app", kind=kind, podManagementPolicy="Parallel", repelled=False), 2)
    if kind == "Deployment":
        del bad["spec"]["podManagementPolicy"], good["spec"]["podManagementPolicy"]
    force(denying, bad, good)
    denying.control_plane.kubectl(
        "delete", "pods", "-l", "name=app,app=platform-core"
    )  # This unblocks a stuck StatefulSet.
    denying.control_plane.settle()
    denying.wait_for("because it is a rollback", bad)
    assert DENIED in denying.try_out(released(bad, 3))
    assert "rolled back" in denying.control_plane.kubectl("rollout", "undo", kind, "app")


def test_a_scale_down_is_admitted_whatever_comes_with_it(denying):
    force(denying, user_service("app", repelled=False, replicas=4))
    denying.wait_for(DENIED, user_service("app", replicas=4))
    assert "because it scales down" in denying.try_out(user_service("app", replicas=3))


def test_a_workload_that_is_already_short_can_still_be_worked_on(denying):
    force(denying, user_service("app"))
    assert "schedaudit:" not in denying.try_out(annotated(user_service("app"), {"note": "hello"}))
    for change in (released(user_service("app"), 2), user_service("app", replicas=5)):
        assert "configured" in denying.try_out(change)


def test_a_tenant_learns_no_names_from_other_namespaces(cluster):
    cluster.control_plane.kubectl("create", "namespace", "tenant")
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {}, "namespaces": ["default"]}
    loner = user_service(namespace="tenant", repelled=False)
    with_pod(loner, affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}})
    cluster.set_policy()
    cluster.wait_for("default/gateway", loner)
    cluster.set_policy(hideOtherNamespaces=True)
    assert not re.search("gateway|billing|ledger", cluster.wait_for("(hidden)", loner))


def test_a_skipped_workload_gets_a_warning(denying):
    printed = denying.try_out(with_pod(user_service(), schedulerName="volcano"))
    assert "created" in printed
    assert "Warning: schedaudit: Deployment default/user-service was not judged" in printed
