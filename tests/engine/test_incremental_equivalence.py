"""Judging only the affected workloads gives what judging them all does."""

import random
from collections import Counter
from datetime import timedelta

import pytest
from msgspec.structs import replace

from schedaudit.api.findings import FIX_SEARCH_CUT
from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.namespace_objects import PdbStatus, PodDisruptionBudget
from schedaudit.cluster.node import HOSTNAME, ZONE, Node
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.taints import Taint
from schedaudit.engine.audit import audit
from schedaudit.engine.check import check
from schedaudit.engine.incremental.audit_run import AuditRun, AuditSettings
from schedaudit.engine.incremental.cache import AuditCache
from schedaudit.limits import Limits
from schedaudit.snapshot.apply import apply_manifests
from schedaudit.snapshot.snapshot import Deletion, Snapshot
from tests import builders as b
from tests import stuck_builders as s

POLICY = PolicySpec(suggest_fixes=False)
POOLS = "x", "y"
BOTH = Limits(), Limits.exact()


def random_workload(rng, name, namespace):
    def sometimes(chance, **fields):
        return fields if rng.random() < chance else {}

    def some_pods():
        return rng.choice([name, name, {"tier": rng.choice("pqr")}])

    reach = sometimes(0.2, namespaceSelector={})
    fields = (
        sometimes(0.3, repels=[b.term(some_pods(), rng.choice([HOSTNAME, HOSTNAME, ZONE]), **reach)])
        | sometimes(0.08, seeks=[b.term({"tier": rng.choice("pqr")}, ZONE, **reach)])
        | sometimes(0.15, spreads=[b.spread(some_pods())])
        | sometimes(0.1, host_port=80)
        | sometimes(0.5, nodeSelector={"pool": rng.choice(POOLS)})
        | sometimes(0.15, priorityClassName="high", priority=1000)
    )
    build = rng.choice([b.deployment, b.deployment, b.stateful_set])
    cpu = rng.choice(["100m", "500m", "1", "2", "3"])
    return build(name, rng.randint(1, 3), namespace=namespace, labels={"tier": rng.choice("pqrst")}, cpu=cpu, **fields)


def random_case(seed):
    rng = random.Random(seed)
    nodes = [node for pool in POOLS for node in b.nodes(rng.randint(2, 9), pool, zones="abc", labels={"pool": pool})]
    names = [(f"w{number}", rng.choice(["one", "two", "three"])) for number in range(8)]
    cluster = [
        nodes,
        b.priority_class("high", 1000),
        [b.resource("Namespace", name) for name in ("one", "two", "three")],
    ]
    for name, namespace in names[:-1]:
        workload = random_workload(rng, name, namespace)
        places = [node["metadata"]["name"] for node in rng.sample(nodes, workload["spec"]["replicas"])]
        cluster += b.running(workload, *(None if rng.random() < 0.04 else place for place in places))
        if rng.random() < 0.2:
            cluster.append(b.hpa(name, rng.randint(3, 8), kind=workload["kind"], namespace=namespace))
    if rng.random() < 0.3:
        cluster.append(b.quota({"requests.cpu": str(rng.randint(4, 12))}, namespace="one"))
    name, namespace = rng.choice(names)
    change = rng.choice(
        [
            *[random_workload(rng, name, namespace)] * 6,
            b.hpa(name, 9, namespace=namespace),
            b.limit_range(namespace=namespace, max={"cpu": "2"}),
            b.pod(f"{name}-0", namespace=namespace, cpu="3"),
        ]
    )
    return b.snapshot_of(cluster), b.decoded(change)


def judged_again(result, run):
    """These findings must be equal in every detail, culprits and wording included."""
    return [f for f in result.findings if run.rejudged is None or f.victim.ref in run.rejudged]


def verdicts(result):
    """The wording of a finding that a change leaves as it was describes the earlier snapshot, so it is left out."""
    findings = [(f.id, f.verdict, f.certain, f.triggers, f.missing_pods) for f in result.findings]
    waiting = Counter(each.subject.ref for each in result.waiting for _ in range(each.pods))
    return findings, result.skipped, waiting, result.judged, result.workloads, result.warnings


