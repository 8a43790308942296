"""Queries against a real audit process, fed by hand."""

import asyncio
import json
import os
import queue
import signal
import time

import pytest

from schedaudit.controller.common.messages import Assignment, AuditsEnded, Setup, Step, Update
from schedaudit.controller.worker.admission_queries import Unanswered, ask
from schedaudit.controller.worker.handle import AuditLink


def node_names(snapshot, prefix=""):
    return sorted(prefix + node.name for node in snapshot.all("Node"))


def fail(snapshot):
    raise KeyError("gone")


def dawdle(snapshot):
    time.sleep(0.5)


def die(snapshot):
    os._exit(1)


def audit_process_id(snapshot):
    return os.getppid()


class Link:
    def __init__(self):
        self.heard = queue.Queue()
        self.link = AuditLink(Setup("text", "info", node_names), self.heard.put)
        self.link.send(Assignment(current=True))
        self.wait_for_audit()

    def wait_for_audit(self):
        while not isinstance(self.heard.get(timeout=60), AuditsEnded):
            pass

    def ask(self, function, *arguments, budget=30):
        return asyncio.run(ask(self.link.door, function, arguments, budget))


@pytest.fixture(scope="module")
def link(pytestconfig):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(pytestconfig.rootpath), prepend=os.pathsep)  # For this module's functions.
        link = Link()
    link.link.send(Update("Node", Step.CHANGED, [json.dumps({"metadata": {"name": "a"}}).encode()]))
    link.wait_for_audit()
    yield link
    link.link.close()


def test_a_query_sees_the_last_audited_snapshot_and_may_be_large(link):
    assert link.ask(node_names, "x" * 3_000_000) == ["x" * 3_000_000 + "a"]


def test_a_query_is_answered_while_the_audit_process_cannot_run(link):
    pid = link.ask(audit_process_id)
    os.kill(pid, signal.SIGSTOP)
    try:
        assert link.ask(node_names) == ["a"]
    finally:
        os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize(
    ("function", "budget", "cause"), [(fail, 30, "KeyError: 'gone'"), (dawdle, 0.1, "budget"), (die, 30, "too busy")]
)
def test_a_query_that_goes_wrong_says_why_and_spoils_no_other(link, function, budget, cause):
    with pytest.raises(Unanswered, match=cause):
        link.ask(function, budget=budget)
    assert link.ask(node_names) == ["a"]
