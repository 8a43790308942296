"""These tests check which fixes are offered, which never are, and the form of a patch."""

import json
import shlex

import jsonpatch
import pytest

from schedaudit.api.findings import FIX_SEARCH_CUT
from schedaudit.cluster.node import ZONE
from schedaudit.engine.verification import fix_search
from schedaudit.limits import Limits
from schedaudit.snapshot.snapshot import Coverage
from tests import builders as b
from tests.fixes.helpers import SHARED, finding_of
from tests.simulation.random_cluster import random_cluster


def summaries(*objects, **options):
    return [fix.summary for fix in finding_of(*objects, **options).fixes]


def repelled(victim=None):
    gateway = b.deployment("gateway", 2, labels=SHARED, repels=[b.term(SHARED)], unavailable=1)
    return [b.nodes(2), b.running(gateway, "n1", "n2"), b.running(victim or b.deployment("web", labels=SHARED), None)]


FIRST = {
    "Change web's label tier=core to tier=web": repelled(),
    "Drop web's label tier=core": [
        b.nodes(1),
        b.pod(
            "other",
            "n1",
            repels=[b.term({}, labelSelector={"matchExpressions": [b.requirement("tier", operator="Exists")]})],
        ),
        b.deployment("web", labels=SHARED),
    ],
    "Exclude other from the anti-affinity of web": [
        b.nodes(1),
        b.running(b.deployment("other", labels=SHARED), "n1"),
        b.deployment("web", repels=[b.term(SHARED)]),
    ],
    "Narrow web's topology spread to its own pods": [
        b.node("a1", zone="a"),
        b.node("b1", zone="b", cpu=1),
        b.running(b.deployment("other", 2, labels=SHARED), "a1", "a1"),
        b.deployment("web", labels=SHARED, cpu="2", spreads=[b.spread(SHARED)], recreate=True),
    ],
    "Drop minDomains from web's topology spread": [
        b.nodes(2, zones="ab"),
        b.deployment("web", 4, spreads=[b.spread("web", minDomains=3)]),
    ],
    f"Spread web over {ZONE}, which the nodes have": [
        b.nodes(2, zones="ab"),
        b.deployment("web", spreads=[b.spread("web", "topology.kubernetes.io/zones")]),
    ],
    "Let web select disk=nvme instead of disk=ssd": [
        b.nodes(1, labels={"disk": "nvme"}),
        b.deployment("web", node_affinity=[b.requirement("disk", "ssd")]),
    ],
    "Correct the unit in the Deployment web: change cpu from 500 to 500m": [b.nodes(1), b.deployment("web", cpu="500")],
    "Let web request 3750m cpu instead of 5": [b.nodes(2), b.deployment("web", cpu="5")],
    "Give web a cpu limit of 1": [
        b.nodes(1),
        b.limit_range(max={"cpu": "1"}),
        b.deployment("web", cpu="1", limits={"cpu": "2"}),
    ],
    "Raise the ResourceQuota quota to pods=3": [b.nodes(1), b.quota({"pods": "1"}), b.stateful_set("web", 3)],
    "Drop web's nodeName, so that the scheduler places it": [b.nodes(1), b.deployment("web", nodeName="gone")],
}


@pytest.mark.parametrize(("summary", "cluster"), FIRST.items(), ids=FIRST)
def test_the_least_invasive_fix_comes_first(summary, cluster):
    assert summaries(cluster)[:1] == [summary]


def network_policy(namespace="default", **spec):
    return b.resource("NetworkPolicy", "net", namespace, spec=spec)


GUARDS = {
    "its own selector": b.running(
        b.changed(b.deployment("web", labels=SHARED), spec={"selector": {"matchLabels": SHARED}}), None
    ),
    "a Service": b.resource("Service", "core", spec={"selector": SHARED}),
    "a PodDisruptionBudget": b.budget(SHARED, maxUnavailable=1),
    "a NetworkPolicy": network_policy(podSelector={"matchLabels": SHARED}),
    "a peer in another namespace's NetworkPolicy": network_policy(
        "other", ingress=[{"from": [{"podSelector": {"matchLabels": SHARED}, "namespaceSelector": {}}]}]
    ),
    "another's affinity": b.running(b.deployment("friend", seeks=[b.term(SHARED)]), "n1"),
    "another's spread": b.running(
        b.deployment("even", spreads=[b.spread(SHARED, whenUnsatisfiable="ScheduleAnyway")]), "n1"
    ),
}


@pytest.mark.parametrize("guard", GUARDS.values(), ids=GUARDS)
def test_a_label_that_another_object_selects_is_not_changed(guard):
    offered = summaries(repelled(), guard)

    assert offered[0].startswith("Narrow the anti-affinity of gateway")
    assert not [summary for summary in offered if "label" in summary]


def test_a_label_gets_no_value_that_something_selects():
    service = b.resource("Service", "other", spec={"selector": {"tier": "web"}})

    assert summaries(repelled(), service)[0] == "Drop web's label tier=core"


