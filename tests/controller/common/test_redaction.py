"""With `hideOtherNamespaces`, no string of one namespace may reach another's reports, events or admission warnings.

Every name and label of the namespace qqshop contains "qq", and every one of zzbank contains "zz".
"""

import json
import random
import re
from datetime import timedelta
from functools import cache

import pytest

from schedaudit.api.findings import Finding, RejectedFix
from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.node import ZONE
from schedaudit.cluster.podspec import REQUIRED
from schedaudit.controller.common.audit_summary import summarise
from schedaudit.controller.common.messages import Policy
from schedaudit.controller.common.redaction import FIX_WITHHELD, NO_DETAILS, redacted
from schedaudit.controller.publish.events import events_for
from schedaudit.controller.publish.notification_state import NotificationState
from schedaudit.controller.webhook.evaluate import check_change
from schedaudit.controller.webhook.response import Response
from schedaudit.engine.audit import audit
from schedaudit.engine.evaluation.coverage_warnings import CROWDED, TIES_CUT
from schedaudit.engine.incremental.cache import AuditCache
from schedaudit.engine.incremental_audit import IncrementalAudit
from schedaudit.rules import RULES
from tests.builders import (
    NOW,
    bound_claim,
    changed,
    daemon_set,
    decoded,
    deployment,
    flat,
    hpa,
    node,
    nodes,
    pod,
    priority_class,
    requirement,
    resource,
    running,
    snapshot_of,
    spread,
    term,
    toleration,
)
from tests.controller.worker.auditing import step
from tests.device_builders import GPU_CLASS, OWN_GPU, gpu_claim, gpu_template, gpus, holding_gpus
from tests.engine.helpers import ALL_TRIGGERS
from tests.simulation.random_cluster import random_cluster
from tests.stuck_builders import DRIVER, csi_node, node_plugin, terminating, unready_node, unstarted, webhook, with_pod

SHOP, BANK = "qqshop", "zzbank"
FORBIDDEN = {SHOP: "zz", BANK: "qq"}
NAMESPACES = [resource("Namespace", name, labels={f"{name}-team": name}) for name in (SHOP, BANK)]
ANYWHERE = {"namespaceSelector": {}}
CORE = {"tier": "core"}


def web(replicas=1, **fields):
    return deployment("qqweb", replicas, namespace=SHOP, **fields)


def vault(*places, name="zzvault", **fields):
    return running(deployment(name, len(places), namespace=BANK, **{"recreate": True} | fields), *places)


def core_but_not_own_pods():
    selector = {"matchLabels": CORE, "matchExpressions": [requirement("zzkey", "zzvalue", operator="NotIn")]}
    return term(CORE, namespaces=[SHOP]) | {"labelSelector": selector}


