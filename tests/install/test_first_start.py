"""A fresh installation must create its default policy and pass its own audit."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

from schedaudit.controller.common.client import Client
from schedaudit.controller.default_policy import apply_default_policy
from schedaudit.errors import SourceError
from schedaudit.kube.connection import Connection
from testbed import node
from testbed.nodes import ZONE
from tests.install.helpers import MANIFESTS


@pytest.fixture
def apply_default(control_plane):
    """Return a function that applies the default policy, from `spec` if given, and returns all grace periods."""
    control_plane.kubectl("apply", "-k", MANIFESTS)
    control_plane.client.resource("AuditPolicy")
    client = Client(Connection.open(str(control_plane.service_account_kubeconfig("schedaudit", "schedaudit"))))

    def apply_default(spec=None):
        if spec is not None:
            control_plane.client.patch("ConfigMap", "schedaudit-default-policy", {"data": {"spec": spec}}, "schedaudit")
        asyncio.run(apply_default_policy(client, "schedaudit"))
        return {
            p["metadata"]["name"]: p["spec"].get("gracePeriod", "5m") for p in control_plane.client.list("AuditPolicy")
        }

    return apply_default


def test_the_default_policy_is_created_once_and_updated_only_when_its_spec_changes(control_plane, apply_default):
    assert apply_default() == {"default": "5m"}
    control_plane.client.patch("AuditPolicy", "default", {"spec": {"gracePeriod": "1m"}})
    control_plane.kubectl("apply", "-k", MANIFESTS)
    assert apply_default() == {"default": "1m"}
    assert apply_default("gracePeriod: 2m") == {"default": "2m"}
    control_plane.client.delete("AuditPolicy", "default")
    assert apply_default() == {}

    for spec, cause in {"gracePeriood: 2m": "unknown field.*gracePeriood", "a: [": "is not YAML"}.items():
        with pytest.raises(SourceError, match=cause):
            apply_default(spec)


def test_no_default_policy_is_created_if_another_exists(control_plane, apply_default):
    own = {"apiVersion": "schedaudit.io/v1alpha1", "kind": "AuditPolicy", "metadata": {"name": "own"}, "spec": {}}
    control_plane.client.create(own)
    assert apply_default() == {"own": "5m"}


def test_the_installation_has_no_findings(control_plane):
    control_plane.client.create_all(node(zone, labels={ZONE: zone}) for zone in "ab")
    control_plane.kubectl("apply", "-k", MANIFESTS)
    control_plane.settle()
    flags = [f"--kubeconfig={control_plane.kubeconfig}", "--triggers=all", "--fail-on=potential", "-o", "json"]
    done = subprocess.run([Path(sys.executable).with_name("schedaudit"), "audit", *flags], capture_output=True)
    assert done.returncode == 0, done
    result = json.loads(done.stdout)
    assert (result["judged"], result["findings"]) == (1, [])
