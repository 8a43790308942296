"""The audit loop tells the informer cache when an audit begins, and when none is running any more."""

from multiprocessing import Pipe
from types import SimpleNamespace

from schedaudit.api.policy import PolicySpec
from schedaudit.controller.cache import informer_cache
from schedaudit.controller.common.messages import Assignment, Epoch, Policy, Setup
from schedaudit.controller.worker.main import AuditLoop
from schedaudit.controller.worker.policy_auditor import PolicyAuditor


def test_an_audit_that_an_outage_has_stopped_does_not_count_as_hanging(monkeypatch):
    monkeypatch.setattr(AuditLoop, "_collect_garbage", lambda _: None)
    monkeypatch.setattr(informer_cache, "SLOW_AUDIT_SECONDS", 0)
    cache = informer_cache.InformerCache(None, SimpleNamespace(watch_seconds=30), on_audit=lambda: None)
    policies = (Policy("default", "uid", 1, PolicySpec()),)
    mine, theirs = Pipe()
    with mine, theirs:
        loop = AuditLoop(theirs, Setup("text", "info", None), queries=None)
        loop._receive(Assignment(policies, synced=True, epoch=Epoch(0, "term")))
        loop._audit()
        monkeypatch.setattr(PolicyAuditor, "search_fixes", lambda *_: False)
        mine.send(Assignment(policies, synced=False, epoch=Epoch(1, "term")))
        loop._audit()  # No further audit starts until the cache is in sync again.
        while mine.poll():
            cache._receive(mine.recv())
    assert cache.why_stale() == ""
