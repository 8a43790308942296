"""Silence means healthy: a finding, `waiting` or `skipped` accounts for every Pending, refused or stuck pod."""

import random
from collections import Counter

import pytest

from schedaudit.api.policy import PolicySpec
from schedaudit.engine.audit import audit
from schedaudit.engine.incremental.audit_run import AuditRun, AuditSettings
from schedaudit.snapshot.snapshot import Coverage, Deletion, Snapshot
from tests import builders as b
from tests import stuck_builders as s
from tests.engine.helpers import audited, outline
from tests.engine.test_incremental_equivalence import verdicts

AGES = 1, 12, 40, 600
NAMES = [f"w{number}" for number in range(5)]
POLICIES = (
    {},
    {},
    {"triggers": ["drain"]},
    {"rules": {"exclude": ["room-reserved", "stuck-terminating", "pod-security"]}},
)


def any_node(name, dice):
    minutes = dice.choice(AGES)
    return dice.choice(
        [
            *[b.node(name, cpu=dice.choice([1, 4]))] * 5,
            b.node(name, cordoned=True),
            b.node(name, labels={"karpenter.sh/nodepool": "general"}),
            s.unready_node(name, minutes),
            s.unready_node(name, minutes, taints=["node.kubernetes.io/not-ready:NoSchedule"], status="False"),
        ]
    )


def any_state(pod, dice):
    if "nodeName" in pod["spec"]:
        deleted = s.terminating(dice.choice(AGES) - 0.5, *dice.choice([[], ["example.com/hold"]]))
        return dice.choice([pod, pod, pod, s.unready(pod), s.unstarted(pod), deleted(pod)])
    unseen = b.changed(pod, status={"conditions": []})
    return dice.choice(
        [pod, pod, pod, unseen, s.gated(dice.choice(["example.com/scan", "kueue.x-k8s.io/admission"]))(pod)]
    )


def any_workload(name, nodes, dice):
    options = {
        "cpu": dice.choice(["500m", 3, 9]),
        "repels": [b.term(dice.choice(NAMES))],
        "claims": [dice.choice(["bound", "unbound", "absent"])],
        "priority": dice.choice([-10, 1000]),
        "tolerations": [{"operator": "Exists"}],
        "serviceAccountName": "absent",
        "hostNetwork": True,
        "schedulerName": "other",
        "resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}],
    }
    fields = {key: value for key, value in options.items() if dice.random() < (0.5 if key == "cpu" else 0.12)}
    places, age = [dice.choice([None, *nodes]) for _ in range(dice.randint(1, 3))], dice.choice(AGES)
    kind = dice.choice([b.deployment, b.deployment, b.stateful_set, b.job, b.daemon_set, "operator", "bare"])
    if kind == "bare":
        made = [b.pod(name, places[0], age=age, **fields)]
    elif kind == "operator":
        parent = b.owner("Cluster", name, "db.example.com/v1")
        made = [b.pod(f"{name}-{n}", on, owned_by=parent, age=age, **fields) for n, on in enumerate(places)]
    elif kind is b.daemon_set:
        made = b.running(kind(name, **fields), *sorted(set(places) - {None}), age=age)
    else:
        # A replica without a pod is one that the API server has refused.
        workload = kind(name, len(places) + (dice.random() < 0.2), **fields)
        idle = {b.deployment: {"paused": True}, b.job: {"suspend": True}}.get(kind, {})
        made = b.running(b.changed(workload, spec=idle if dice.random() < 0.1 else {}), *places, age=age)
    return [any_state(obj, dice) if obj["kind"] == "Pod" else obj for obj in made]


def any_cluster(dice):
    names = [f"n{number}" for number in range(dice.randint(1, 4))]
    optional = [
        s.accounts(),
        s.enforcing("baseline"),
        s.webhook("w0", "default"),
        b.quota({"pods": "8"}),
        b.budget("w1", minAvailable=1),
        [s.csi_node(name, *[s.DRIVER] * dice.randint(0, 1)) for name in names],
    ]
    return b.flat(
        [any_node(name, dice) for name in names] if dice.random() < 0.93 else [],
        [any_workload(name, names, dice) for name in NAMES],
        [b.bound_claim("bound"), b.storage_class("disk"), b.claim("unbound", dice.choice(["disk", "typo"]))],
        [each for each in optional if dice.random() < 0.3],
    )