def test_a_label_change_names_the_affected_workloads_and_the_unchecked_kinds():
    coverage = Coverage(unreadable={"Service": "forbidden"})

    fix = finding_of(repelled(), coverage=coverage).fixes[0]

    assert fix.gives_up == "gateway no longer keeps away from web."
    assert fix.manual_steps[0].endswith("which the snapshot lacks: Service.")


@pytest.mark.parametrize(
    ("key", "own", "is_offered"),
    [
        ("dedicated", [], True),
        ("node.kubernetes.io/disk-pressure", [], False),
        ("cluster-autoscaler.example.com/spare", [], False),
        ("karpenter.sh/controller", [], False),
        ("node-role.kubernetes.io/control-plane", [], False),
        ("node-role.kubernetes.io/control-plane", [b.toleration("node-role.kubernetes.io/master")], True),
    ],
)
def test_a_fix_never_newly_tolerates_a_system_taint(key, own, is_offered):
    offered = summaries(b.nodes(1, taints=[f"{key}:NoSchedule"]), b.deployment("web", tolerations=own))

    repairs = ["Relieve the disk pressure on n1"] * key.endswith("-pressure")
    assert offered == repairs + [f"Let web tolerate {key}:NoSchedule"] * is_offered


INFRA = b.toleration("infra", "yes", "NoSchedule")


@pytest.mark.parametrize(
    ("own", "elsewhere", "expected"),
    [
        pytest.param(INFRA | {"effect": "NoExecute", "tolerationSeconds": 5}, [], [INFRA], id="the effect"),
        pytest.param(b.toleration("infra", "true"), [], [b.toleration("infra", "yes")], id="the value"),
        pytest.param(b.toleration("example.com/Infra"), [], [b.toleration("infra")], id="the key"),
        pytest.param(INFRA | {"value": "no"}, ["infra=no:NoSchedule"], [INFRA | {"value": "no"}, INFRA], id="in use"),
    ],
)
def test_a_toleration_that_narrowly_misses_is_corrected(own, elsewhere, expected):
    web = b.deployment("web", tolerations=[b.toleration("other"), own], nodeSelector={"pool": "infra"})
    pool = b.node("n1", labels={"pool": "infra"}, taints=["infra=yes:NoSchedule"])

    [patch] = finding_of(pool, b.node("n2", taints=elsewhere), web).fixes[0].patches

    patched = jsonpatch.apply_patch(web, patch.patch)
    assert patched["spec"]["template"]["spec"]["tolerations"] == [b.toleration("other"), *expected]


@pytest.mark.parametrize(
    ("workload", "is_offered"),
    [
        (b.cron_job("web", nodeSelector={"disk": "ssd"}), True),
        (b.job("web", nodeSelector={"disk": "ssd"}), False),
        (b.pod("web", nodeSelector={"disk": "ssd"}), False),
        (b.pod("web-1", owned_by=b.owner("Database", "web", "example.com/v1"), nodeSelector={"disk": "ssd"}), False),
        ([b.stateful_set("web", storage_class="fats"), b.storage_class("fast")], True),
        ([b.running(b.stateful_set("web", storage_class="fats")), b.storage_class("fast")], False),
    ],
    ids=["CronJob", "Job", "Pod", "another controller's pods", "a manifest's claim template", "a live claim template"],
)
def test_what_is_immutable_is_not_edited(workload, is_offered):
    assert any(fix.patches for fix in finding_of(b.nodes(1, labels={"disk": "nvme"}), workload).fixes) == is_offered


@pytest.mark.parametrize("policy", [{}, {"namespaces": {"include": ["default"]}}, {"rules": {"exclude": ["room-*"]}}])
def test_a_fix_harms_no_one_whatever_the_policy_reports(policy):
    cluster = [b.nodes(1, labels={"disk": "nvme"}), b.stateful_set("web", cpu="1", nodeSelector={"disk": "ssd"})]
    needs_the_room = b.running(b.deployment("neighbour", cpu="2", namespace="other"), "n1")

    assert summaries(cluster, **policy)
    assert summaries(cluster, needs_the_room, **policy) == []


def test_a_fix_must_roll_out_past_the_old_pods():
    web = b.running(b.deployment("web", 3, repels=[b.term("web")]), "n1", "n2", None)

    (patch,) = finding_of(b.nodes(2), web).fixes[0].patches

    assert "preferredDuringScheduling" in patch.snippet
    assert "maxUnavailable: 2" in patch.snippet


def test_a_stuck_pod_of_a_stateful_set_is_deleted_by_hand():
    web = b.running(b.stateful_set("web", 2, nodeSelector={"disk": "ssd"}), None)

    (step,) = finding_of(b.nodes(1, labels={"disk": "nvme"}), web).fixes[0].manual_steps

    assert step.endswith(": kubectl delete pod/web-0 --namespace=default")


