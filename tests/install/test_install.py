"""Both ways to install, upgrade and uninstall, on the real API server."""

import shutil

import pytest

from testbed import node, wait_until
from tests.install.helpers import CHART, MANIFESTS, ROOT, helm

CRD = "auditpolicies.schedaudit.io"
KINDS = "crds,clusterroles,clusterrolebindings,validatingwebhookconfigurations,roles,rolebindings"
KINDS += ",all,pdb,configmaps,secrets,serviceaccounts,leases"


def leftovers(plane):
    return [line for line in plane.kubectl("get", KINDS, "-A", "-o=name").splitlines() if "schedaudit" in line]


def running_pods(plane, namespace):
    return len(plane.client.list("Pod", namespace, fields="status.phase=Running"))


def may(plane, user, *request):
    return plane.kubectl("auth", "can-i", f"--as={user}", *request, check=False).startswith("yes")


def spec_fields(plane):
    crd = plane.client.get("CustomResourceDefinition", CRD)
    return set(crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"])


@pytest.fixture
def older(tmp_path):
    """The manifests of a release whose AuditPolicy lacked a field."""
    shutil.copytree(MANIFESTS, tmp_path / "manifests", symlinks=True)
    crd = shutil.copytree(ROOT / "crds", tmp_path / "crds") / "auditpolicies.yaml"
    crd.write_text(crd.read_text().replace("suggestFixes", "formerName"))
    return tmp_path / "manifests"


def test_kustomize_installs_upgrades_and_uninstalls(plane, older):
    plane.client.create(node("only"))
    plane.kubectl("apply", "--warnings-as-errors", "-k", older)
    wait_until(lambda: running_pods(plane, "schedaudit") == 2, "both pods, under restricted Pod Security")
    assert "suggestFixes" not in spec_fields(plane)

    plane.kubectl("apply", "--warnings-as-errors", "-k", MANIFESTS / "admission")
    assert "suggestFixes" in spec_fields(plane)
    assert plane.kubectl("diff", "-k", MANIFESTS / "admission") == ""

    plane.kubectl("delete", "-k", MANIFESTS / "admission")
    assert leftovers(plane) == []


def test_helm_installs_upgrades_and_uninstalls(plane, older):
    plane.client.create(node("only"))
    plane.kubectl("create", "namespace", "ops")
    plane.kubectl("label", "namespace", "ops", "pod-security.kubernetes.io/enforce=restricted")
    helm(plane, "install", "schedaudit", older / "chart")
    wait_until(lambda: running_pods(plane, "ops") == 2, "both pods, under restricted Pod Security")
    assert "suggestFixes" not in spec_fields(plane)
    assert may(plane, "system:serviceaccount:ops:schedaudit", "list", "pods", "-A")

    helm(plane, "upgrade", "schedaudit", CHART, "--set=admission.enabled=true")
    assert "suggestFixes" in spec_fields(plane)

    helm(plane, "uninstall", "schedaudit")
    wait_until(lambda: not leftovers(plane), "everything to be gone")


def test_helm_can_leave_the_crds(plane):
    helm(plane, "install", "schedaudit", CHART, "--create-namespace", "--set=crds.keep=true,replicas=0")
    helm(plane, "uninstall", "schedaudit")
    assert "suggestFixes" in spec_fields(plane)


def test_the_crds_install_on_their_own(plane):
    assert plane.kubectl("apply", "-f", ROOT / "crds").count("created") == 2


def test_permissions(plane):
    plane.kubectl("apply", "-k", MANIFESTS / "admission")
    plane.kubectl("create", "rolebinding", "viewer", "--clusterrole=view", "--user=tenant")
    wait_until(lambda: may(plane, "tenant", "list", "auditreports.schedaudit.io"), "the view role to be aggregated")
    assert not may(plane, "tenant", "list", "auditreports.schedaudit.io", "-n=schedaudit")
    assert not may(plane, "tenant", "delete", "auditreports.schedaudit.io")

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
    assert {request: may(plane, operator, *request.split()) for request in expected} == expected
