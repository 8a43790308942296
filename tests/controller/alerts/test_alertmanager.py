import json
import urllib.request
from datetime import UTC, datetime, timedelta

import pytest

from testbed import free_port
from tests.controller.alerts.helpers import LAST_RESORT, STALLED, UNCORDON, ZONE_DOWN, finding


@pytest.fixture
def address():
    return f"127.0.0.1:{free_port()}"


@pytest.fixture
def alertmanager(address, supervisor, program):
    def answers():
        try:
            return firing(address) is not None
        except OSError:
            return False

    config = supervisor.folder / "alertmanager.yaml"
    config.write_text("route: {receiver: nobody}\nreceivers: [{name: nobody}]\n")
    flags = [f"--config.file={config}", f"--storage.path={supervisor.folder}", f"--web.listen-address={address}"]
    command = [program("alertmanager"), *flags, "--cluster.listen-address="]
    process = supervisor.process("alertmanager", command, ready=answers)
    process.start()
    return process


def firing(address):
    with urllib.request.urlopen(f"http://{address}/api/v2/alerts", timeout=10) as response:
        return json.load(response)


def severities(address):
    return sorted((alert["labels"].get("workload", ""), alert["labels"]["severity"]) for alert in firing(address))


def tick(operator, findings):
    operator.now = datetime.now(UTC)
    operator.tick(findings)


def test_alerts_fire_change_and_resolve(start, address, alertmanager):
    operator = start(f"http://{address}", type="alertmanager")
    tick(operator, [finding("web"), finding("web", "Potential", "other"), finding("db", certain=False)])
    assert severities(address) == [("db", "info"), ("web", "critical")]

    tick(operator, [finding("web", rule="host-port")])
    [alert] = firing(address)
    assert alert["labels"] == {
        "alertname": "SchedulingConflict",
        "cluster": "prod-eu",
        "policy": "default",
        "namespace": "shop",
        "workload_kind": "Deployment",
        "workload": "web",
        "verdict": "Blocking",
        "severity": "critical",
    }
    assert alert["annotations"]["rule"] == "host-port"
    assert alert["annotations"]["summary"] == "gateway repels app=core, which web carries"

    operator.restart()
    tick(operator, [finding("web", "Latent")])
    assert severities(address) == [("web", "warning")]

    operator.problem = "the informer cache is stale"
    tick(operator, [])
    assert severities(address) == [("web", "warning")]
    operator.problem = ""
    tick(operator, [])
    assert severities(address) == []


def test_an_alert_starts_when_it_first_fired_even_after_restarts(start, address, alertmanager):
    def starts():
        return {alert["labels"]["workload"]: datetime.fromisoformat(alert["startsAt"]) for alert in firing(address)}

    first = (datetime.now(UTC) - timedelta(hours=1)).replace(microsecond=0)
    operator = start(f"http://{address}", type="alertmanager", now=first)
    operator.tick([finding("web"), finding("db", "Latent")])
    assert starts() == {"web": first, "db": first}
    alertmanager.restart()
    operator.restart()
    operator.tick([finding("web", rule="host-port", summary="a\x1b[2J"), finding("db")], minutes=30)
    assert starts() == {"web": first, "db": first + timedelta(minutes=30)}
    assert "a\\x1b[2J" in [alert["annotations"]["summary"] for alert in firing(address)]


def test_a_restarted_alertmanager_receives_every_alert_again(start, address, alertmanager):
    operator = start(f"http://{address}/api/v2/alerts", type="alertmanager")
    tick(operator, [finding(f"app-{n}") for n in range(600)])
    alertmanager.restart()
    operator.tick(minutes=2)
    summaries = [alert["annotations"]["summary"] for alert in firing(address)]
    assert len(summaries) == 501
    assert "100 more workloads have findings: kubectl get auditreports -A" in summaries


def test_annotations_name_the_cause_and_never_a_last_resort(start, address, alertmanager):
    findings = [
        finding("db", fixes=[UNCORDON], **ZONE_DOWN),
        finding("web", fixes=[LAST_RESORT], **ZONE_DOWN, **STALLED),
    ]
    tick(start(f"http://{address}", type="alertmanager"), findings)
    annotations = {alert["labels"]["workload"]: alert["annotations"] for alert in firing(address)}
    shared = {
        "cause": "the zone c is down",
        "cause_id": "zone-c",
        "victims": "Deployment shop/web and Deployment shop/db",
    }
    assert annotations["db"].items() >= (shared | {"fix": "Uncordon c1", "command": "kubectl uncordon c1"}).items()
    assert (
        annotations["web"].items() >= (shared | {"impact": "stuck at 0 of 3 updated; 3 old pods still serve"}).items()
    )
    assert "fix" not in annotations["web"]
