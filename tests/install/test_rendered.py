import json
import tomllib

import pytest
import yaml

from schedaudit.cluster.kinds import KINDS
from tests.install.helpers import CHART, ROOT, render_chart, render_component, render_kustomization

DEPLOYMENT = ("Deployment", "schedaudit")
READING = {"get", "list", "watch"}


@pytest.mark.parametrize(
    ("folders", "values"),
    [
        ([""], []),
        (["admission"], ["admission.enabled=true"]),
        (["admission-cert-manager"], ["admission.enabled=true", "admission.certManager=true"]),
        (["", "monitoring"], ["monitoring.enabled=true", "monitoring.dashboard=true"]),
    ],
)
def test_the_chart_installs_what_kustomize_does(folders, values):
    expected = {name: obj for folder in folders for name, obj in render_kustomization(folder).items()}
    del expected["Namespace", "schedaudit"]  # Helm makes its own.
    assert render_chart(*values) == expected


def test_the_chart_installs_what_the_openreports_component_does():
    expected = render_component("openreports")
    del expected["Namespace", "schedaudit"]
    assert render_chart("openReports.enabled=true") == expected


@pytest.mark.parametrize("cert_manager", ["true", "false"])
def test_the_chart_leaves_nothing_in_the_default_namespace(cert_manager):
    values = ["admission.enabled=true", f"admission.certManager={cert_manager}", "monitoring.enabled=true"]
    objects = render_chart(*values, namespace="ops")
    text = json.dumps(list(objects.values()))
    for trace in ('"namespace": "schedaudit"', ".schedaudit.svc", '"schedaudit/', '"kube-system", "schedaudit"'):
        assert trace not in text
    assert '["kube-system", "ops"]' in text


def test_values_reach_the_pod():
    template = render_chart(
        "image.repository=mine/schedaudit,image.digest=sha256:abc,image.pullSecrets={pull},image.pullPolicy=Always",
        "clusterName=prod eu,extraArgs={--log-level=debug},resources.limits.memory=8Gi,priorityClassName=high",
        "tolerations[0].key=infra,nodeSelector.pool=infra,podLabels.team=ops,podAnnotations.note=hi",
        "extraEnv[0].name=HTTPS_PROXY,extraVolumes[0].name=ca,extraVolumeMounts[0].name=ca",
    )[DEPLOYMENT]["spec"]["template"]
    pod, [container] = template["spec"], template["spec"]["containers"]
    assert (container["image"], container["imagePullPolicy"]) == ("mine/schedaudit@sha256:abc", "Always")
    assert container["args"][-2:] == ["--cluster-name=prod eu", "--log-level=debug"]
    assert container["resources"] == {"limits": {"memory": "8Gi"}, "requests": {"cpu": "100m", "memory": "384Mi"}}
    assert container["env"][-1] == {"name": "HTTPS_PROXY"}
    assert container["volumeMounts"][-1] == pod["volumes"][-1] == {"name": "ca"}
    assert pod["imagePullSecrets"] == [{"name": "pull"}]
    assert (pod["priorityClassName"], pod["tolerations"]) == ("high", [{"key": "infra"}])
    assert pod["nodeSelector"] == {"kubernetes.io/os": "linux", "pool": "infra"}
    assert template["metadata"] == {
        "labels": {"app.kubernetes.io/name": "schedaudit", "team": "ops"},
        "annotations": {"note": "hi"},
    }


@pytest.mark.parametrize(
    "prefix", ["admission", "defaultPolicy.spec", "defaultPolicy.spec.alerts.receivers[0].urlFrom"]
)
def test_a_misspelt_value_is_refused(prefix):
    with pytest.raises(AssertionError, match="enabeld"):
        render_chart(f"{prefix}.enabeld=true")


def test_a_default_policy_may_hold_free_form_maps():
    values = ["namespaces.selector.matchLabels.tier=web", "schedulerConfiguration.profiles[0].schedulerName=packer"]
    objects = render_chart(*(f"defaultPolicy.spec.{value}" for value in values))
    assert yaml.safe_load(objects["ConfigMap", "schedaudit-default-policy"]["data"]["spec"]) == {
        "namespaces": {"selector": {"matchLabels": {"tier": "web"}}},
        "schedulerConfiguration": {"profiles": [{"schedulerName": "packer"}]},
    }


def test_the_image_and_the_chart_carry_the_version_of_the_package():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    image = render_kustomization()[DEPLOYMENT]["spec"]["template"]["spec"]["containers"][0]["image"]
    assert (chart["version"], chart["appVersion"], image) == (version, version, f"schedaudit:{version}")


def test_the_cluster_role_reads_exactly_the_audited_kinds_and_writes_only_events():
    granted = {
        (group, resource, name, verb)
        for rule in render_kustomization()["ClusterRole", "schedaudit"]["rules"]
        for group in set(rule["apiGroups"]) - {"schedaudit.io"}
        for resource in rule["resources"]
        for name in rule.get("resourceNames", [""])
        for verb in rule["verbs"]
    }
    needed = {
        (kind.group, kind.plural, kind.field_selector.partition("metadata.name=")[2], verb)
        for kind in KINDS.values()
        for verb in READING
    }
    assert granted == needed | {("", "events", "", "create"), ("", "events", "", "patch")}


def test_with_cert_manager_the_operator_may_write_no_secret_and_no_webhook():
    objects = render_kustomization("admission-cert-manager")
    rules = [rule for obj in objects.values() for rule in obj.get("rules", [])]
    written = {resource for rule in rules if set(rule["verbs"]) - READING for resource in rule["resources"]}
    assert not written & {"secrets", "validatingwebhookconfigurations"}
    assert "Secret" not in {kind for kind, _ in objects}
