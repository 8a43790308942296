"""What the released code stored still opens, and nothing in it is lost."""

import asyncio
import base64
import gzip
import json
from datetime import timedelta

import jsonschema
import pytest

from schedaudit.api.policy_status import PolicyStatus
from schedaudit.api.report import ReportStatus
from schedaudit.controller.publish.events import events_for
from schedaudit.controller.publish.notification_store import NotificationStore
from schedaudit.sources.policy import read_policy
from tests.released.helpers import HERE, ROOT, SNAPSHOTS, Client, losses, read, run
from tests.released.operating import NAME, NOW, UID, audited, policy, send_alerts


def with_null_types(schema):
    """Turns OpenAPI's `nullable` into JSON Schema, and refuses the fields that the API server would prune."""
    schema = dict(schema)
    if "properties" in schema:
        schema["properties"] = {name: with_null_types(each) for name, each in schema["properties"].items()}
        schema.setdefault("additionalProperties", schema.get("x-kubernetes-preserve-unknown-fields", False))
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            schema[key] = with_null_types(schema[key])
    return {"anyOf": [{"type": "null"}, schema]} if schema.get("nullable") else schema


def validate(body):
    crds = [read(path)["spec"] for path in (ROOT / "crds").glob("*.yaml")]
    [crd] = [each for each in crds if each["names"]["kind"] == body["kind"]]
    [version] = [each for each in crd["versions"] if f"{crd['group']}/{each['name']}" == body["apiVersion"]]
    jsonschema.Draft7Validator(with_null_types(version["schema"]["openAPIV3Schema"])).validate(body)


@pytest.mark.parametrize("path", SNAPSHOTS, ids=lambda path: path.name)
def test_a_snapshot_opens_whole(path):
    def content(text):
        snapshot = json.loads(text)
        del snapshot["formatVersion"]  # A later release may write a later version.
        snapshot["items"] = {
            "{} {} {}".format(item["kind"], item["metadata"].get("namespace"), item["metadata"]["name"]): item
            for item in snapshot["items"]
        }
        return snapshot

    stored = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    assert losses(content(stored), content(run("snapshot", "-f", path).stdout)) == []


def test_an_audit_policy_opens_whole():
    stored = read("stored/auditpolicy.json")
    validate(stored)
    assert losses(stored["spec"], read_policy(str(HERE / "stored/auditpolicy.json")).to_wire()) == []
    assert losses(stored["status"], PolicyStatus.model_validate(stored["status"]).to_wire()) == []


@pytest.mark.parametrize("stored", read("stored/auditreports.json"), ids=lambda body: body["metadata"]["name"])
def test_an_audit_report_opens_whole(stored):
    validate(stored)
    assert losses(stored["status"], ReportStatus.model_validate(stored["status"]).to_wire()) == []


def load_store():
    client = Client(read("stored/ledger-configmap.json"))
    return client, asyncio.run(NotificationStore.load(client, "schedaudit", NAME, UID))


def test_the_ledger_and_the_alert_state_are_found_and_open_whole():
    def content(body):
        ledger = json.loads(gzip.decompress(base64.b64decode(body["binaryData"]["ledger.json.gz"])))
        alerts = json.loads(body["data"]["alerts.json"])
        del ledger["version"], alerts["version"]  # A later release may write a later version.
        for state in alerts["receivers"].values():
            state["told"] = [dict(enumerate(told)) for told in state["told"]]  # These arrays may gain items.
        return {"metadata": body["metadata"], "ledger": ledger, "alerts": alerts}

    client, store = load_store()
    asyncio.run(store.save_state())
    assert losses(content(read("stored/ledger-configmap.json")), content(client.written[-1])) == []


def test_the_events_that_a_stored_ledger_owes_keep_their_names_and_reasons():
    events = [event for notice in load_store()[1].state.pending for event in events_for(notice, policy(), {})]
    assert losses(read("stored/owed-events.json"), events) == []


def test_a_stored_alert_state_keeps_findings_from_being_new_again():
    state = load_store()[1].alerts
    told = {each.id for each in state.receivers["hook"].sent}
    findings = [finding for finding in audited()[0] if finding.id in told]
    requests, _ = send_alerts(state, findings, NOW + timedelta(days=1))
    [digest] = [body for _, body in requests if isinstance(body, dict)]
    assert (digest["baseline"], digest["new"], digest["resolved"]) == (False, [], [])
    assert {finding["id"] for finding in digest["open"]} == told