@pytest.mark.parametrize("seed", range(60))
def test_judging_the_affected_finds_what_judging_all_does(seed):
    snapshot, change = random_case(seed)
    before, changed = AuditRun.of(snapshot, AuditSettings(POLICY, b.NOW)), apply_manifests(snapshot, change)

    quick, thorough = before.after(changed), AuditRun.of(changed, AuditSettings(POLICY, b.NOW))

    assert verdicts(quick.result) == verdicts(thorough.result)
    assert quick.since(before) == thorough.since(before)
    assert judged_again(quick.result, quick) == judged_again(thorough.result, quick)


def busy_cluster(rng):
    """Roomy enough that most workloads are spared, with a daemon, budgets, quotas and volumes."""
    nodes = [node for pool in POOLS for node in b.nodes(rng.randint(4, 9), pool, zones="abc", labels={"pool": pool})]
    names = [node["metadata"]["name"] for node in nodes]
    agent = b.daemon_set("agent", cpu="500m", surge=rng.choice([None, 1]), priority=1000, priorityClassName="high")
    cluster = [nodes, b.priority_class("high", 1000), b.storage_class("disks"), b.running(agent, *names)]
    for number in range(9):
        name, namespace = f"w{number}", rng.choice(["one", "two"])
        workload = random_workload(rng, name, namespace)
        if number < 2:
            workload = b.stateful_set(name, 3, namespace=namespace, storage_class="disks", spreads=[b.spread(name)])
            cluster += [
                b.bound_claim(f"data-{name}-{n}", namespace=namespace, within={ZONE: zone})
                for n, zone in enumerate("abc")
            ]
        places = names[:3] if number < 2 else rng.sample(names, workload["spec"]["replicas"])
        cluster += b.running(workload, *places)
        cluster += [b.hpa(name, rng.randint(3, 8), kind=workload["kind"], namespace=namespace)] * (rng.random() < 0.3)
        cluster += [b.budget(name, name, namespace, maxUnavailable=1)] * (rng.random() < 0.3)
    cluster += [b.quota({"requests.cpu": str(rng.randint(8, 30))}, namespace=name) for name in ("one", "two")]
    return b.snapshot_of(cluster, [b.resource("Namespace", name) for name in ("default", "one", "two")]), names


def everyday_change(rng, snapshot, nodes):
    pod = rng.choice(sorted(snapshot.every(Pod), key=lambda pod: pod.ref))
    budgets = list(snapshot.every(PodDisruptionBudget))
    stranger = b.pod(f"p{rng.random()}", rng.choice([None, *nodes]), namespace=rng.choice(["one", "new"]), cpu="2")
    return rng.choice(
        [
            [Deletion(pod.ref)],
            [replace(pod, terminating=True)],
            [replace(pod, node=rng.choice(nodes))],
            b.decoded(stranger, b.resource("Namespace", stranger["metadata"]["namespace"])),
            [replace(budget, status=PdbStatus(rng.randint(0, 1))) for budget in budgets],
        ]
    )


@pytest.mark.parametrize("seed", [*range(10), 145, 148, 9103, 9114])
def test_an_audit_run_that_follows_pods_as_they_come_and_go_equals_a_fresh_one(seed):
    rng = random.Random(seed)
    snapshot, nodes = busy_cluster(rng)
    audit_run = AuditRun.of(snapshot, AuditSettings(POLICY, b.NOW))
    for _ in range(5):
        snapshot = snapshot.apply(everyday_change(rng, snapshot, nodes))
        audit_run = audit_run.after(snapshot)

        assert audit_run.rejudged is not None
        assert verdicts(audit_run.result) == verdicts(
            AuditRun.of(Snapshot.of(snapshot.objects()), AuditSettings(POLICY, b.NOW)).result
        )


def node_change(rng, snapshot):
    """Nodes come and go with their CSINodes, and a removed node's pods may outlast it."""
    node = rng.choice(sorted(snapshot.every(Node), key=lambda node: node.name))
    pods = [Deletion(pod.ref) for pod in snapshot.every(Pod) if pod.node == node.name]
    name, labels = f"{rng.choice('axz')}-{rng.random()}", {"pool": rng.choice([*POOLS, "new"])}
    added = b.node(name, zone=rng.choice("abcd"), labels=labels, cpu=rng.choice(["1", "4", "16"]))
    label = rng.choice([{"pool": rng.choice(POOLS)}, {ZONE: rng.choice("abcd")}, {"unused": "yes"}])
    taint = rng.choice([Taint("dedicated", "NoSchedule"), Taint("node.kubernetes.io/unreachable", "NoExecute")])
    return rng.choice(
        [
            b.decoded(added, b.resource("CSINode", name, spec={"drivers": []})),
            [Deletion(node.ref), *pods],
            [Deletion(node.ref)],
            [replace(node, spec=replace(node.spec, stated_unschedulable=not node.spec.unschedulable))],
            [replace(node, spec=replace(node.spec, taints=() if node.spec.taints else (taint,)))],
            [replace(node, metadata=replace(node.metadata, labels=node.labels | label))],
        ]
    )