DISK = {"volumes": [{"name": "disk", "gcePersistentDisk": {"pdName": "disk"}}]}
RESERVED = [toleration("reserved")]
HIGH = priority_class("high", 100)
CLUSTERS = {
    "repelled": ("repelled-label", [nodes(1), vault("n1", repels=[core_but_not_own_pods()]), web(labels=CORE)]),
    "repelled from both namespaces": (
        "repelled-label",
        [
            nodes(2),
            vault("n1", repels=[core_but_not_own_pods()]),
            running(deployment("qqcart", namespace=SHOP, recreate=True, repels=[term(CORE)]), "n2"),
            web(labels=CORE),
        ],
    ),
    "repelled by more than ten": (
        "repelled-label",
        [
            nodes(12),
            [vault(f"n{n}", name=f"zzvault{n}", repels=[core_but_not_own_pods()]) for n in range(1, 13)],
            web(labels=CORE),
        ],
    ),
    "potentially repelled": (
        "repelled-label",
        [nodes(4), vault("n1", repels=[core_but_not_own_pods()]), running(web(labels=CORE), "n2")],
    ),
    "avoids": ("repelled-label", [nodes(1), vault("n1"), web(repels=[term("zzvault", namespaces=[BANK])])]),
    "avoids by namespace label": (
        "repelled-label",
        [
            nodes(1),
            vault("n1"),
            web(repels=[term("zzvault", namespaceSelector={"matchLabels": {"zzbank-team": BANK}})]),
        ],
    ),
    "repels itself in both namespaces": (
        "self-repulsion",
        [nodes(2), web(3, repels=[term("qqweb", namespaces=[SHOP, BANK])])],
    ),
    "selects nothing": ("selector-matches-nothing", [nodes(2), web(repels=[term("zzgone", namespaces=[BANK])])]),
    "affinity to a full node": (
        "partner-out-of-reach",
        [nodes(2), vault("n1", cpu=4), web(cpu=1, seeks=[term("zzvault", namespaces=[BANK])])],
    ),
    "affinity that omits the namespace": ("no-partner", [nodes(1), vault("n1", labels=CORE), web(seeks=[term(CORE)])]),
    "affinity to a Pending pod": (
        "no-partner",
        [nodes(1), vault(None, cpu=9), web(seeks=[term("zzvault", **ANYWHERE)])],
    ),
    "circular affinity": (
        "circular-affinity",
        [nodes(1), vault(None, seeks=[term("qqweb", **ANYWHERE)]), web(seeks=[term("zzvault", **ANYWHERE)])],
    ),
    "contradictory affinity": (
        "contradictory-affinity",
        [
            nodes(2),
            vault("n1", repels=[core_but_not_own_pods()]),
            web(labels=CORE, seeks=[term("zzvault", **ANYWHERE)]),
        ],
    ),
    "host port": ("host-port-clash", [nodes(1), vault("n1", host_port=80), web(host_port=80)]),
    "host port of a bare pod": (
        "host-port-clash",
        [nodes(1), pod("zzpod", "n1", namespace=BANK, host_port=80), daemon_set("qqlog", namespace=SHOP, host_port=80)],
    ),
    "nodeName": ("node-name", [nodes(1), vault("n1", host_port=80), web(host_port=80, nodeName="n1")]),
    "capacity": ("room-reserved", [nodes(1), vault("n1", limits={"cpu": 4}), web(cpu=1)]),
    "fragmentation": ("fragmentation", [nodes(4), vault("n1", "n2", "n3", "n4", cpu=3), web(cpu=2)]),
    "pod limit": ("pod-slots", [nodes(1, pods=1), vault("n1"), web()]),
    "preempted by a scale-up": (
        "preempted",
        [
            nodes(1),
            HIGH,
            running(web(cpu=2, recreate=True), "n1"),
            vault("n1", cpu=2, priorityClassName="high", priority=100),
            hpa("zzvault", 2, namespace=BANK),
        ],
    ),
    "preempted by a rollout": (
        "preempted",
        [
            node("n1"),
            node("n2", taints=["reserved:NoSchedule"]),
            HIGH,
            running(web(cpu=3, recreate=True), "n1"),
            vault("n2", cpu=3, priorityClassName="high", priority=100, recreate=False, tolerations=RESERVED),
        ],
    ),
    "spread over a full zone": (
        "room-reserved",
        [
            node("n1", zone="a"),
            node("n2", zone="b"),
            vault("n2", repels=[core_but_not_own_pods()], cpu=4),
            web(3, cpu="100m", spreads=[spread("qqweb")]),
        ],
    ),
    "cordon": (
        "no-node-in-service",
        [node("n1"), node("n2", cordoned=True), vault("n1", repels=[core_but_not_own_pods()]), web(labels=CORE)],
    ),
    "volume": (
        "repelled-label",
        [
            node("n1", zone="a"),
            node("n2", zone="b"),
            vault("n1", repels=[core_but_not_own_pods()]),
            bound_claim("qqdata", namespace=SHOP, within={ZONE: "a"}),
            web(labels=CORE, claims=["qqdata"]),
        ],
    ),
    "webhook": (
        "webhook-unavailable",
        [nodes(1), webhook("zzvault", BANK), running(deployment("zzvault", 0, namespace=BANK)), web()],
    ),
    "network plugin": (
        "bootstrap-deadlock",
        [
            unready_node("n1", 60, taints=["node.kubernetes.io/not-ready:NoSchedule"], status="False"),
            running(daemon_set("zzflannel", namespace=BANK)),
            web(),
        ],
    ),
    "CSI driver": (
        "csi-driver-missing",
        [
            [node("n1"), csi_node("n1", DRIVER), node("n2", taints=["reserved:NoSchedule"]), csi_node("n2")],
            running(changed(node_plugin(), metadata={"name": "zzdisks", "namespace": BANK}), "n1"),
            bound_claim("qqdata", namespace=SHOP),
            with_pod(running(web(claims=["qqdata"], tolerations=RESERVED), "n2"), "qqweb-v1-0", unstarted),
        ],
    ),
    "terminating pod": (
        "stuck-terminating",
        [
            nodes(1),
            terminating(30, "zzbank.example.com/hold")(pod("zzpod", "n1", namespace=BANK, host_port=80)),
            running(web(host_port=80, recreate=True), None),
        ],
    ),
    "device": (
        "devices-in-use",
        [
            [nodes(1), GPU_CLASS, gpus("n1"), gpu_template(namespace=SHOP), gpu_template(namespace=BANK)],
            holding_gpus(vault("n1", **OWN_GPU)),
            web(**OWN_GPU),
        ],
    ),
    "device of a claim without a pod": (
        "devices-in-use",
        [
            nodes(1),
            GPU_CLASS,
            gpus("n1"),
            gpu_template(namespace=SHOP),
            gpu_claim("zzgpu", BANK, on="n1"),
            web(**OWN_GPU),
        ],
    ),
    "inline disk": ("exclusive-volume", [nodes(1), vault("n1", **DISK), web(**DISK)]),
}


