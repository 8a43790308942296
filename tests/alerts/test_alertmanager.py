import json
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

from tests.alerts.kit import finding


@pytest.fixture
def address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def alertmanager(address, folder):
    program = shutil.which("alertmanager") or shutil.which("prometheus-alertmanager")
    if not program:
        pytest.skip("Alertmanager is not on PATH; on Debian, install prometheus-alertmanager")
    config = folder / "alertmanager.yaml"
    config.write_text("route: {receiver: nobody}\nreceivers: [{name: nobody}]\n")
    flags = [f"--config.file={config}", f"--storage.path={folder}", f"--web.listen-address={address}"]
    with subprocess.Popen([program, *flags, "--cluster.listen-address="], stderr=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + 30
            while True:
                try:
                    firing(address)
                    break
                except OSError:
                    assert time.monotonic() < deadline, "Alertmanager did not start"
                    time.sleep(0.05)
            yield
        finally:
            process.kill()


def firing(address):
    with urllib.request.urlopen(f"http://{address}/api/v2/alerts", timeout=10) as response:
        return json.load(response)


def severities(address):
    return sorted((alert["labels"].get("workload", ""), alert["labels"]["severity"]) for alert in firing(address))


def tick(operator, findings):
    operator.now = datetime.now(UTC)
    operator.tick(findings)


def test_alerts_fire_change_and_resolve(start, address, tmp_path):
    with alertmanager(address, tmp_path):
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

        operator.problem = "the mirror is stale"
        tick(operator, [])
        assert severities(address) == [("web", "warning")]
        operator.problem = ""
        tick(operator, [])
        assert severities(address) == []


def test_a_restarted_alertmanager_hears_everything_again(start, address, tmp_path):
    with alertmanager(address, tmp_path):
        operator = start(f"http://{address}/api/v2/alerts", type="alertmanager")
        tick(operator, [finding(f"app-{n}") for n in range(600)])
    with alertmanager(address, tmp_path):
        operator.tick(minutes=2)
        summaries = [alert["annotations"]["summary"] for alert in firing(address)]
    assert len(summaries) == 501
    assert "100 more workloads have findings: kubectl get auditreports -A" in summaries
