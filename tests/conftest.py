"""These fixtures provide a real control plane and the external programs that some tests run."""

import os

import pytest

from testbed import ControlPlane, ProgramUnavailable, Supervisor, binaries


@pytest.fixture(scope="session")
def shared_control_plane():
    """Return this worker's control plane, in whatever state the last test left it."""
    with ControlPlane(audit_log=True) as control_plane:
        yield control_plane


@pytest.fixture
def control_plane(shared_control_plane):
    """Return the shared control plane, emptied for this test."""
    shared_control_plane.reset()
    return shared_control_plane


@pytest.fixture(scope="module")
def module_control_plane(shared_control_plane):
    """Return the shared control plane, emptied once for a module whose tests build on one cluster."""
    shared_control_plane.reset()
    return shared_control_plane


@pytest.fixture
def supervisor():
    """Return a supervisor for processes that end with the test."""
    with Supervisor() as supervisor:
        yield supervisor


@pytest.fixture(scope="session")
def program():
    """Return a function that finds promtool, alertmanager or chromium. A missing one skips the test, except in CI."""

    def find(name):
        try:
            return binaries.find(name)
        except ProgramUnavailable as error:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"could not run: {error}")

    return find


@pytest.hookimpl(tryfirst=True)  # The markers must be in place before -m selects by them.
def pytest_collection_modifyitems(items):
    for item in items:
        if "shared_control_plane" in item.fixturenames:
            item.add_marker(pytest.mark.controlplane)
    # The slow files start first, so that the quick ones fill the gaps and parallel workers finish together.
    slow_files = {item.path for item in items if item.get_closest_marker("controlplane")}
    items.sort(key=lambda item: item.path not in slow_files)
