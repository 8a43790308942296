"""These tests install, upgrade and uninstall with kustomize and with Helm, on a real API server."""

import shutil

import pytest

from testbed import node, wait_until
from tests.install.helpers import CHART, MANIFESTS, ROOT, helm

CRD = "auditpolicies.schedaudit.io"
KINDS = "crds,clusterroles,clusterrolebindings,validatingwebhookconfigurations,roles,rolebindings"
KINDS += ",all,pdb,configmaps,secrets,serviceaccounts,leases"


def leftovers(control_plane):
    return [line for line in control_plane.kubectl("get", KINDS, "-A", "-o=name").splitlines() if "schedaudit" in line]


def running_pods(control_plane, namespace):
    return len(control_plane.client.list("Pod", namespace, fields="status.phase=Running"))


def may(control_plane, user, *request):
    return control_plane.kubectl("auth", "can-i", f"--as={user}", *request, check=False).startswith("yes")


def spec_fields(control_plane):
    crd = control_plane.client.get("CustomResourceDefinition", CRD)
    return set(crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"])


@pytest.fixture
def older(tmp_path):
    """Return the manifests of an imaginary earlier release, whose AuditPolicy lacked a field."""
    shutil.copytree(MANIFESTS, tmp_path / "manifests", symlinks=True)
    crd = shutil.copytree(ROOT / "crds", tmp_path / "crds") / "auditpolicies.yaml"
    crd.write_text(crd.read_text().replace("suggestFixes", "formerName"))
    return tmp_path / "manifests"


def test_kustomize_installs_upgrades_and_uninstalls(control_plane, older):
    control_plane.client.create(node("only"))
    control_plane.kubectl("apply", "--warnings-as-errors", "-k", older)
    wait_until(lambda: running_pods(control_plane, "schedaudit") == 2, "both pods, under restricted Pod Security")
    assert "suggestFixes" not in spec_fields(control_plane)

    control_plane.kubectl("apply", "--warnings-as-errors", "-k", MANIFESTS / "admission")
    assert "suggestFixes" in spec_fields(control_plane)
    assert control_plane.kubectl("diff", "-k", MANIFESTS / "admission") == ""

    control_plane.kubectl("delete", "-k", MANIFESTS / "admission")
    assert leftovers(control_plane) == []


def test_helm_installs_upgrades_and_uninstalls(control_plane, older):
    control_plane.client.create(node("only"))
    control_plane.kubectl("create", "namespace", "ops")
    control_plane.kubectl("label", "namespace", "ops", "pod-security.kubernetes.io/enforce=restricted")
    helm(control_plane, "install", "schedaudit", older / "chart")
    wait_until(lambda: running_pods(control_plane, "ops") == 2, "both pods, under restricted Pod Security")
    assert "suggestFixes" not in spec_fields(control_plane)
    assert may(control_plane, "system:serviceaccount:ops:schedaudit", "list", "pods", "-A")

    helm(control_plane, "upgrade", "schedaudit", CHART, "--set=admission.enabled=true")
    assert "suggestFixes" in spec_fields(control_plane)

    helm(control_plane, "uninstall", "schedaudit")
    wait_until(lambda: not leftovers(control_plane), "everything to be gone")


def test_helm_can_leave_the_crds(control_plane):
    helm(control_plane, "install", "schedaudit", CHART, "--create-namespace", "--set=crds.keep=true,replicas=0")
    helm(control_plane, "uninstall", "schedaudit")
    assert "suggestFixes" in spec_fields(control_plane)


def test_the_crds_install_on_their_own(control_plane):
    assert control_plane.kubectl("apply", "-f", ROOT / "crds").count("created") == 2


def test_tenants_and_the_operator_have_only_the_intended_permissions(control_plane):
    control_plane.kubectl("apply", "-k", MANIFESTS / "admission")
    control_plane.kubectl("create", "rolebinding", "viewer", "--clusterrole=view", "--user=tenant")
    wait_until(
        lambda: may(control_plane, "tenant", "list", "auditreports.schedaudit.io"), "the view role to be aggregated"
    )
    assert not may(control_plane, "tenant", "list", "auditreports.schedaudit.io", "-n=schedaudit")
    assert not may(control_plane, "tenant", "delete", "auditreports.schedaudit.io")

    expected = {
        "get secrets -n=schedaudit": True,
        "list secrets -n=schedaudit": False,
        "update secrets/hooks -n=schedaudit": False,
        "get secrets -n=default": False,
        "get configmaps -n=kube-system": False,
        "patch deployments -n=schedaudit": False,
        "update validatingwebhookconfigurations/other": False,
    }
    operator = "system:serviceaccount:schedaudit:schedaudit"
    assert {request: may(control_plane, operator, *request.split()) for request in expected} == expected
