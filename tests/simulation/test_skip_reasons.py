"""What cannot be judged is skipped, what the cluster reports counts, and what is assumed is said."""

import pytest

from schedaudit.cluster.node import HOSTNAME
from schedaudit.rules import RULES
from schedaudit.snapshot.snapshot import Coverage
from tests.builders import (
    ago,
    audit_of,
    bound_claim,
    changed,
    container,
    daemon_set,
    deployment,
    job,
    node,
    nodes,
    owner,
    pod,
    resource,
    running,
    stateful_set,
    term,
)
from tests.engine.helpers import as_files, audited, incidents, outline

LIVE = running(deployment("web"), "n1")
MOUNTING = running(deployment("web", claims=["data"], recreate=True), "n1")
DATABASE = owner("Cluster", "db", "postgresql.cnpg.io/v1")
PROXY = container("proxy", cpu=2)
POD_SECURITY = 'pods "web-x" is forbidden: violates PodSecurity "restricted:latest": runAsNonRoot != true'


@pytest.mark.parametrize(
    ("objects", "reason"),
    [
        (deployment("web", schedulerName="volcano"), "volcano"),
        (deployment("web", resourceClaims=[{"name": "gpu"}]), "ResourceClaims"),
        (deployment("web", priorityClassName="urgent"), "the PriorityClass urgent"),
        (deployment("web", runtimeClassName="kata"), "the RuntimeClass kata"),
        (deployment("web", repels=[term("db", namespaceSelector={"matchLabels": {"team": "a"}})]), "no Namespaces"),
        (MOUNTING, "the PersistentVolumeClaim data"),
        ([MOUNTING, bound_claim("other")], "the PersistentVolumeClaim data"),
        ([MOUNTING, bound_claim("data")[0]], "the PersistentVolume default-data"),
        (running(stateful_set("web", storage_class="gp3"), "n1"), "the PersistentVolumeClaim data-web-0"),
        (stateful_set("web", storage_class="gp3"), "StorageClass"),
        (changed(LIVE[0], status={"replicas": 1}), "it has pods, which the snapshot lacks"),
        (running(deployment("web"), "n9"), "the node n9"),
    ],
)
def test_what_files_lack_is_skipped_and_invents_no_finding(objects, reason):
    cluster = nodes(2), objects, deployment("other")
    result = audited(cluster, coverage=as_files(cluster))
    assert (result.findings, result.judged, result.workloads) == ([], 1, 2)
    assert [(skipped.subject.name, reason in skipped.reason) for skipped in result.skipped] == [("web", True)]


def test_with_no_nodes_only_relations_are_judged():
    workloads = deployment("web", cpu=999, nodeSelector={"pool": "a"}), deployment("db", repels=[term("web")])
    result = audited(workloads, coverage=as_files(workloads))
    assert outline(result.findings) == ["web: Potential repelled-label"]
    assert [(skipped.subject.name, skipped.trigger) for skipped in result.skipped] == [("db", "now"), ("web", "now")]
    assert result.triggers == [] and "there are no nodes" in result.warnings[0]


def test_a_dump_of_some_namespaces_says_so_and_seeks_no_partner_in_the_others():
    cluster = (
        nodes(1),
        deployment("web", seeks=[term("db", namespaces=["data"])]),
        LIVE[0] | {"metadata": {"name": "other"}},
    )
    result = audited(cluster, coverage=as_files(cluster, namespaces=frozenset({"default"})))
    assert (result.findings, [skipped.subject.name for skipped in result.skipped]) == ([], ["web"])
    assert "only the pods of default are known" in result.warnings[0]


def test_no_finding_is_certain_where_nodes_are_left_out():
    cluster = nodes(1), running(deployment("other"), "n9"), deployment("web", cpu=9)
    result = audited(cluster, coverage=as_files(cluster))
    assert [finding.certain for finding in result.findings] == [False]
    assert "(n9)" in result.warnings[0]


def test_a_kind_that_could_not_be_read_is_named():
    result = audited(nodes(1), MOUNTING, coverage=Coverage(unreadable={"PersistentVolumeClaim": "forbidden"}))
    assert (result.findings, result.judged) == ([], 0)
    assert "PersistentVolumeClaim objects could not be read (forbidden)" in result.warnings[0]


def test_a_rule_that_fails_never_passes_for_health(monkeypatch):
    monkeypatch.setattr(RULES["request-too-large"], "summary", None)
    monkeypatch.setattr(RULES["evicted-first"], "static_findings", None)
    result = audit_of(nodes(1), deployment("web", cpu=9), deployment("other"))
    assert (result.judged, "a rule failed" in result.skipped[0].reason) == (1, True)
    assert "the rule evicted-first failed" in result.warnings[0]


def refused_replica_set(message):
    web, replica_set = running(deployment("web"))
    failure = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": message}
    return [web, changed(replica_set, spec={"replicas": 1}, status={"conditions": [failure]})]


def test_the_clusters_word_settles_a_reference_to_a_kind_that_a_dump_lacks():
    web, replica_set = running(deployment("web", runtimeClassName="kata"))
    message = 'pod rejected: RuntimeClass "kata" not found'
    failure = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": message}
    refused = changed(replica_set, spec={"replicas": 1}, status={"conditions": [failure]})
    waiting = pod("db", claims=["data"])
    waiting["status"]["conditions"][0]["message"] = '0/1 nodes are available: persistentvolumeclaim "data" not found.'
    coverage = Coverage(kinds=frozenset({"Node", "Pod", "Deployment", "ReplicaSet"}))
    result = audit_of(node("n1"), web, refused, waiting, coverage=coverage)
    assert [(f.victim.name, f.rule, f.verdict) for f in result.findings] == [
        ("db", "unusable-claim", "Blocking"),
        ("web", "creation-refused", "Blocking"),
    ]