@pytest.mark.parametrize("seed", range(25))
def test_an_audit_run_that_follows_nodes_as_they_come_go_and_change_equals_a_fresh_one(seed):
    rng = random.Random(seed)
    snapshot, _ = busy_cluster(rng)
    audit_run = AuditRun.of(snapshot, AuditSettings(POLICY, b.NOW))
    for _ in range(4):
        snapshot = snapshot.apply(node_change(rng, snapshot))
        audit_run = audit_run.after(snapshot)

        assert audit_run.rejudged is not None
        assert verdicts(audit_run.result) == verdicts(
            AuditRun.of(Snapshot.of(snapshot.objects()), AuditSettings(POLICY, b.NOW)).result
        )


def test_a_new_node_spares_the_workloads_with_room_but_may_put_them_at_risk():
    together = b.running(b.deployment("together", 2), "n1", "n4")
    roomy = b.running(b.deployment("roomy"), "n2")
    snapshot = b.snapshot_of(b.nodes(9, zones="a"), together, roomy)
    before = AuditRun.of(snapshot, AuditSettings(POLICY, b.NOW))

    after = before.after(snapshot.apply(b.decoded(b.node("a-new-one", zone="b"))))

    assert before.result.findings == []
    assert [(f.victim.name, f.rule) for f in after.since(before).harmed] == [("together", "all-in-one-place")]
    assert {ref.name for ref in after.rejudged} == {"together"}


@pytest.mark.parametrize(("still_down", "named"), [([], []), (["n9"], ["n9 has been down or under a startup taint"])])
def test_the_warning_about_a_broken_node_goes_once_the_node_is_back(still_down, named):
    snapshot = b.snapshot_of(b.nodes(7), s.unready_node("n8", 20), s.unready_node("n9", 20))
    before = AuditRun.of(snapshot, AuditSettings(POLICY, b.NOW))

    after = before.after(snapshot.apply(b.decoded([b.node(name) for name in ("n8", "n9") if name not in still_down])))

    assert before.result.warnings
    assert after.rejudged is not None
    assert [each.removeprefix("for over 15 minutes, ") for each in after.result.warnings] == named


def test_what_the_clock_alone_changes_is_found_without_a_whole_audit():
    waiver = {"reason": "known", "expires": b.NOW + timedelta(minutes=1)}
    policy, snapshot = PolicySpec(waivers=[waiver]), b.snapshot_of(b.nodes(9), b.deployment("giant", cpu="99"))
    cache = AuditCache()
    assert audit(snapshot, policy, b.NOW, cache=cache).findings[0].waived

    later = AuditRun.from_cache(snapshot, AuditSettings(policy, waiver["expires"], cache=cache))

    assert (later.result.findings[0].waived, later.result.valid_until) == (None, None)
    assert {ref.name for ref in later.rejudged} == {"giant"}


@pytest.mark.parametrize("seed", [1, 2, 3, 4, 15, 36])
def test_a_check_is_the_same_in_exact_mode(seed):
    snapshot, change = random_case(seed)
    cache = AuditCache()
    audit(snapshot, POLICY, b.NOW, cache=cache)

    quick, thorough = (check(snapshot, change, POLICY, b.NOW, limits=limits, cache=cache) for limits in BOTH)

    assert quick.to_wire() == thorough.to_wire()


