import pytest

from testbed import ControlPlane, wait_until
from testbed.errors import ApiError
from tests.controller.operator_harness import OperatorHarness


def is_compacted(client, version):
    query = {"resourceVersion": version, "resourceVersionMatch": "Exact"}
    try:
        client.request("GET", client.resource("Deployment").path(), query=query)
    except ApiError as error:
        if error.status != 410:
            raise
        return True
    return False


@pytest.mark.controlplane
def test_the_watch_expires():
    short_history = ["--watch-cache=false", "--etcd-compaction-interval=500ms"]
    with (
        ControlPlane(api_server_flags=short_history) as control_plane,
        OperatorHarness(control_plane, "--watch-timeout=5m") as harness,
    ):
        kept, disposable = harness.add("kept"), harness.add("disposable")
        harness.assert_notified_once(new=[kept, disposable])
        with harness.proxy.cut():
            harness.remove(disposable)
            added = harness.add("next")
            _, version = control_plane.client.list_with_version("Deployment")
            wait_until(lambda: is_compacted(control_plane.client, version), "etcd to compact these changes")

        harness.assert_notified_once(new=[added], still_open=[kept], resolved=[disposable])
        assert harness.replica.metric("schedaudit_lists_total", kind="Deployment") >= 2
        assert any("watch of deployments expired" in line["message"] for line in harness.logs())