def refused_by_event(workload, *places, minutes=5, message=POD_SECURITY):
    live = running(workload, *places, age=10)
    involved = {"kind": workload["kind"], "name": "web", "uid": live[0]["metadata"]["uid"]}
    fields = {"reason": "FailedCreate", "message": f"Error creating: {message}", "lastTimestamp": ago(minutes)}
    return [live, resource("Event", "web.1", involvedObject=involved, **fields)]


@pytest.mark.parametrize(
    "objects",
    [
        refused_replica_set(POD_SECURITY),
        refused_by_event(stateful_set("web", 2), "n1"),
        refused_by_event(daemon_set("web")),
        refused_by_event(job("web")),
    ],
)
def test_a_refusal_that_the_cluster_reports_is_quoted(objects):
    (finding,) = incidents(nodes(1), objects)
    assert (finding.rule, finding.symptom_rules) == ("pod-security", ["creation-refused"])
    assert (finding.verdict, finding.refusal) == ("Blocking", POD_SECURITY)


@pytest.mark.parametrize(
    "objects",
    [
        refused_replica_set('pods "web-x" is forbidden: exceeded quota: since-removed'),
        refused_by_event(stateful_set("web"), "n1", minutes=20),
        refused_by_event(stateful_set("web"), "n1", minutes=10),
        refused_by_event(stateful_set("web"), message='pods "web-0" already exists'),
    ],
)
def test_a_refusal_that_is_out_of_date_is_no_finding(objects):
    assert incidents(nodes(1), objects) == []


def test_an_unexplained_pod_is_reported_with_the_schedulers_own_words():
    (finding,) = incidents(nodes(1), pod("web", age=11))
    assert (finding.rule, finding.certain, finding.scheduler_message) == ("unexplained-pending", False, "no node fits")


def test_a_sidecar_of_the_live_pods_is_expected_in_the_next():
    (finding,) = incidents(nodes(1), running(deployment("web", cpu=1), "n1", injected=[PROXY]))
    assert (finding.triggers, finding.certain) == (["rollout"], True)
    assert finding.assumptions == ["a webhook adds the container proxy, as it did for its live pods"]


def test_a_sidecar_borrowed_from_the_namespace_is_a_guess():
    meshed = running(deployment("other", recreate=True), "n1", injected=[PROXY])
    (finding,) = incidents(nodes(1), meshed, deployment("web", cpu=1), triggers=[])
    assert (finding.verdict, finding.certain) == ("Blocking", False)
    assert finding.assumptions == ["a webhook adds the container proxy, as it did for most workloads in its namespace"]
    assert incidents(nodes(1), meshed, deployment("web", cpu=1, labels={"sidecar.istio.io/inject": "false"})) == []


@pytest.mark.parametrize(("mode", "expected"), [("Auto", ["web: Latent request-raised"]), ("Off", [])])
def test_an_active_vertical_autoscaler_sets_the_next_request(mode, expected):
    spec = {"targetRef": {"kind": "Deployment", "name": "web"}, "updatePolicy": {"updateMode": mode}}
    status = {"recommendation": {"containerRecommendations": [{"containerName": "main", "target": {"cpu": "6"}}]}}
    found = incidents(
        nodes(1),
        running(deployment("web", cpu=1), "n1"),
        resource("VerticalPodAutoscaler", "size", spec=spec, status=status),
    )
    assert outline(found) == expected
    assert all("VerticalPodAutoscaler size" in finding.assumptions[0] for finding in found)


def instance(number, on):
    name = f"db-{number}"
    return [
        pod(name, on, labels={"app": "db"}, owned_by=DATABASE, repels=[term("db")], claims=[name]),
        bound_claim(name, within={HOSTNAME: on or "n1"}),
    ]


def test_an_operators_pods_are_one_workload_whose_rollout_is_skipped():
    result = audited(nodes(3), instance(1, "n1"), instance(2, "n2"))
    assert (result.findings, result.judged, result.workloads) == ([], 1, 1)
    assert [(skipped.subject.kind, skipped.trigger) for skipped in result.skipped] == [("Cluster", "rollout")]


def test_an_operators_pods_are_simulated_with_their_own_pvcs():
    (finding,) = incidents(node("n1"), node("n2", cordoned=True), node("n3"), instance(1, "n1"), instance(2, "n2"))
    assert (finding.rule, finding.occasion, finding.missing_pods) == (
        "no-node-in-service",
        "its pod on n2 is replaced",
        1,
    )
    assert (finding.victim.group, [c.name for c in finding.culprits][:2]) == (
        "postgresql.cnpg.io",
        ["n2", "default-db-2"],
    )


def test_owners_above_the_workload_are_named():
    managed = changed(stateful_set("web", cpu=9), metadata={"ownerReferences": [DATABASE]})
    (finding,) = incidents(nodes(1), managed)
    assert (finding.victim.kind, [above.name for above in finding.managed_by]) == ("StatefulSet", ["db"])