def split_random_cluster(seed):
    """Deal a random cluster's workloads over both namespaces, and let most affinity terms cross between them."""
    text = re.sub(
        r"\bw(\d)", lambda found: ("qqw", "zzw")[int(found[1]) % 2] + found[1], json.dumps(random_cluster(seed))
    )
    objects = json.loads(text)
    for obj in objects:
        if obj["kind"] in ("Node", "PriorityClass"):
            continue
        name = obj["metadata"]["name"]
        own, other = (BANK, SHOP) if name.startswith("zz") else (SHOP, BANK)
        obj["metadata"]["namespace"] = own
        spec = obj["spec"].get("template", obj)["spec"]
        # A workload and its pods must get the same terms, so the choice depends only on the workload's name.
        reach = random.Random(f"{seed}{name[:4]}").choice([ANYWHERE, {"namespaces": [own, other]}, {}])
        for part in ("podAffinity", "podAntiAffinity"):
            for each in spec.get("affinity", {}).get(part, {}).get(REQUIRED, ()):
                each |= reach
                each["labelSelector"].setdefault("matchExpressions", []).append(requirement(own, own, operator="NotIn"))
    return objects


def policy_spec(hide):
    return PolicySpec(hide_other_namespaces=hide, triggers=ALL_TRIGGERS, rules={"potential": ["*"]})


def published(objects, hide):
    """Yield the channel, namespace and text of everything that the operator would show to a tenant."""
    snapshot, spec = snapshot_of(NAMESPACES, objects), policy_spec(hide)
    result = audit(snapshot, spec, NOW)
    is_deadlocked = objects is CLUSTERS["network plugin"][1]
    assert not result.failures
    warnings = [each for each in result.warnings if not each.endswith((CROWDED, TIES_CUT))]
    assert warnings == ["for over 15 minutes, n1 has been down or under a startup taint"] * is_deadlocked
    summary = summarise("default", spec, snapshot, result, NOW, frozenset())
    for victim, report in summary.drafts.items():
        yield "report", victim.namespace, report.content.decode()

    state, findings = NotificationState(), [Finding.model_validate_json(text) for text in summary.findings]
    state.track(findings, lambda _: False)
    for present in (findings, []):  # The second round announces them as resolved.
        state.advance(present, lambda _: False, summary.identities, NOW, timedelta(0))
    for notification in NotificationState.model_validate_json(state.model_dump_json()).pending:
        for current in (summary.tenant_findings, {}):  # A finding may have ended before its event is written.
            for event in events_for(notification, Policy("default", "uid", 1, spec), current):
                yield "event", event["metadata"]["namespace"], json.dumps(event)

    for workload in decoded([obj for obj in flat(objects) if obj["kind"] in ("Deployment", "DaemonSet")][-2:]):
        others = [o for o in flat(objects) if not o["metadata"]["name"].startswith(workload.name)]
        deny = spec.model_copy(update={"admission": spec.admission.model_copy(update={"mode": "Deny"})})
        [checked] = check_change(snapshot_of(NAMESPACES, others), None, workload, [deny])
        yield "admission", workload.namespace, repr(Response.of([("default", deny, checked)]))


def leaks(objects, hide):
    return [(channel, text) for channel, namespace, text in published(objects, hide) if FORBIDDEN[namespace] in text]


@cache
def leaking_channels(name):
    return {channel for channel, _ in leaks(CLUSTERS[name][1], hide=False)}


def findings_of(name, hide=True):
    rule, objects = CLUSTERS[name]
    result = audit(snapshot_of(NAMESPACES, objects), policy_spec(hide), NOW)
    return [finding for finding in result.findings if (finding.victim.namespace, finding.rule) == (SHOP, rule)]


