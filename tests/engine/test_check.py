import pytest

import schedaudit
from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.node import ZONE
from schedaudit.engine.check import check
from schedaudit.engine.check_change import check_on_uniform_nodes
from schedaudit.limits import Limits
from schedaudit.render.phrases import closing_lines
from schedaudit.snapshot.apply import apply_manifests
from schedaudit.snapshot.change import Change, Manifests
from testbed import RECORDINGS, Scenario
from tests import builders as b
from tests.engine.helpers import as_files

POLICY = PolicySpec.model_validate({"suggest_fixes": False, "rules": {"potential": []}})
ONE_EACH = b.deployment("web", 3, repels=[b.term("web")])
STUCK_ON_ROLLOUT = [b.nodes(3), b.running(ONE_EACH, "n1", "n2", "n3")]
TOO_LARGE = [b.nodes(1), b.running(b.deployment("web", cpu="9", surge=0, unavailable=1), None)]


def checked(cluster, *changes, policy=POLICY):
    return check(b.snapshot_of(cluster), b.decoded(changes), policy, b.NOW)


CHANGES = {
    "an old finding is not the change's": (STUCK_ON_ROLLOUT, b.deployment("other"), [], []),
    "the same manifest changes nothing": (STUCK_ON_ROLLOUT, ONE_EACH, [], []),
    "a new workload that cannot run": (b.nodes(2), ONE_EACH, [("web", "Blocking", "added")], []),
    "a release that meets a Latent finding": (
        STUCK_ON_ROLLOUT,
        b.deployment("web", 3, repels=[b.term("web")], cpu="1"),
        [("web", "Blocking", "worsened")],
        [],
    ),
    "more missing pods": (
        [b.nodes(2), b.running(ONE_EACH, "n1", "n2", None)],
        b.changed(ONE_EACH, spec={"replicas": 5}),
        [("web", "Blocking", "worsened")],
        [],
    ),
    "harm to another workload": (
        [b.nodes(1), b.running(b.deployment("web", cpu="2"), "n1")],
        b.deployment("hog", cpu="1", recreate=True, namespace="other"),
        [("web", "Latent", "added")],
        [],
    ),
    "a strategy that resolves a finding": (
        STUCK_ON_ROLLOUT,
        b.deployment("web", 3, repels=[b.term("web")], unavailable=1),
        [],
        ["web"],
    ),
    "a node that resolves a finding": (STUCK_ON_ROLLOUT, b.node("n4"), [], ["web"]),
    "a node that lets an old Pending pod in": (TOO_LARGE, b.node("big", cpu=32), [], ["web"]),
    "a rule that merely changes": (
        TOO_LARGE,
        b.deployment("web", nodeSelector={"disk": "none"}, surge=0, unavailable=1),
        [],
        [],
    ),
    "a workload that is no longer judged is not resolved": (
        STUCK_ON_ROLLOUT,
        b.deployment("web", 3, repels=[b.term("web")], schedulerName="other"),
        [],
        [],
    ),
    "a NoSchedule taint spares running pods": (
        [b.nodes(1), b.running(b.deployment("web"), "n1")],
        b.node("n1", taints=["a=b:NoSchedule"]),
        [("web", "Latent", "added")],
        [],
    ),
    "a NoExecute taint evicts": (
        [b.nodes(1), b.running(b.deployment("web"), "n1")],
        b.node("n1", taints=["a=b:NoExecute"]),
        [("web", "Blocking", "added")],
        [],
    ),
    "a changed pod takes the old one's place": (
        [b.nodes(1), b.pod("solo", "n1", cpu="3")],
        b.resource("Pod", "solo", spec=b.pod_spec(cpu="3500m")),
        [],
        [],
    ),
    "a changed pod is placed anew": (
        [b.nodes(1), b.pod("solo", "n1", cpu="3")],
        b.resource("Pod", "solo", spec=b.pod_spec(cpu="5")),
        [("solo", "Blocking", "added")],
        [],
    ),
}