def test_a_patch_keeps_what_the_snapshot_does_not_hold():
    web = b.deployment("web", memory="2Gi")
    web["spec"]["template"]["spec"]["containers"][0] |= {"env": [{"name": "A"}]}
    web["spec"]["template"]["spec"]["containers"][0]["resources"] |= {"claims": [{"name": "gpu"}]}
    (patch,) = finding_of(b.nodes(1), b.limit_range(default={"memory": "1Gi"}), web).fixes[0].patches

    (container,) = jsonpatch.apply_patch(web, patch.patch)["spec"]["template"]["spec"]["containers"]

    assert container["env"] == [{"name": "A"}]
    assert container["resources"] == {
        "requests": {"memory": "2Gi"},
        "limits": {"memory": "2Gi"},
        "claims": [{"name": "gpu"}],
    }
    web["spec"]["template"]["spec"]["containers"].insert(0, b.container("newcomer"))
    with pytest.raises(jsonpatch.JsonPatchTestFailed):
        jsonpatch.apply_patch(web, patch.patch)


def test_a_command_quotes_shell_syntax():
    name, value = "web'; echo $(id) #", "it's `x`\n$HOME"
    (patch,) = (
        finding_of(b.nodes(1, labels={"a/b~c": value}), b.deployment(name, nodeSelector={"a/b~c": "x"}), victim=name)
        .fixes[0]
        .patches
    )

    *words, operations = shlex.split(patch.command)

    assert words == ["kubectl", "patch", f"deployment/{name}", "--namespace=default", "--type=json", "--patch"]
    assert json.loads(operations) == [
        {"op": "replace", "path": "/spec/template/spec/nodeSelector/a~1b~0c", "value": value}
    ]
    assert "\n" not in patch.command


@pytest.mark.parametrize(
    ("metadata", "manager"),
    [
        ({}, ""),
        ({"annotations": {"meta.helm.sh/release-name": "shop"}}, "the Helm release shop"),
        ({"labels": {"app.kubernetes.io/managed-by": "Helm"}}, "Helm"),
        (
            {"annotations": {"argocd.argoproj.io/tracking-id": "shop:apps/Deployment:default/web"}},
            "the Argo CD application shop",
        ),
        ({"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}}, "the Flux Kustomization apps"),
    ],
)
def test_a_patch_names_the_tool_that_would_revert_it(metadata, manager):
    web = b.changed(b.deployment("web", cpu="500"), metadata=metadata)

    assert finding_of(b.nodes(1), web).fixes[0].patches[0].managed_by == manager


def test_the_policy_switches_fixes_off():
    assert [
        (f.fixes, FIX_SEARCH_CUT in f.advice) for f in b.audit_of(b.nodes(1), b.deployment("web", cpu="500")).findings
    ] == [([], False)]


@pytest.mark.parametrize("limits", [Limits(search_work=700), Limits(findings_with_fixes=1)])
def test_a_finding_says_when_the_fix_search_hit_its_limit(limits):
    result = b.audit_of(b.nodes(1), [b.deployment(name, cpu="500") for name in "ab"], suggest_fixes=True, limits=limits)

    assert [(len(f.fixes), FIX_SEARCH_CUT in f.advice) for f in result.findings] == [(1, False), (0, True)]


@pytest.mark.parametrize(("seed", "victim"), [(130, "w1"), (155, "w4"), (300, "w1")])
def test_nothing_is_added_to_a_strategy_change_that_is_enough(seed, victim, monkeypatch):
    monkeypatch.setattr(fix_search, "MOST_FIXES", 10)
    found = summaries(random_cluster(seed), victim=victim)

    assert f"Let a rollout of {victim} stop one pod before its replacement starts" in found
    assert [summary for summary in found if f", and let a rollout of {victim}" in summary] == []


def test_a_fix_for_a_workload_with_no_running_pod_warns_of_its_next_rollout():
    hog = b.running(b.deployment("hog", 2, cpu="3", recreate=True), "n1", "n2")
    fixes = finding_of(b.nodes(2), hog, b.running(b.deployment("web", 2, cpu="2"), None, None)).fixes
    assert [fix.summary for fix in fixes[:2]] == [
        "Let hog request 1500m cpu instead of 3",
        "Let web request 1 cpu instead of 2",
    ]
    assert fixes[1].gives_up.endswith("A separate problem remains: web would be short on a rollout.")


def test_a_trial_that_takes_too_long_is_given_up_and_the_next_finding_gets_its_fix():
    crowd = b.deployment("crowd", 60, spreads=[b.spread("crowd", "kubernetes.io/hostname")], cpu="3000")
    lone = b.deployment("lone", cpu="500")

    result = b.audit_of(b.nodes(60), crowd, lone, suggest_fixes=True, limits=Limits(cause_fix_work=1500))

    found = {f.victim.name: (bool(f.fixes), FIX_SEARCH_CUT in f.advice) for f in result.findings}
    assert (found, result.warnings) == ({"crowd": (False, True), "lone": (True, False)}, [])


def test_a_wrong_unit_is_corrected_in_the_deployment_that_lends_a_rollout_its_template():
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "source"}
    rollout = b.changed(b.rollout("web"), spec={"workloadRef": reference})
    del rollout["spec"]["template"], rollout["spec"]["selector"]

    fixes = finding_of(b.nodes(1), rollout, b.deployment("source", 0, cpu="500")).fixes

    assert [(fix.summary, [patch.name for patch in fix.patches]) for fix in fixes] == [
        ("Correct the unit in the Deployment source: change cpu from 500 to 500m", ["source"])
    ]
