"""Fixtures for every layer: the real control plane, and the outside programs that some tests drive."""

import os

import pytest

from testbed import ControlPlane, ProgramUnavailable, Supervisor, binaries


@pytest.fixture(scope="session")
def shared_plane():
    """One control plane for the whole run, in whatever state the last test left it."""
    with ControlPlane(audit_log=True) as plane:
        yield plane


@pytest.fixture
def plane(shared_plane):
    """The shared control plane, emptied."""
    shared_plane.reset()
    return shared_plane


@pytest.fixture(scope="module")
def module_plane(shared_plane):
    """The shared control plane, emptied once for a module whose tests build on one cluster."""
    shared_plane.reset()
    return shared_plane


@pytest.fixture
def supervisor():
    """Runs processes that end with the test."""
    with Supervisor() as supervisor:
        yield supervisor


@pytest.fixture(scope="session")
def program():
    """Finds promtool, alertmanager or chromium. A missing one skips the test, but fails it in CI."""

    def find(name):
        try:
            return binaries.find(name)
        except ProgramUnavailable as error:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"could not run: {error}")

    return find


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if "shared_plane" in item.fixturenames:
            item.add_marker(pytest.mark.controlplane)
