"""These tests renew the certificate and inject faults in mode Deny. The last ones leave the webhook broken."""

import json
import re
import ssl
from base64 import b64decode, b64encode
from datetime import UTC, datetime, timedelta

import pytest

from schedaudit.controller.webhook.certificates import RENEWAL_INTERVAL, renewed
from testbed import wait_until
from tests.controller.webhook.helpers import WEBHOOK, user_service
from tests.install.helpers import MANIFESTS

SECRET = ("Secret", "schedaudit-admission-tls")
HOST = "schedaudit-admission.schedaudit.svc"
DENIED = "denied the request"

# The standby is a real operator whose reviews go wrong for workloads of certain names.
FAULTY = """
import asyncio
from schedaudit.controller.webhook import handler

evaluate = handler._evaluate

async def faulty(change, manager):
    if change.new["metadata"]["name"] == "raises":
        raise ZeroDivisionError
    if change.new["metadata"]["name"] == "hangs":
        await asyncio.sleep(60)
    return await evaluate(change, manager)

handler._evaluate = faulty
"""


@pytest.fixture(scope="module")
def pair(cluster, tmp_path_factory):
    cluster.set_policy(admission={"mode": "Deny"})
    folder = tmp_path_factory.mktemp("faulty")
    (folder / "sitecustomize.py").write_text(FAULTY)
    cluster.start({"PYTHONPATH": str(folder)})
    cluster.wait_for(DENIED)
    return cluster


def served(replica):
    return ssl.get_server_certificate(("127.0.0.1", replica.port), timeout=10).encode()


def put_certificates(cluster, files, labels=None):
    data = {name: b64encode(content).decode() for name, content in files.items()}
    cluster.client.patch(*SECRET, {"metadata": {"labels": labels or {}}, "data": data}, "schedaudit")
    bundle = {"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": data["ca.crt"]}
    cluster.client.patch(*WEBHOOK, [bundle])


@pytest.mark.parametrize(
    ("name", "cause"),
    [("raises", "the review failed with ZeroDivisionError"), ("hangs", "the review timed out after 4 s")],
)
def test_a_review_that_fails_admits_with_a_warning(pair, name, cause):
    printed = pair.wait_for(f"Warning: schedaudit: this change was admitted unchecked: {cause}", user_service(name))
    assert "created" in printed


def test_the_rules_and_the_dashboard_use_only_metrics_that_are_served(pair):
    text = "".join((MANIFESTS / "monitoring" / name).read_text() for name in ("rules.yaml", "dashboard.json"))
    _, metrics = pair.replicas[0].get("/metrics")
    served = set(re.findall(r"^(?:# TYPE )?(schedaudit_\w+)", metrics, re.MULTILINE))
    assert set(re.findall(r"schedaudit_\w+", text)) <= served


def test_both_replicas_are_trusted_throughout_a_renewal(pair):
    ageing = renewed({}, HOST, datetime.now(UTC) - RENEWAL_INTERVAL - timedelta(days=1))
    # Without its label the Secret is left alone, as it is under cert-manager, and only followed.
    put_certificates(pair, ageing, {"schedaudit.io/self-signed": None})
    wait_until(
        lambda: all(served(replica) == ageing["tls.crt"] for replica in pair.replicas), "the foreign certificate"
    )
    pair.wait_for(DENIED)

    pair.client.patch(*SECRET, {"metadata": {"labels": {"schedaudit.io/self-signed": "true"}}}, "schedaudit")

    def renewed_with_every_review_served():
        done = all(served(replica) == ageing["next.crt"] for replica in pair.replicas)
        for replica in pair.replicas:
            pair.route_to(replica)  # This also forces a new TLS handshake.
            assert DENIED in pair.try_out(user_service())
        return done

    wait_until(renewed_with_every_review_served, "the next certificate")
    bundle = pair.client.get(*SECRET, "schedaudit")["data"]["ca.crt"]
    assert b64decode(bundle) != ageing["ca.crt"]
    wait_until(lambda: pair.client.get(*WEBHOOK)["webhooks"][0]["clientConfig"]["caBundle"] == bundle, "the new bundle")


def test_a_stale_cache_admits_with_a_warning(pair):
    rules = pair.client.get("ClusterRole", "schedaudit")["rules"]
    pair.client.patch("ClusterRole", "schedaudit", {"rules": json.loads(json.dumps(rules).replace('"nodes", ', ""))})
    printed = pair.wait_for("admitted unchecked")
    assert "created" in printed
    assert "nodes" in printed
    pair.client.patch("ClusterRole", "schedaudit", {"rules": rules})


def test_a_dead_operator_blocks_nothing(pair):
    pair.stop()
    assert pair.apply(user_service()) == "deployment.apps/user-service created\n"
