"""The first fix undoes the root cause, with the smallest change, in the object where it lasts."""

import json

import pytest

from schedaudit.cluster.node import ZONE
from schedaudit.limits import Limits
from tests import builders as b
from tests.diagnosis.test_root_cause import DOWN, GPU, TWO, autoscaler, other, web
from tests.fixes.helpers import SHARED, finding_of
from tests.rules.cases.pod_to_node import INFRA, with_pending_pod_of


def revision(number, workload, *places):
    deployment, replica_set, *pods = b.running(workload, *places, revision=f"v{number}", age=60 - number)
    annotations = {"deployment.kubernetes.io/revision": str(number)}
    return deployment, [b.changed(replica_set, metadata={"annotations": annotations}), pods]


def stuck_rollout(before, after):
    return revision(1, before, "n1")[1], revision(2, after, None)


def owned(obj, kind, name):
    return b.changed(obj, metadata={"ownerReferences": [b.owner(kind, name, "example.com/v1")]})


def kata(cpu):
    return b.resource("RuntimeClass", "kata", overhead={"podFixed": {"cpu": cpu}})


FIRST = {
    "Uncordon n3": ([TWO, b.node("n3", cordoned=True), b.node("n4", cordoned=True), web()], ["kubectl uncordon n3"]),
    "Remove the taint patching=kernel:NoSchedule from n3": (
        [TWO, b.node("n3", taints=["patching=kernel:NoSchedule"]), web()],
        ["kubectl taint nodes n3 patching=kernel:NoSchedule-"],
    ),
    "Uncordon n2, and remove the taint patching:NoSchedule from n3": (
        [
            b.node("n1"),
            b.node("n2", cordoned=True),
            b.node("n3", taints=["patching:NoSchedule"]),
            web("n1", None, None),
        ],
        ["kubectl uncordon n2", "kubectl taint nodes n3 patching:NoSchedule-"],
    ),
    "Uncordon n2, and exclude web from the anti-affinity of db": (
        [
            b.node("n1"),
            b.node("n2", cordoned=True),
            b.node("n3"),
            other("db", "n3", repels=[b.term(SHARED)]),
            b.resource("Service", "core", spec={"selector": SHARED}),
            web("n1", None, None, labels=SHARED),
        ],
        ["kubectl uncordon n2"],
    ),
    "Bring back the zone c": ([b.nodes(2, zones="ab"), b.nodes(2, "c", zones="c", taints=DOWN), web()], []),
    f"Restart the device plugin for {GPU} on g1": (
        [b.node("g1", resources={GPU: "0"}), b.deployment("web", limits={GPU: 1})],
        [],
    ),
    "Roll web back to revision 1": (
        [TWO, stuck_rollout(b.deployment("web", memory="1Gi"), b.deployment("web", memory="20Gi"))],
        ["kubectl rollout undo deployment/web --namespace=default --to-revision=1"],
    ),
    "Make web like its running pods again: set its memory request to 2Gi": (
        [
            TWO,
            b.changed(b.running(b.stateful_set("web", 2, memory="20Gi"))[0], status={"updateRevision": "v2"}),
            b.running(b.stateful_set("web", 2, memory="2Gi"), "n1", "n2")[1:],
        ],
        [],
    ),
    "Put the label pool=infra back on n1": (
        [TWO, b.running(b.deployment("web", nodeSelector=INFRA), "n1")],
        ["kubectl label nodes n1 pool=infra"],
    ),
    "Let web select pool=infra instead of pool=Infra, and remove the taint patching:NoSchedule from n2": (
        [
            b.node("n1", labels=INFRA),
            b.node("n2", labels=INFRA, taints=["patching:NoSchedule"]),
            b.stateful_set("web", 2, nodeSelector={"pool": "Infra"}, repels=[b.term("web")]),
        ],
        ["kubectl taint nodes n2 patching:NoSchedule-"],
    ),
    "Set the default of the LimitRange limits to 750m cpu and 1Gi memory": (
        [
            TWO,
            b.limit_range(default={"cpu": "200m", "memory": "128Mi"}),
            other("api", "n1", cpu="750m"),
            b.running(b.deployment("web", cpu="500m", memory="1Gi"), "n1"),
        ],
        [],
    ),
    "Delete the Pending pod web-0": (
        [b.nodes(1, labels=INFRA), with_pending_pod_of({"pool": "infar"}, now=INFRA)],
        ["kubectl delete pod web-0 --namespace=default"],
    ),
    "Raise the ResourceQuota quota to pods=6": (
        [TWO, b.quota({"pods": 0}), b.deployment("web", 2), b.deployment("db", 3)],
        [],
    ),
    "Give web a cpu request of 100m, as the ResourceQuota quota demands": (
        [TWO, b.quota({"requests.cpu": 4}), b.deployment("web")],
        [],
    ),
    "Correct the unit in the ResourceQuota quota: change requests.memory from 900m to 900Mi": (
        [TWO, b.quota({"requests.memory": "900m"}), b.deployment("web", memory="200Mi")],
        [],
    ),
    "Correct the unit in the LimitRange limits: change cpu from 100 to 100m": (
        [TWO, b.limit_range(defaultRequest={"cpu": "100"}), b.deployment("web")],
        [],
    ),
    "Correct the unit in the RuntimeClass kata: change cpu from 250 to 250m, and delete the Pending pod web-v1-0": (
        [
            TWO,
            kata("250"),
            b.running(b.deployment("web", runtimeClassName="kata"), None)[:2],
            b.changed(
                b.running(b.deployment("web", runtimeClassName="kata"), None)[2], spec={"overhead": {"cpu": "250"}}
            ),
        ],
        ["kubectl delete pod web-v1-0 --namespace=default"],
    ),
    "Let web request 2 cpu, instead of the default of the LimitRange limits": (
        [TWO, b.limit_range(defaultRequest={"cpu": "6"}), b.deployment("web")],
        [],
    ),
    "Cap the VerticalPodAutoscaler sizer at 8704Mi memory": (
        [TWO, autoscaler(memory="20Gi"), b.deployment("web", memory="1Gi")],
        [],
    ),
    "Let web select pool=infra instead of pool=Infra, and let web tolerate dedicated:NoSchedule": (
        [
            b.node("n1"),
            b.node("n2", labels=INFRA, taints=["dedicated:NoSchedule"]),
            b.deployment("web", nodeSelector={"pool": "Infra"}),
        ],
        [],
    ),
    "Apply the anti-affinity of web per node instead of per zone": (
        [b.nodes(4, zones="ab"), b.deployment("web", 3, repels=[b.term("web", ZONE)])],
        [],
    ),
    "Give web the priority class system-node-critical": (
        [TWO, other("hog", "n1", "n1", cpu=2), b.daemon_set("web", cpu="100m")],
        [],
    ),
    "Move edge's host port from 9100 to 9101": (
        [
            b.nodes(1),
            b.running(b.deployment("edge", host_port=9100, recreate=True), "n1", age=5),
            b.running(b.deployment("web", host_port=9100), None),
        ],
        [],
    ),
}