@pytest.mark.parametrize("closed", [{"taints": ["dedicated=db:NoSchedule"]}, {"cordoned": True}])
@pytest.mark.parametrize(
    ("stated", "resolved"), [({}, []), ({"spec": {"taints": [], "unschedulable": False}}, ["web"])]
)
def test_a_nodes_manifest_changes_its_taints_and_cordon_only_if_it_states_them(closed, stated, resolved):
    live = b.changed(b.node("n1", **closed), metadata={"uid": "1"})
    manifest = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1", "labels": {"disk": "ssd"}}, **stated}

    result = checked([live, b.running(b.deployment("web"), None)], manifest)

    assert [f.victim.name for f in result.mended] == resolved


@pytest.mark.parametrize(
    ("taints", "spec", "resolved"),
    [
        ([], {"taints": []}, []),
        (["dedicated=db:NoSchedule"], {"unschedulable": False}, []),
        (["node.kubernetes.io/unschedulable:NoSchedule"], {"unschedulable": False}, ["web"]),
    ],
)
def test_a_nodes_manifest_leaves_the_fields_of_its_spec_that_it_does_not_state(taints, spec, resolved):
    manifest = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1"}, "spec": spec}

    result = checked([b.node("n1", cordoned=True, taints=taints), b.running(b.deployment("web"), None)], manifest)

    assert [f.victim.name for f in result.mended] == resolved


@pytest.mark.parametrize(("cluster", "change", "harmed", "resolved"), CHANGES.values(), ids=CHANGES)
def test_change(cluster, change, harmed, resolved):
    result = checked(cluster, change)

    assert [(f.victim.name, f.verdict, f.change) for f in result.findings] == harmed
    assert [f.victim.name for f in result.mended] == resolved


def test_a_shortage_is_added_even_where_its_static_finding_was_known():
    gateway = b.running(b.deployment("gateway", labels={"tier": "x"}, repels=[b.term({"tier": "x"})]), "n1")
    web = b.deployment("web", labels={"tier": "x"}, cpu="3")
    cluster, policy = [b.nodes(3), gateway, b.running(web, "n2")], PolicySpec(suggest_fixes=False)
    assert ("web", "repelled-label", "Potential") in [
        (f.victim.name, f.rule, f.verdict) for f in b.audit_of(cluster).findings
    ]

    result = checked(cluster, b.changed(web, spec={"replicas": 3}), policy=policy)

    assert (result.findings[0].victim.name, result.findings[0].verdict, result.findings[0].change) == (
        "web",
        "Blocking",
        "added",
    )


@pytest.mark.parametrize(
    ("change", "worsened"),
    [
        pytest.param(b.deployment("stray", nodeSelector={"pool": "none"}), [], id="it stays as it is"),
        pytest.param(b.deployment("api", 2, cpu="3", priorityClassName="high"), ["batch"], id="it gets worse"),
    ],
)
def test_a_check_without_fixes_reports_what_was_already_short_as_a_whole_diagnosis_would(change, worsened):
    batch = b.running(b.deployment("batch", 3, cpu="3"), "n1", "n2", None)
    snapshot, policy = b.snapshot_of(b.nodes(2), b.priority_class("high", 1000), batch), PolicySpec(suggest_fixes=False)

    quick, whole = (
        check(snapshot, b.decoded(change), policy, b.NOW, limits=Limits(share_results=each)) for each in (True, False)
    )

    assert quick == whole
    assert [f.victim.name for f in quick.findings if f.change == "worsened" and f.culprits] == worsened


def test_a_fix_in_a_check_edits_the_change():
    (finding,) = checked(b.nodes(3), ONE_EACH, policy=POLICY.model_copy(update={"suggest_fixes": True})).findings

    assert "matchLabelKeys:\n" in finding.fixes[0].patches[0].snippet


def on_uniform_nodes(*changes, nodes=3, zones=1):
    return check_on_uniform_nodes(Change(Manifests(b.snapshot_of(changes))), POLICY, b.NOW, nodes=nodes, zones=zones)