def in_trouble(objects):
    """Map each workload to what is wrong with it. This reads the plain objects, and uses none of the product."""
    unreachable = {o["metadata"]["name"] for o in objects if o["kind"] == "Node" and "unreachable" in str(o["spec"])}
    found, pods = {}, [obj for obj in objects if obj["kind"] == "Pod"]
    for pod in pods:
        name, deleted = pod["metadata"]["name"][:2], pod["metadata"].get("deletionTimestamp")
        if deleted:
            if deleted < b.ago(15) and any(obj["kind"] == "Node" for obj in objects):
                found[name] = "a pod stays Terminating"
        elif pod["status"]["phase"] == "Pending":
            found[name] = "a pod is Pending"
        elif pod["spec"]["nodeName"] in unreachable:
            found[name] = "a pod is on an unreachable node"
    counts = Counter(pod["metadata"]["name"][:2] for pod in pods)
    for obj in (each for each in objects if each["kind"] in ("Deployment", "StatefulSet")):
        if counts[obj["metadata"]["name"]] < obj["spec"]["replicas"]:
            found[obj["metadata"]["name"]] = "a pod has not been created"
    return found


def accounted_for(result):
    return {
        *(finding.victim.name for finding in result.findings if finding.verdict == "Blocking" and finding.missing_pods),
        *(entry.subject.name for entry in result.waiting if entry.pods and entry.reason),
        *(entry.subject.name for entry in result.skipped if entry.trigger in (None, "now")),
    }


@pytest.mark.parametrize("first_seed", range(0, 300, 30))
def test_no_pod_in_trouble_goes_unmentioned(first_seed):
    seen = set()
    for seed in range(first_seed, first_seed + 30):
        dice = random.Random(seed)
        objects = any_cluster(dice)
        result, trouble = audited(objects, **dice.choice(POLICIES)), in_trouble(objects)
        assert {name: why for name, why in trouble.items() if name not in accounted_for(result)} == {}, seed
        assert not result.failures, seed
        seen |= set(trouble.values())
    assert len(seen) == 4


@pytest.mark.parametrize("first_seed", range(0, 120, 30))
def test_an_incremental_audit_accounts_for_the_same_pods(first_seed):
    settings = AuditSettings(PolicySpec(suggest_fixes=False), b.NOW)
    for seed in range(first_seed, first_seed + 30):
        dice = random.Random(seed)
        objects = any_cluster(dice)
        snapshot, pod = b.snapshot_of(objects), dice.choice([obj for obj in objects if obj["kind"] == "Pod"])
        healthy = b.changed(pod, status=b.pod("any", "n0")["status"], spec={"nodeName": "n0"})
        change = dice.choice([any_state(pod, dice), healthy, s.accounts("absent"), b.budget("w2", maxUnavailable=0)])
        edits = b.decoded(change)
        changed = snapshot.apply([Deletion(each.ref) for each in edits] if dice.random() < 0.3 else edits)

        quick = AuditRun.of(snapshot, settings).after(changed)

        assert verdicts(quick.result) == verdicts(AuditRun.of(Snapshot.of(changed.objects()), settings).result), seed


@pytest.mark.parametrize(
    "cluster",
    [b.nodes(2), [], b.node("n1", labels={"karpenter.sh/nodepool": "general"})],
    ids=["fits", "no nodes", "pool"],
)
@pytest.mark.parametrize("fields", [{}, {"schedulerName": "other"}], ids=["modeled", "not modeled"])
def test_a_pod_refused_for_over_ten_minutes_is_blocking_and_the_refusal_is_quoted(cluster, fields):
    old, new = (audited(cluster, b.running(b.deployment("web", **fields), None, age=age)) for age in (11, 9))
    assert [(f.verdict, f.scheduler_message) for f in old.findings] == [("Blocking", "no node fits")]
    assert (new.findings, accounted_for(new)) == ([], {"web"})


def one_pod(change, on=None, age=60, **fields):
    return s.with_pod(b.running(b.deployment("web", **fields), on, age=age), "web-v1-0", change)


