import time

import pytest

from testbed import ControlPlane
from tests.controller.operator_harness import Stage


@pytest.mark.controlplane
def test_the_watch_expires():
    forgetful = ["--watch-cache=false", "--etcd-compaction-interval=500ms"]
    with ControlPlane(api_server_flags=forgetful) as plane, Stage(plane, "--watch-timeout=5m") as stage:
        kept, doomed = stage.add("kept"), stage.add("doomed")
        stage.assert_told_once(new=[kept, doomed])
        with stage.proxy.cut():
            stage.remove(doomed)
            added = stage.add("next")
            time.sleep(2)  # Until etcd has compacted these changes away.

        stage.assert_told_once(new=[added], still_open=[kept], resolved=[doomed])
        assert stage.replica.metric("schedaudit_lists_total", kind="Deployment") >= 2
        assert any("watch of deployments expired" in line["message"] for line in stage.logs())