SUITED = {
    "large requests": b.deployment("web", 50, cpu="200", memory="900Gi", limits={"nvidia.com/gpu": 8}),
    "a selector": b.deployment("web", nodeSelector={"disk": "ssd", "kubernetes.io/arch": "arm64"}),
    "selectors that exclude each other": [b.deployment(name, nodeSelector={"pool": name}) for name in "ab"],
    "node affinity": b.deployment(
        "web",
        node_affinity=[b.requirement("cores", "8", operator="Gt"), b.requirement("spot", operator="DoesNotExist")],
    ),
    "a named zone": b.deployment("web", nodeSelector={ZONE: "eu-1a"}),
    "a named node": b.deployment("web", nodeName="worker-7"),
    "a topology key of their own": b.deployment("web", 2, spreads=[b.spread("web", "rack")]),
    "a storage class": b.stateful_set("db", 2, storage_class="fast"),
    "a claim without a class": [b.deployment("web", claims=["data"]), b.resource("PersistentVolumeClaim", "data")],
    "objects from elsewhere": b.deployment("web", claims=["data"], priorityClassName="high", runtimeClassName="gvisor"),
    "a claim that names its volume": [
        b.deployment("web", claims=["data"], recreate=True),
        b.resource("PersistentVolumeClaim", "data", spec={"volumeName": "old", "accessModes": ["ReadWriteOnce"]}),
    ],
    "a huge autoscaler": [b.deployment("web", cpu="1", memory="1Gi"), b.hpa("web", 10**6)],
}


@pytest.mark.parametrize("manifests", SUITED.values(), ids=SUITED)
def test_made_up_nodes_cause_no_finding(manifests):
    result = on_uniform_nodes(manifests)

    assert (result.findings, result.skipped) == ([], [])
    assert result.judged == result.workloads > 0
    assert "the nodes are made up" in result.warnings[0]


FEWEST = {
    "no rule": (b.deployment("web", 9), 1, (1, 1)),
    "one to a node": (ONE_EACH, 1, (3, 4)),
    "one to a node, one unavailable": (b.deployment("web", 7, repels=[b.term("web")], unavailable=1), 1, (7, 7)),
    "one to a zone": (b.deployment("web", 3, repels=[b.term("web", ZONE)]), 3, (3, None)),
    "too few zones": (b.deployment("web", 3, repels=[b.term("web", ZONE)]), 2, (None, None)),
}


@pytest.mark.parametrize(("manifests", "zones", "fewest"), FEWEST.values(), ids=FEWEST)
def test_fewest_nodes(manifests, zones, fewest):
    found = on_uniform_nodes(manifests, zones=zones).fewest_nodes

    assert (found.to_run, found.to_roll_out) == fewest


def applied_last(case):
    """The workloads of a case as their author wrote them, unless kubectl has changed something since."""
    steps = Scenario.load(case).steps
    written = {(o["kind"], o["metadata"]["name"]): o for step in steps for o in step.get("apply", ())}
    return [o for o in written.values() if "template" in o.get("spec", {})] * all("apply" in step for step in steps)


@pytest.mark.parametrize(
    "case", [case.name for case in sorted((RECORDINGS / "cases").iterdir()) if applied_last(case.name)]
)
def test_a_manifest_is_no_new_revision_of_what_the_api_server_made_of_it(case):
    snapshot, manifests = schedaudit.load(RECORDINGS / "cases" / case / "cluster.yaml"), b.decoded(applied_last(case))

    changed = apply_manifests(snapshot, manifests)

    assert [m.ref for m in manifests if changed.get(*m.ref[:3]).previous_template] == []
    assert check(snapshot, manifests, POLICY, b.NOW).findings == []


@pytest.mark.parametrize(
    ("change", "remaining"),
    [
        pytest.param(ONE_EACH, ["web"], id="left as it was"),
        pytest.param(b.deployment("other"), [], id="another workload's"),
        pytest.param(b.deployment("web", 3, repels=[b.term("web")], unavailable=1), [], id="resolved"),
        pytest.param(b.deployment("web", 3, repels=[b.term("web")], cpu="1"), [], id="worsened"),
    ],
)
def test_a_changed_workloads_old_finding_is_said_to_remain(change, remaining):
    result = checked(STUCK_ON_ROLLOUT, change)
    assert [finding.victim.name for finding in result.remaining] == remaining
    said = " ".join(closing_lines(result))
    assert ("remain: Deployment default/web (Latent, self-repulsion)" in said) == bool(remaining)


def test_a_storage_class_in_the_change_is_used_although_the_snapshot_has_none():
    cluster = b.snapshot_of(b.nodes(1), coverage=as_files(b.nodes(1)))
    change = b.decoded(b.storage_class("disk"), b.stateful_set("web", storage_class="disk"))
    result = check(cluster, change, POLICY, b.NOW)
    assert (result.judged, result.skipped, result.findings) == (1, [], [])