@pytest.mark.parametrize(("summary", "case"), FIRST.items(), ids=FIRST)
def test_the_first_fix_undoes_the_root_cause(summary, case):
    cluster, commands = case
    first = finding_of(cluster).fixes[0]

    assert (first.summary, first.commands, first.last_resort) == (summary, commands, False)


def test_nodes_are_restored_even_where_a_whole_audit_is_too_much_for_a_trial():
    needs_simulating = b.running(b.deployment("db", 2, cpu=3), "n1", "n2")
    cluster = TWO, b.node("n3", cordoned=True), web(), needs_simulating

    assert finding_of(cluster, limits=Limits(cause_fix_work=600)).fixes[0].summary == "Uncordon n3"


def test_a_repair_has_no_patch_and_is_followed_by_workarounds_and_then_last_resorts():
    nodes = b.nodes(4, zones="ab"), b.nodes(2, "c", zones="c", taints=DOWN)
    fixes = finding_of(nodes, web(spreads=[b.spread("web")])).fixes

    assert [(bool(fix.patches), fix.last_resort) for fix in fixes[:2]] == [(False, False), (True, False)]
    assert "nodeTaintsPolicy" in fixes[1].patches[0].snippet
    assert [fix.last_resort for fix in finding_of(TWO, b.node("n3", cordoned=True), web()).fixes] == [False, True, True]


