"""These tests send updates and queries to a real audit process."""

import asyncio
import contextlib
import gc
import json
import os
import queue
import time
import weakref

import pytest

from schedaudit.api.policy import PolicySpec
from schedaudit.controller.common.messages import (
    Assignment,
    AuditsEnded,
    AuditsStarted,
    Policy,
    Setup,
    Update,
    UpdateType,
)
from schedaudit.controller.worker.admission_queries import QueryError, ask
from schedaudit.controller.worker.handle import AuditProcess
from schedaudit.controller.worker.store import Store
from testbed import wait_until
from tests import builders as b

TAKE_SNAPSHOT, FREEZE = Store.snapshot, gc.freeze


def node_names(snapshot, prefix=""):
    return sorted(prefix + node.name for node in snapshot.all("Node"))


def fail(snapshot):
    raise KeyError("gone")


def hang(snapshot):
    time.sleep(0.5)


def never_ends(snapshot):
    while True:
        with contextlib.suppress(Exception):
            time.sleep(1)


def process_id(snapshot):
    return os.getpid()


def hold_the_next_audit(snapshot):
    """It is held at its start, because the previous audit may still be running its last steps."""

    def wait(*arguments):
        while Store.snapshot is wait:
            pass
        return TAKE_SNAPSHOT(*arguments)

    Store.snapshot = wait


def let_the_audit_go(snapshot):
    Store.snapshot = TAKE_SNAPSHOT
    return node_names(snapshot)


def delay_the_next_freeze(snapshot, marker):
    def freeze():
        marker.touch()
        time.sleep(0.5)
        gc.freeze = FREEZE
        FREEZE()

    gc.freeze = freeze


def has_frozen(snapshot):
    return gc.freeze is FREEZE


class Cycle:
    def __init__(self):
        self.itself = self


KEPT, ALIVE = [], weakref.WeakSet()


def keep_a_cycle(snapshot):
    KEPT.append(Cycle())
    ALIVE.update(KEPT)


def drop_it(snapshot, then):
    KEPT.clear()
    then(snapshot)


def cycles_alive(snapshot):
    return len(ALIVE)


class Harness:
    def __init__(self):
        self.received = queue.Queue()
        self.process = AuditProcess(Setup("text", "info", node_names), self.received.put)
        self.process.send(Assignment(synced=True))
        self.wait_for_audit()

    def wait_for_audit(self, progress=AuditsEnded):
        while not isinstance(self.received.get(timeout=60), progress):
            pass

    def audit_after(self, kind, objects):
        """An audit ends with a garbage collection, which the second audit here must wait for."""
        for some in objects[:-1], objects[-1:]:
            self.process.send(Update(kind, UpdateType.CHANGED, [json.dumps(each).encode() for each in some]))
            self.wait_for_audit()

    def ask(self, function, *arguments, timeout=30):
        return asyncio.run(ask(self.process.request_socket, function, arguments, timeout))


@pytest.fixture
def harness(pytestconfig):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(pytestconfig.rootpath), prepend=os.pathsep)  # It imports this module.
        harness = Harness()
    harness.process.send(Update("Node", UpdateType.CHANGED, [json.dumps({"metadata": {"name": "a"}}).encode()]))
    harness.wait_for_audit()
    yield harness
    harness.process.close()


def test_a_query_sees_the_last_audited_snapshot_and_may_be_large(harness):
    assert harness.ask(node_names, "x" * 3_000_000) == ["x" * 3_000_000 + "a"]


def test_a_query_is_answered_while_the_audit_process_is_busy_and_by_that_process(harness):
    before = harness.ask(process_id)
    harness.ask(hold_the_next_audit)
    harness.process.send(Assignment(synced=True, server_version="v1.34.3"))
    harness.wait_for_audit(AuditsStarted)

    assert harness.ask(let_the_audit_go) == ["a"]
    harness.wait_for_audit()
    assert harness.ask(process_id) == before


def test_no_query_runs_between_a_collection_and_the_freeze_which_would_keep_its_garbage(harness, tmp_path):
    harness.ask(delay_the_next_freeze, tmp_path / "collected")
    harness.process.send(Assignment(synced=True, server_version="v1.33.0"))
    harness.wait_for_audit()
    wait_until((tmp_path / "collected").exists, "the collection", 30)

    assert harness.ask(has_frozen)


@pytest.mark.parametrize(
    ("function", "timeout", "cause"),
    [(fail, 30, "KeyError: 'gone'"), (hang, 0.1, "timed out"), (never_ends, 0.1, "timed out")],
)
def test_a_query_that_fails_says_why_and_affects_no_other(harness, function, timeout, cause):
    with pytest.raises(QueryError, match=cause):
        harness.ask(function, timeout=timeout)
    assert harness.ask(node_names) == ["a"]


@pytest.mark.parametrize(("then", "alive"), [(node_names, 1), (fail, 0), (never_ends, 0)])
def test_only_a_query_that_fails_is_followed_by_a_collection_of_the_frozen_objects(harness, then, alive):
    harness.ask(keep_a_cycle)
    harness.audit_after("Node", b.nodes(120))
    harness.process.send(Assignment((Policy("default", "uid", 1, PolicySpec()),), synced=True))
    harness.wait_for_audit()
    harness.audit_after("Pod", [b.pod("a", "n1"), b.pod("b", "n1")])

    with contextlib.suppress(QueryError):
        harness.ask(drop_it, then, timeout=3)
    harness.audit_after("Pod", [b.pod("c", "n1"), b.pod("d", "n1")])

    assert harness.ask(cycles_alive) == alive