@pytest.mark.parametrize(
    ("objects", "reason"),
    [
        (one_pod(s.gated("kueue.x-k8s.io/admission")), "the pod has the scheduling gate kueue.x-k8s.io/admission"),
        (one_pod(s.unstarted, "n1", age=1), "the pod has a node, and is starting"),
        (
            one_pod(s.unstarted, "n1"),
            "the pod has had a node for over ten minutes, but its containers have not started",
        ),
        ([s.unready_node("n9", 2), one_pod(s.unready, "n9")], "the pod is on n9, which is unreachable"),
        (b.running(b.deployment("web", cpu=9, priority=-10), None), "the pod has a negative priority"),
        ([b.pod("hog", "n1", cpu=4), b.running(b.job("web", cpu=1), None)], "this batch work is queuing for capacity"),
        (
            s.terminating(30, "a/b")(b.pod("web", "n1")),
            "the pod stays Terminating, since nothing has removed its finalizer",
        ),
        (b.running(b.deployment("web")), "its controller has yet to create the pod"),
    ],
)
def test_a_pod_that_only_waits_is_listed_with_the_reason(objects, reason):
    result = audited(b.nodes(1), objects, triggers=[], rules={"potential": []})
    assert [(each.subject.name, each.pods, each.reason[: len(reason)]) for each in result.waiting] == [
        ("web", 1, reason)
    ]
    assert result.findings == []


@pytest.mark.parametrize(("minutes", "named"), [(5, []), (20, ["n8 and n9 have been down or under a startup taint"])])
@pytest.mark.parametrize("effect", ["NoSchedule", "NoExecute"])
def test_nodes_that_have_long_been_broken_are_named_although_no_workload_needs_them(minutes, named, effect):
    starting = s.unready_node("n8", minutes, taints=[f"node.cilium.io/agent-not-ready:{effect}"], status="True")
    result = audited(b.nodes(2), starting, s.unready_node("n9", minutes), b.running(b.deployment("web"), "n1"))
    assert ([each.removeprefix("for over 15 minutes, ") for each in result.warnings], result.findings) == (named, [])


def test_nothing_waits_in_a_healthy_cluster():
    stopping = s.with_pod(b.running(b.deployment("web"), "n1", "n2"), "web-v1-1", s.terminating(-1))
    result = audited(b.nodes(2), stopping, b.pod("done", "n1", phase="Succeeded"), b.deployment("new"))
    assert accounted_for(result) == set()


def test_a_webhook_that_loses_its_pod_is_noticed_in_other_namespaces():
    engine = b.running(b.deployment("engine", namespace="policy"), "n1")
    hook = s.webhook("engine", namespaceSelector=s.exempting("policy"))
    healthy = b.snapshot_of(b.nodes(9), hook, engine, b.running(b.deployment("web"), "n2"))
    before = AuditRun.of(healthy, AuditSettings(PolicySpec(suggest_fixes=False), b.NOW))

    during = before.after(healthy.apply(b.decoded(s.unready(engine[-1]))))
    after = during.after(healthy)

    assert [outline(run.result.findings) for run in (before, during, after)] == [
        [],
        ["web: Latent webhook-unavailable"],
        [],
    ]


def test_a_pod_that_is_still_bound_to_a_deleted_node_is_listed_as_waiting():
    snapshot = b.snapshot_of(b.nodes(3), b.running(b.deployment("web", 2), "n1", "n3"))
    settings = AuditSettings(PolicySpec(), b.NOW)
    before, changed = AuditRun.of(snapshot, settings), snapshot.apply([Deletion(b.decoded(b.node("n3"))[0].ref)])

    assert before.result.waiting == []
    for run in before.after(changed), AuditRun.of(changed, settings):
        assert [(each.subject.name, each.pods, each.reason) for each in run.result.waiting] == [
            ("web", 1, "the pod is bound to n3, which no longer exists, so Kubernetes is about to delete it")
        ]


def test_a_node_that_a_dump_leaves_out_is_not_said_to_be_gone():
    paused = b.changed(b.deployment("web", 2), spec={"paused": True})
    objects = b.nodes(2), b.running(paused, "n1", "n3")
    result = b.audit_of(objects, coverage=Coverage(frozenset({"Node", "Pod", "Deployment", "ReplicaSet"})))
    assert result.waiting == []
    assert any("nodes that the snapshot lacks (n3)" in warning for warning in result.warnings)


@pytest.mark.parametrize(("priority", "warnings"), [(-10, 1), (0, 0)])
def test_an_audit_of_one_workload_says_that_it_takes_it_for_a_placeholder(priority, warnings):
    batch = b.running(b.deployment("batch", priorityClassName="low", priority=priority), "n1")
    snapshot = b.snapshot_of(b.nodes(2), b.priority_class("low", priority), batch)
    result = audit(snapshot, PolicySpec(), b.NOW, [next(snapshot.all("Deployment")).ref])
    assert ["placeholder" in each for each in result.warnings] == [True] * warnings
