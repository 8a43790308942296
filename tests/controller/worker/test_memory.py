"""What a change replaces must be freed, and must hold no reference cycle, since the audit process freezes objects."""

import gc
from collections import Counter

import pytest

from schedaudit.api.policy import PolicySpec
from schedaudit.engine.incremental.cache import AuditCache
from schedaudit.engine.incremental_audit import IncrementalAudit
from schedaudit.snapshot.snapshot import Scope
from tests.autoscaler.helpers import EKS, declared
from tests.builders import NOW, decoded, deployment, node, nodes, pod, running, snapshot_of, term
from tests.controller.worker.auditing import step

CLUSTER = [  # The autoscaler's group makes the audit try new nodes, whose tables are cached.
    nodes(3, zones="a", labels=EKS),
    running(deployment("apart", 3, repels=[term("apart")]), "n1", "n2", "n3"),
    deployment("many", 40, cpu="1"),
    deployment("giant", 1, cpu="1000"),
]
CHANGES = [
    pytest.param(lambda number: node(f"new-{number}", zone="a", labels=EKS), id="a new node"),
    pytest.param(lambda number: node("n1", zone="a", labels=EKS, cordoned=number == 1), id="a cordon"),
    pytest.param(lambda number: node("n1", zone="a", labels={**EKS, "version": str(number)}), id="a label"),
    pytest.param(lambda number: pod(f"new-{number}", "n1"), id="a pod"),
    pytest.param(lambda number: deployment("many", 50 + number, cpu="1"), id="an edit"),
]


@pytest.fixture
def collector():
    yield
    gc.set_debug(0)
    gc.garbage.clear()
    gc.unfreeze()


@pytest.mark.parametrize("change", CHANGES)
def test_what_a_change_replaces_is_freed_without_a_full_collection(collector, change):
    policy = PolicySpec.model_validate(declared(maxNodes=20))
    snapshot, incremental = snapshot_of(CLUSTER), IncrementalAudit(policy, AuditCache())
    step(incremental, snapshot, NOW, share=None)
    for number in range(3):
        gc.collect()
        gc.freeze()
        snapshot = snapshot.apply(decoded(change(number)))
        step(incremental, snapshot, NOW, share=0)
        assert not incremental.was_whole

    gc.collect()
    gc.unfreeze()
    gc.set_debug(gc.DEBUG_SAVEALL)
    gc.collect()

    kinds = Counter(type(each).__name__ for each in gc.garbage if type(each).__module__.startswith("schedaudit"))
    assert not kinds


@pytest.mark.parametrize("change", CHANGES)
def test_what_was_computed_for_one_change_does_not_keep_that_version_of_the_cluster(change):
    def versions_of_web(revision):
        return running(deployment("web", cpu="10m", namespace="churning"), "n1", revision=revision)

    snapshot = snapshot_of(CLUSTER, versions_of_web("v1"))
    incremental = IncrementalAudit(PolicySpec.model_validate(declared(maxNodes=20)), AuditCache())
    step(incremental, snapshot, NOW, share=None)
    snapshot = snapshot.apply(decoded(change(1)))
    step(incremental, snapshot, NOW, share=0)

    for revision in ("v2", "v3"):
        snapshot = snapshot.apply(decoded(versions_of_web(revision)))
        step(incremental, snapshot, NOW, share=0)
    gc.collect()

    kept = [each for each in gc.get_objects() if type(each) is Scope and each.name == "churning"]
    assert kept == [snapshot.scope("churning")]