@pytest.mark.parametrize("name", CLUSTERS)
def test_a_conflict_between_namespaces_leaks_only_without_hiding(name):
    assert findings_of(name)
    assert leaks(CLUSTERS[name][1], hide=True) == []
    assert "report" in leaking_channels(name)


def test_every_channel_leaks_without_hiding():
    assert leaking_channels("host port") == {"report", "event", "admission"}


@pytest.mark.parametrize("first_seed", range(0, 60, 10))
def test_random_clusters_leak_only_without_hiding(first_seed):
    clusters = [split_random_cluster(seed) for seed in range(first_seed, first_seed + 10)]
    assert [leak for objects in clusters for leak in leaks(objects, hide=True)] == []
    assert any(leaks(objects, hide=False) for objects in clusters)


@pytest.mark.parametrize("name", CLUSTERS)
def test_hiding_changes_nothing_for_administrators(name):
    assert [each.to_wire() for each in findings_of(name)] == [each.to_wire() for each in findings_of(name, hide=False)]


def test_a_tenant_keeps_its_own_names_labels_and_fixes():
    [shown] = map(redacted, findings_of("repelled from both namespaces"))
    assert shown.summary.startswith("qqcart and (hidden) repel tier=core, which qqweb carries")
    assert [(each.kind, each.name) for each in shown.culprits] == [("Deployment", "qqcart"), ("Deployment", "(hidden)")]
    assert [(fix.summary, fix.gives_up) for fix in shown.fixes] == [
        ("Change qqweb's label tier=core to tier=qqweb", "qqcart and (hidden) no longer keep away from qqweb.")
    ]
    assert shown.advice[-1] == FIX_WITHHELD


def test_a_finding_within_one_namespace_is_shown_whole():
    snapshot = snapshot_of(nodes(2), running(web(2, repels=[term("qqweb")]), "n1", "n2"))
    [finding] = audit(snapshot, policy_spec(hide=True), NOW).findings
    assert finding.fixes and redacted(finding).to_wire() == finding.to_wire()


def test_a_tenant_sees_which_fixes_are_last_resorts_but_no_rejected_fix():
    [finding] = audit(snapshot_of(nodes(2), web(3, repels=[term("qqweb")])), policy_spec(hide=True), NOW).findings
    finding.rejected_fixes = [RejectedFix(summary="Add a toleration", reason="it would leave zzbank/zzvault short")]
    shown = redacted(finding)
    assert (shown.fixes[-1].last_resort, shown.rejected_fixes) == (True, [])


def test_a_tenant_is_not_told_that_another_namespace_has_the_label():
    [finding] = findings_of("affinity that omits the namespace")
    assert "zzbank/zzvault carries" in finding.summary
    assert redacted(finding).summary.endswith("there is none in the namespaces that the term covers")


def test_the_subject_of_a_trigger_is_hidden():
    [finding] = findings_of("preempted by a rollout")
    assert "zzbank/zzvault" in finding.occasion and "(hidden)" in redacted(finding).occasion


@pytest.mark.parametrize("name", CLUSTERS)
def test_a_stored_finding_loses_all_its_text(name):
    for finding in findings_of(name, hide=False):
        shown = redacted(Finding.model_validate(finding.to_wire()))
        assert (shown.id, shown.summary, len(shown.culprits)) == (finding.id, NO_DETAILS, len(finding.culprits))
        assert "zz" not in shown.model_dump_json() and redacted(shown) == shown


def test_an_incremental_audit_keeps_the_tenants_text_beside_a_policy_that_does_not_hide():
    snapshot, cached = snapshot_of(NAMESPACES, CLUSTERS["repelled"][1]), AuditCache()
    spec = PolicySpec(hide_other_namespaces=True)
    incremental = IncrementalAudit(spec, cached)
    first = step(incremental, snapshot, NOW, share=None)
    audit(snapshot, PolicySpec(), NOW, cache=cached)
    later = step(incremental, snapshot, NOW, share=0)
    assert list(map(redacted, later.findings)) == list(map(redacted, first.findings))
    assert redacted(later.findings[0]).fixes


def test_admission_does_not_quote_the_error_of_a_failed_rule(monkeypatch):
    def fail(*_):
        raise KeyError("zzvault")

    monkeypatch.setattr(RULES["host-port-clash"], "summary", fail)
    snapshot, [change] = snapshot_of(nodes(1), vault("n1", host_port=80)), decoded(web(host_port=80))
    shown, hidden = check_change(snapshot, None, change, [policy_spec(hide=False), policy_spec(hide=True)])
    assert "zzvault" in shown.skipped[0].reason and hidden.skipped[0].reason == "a rule failed"