def test_a_revision_that_drops_the_rule_is_not_rolled_back():
    rollout = stuck_rollout(b.deployment("web", repels=[b.term("web")]), b.deployment("web"))

    assert [fix.summary for fix in finding_of(b.nodes(1), rollout).fixes] == [
        "Let a rollout of web stop one pod before its replacement starts"
    ]


def test_an_unreachable_maximum_does_not_veto_the_smallest_change():
    template = b.deployment("web", repels=[b.term("web")])
    restarted = b.changed(
        template, spec={"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}}}
    )

    first = finding_of(b.nodes(1), stuck_rollout(template, restarted), b.hpa("web", 6)).fixes[0]

    assert first.patches[0].patch == [
        {"op": "add", "path": "/spec/strategy", "value": {"rollingUpdate": {"maxUnavailable": 1}}}
    ]
    assert first.gives_up.endswith("A separate problem remains: web would be short at an HPA's maximum.")


def test_another_workloads_older_problem_does_not_veto_a_fix():
    worker = other("worker", "n1", cpu="500m"), b.hpa("worker", 100)
    cluster = b.nodes(1), other("proxy", "n1", repels=[b.term(SHARED)]), b.deployment("web", labels=SHARED, cpu=1)

    assert finding_of(cluster, worker).fixes[0].summary == "Change web's label tier=core to tier=web"


def test_a_rejected_fix_is_listed_with_its_reason():
    cluster = b.nodes(1, labels={"disk": "nvme"}), b.stateful_set("web", cpu="1", nodeSelector={"disk": "ssd"})
    neighbour = b.running(b.deployment("neighbour", cpu="2", namespace="other"), "n1")

    assert [each.to_wire() for each in finding_of(cluster, neighbour).rejected_fixes] == [
        {
            "summary": "Let web select disk=nvme instead of disk=ssd",
            "reason": "it would leave other/neighbour short on a rollout",
        }
    ]


def test_a_rule_that_would_match_nothing_is_removed():
    fixes = finding_of(b.nodes(1), other("db", "n1"), b.deployment("web", repels=[b.term("db")])).fixes

    assert [(fix.summary, fix.last_resort) for fix in fixes][-1] == ("Remove the anti-affinity of web to app=db", True)
    assert "NotIn" not in json.dumps([fix.to_wire() for fix in fixes])


def test_replicas_under_an_autoscaler_are_not_patched():
    fix = next(fix for fix in finding_of(TWO, web(), b.hpa("web", 5)).fixes if "maxReplicas" in fix.summary)

    assert [(patch.kind, patch.patch[0]["path"]) for patch in fix.patches] == [
        ("HorizontalPodAutoscaler", "/spec/maxReplicas")
    ]


PROPORTIONAL = b.deployment(
    "web-autoscaler", containers=[{"name": "main", "image": "example/cluster-proportional-autoscaler:1"}]
)
DRIVEN = {
    "The operator of the Shop main would revert a patch of the Deployment web. Change the setting there from which it "
    'generates "500m" in spec.template.spec.containers[0].resources.requests.cpu.': [
        TWO,
        owned(b.deployment("web", cpu=500), "Shop", "main"),
    ],
    "The operator of the ScaledObject queue would revert a patch of the HorizontalPodAutoscaler web. "
    "Set spec.maxReplicaCount to 2 there.": [TWO, web(), owned(b.hpa("web", 5), "ScaledObject", "queue")],
    "web-autoscaler sets the replicas of the Deployment web, and would revert a patch. "
    "Set `max` to 2 in that autoscaler's ConfigMap.": [TWO, web(), PROPORTIONAL],
}


@pytest.mark.parametrize(("step", "cluster"), DRIVEN.items(), ids=["an operator", "KEDA", "a proportional autoscaler"])
def test_a_field_that_a_controller_would_put_back_is_changed_where_it_comes_from(step, cluster):
    (fix,) = (fix for fix in finding_of(cluster).fixes if step in fix.manual_steps)

    assert fix.patches == []


def test_scaling_a_stateful_set_down_also_removes_its_pending_member():
    members = b.running(b.stateful_set("web", 3, repels=[b.term("web")]), "n1", "n2", None)

    fix = finding_of(TWO, members).fixes[-1]

    assert (fix.summary, fix.gives_up) == ("Lower web's replicas from 3 to 2", "web then runs only 2 pods.")
