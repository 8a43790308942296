"""An upgrade from version 0.1.0 announces nothing again, although the ids of findings change.

That version's operator stored `stored/upgrade/` on a real control plane, after a node had been cordoned and drained.
"""

import asyncio
import base64
import gzip
from functools import partial
from types import SimpleNamespace

import pytest

import schedaudit
from schedaudit.api.policy import PolicySpec
from schedaudit.controller.common.audit_summary import summarise
from schedaudit.controller.common.messages import Policy
from schedaudit.controller.common.rate_limit import TokenBucket
from schedaudit.controller.publish.notification_store import NotificationStore
from schedaudit.controller.publish.notifier import Notifier
from testbed import wait_until
from tests.controller.operator_harness import QUICK, OperatorHarness
from tests.released.helpers import HERE, ROOT, Client, read, receiver
from tests.released.operating import NAME, NOW

STORED = HERE / "stored/upgrade"


@pytest.fixture(scope="module")
def upgrade():
    """Start from the stored state, audit its cluster and request a digest. Return what happened."""
    stored, snapshot = read(STORED / "auditpolicy.json"), schedaudit.load(STORED / "clusters/cordon.json.gz")
    # Without a grace period, a finding that looked new or resolved would be announced at once.
    spec, uid = PolicySpec.model_validate(stored["spec"] | {"gracePeriod": "0s"}), stored["metadata"]["uid"]
    result = schedaudit.audit(snapshot, policy=spec)
    summary = summarise(NAME, spec, snapshot, result, NOW, frozenset())

    async def operate(client):
        store = await NotificationStore.load(client, "schedaudit", NAME, uid)
        before = store.state.model_copy(deep=True), store.alerts
        notifier = Notifier(client, TokenBucket(1000, 1000), store, NAME)
        for request in (stored["metadata"]["annotations"]["schedaudit.io/audit-now"], "another"):
            await notifier.write_events(Policy(NAME, uid, 1, spec, request), summary)
            await notifier.send_alerts(Policy(NAME, uid, 1, spec, request), "test", "")
            await notifier.dispatcher.drain()
        return before, store.state

    with receiver() as (url, requests):
        urls = dict.fromkeys(("hook", "manager"), base64.b64encode(url.encode()).decode())
        client = Client(read(STORED / "ledger-configmap.json"), {"metadata": {"name": "urls"}, "data": urls})
        (state_before, alerts_before), state = asyncio.run(operate(client))
    return SimpleNamespace(
        findings=result.findings,
        state_before=state_before,
        alerts_before=alerts_before,
        state=state,
        events=[body for body in client.written if body["kind"] == "Event"],
        messages=[body for _, body in requests if isinstance(body, dict)],
        alertmanager_posts=[body for _, body in requests if isinstance(body, list)],
    )


def test_the_stored_cluster_has_findings_whose_ids_change_and_one_that_splits(upgrade):
    earlier = upgrade.state_before.entries
    assert {"ledger", "frontend"} <= {each.victim.name for each in upgrade.findings if each.id not in earlier}
    assert [entry.finding.victim.name for entry in earlier.values()].count("web") == 1
    assert [each.victim.name for each in upgrade.findings].count("web") == 2


def test_no_event_is_written(upgrade):
    # The Events of a Blocking finding are refreshed once they are old, as the stored ones are by now.
    assert [event for event in upgrade.events if event["count"] == 1] == []
    assert upgrade.state.entries.keys() == {each.id for each in upgrade.findings}


def test_no_immediate_alert_is_sent_and_the_digest_lists_every_finding_as_open(upgrade):
    assert upgrade.messages
    for digest in upgrade.messages:
        assert (digest["type"], digest["baseline"], digest["waiting"]) == ("digest", False, 0)
        assert digest["counts"] == {"new": 0, "open": len(upgrade.findings), "resolved": 0}


def test_the_same_alerts_keep_firing_in_alertmanager(upgrade):
    fired = sorted((each.name, each.verdict) for each in upgrade.alerts_before.receivers["manager"].sent)
    assert upgrade.alertmanager_posts
    for alerts in upgrade.alertmanager_posts:
        assert sorted((alert["labels"]["workload"], alert["labels"]["verdict"]) for alert in alerts) == fired
        assert all("summary" in alert["annotations"] for alert in alerts)  # A resolved alert has none.


def test_a_report_that_the_released_crd_prunes_is_written_once_and_is_whole_after_the_crds_upgrade(control_plane):
    def audit_again():
        request = harness.request_digest()
        wait_until(lambda: harness.status().get("lastHandledRequest") == request, "the requested audit")

    def reported():
        return wait_until(lambda: harness.reports().get(victim), "the report")["status"]["findings"][0]

    def install_crd(text, *, has_cause):
        """The API server takes a moment to use a changed CRD, which a dry run shows."""
        control_plane.kubectl("replace", "--filename=-", stdin=text)
        probe = read("stored/auditreports.json")[0] | {"metadata": {"name": "probe", "namespace": "default"}}
        probe["status"]["findings"][0]["cause"] = "a cause"
        path = harness.client.resource("AuditReport").path("default")
        create = partial(harness.client.request, "POST", path, probe, query={"dryRun": "All"})
        wait_until(lambda: ("cause" in create()["status"]["findings"][0]) == has_cause, "the changed CRD")

    with OperatorHarness(control_plane) as harness:
        install_crd(gzip.decompress((STORED / "auditreports-crd.yaml.gz").read_bytes()).decode(), has_cause=False)
        victim = harness.add("pruned")
        control_plane.settle()
        assert "cause" not in reported()
        audit_again()
        writes = harness.replica.metric("schedaudit_writes_total", resource="auditreports")
        for _ in range(3):
            audit_again()
        assert harness.replica.metric("schedaudit_writes_total", resource="auditreports") == writes > 0

        install_crd((ROOT / "crds/auditreports.yaml").read_text(), has_cause=True)
        harness.replica.process.terminate()
        harness.start(*QUICK)
        wait_until(lambda: "cause" in reported(), "the restarted operator to write the whole report")