def test_only_the_affected_are_judged_again():
    pools = [b.nodes(3, pool, labels={"pool": pool}) for pool in POOLS]
    roomy = b.running(b.deployment("roomy"), "x1")
    apart = b.running(b.deployment("apart", 3, nodeSelector={"pool": "y"}, repels=[b.term("apart")]), "y1", "y2", "y3")
    tight = b.running(b.deployment("tight", 2, nodeSelector={"pool": "x"}, cpu="1500m"), "x1", "x2")
    hostile = b.running(b.deployment("hostile", repels=[b.term("new")]), "y1")
    snapshot = b.snapshot_of(pools, roomy, apart, tight, hostile)

    changed = apply_manifests(snapshot, b.decoded(b.deployment("new", 3, cpu="2", nodeSelector={"pool": "x"})))

    assert {ref.name for ref in AuditRun.of(snapshot, AuditSettings(POLICY, b.NOW)).after(changed).rejudged} == {
        "new",
        "tight",
        "hostile",
    }


@pytest.mark.parametrize(("cpu", "is_rejudged"), [("10m", False), ("3900m", True)])
def test_a_workload_with_a_pod_in_each_zone_is_judged_again_only_if_it_loses_room(cpu, is_rejudged):
    quorum = b.running(b.deployment("quorum", 3, cpu="1", repels=[b.term("quorum", ZONE)]), "n1", "n2", "n3")
    snapshot = b.snapshot_of(b.nodes(6, zones="abc"), quorum)

    after = AuditRun.of(snapshot, AuditSettings(POLICY, b.NOW)).after(
        apply_manifests(snapshot, b.decoded(b.deployment("new", cpu=cpu)))
    )

    assert ("quorum" in {ref.name for ref in after.rejudged}) == is_rejudged
    assert [(f.victim.name, f.rule) for f in after.result.findings] == [("quorum", "self-repulsion")]


def test_a_shortage_is_no_longer_certain_once_the_pod_that_takes_its_room_could_go_elsewhere():
    web = b.running(b.deployment("web", cpu="8", nodeSelector={"pool": "x"}), "big")
    nodes = b.node("big", cpu="16", labels={"pool": "x"}), b.node("small", cpu="2")
    snapshot = b.snapshot_of(nodes, web, b.deployment("new", cpu="2"), b.pod("hog", "small", cpu="1"))
    before = AuditRun.of(snapshot, AuditSettings(POLICY, b.NOW))

    after = before.after(snapshot.apply([Deletion(pod.ref) for pod in snapshot.every(Pod) if pod.name == "hog"]))

    assert [(f.victim.name, f.certain) for f in before.result.findings] == [("web", True)]
    assert [(f.victim.name, f.certain) for f in after.result.findings] == [("web", False)]


def test_a_check_follows_the_snapshot_that_it_is_given_and_not_the_last_audit():
    web = b.deployment("web", cpu="3")
    snapshot = b.snapshot_of(b.nodes(1))
    cache = AuditCache()
    audit(snapshot, POLICY, b.NOW, cache=cache)
    fuller = snapshot.apply(b.decoded(b.pod("hog", "n1", namespace="other", cpu="3")))

    assert [(f.victim.name, f.verdict) for f in check(fuller, b.decoded(web), POLICY, b.NOW, cache=cache).findings] == [
        ("web", "Blocking")
    ]


@pytest.mark.parametrize(("triggers", "is_sought"), [(["rollout"], True), (["rollout", "drain"], False)])
def test_no_trial_is_begun_that_would_repeat_a_long_audit(triggers, is_sought):
    snapshot = b.snapshot_of(b.nodes(2), b.deployment("web", nodeSelector={"pool": "gone"}))

    [finding] = audit(snapshot, PolicySpec(triggers=triggers), b.NOW, limits=Limits(whole_trial_work=0)).findings

    assert (bool(finding.fixes), FIX_SEARCH_CUT in finding.advice) == (is_sought, not is_sought)


def test_strategies_that_are_tried_together_are_those_that_pass_alone():
    one_each = [
        b.running(b.deployment(name, 2, repels=[b.term(name)], **more), "n1", "n2")
        for name, more in [("a", {}), ("b", {}), ("stranded", {"nodeSelector": {"gone": "yes"}})]
    ]
    snapshot = b.snapshot_of(b.nodes(2), one_each)

    quick, thorough = (audit(snapshot, PolicySpec(), b.NOW, limits=limits) for limits in BOTH)

    assert quick.to_wire() == thorough.to_wire()
    assert [f.victim.name for f in quick.findings if f.fixes and "stop one pod" in f.fixes[0].summary][:2] == ["a", "b"]
