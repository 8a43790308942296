"""Above 100 nodes, arithmetic moves most pods of a drained node or a lost zone. The exact mode simulates them all."""

import dataclasses
import re

import pytest

from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.meta import Ref
from schedaudit.engine.audit import audit
from schedaudit.limits import Limits
from tests import builders as b

EXACT = dataclasses.replace(Limits.exact(), use_upper_bound=True, use_arithmetic=True)
ARITHMETIC = Limits(drain_work=0, zone_loss_work=0)
NODES = b.nodes(102, zones="abc")


def three_replicas_each(cpu, **fields):
    """Each Deployment has one pod in each zone, and each node has one pod."""
    return [
        b.running(b.deployment(f"app-{n}", 3, cpu=cpu, **fields), *(f"n{3 * n + k}" for k in (1, 2, 3)))
        for n in range(34)
    ]


def latent(cluster, trigger, limits):
    return [f for f in b.audit_of(cluster, triggers=[trigger], limits=limits).findings if f.verdict == "Latent"]


@pytest.mark.parametrize("trigger", ["drain", "zone-loss"])
@pytest.mark.parametrize(("cpu", "victims"), [("2", 0), ("2001m", 34)])
@pytest.mark.parametrize("limits", [Limits(), ARITHMETIC], ids=["usual", "arithmetic"])
def test_arithmetic_finds_the_victims_that_the_exact_mode_finds(trigger, cpu, victims, limits):
    cluster = NODES, three_replicas_each(cpu)
    quick, exact = ({(f.victim.name, f.certain) for f in latent(cluster, trigger, each)} for each in (limits, EXACT))
    assert (quick, len(quick)) == (exact, victims)


@pytest.mark.parametrize("limits", [Limits(), ARITHMETIC], ids=["usual", "arithmetic"])
def test_the_victims_of_a_lost_zone_share_one_cause_which_says_how_much_is_missing(limits):
    findings = latent((NODES, three_replicas_each("3500m")), "zone-loss", limits)
    assert (len(findings), len({f.cause_id for f in findings})) == (34, 1)
    advice = "Add 85 cpu or more in other zones: the pods of the zone a need 119, and 34 are left."
    assert all(advice in f.advice for f in findings)


@pytest.mark.parametrize("limits", [Limits(), ARITHMETIC], ids=["usual", "arithmetic"])
def test_a_victim_that_is_preempted_after_the_loss_of_a_zone_is_told_the_whole_shortfall(limits):
    high = three_replicas_each("3450m", priorityClassName="high", priority=1000)[:17]
    cluster = NODES, b.priority_class("high", 1000), high, three_replicas_each("3450m")[17:]

    preempted = [f for f in latent(cluster, "zone-loss", limits) if f.rule == "preempted"]

    advice = {each for finding in preempted for each in finding.advice}
    assert advice == {"Add 80 cpu or more in other zones: the pods of the zone a need 117, and 37 are left."}


def test_no_workload_is_told_to_shrink_if_all_the_pods_of_a_lost_zone_lack_room():
    snapshot, last = b.snapshot_of(NODES, three_replicas_each("2900m")), Ref("Deployment", "default", "app-9", "apps")
    [finding] = audit(snapshot, PolicySpec(triggers=["zone-loss"]), b.NOW, [last]).findings
    assert (finding.fixes, finding.is_fix_search_cut) == ([], False)
    assert finding.advice == ["Add 24 cpu or more in other zones: the pods of the zone a need 99, and 75 are left."]


def test_a_workload_with_rules_keeps_its_own_cause_among_plain_ones():
    pinned = b.running(b.deployment("pinned", nodeSelector={"kubernetes.io/hostname": "n7"}), "n7")
    quick, exact = (latent((NODES, three_replicas_each("1"), pinned), "drain", each) for each in (Limits(), EXACT))
    assert [(f.victim.name, f.certain) for f in quick] == [("pinned", True)]
    assert [f.id for f in quick] == [f.id for f in exact]


@pytest.mark.parametrize("priority", [0, 1000])
@pytest.mark.parametrize(
    ("trigger", "rule"),
    [
        ("drain", {"spreads": [b.spread("cache")]}),
        ("zone-loss", {"spreads": [b.spread("cache")]}),
        ("zone-loss", {"seeks": [b.term("cache", "region")]}),
    ],
)
def test_a_rule_stops_counting_displaced_pods_whatever_their_priority(trigger, rule, priority):
    """Only n1, n2 and n3 can run the cache. Of those, n1 is the only node of the zone a and of the region `east`."""
    pool, others = b.nodes(3, zones="abc", labels={"pool": "cache"}), b.nodes(99, "m", zones="bc")
    east = [b.changed(node, metadata={"labels": {"region": "east"}}) for node in (pool[0], *others)]
    cache = b.deployment("cache", 12, cpu="250m", nodeSelector={"pool": "cache"})
    web = b.deployment("web", priorityClassName="web", priority=priority, preemptionPolicy="Never", **rule)
    workloads = b.running(cache, *["n1", "n2", "n3"] * 4), b.running(web, "n1")
    cluster = east, pool[1:], b.changed(b.priority_class("web", priority), preemptionPolicy="Never"), workloads

    modes = Limits(), ARITHMETIC, EXACT
    quick, unsimulated, exact = ({(f.victim.name, f.certain) for f in latent(cluster, trigger, each)} for each in modes)

    assert quick == unsimulated == exact
    assert list(dict(quick)) == ["web"]


@pytest.mark.parametrize(("size", "limits"), [(6, Limits()), (102, Limits()), (102, ARITHMETIC)])
@pytest.mark.parametrize(("cpu", "zones"), [("1500m", ["any of the zones a, b and c"]), ("1", [])])
def test_a_workload_that_moves_first_is_not_called_safe_in_a_zone_whose_pods_lack_room(size, limits, cpu, zones):
    places = ([f"n{(3 * n + each) % size + 1}" for each in range(3)] for n in range(size * 2 // 3))
    workloads = [b.running(b.deployment(f"s{n}", 3, cpu=cpu), *nodes) for n, nodes in enumerate(places)]
    snapshot, first = b.snapshot_of(b.nodes(size, zones="abc"), workloads), Ref("Deployment", "default", "s0", "apps")

    result = audit(snapshot, PolicySpec(triggers=["zone-loss"], suggest_fixes=False), b.NOW, [first], limits=limits)

    assert re.findall("if (.*) is lost, the other nodes lack room", " ".join(result.warnings)) == zones


def test_a_small_cluster_is_told_what_all_the_victims_of_a_lost_zone_lack_together():
    workloads = [
        b.running(b.deployment(f"s{n}", 3, cpu="1"), *[f"n{n % 3 * 3 + k}" for k in (1, 2, 3)]) for n in range(12)
    ]
    findings = latent((b.nodes(9, zones="abc"), workloads), "zone-loss", Limits())
    advice = "Add 12 cpu or more in other zones: the pods of the zone a need 12, and 0 are left."
    assert [f.advice for f in findings] == [[advice]] * 12
