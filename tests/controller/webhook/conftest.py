import pytest

from tests.controller.webhook.helpers import Cluster


@pytest.fixture(scope="module")
def cluster(module_control_plane):
    """Run the example's three core services and one operator that serves admission."""
    cluster = Cluster(module_control_plane)
    try:
        cluster.start()
        cluster.wait_for("Warning: schedaudit: Blocking")
        yield cluster
    finally:
        cluster.stop()
