"""The graph proposes conflicts and relations, and no verdict depends on it being complete."""

import pytest

from schedaudit.cluster.meta import Ref
from schedaudit.cluster.node import ZONE
from schedaudit.diagnosis.graph import Conflict, RelationGraph
from schedaudit.scheduler.state.placement import Placement
from schedaudit.snapshot.workload import WorkloadIndex
from tests import builders as b
from tests.simulation.random_cluster import random_cluster

TAINTED = b.nodes(1, "gpu", labels={"pool": "gpu"}, taints=["gpu:NoSchedule"])
CLAIM = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]


def graph_around_web(*objects):
    snapshot = b.snapshot_of(b.nodes(2), objects)
    web = WorkloadIndex(snapshot).get(Ref("Deployment", "default", "web", "apps"))
    return RelationGraph.of(Placement(snapshot), [web]), web.ref


@pytest.mark.parametrize(
    ("web", "others", "expected"),
    [
        ({}, [b.deployment("other", repels=[b.term("else")])], set()),
        ({}, [b.deployment("other", repels=[b.term("web")])], {Conflict.REPELLED}),
        ({"repels": [b.term("other")]}, [b.deployment("other")], {Conflict.REPELLED}),
        ({"repels": [b.term("absent")]}, [], set()),
        ({"repels": [b.term("web")]}, [], {Conflict.REPELS_ITSELF}),
        ({"seeks": [b.term("other")]}, [], {Conflict.NEEDS_OTHER_PODS}),
        ({"host_port": 80}, [], {Conflict.HOST_PORT}),
        ({"nodeSelector": {"pool": "gpu"}}, TAINTED, {Conflict.UNTOLERATED_TAINT}),
        ({"nodeSelector": {"pool": "gpu"}, "tolerations": [{"operator": "Exists"}]}, TAINTED, set()),
    ],
)
def test_suspected_conflicts(web, others, expected):
    graph, ref = graph_around_web(b.deployment("web", **web), others)

    assert graph.suspected_conflicts(ref) == expected


@pytest.mark.parametrize(
    ("web", "other", "more"),
    [
        ({}, {"namespace": "far", "repels": [b.term("web", ZONE, namespaceSelector={})]}, []),
        ({"seeks": [b.term("other", namespaces=["far"])]}, {"namespace": "far"}, []),
        ({}, {"spreads": [b.spread("web")]}, []),
        ({"host_port": 80}, {"namespace": "far", "host_port": 80}, []),
        ({"volumes": CLAIM}, {"volumes": CLAIM}, []),
        ({"labels": {"tier": "x"}}, {"labels": {"tier": "x"}}, [b.budget({"tier": "x"}, maxUnavailable=1)]),
    ],
)
def test_related_workloads_leave_out_bystanders(web, other, more):
    bystander = b.deployment("bystander", host_port=81, repels=[b.term("other")])
    graph, ref = graph_around_web(b.deployment("web", **web), b.deployment("other", **other), bystander, more)

    assert {each.name for each in graph.related_workloads([ref])} == {"web", "other"}


def test_the_graph_suspects_every_confirmed_conflict_of_its_kinds():
    kinds = {
        "repelled-label": Conflict.REPELLED,
        "self-repulsion": Conflict.REPELS_ITSELF,
        "no-partner": Conflict.NEEDS_OTHER_PODS,
        "host-port-clash": Conflict.HOST_PORT,
    }
    confirmed = set()
    lonely = [b.nodes(1), b.deployment("web", seeks=[b.term("absent")])]
    for seed, objects in enumerate([*map(random_cluster, range(40)), lonely]):
        snapshot = b.snapshot_of(objects)
        graph = RelationGraph.of(Placement(snapshot), WorkloadIndex(snapshot))
        for finding in b.audit_of(objects, rules={"potential": []}).findings:
            if finding.rule in kinds:
                confirmed.add(finding.rule)
                assert kinds[finding.rule] in graph.suspected_conflicts(finding.victim.ref), seed
    assert confirmed == kinds.keys()


def test_the_core_judges_what_the_graph_does_not_suspect(monkeypatch):
    monkeypatch.setattr(RelationGraph, "suspected_conflicts", lambda self, ref: set())
    guard = b.running(b.deployment("guard", repels=[b.term("web")], recreate=True), "n1")

    findings = b.audit_of(b.nodes(1), guard, b.deployment("web"), triggers=["now"]).findings

    assert [(f.victim.name, f.verdict, f.rule) for f in findings] == [("web", "Blocking", "repelled-label")]
