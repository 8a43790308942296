import subprocess
import sys

import pytest

from testbed.demo import shell_instructions


@pytest.mark.controlplane
def test_the_demo_shows_the_incident_and_its_end(pytestconfig):
    command = [sys.executable, "-m", "testbed.demo"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath, timeout=300)
    assert done.returncode == 0, done.stderr

    before, _, after = done.stdout.partition("== Taking the label off")
    [row] = [line.split() for line in before.splitlines() if line.startswith("default ") and "user-service" in line]
    assert row[2:8] == ["Blocking", "now", "2", "repelled-label", "gateway", "(+2)"]
    [event] = [line for line in before.splitlines() if "SchedulingBlocked" in line]
    assert all(word in event for word in ("gateway", "billing", "ledger", "app=platform-core"))
    assert "BlocksScheduling" in before and "Blocking: Deployment default/user-service, 2 pods short" in before
    assert "SchedulingConflictResolved" in after and "1 resolved" in after
    assert not any(line.startswith("default ") and "user-service" in line for line in after.splitlines())


@pytest.mark.controlplane
def test_the_kept_demo_puts_its_commands_on_the_path(tmp_path):
    *exports, _, _, last = shell_instructions(tmp_path / "kube config").splitlines()
    script = "\n".join([*exports, "command -v kubectl && command -v schedaudit"])
    subprocess.run(["/bin/sh", "-c", script], env={"PATH": str(tmp_path)}, check=True)
    assert last == "schedaudit audit"
