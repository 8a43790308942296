import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from testbed import ApiError, ProgramUnavailable, Scenario, binaries, node, wait_until

PARENT = """
import signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
from testbed import Supervisor
supervisor = Supervisor()
child = supervisor.process("child", ["sleep", "600"])
child.start()
print(child.pid, supervisor.folder, flush=True)
time.sleep(600)
"""


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_the_parent(ending):
    root = Path(__file__).parents[2]
    with subprocess.Popen([sys.executable, "-c", PARENT], cwd=root, stdout=subprocess.PIPE, text=True) as parent:
        pid, folder = parent.stdout.readline().split()
        assert is_alive(pid)
        assert os.path.exists(folder)
        parent.send_signal(ending)
    wait_until(lambda: not is_alive(pid) and not os.path.exists(folder), "the child and its folder to go")


def test_two_processes_never_reserve_the_same_port():
    # The same seed makes both try the ports in the same order.
    code = "import random; random.seed(0); import testbed; print(*(testbed.free_port() for _ in range(20))); input()"
    options = {"cwd": Path(__file__).parents[2], "stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-u", "-c", code], **options) for _ in range(2)]
    ports = [port for process in processes for port in process.stdout.readline().split()]
    for process in processes:
        process.communicate("\n")
    assert len(set(ports)) == 40


def test_a_missing_program_is_named_with_its_package(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ProgramUnavailable, match=r"promtool is not on PATH .*apt-get install prometheus"):
        binaries.find("promtool")


def test_a_replayed_incident_is_gone_after_a_reset(control_plane):
    def names():
        return [(item["kind"], item["metadata"]["name"]) for item in control_plane.dump()["items"]]

    empty = names()
    scenario = Scenario.load("local-volume-on-drained-node")
    scenario.run(control_plane)
    assert control_plane.client.get("Pod", "broker-0")["status"]["phase"] == "Running"
    scenario.run_trigger(control_plane)
    assert (
        "PersistentVolume's node affinity"
        in control_plane.client.get("Pod", "broker-0")["status"]["conditions"][0]["message"]
    )
    assert control_plane.client.get("Node", "old")["spec"]["taints"][0]["key"] == "node.kubernetes.io/unschedulable"
    control_plane.reset()
    assert names() == empty


def test_an_api_error_carries_the_servers_message(control_plane):
    with pytest.raises(ApiError, match=r"422 .*metadata\.name: Invalid value"):
        control_plane.client.create(node("Not_A_Name"))
