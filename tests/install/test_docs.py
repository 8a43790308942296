"""These tests run the manual's installation commands and manifests exactly as they are written."""

import os
import re
import shlex
import subprocess

import yaml

from schedaudit.api.policy import PolicySpec
from schedaudit.controller.alerts.message import Message
from testbed import binaries, node, wait_until
from testbed.operator import NAMESPACE, OperatorProcess
from tests.docs.manual import commands, shows
from tests.install.helpers import MANIFESTS, ROOT


def block(page, language, holding):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)
    [text] = [text for text in found if holding in text]
    return text


def shell(control_plane, page, holding):
    path = os.pathsep.join([*(str(binaries.fetch(name).parent) for name in ("kubectl", "helm")), os.environ["PATH"]])
    env = {"PATH": path, "HOME": str(control_plane.folder), "KUBECONFIG": str(control_plane.kubeconfig)}
    done = subprocess.run(["sh", "-ec", block(page, "sh", holding)], cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_install_with_helm_then_set_up_alerts_and_deny(control_plane):
    shell(control_plane, "install.md", "helm upgrade")
    shell(control_plane, "alerts.md", "create secret")
    control_plane.client.resource("AuditPolicy")
    control_plane.kubectl("apply", "-f", "-", stdin=block("alerts.md", "yaml", "AuditPolicy"))
    shell(control_plane, "alerts.md", "audit-now")
    shell(control_plane, "admission.md", "Deny")

    spec = PolicySpec.model_validate(control_plane.client.get("AuditPolicy", "default")["spec"])
    assert spec.admission.mode == "Deny"
    keys = control_plane.client.get("Secret", "hooks", "schedaudit")["data"]
    assert {receiver.url_from.key for receiver in spec.alerts.receivers} == set(keys)
    shell(control_plane, "install.md", "helm uninstall")


def test_installing_with_kustomize_prints_what_is_shown(control_plane, monkeypatch):
    def prints_what_is_shown(command, shown):
        printed = control_plane.kubectl(*shlex.split(command)[1:], check=False)
        print(printed)  # pytest shows it beside a failure.
        return shows(shown, printed)

    monkeypatch.chdir(ROOT)
    control_plane.client.create_all(node(name) for name in "ab")
    install, *checks = [(command, shown) for command, shown in commands(ROOT / "docs" / "install.md") if shown]
    assert prints_what_is_shown(*install)
    control_plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
    operator = OperatorProcess(control_plane, control_plane.service_account_kubeconfig(NAMESPACE, "schedaudit"))
    try:
        operator.wait_until_ready()
        assert len(checks) == 3
        for check in checks:
            wait_until(lambda check=check: prints_what_is_shown(*check), check[0])
    finally:
        operator.process.kill()


def test_the_overlay_points_the_install_at_a_registry(tmp_path):
    (tmp_path / "manifests").symlink_to(MANIFESTS)
    (tmp_path / "my-install").mkdir()
    (tmp_path / "my-install" / "kustomization.yaml").write_text(block("install.md", "yaml", "Kustomization"))
    rendered = subprocess.check_output([binaries.fetch("kubectl"), "kustomize", tmp_path / "my-install"], text=True)
    assert "image: registry.example.com/schedaudit:" in rendered


def test_every_payload_field_and_alert_rule_is_described():
    rules = yaml.safe_load((MANIFESTS / "monitoring" / "rules.yaml").read_text())["spec"]["groups"][0]["rules"]
    names = {*Message.model_fields, *(rule["alert"] for rule in rules)}
    assert names <= set(re.findall(r"`(\w+)`", (ROOT / "docs" / "alerts.md").read_text()))
