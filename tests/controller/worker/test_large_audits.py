"""A large cluster is audited in full once, and incrementally afterwards."""

from dataclasses import replace

import pytest

from schedaudit.api.findings import FIX_SEARCH_RUNS
from schedaudit.api.policy import PolicySpec
from schedaudit.controller.common.messages import Policy
from schedaudit.controller.worker.policy_auditor import LARGE_CLUSTER_NODES, MAX_AUDIT_INTERVAL, PolicyAuditor
from schedaudit.engine.audit import audit
from schedaudit.engine.incremental.cache import AuditCache
from schedaudit.engine.incremental_audit import IncrementalAudit
from schedaudit.limits import DEFAULT_LIMITS, Limits
from tests.builders import NOW, decoded, deployment, nodes, running, snapshot_of, term
from tests.controller.worker.auditing import run, step

GUARDED = [
    running(deployment("guard", 1, repels=[term("web", "topology.kubernetes.io/zone")]), "n1"),
    deployment("web", 1),
]
GIANT = deployment("giant", 1, cpu="1000", namespace="other")
POLICY = Policy("default", "uid", 1, PolicySpec())


def started(snapshot, limits=DEFAULT_LIMITS):
    incremental = IncrementalAudit(POLICY.spec, AuditCache(), limits)
    return incremental, step(incremental, snapshot, NOW, share=None)


def test_a_step_finds_what_a_whole_audit_finds_with_the_same_fixes():
    snapshot = snapshot_of(nodes(3, zones="a"), GUARDED)
    incremental = started(snapshot)[0]
    changed = snapshot.apply(decoded(GIANT))

    stepped = step(incremental, changed, NOW, share=0)

    assert not incremental.was_whole
    assert {f.victim.name for f in stepped.findings if f.fixes} == {"guard", "web", "giant"}
    assert stepped == audit(changed, POLICY.spec, NOW)


def test_the_resync_finds_the_fixes_that_the_work_limit_cut_off(monkeypatch):
    snapshot = snapshot_of(nodes(3, zones="a"), GUARDED, GIANT)
    incremental = started(snapshot, Limits(search_work=0))[0]
    monkeypatch.setattr(incremental, "_limits", DEFAULT_LIMITS)

    steps = [step(incremental, snapshot, NOW, share=0.34) for _ in range(3)]

    assert [sum(bool(f.fixes) for f in each.findings) for each in steps] == [2, 3, 3]
    assert (incremental.stale, steps[-1]) == (0, audit(snapshot, POLICY.spec, NOW))


@pytest.mark.parametrize(("size", "is_whole"), [(3, True), (LARGE_CLUSTER_NODES, False)])
def test_audits_return_to_the_longest_interval_after_a_change(size, is_whole):
    auditor, snapshot = PolicyAuditor(POLICY), snapshot_of(nodes(size))
    run(auditor, POLICY, snapshot, NOW)
    assert auditor.due == NOW + MAX_AUDIT_INTERVAL
    changed, now = snapshot.apply(decoded(GIANT)), NOW
    assert [victim.name for victim in run(auditor, POLICY, changed, now).drafts] == ["giant"]
    assert (auditor.was_whole, auditor.due == now + MAX_AUDIT_INTERVAL) == (is_whole, is_whole)
    for _ in range(25):
        now = auditor.due
        run(auditor, POLICY, changed, now)
    assert auditor.due == now + MAX_AUDIT_INTERVAL


def test_one_policy_does_not_force_a_full_audit_of_another():
    policies = {
        PolicyAuditor(POLICY): POLICY,
        PolicyAuditor(POLICY): replace(POLICY, spec=PolicySpec(triggers=["now"])),
    }
    snapshot = snapshot_of(nodes(LARGE_CLUSTER_NODES))
    for state in (snapshot, snapshot.apply(decoded(GIANT))):
        for auditor, policy in policies.items():
            run(auditor, policy, state, NOW)
    assert [auditor.was_whole for auditor in policies] == [False, False]


def test_a_standby_that_takes_over_searches_for_fixes_at_once():
    auditor, snapshot = PolicyAuditor(POLICY), snapshot_of(nodes(LARGE_CLUSTER_NODES), GIANT)
    summaries = [
        run(auditor, replace(POLICY, spec=PolicySpec(suggest_fixes=leads)), snapshot, NOW) for leads in (False, True)
    ]
    assert [b'"patches"' in summary.findings[0] for summary in summaries] == [False, True]


HOG = running(deployment("hog", 2, cpu="3"), "n1", "n2")
OUTDATING = {
    "a competitor for the capacity that the fix frees": (
        [nodes(2), HOG],
        running(deployment("competitor", 2, cpu="2", namespace="other"), None, None),
    ),
    "an edit of the amount that the fix changes": ([nodes(2), deployment("hog", cpu="6")], deployment("hog", cpu="7")),
}


@pytest.mark.parametrize(("cluster", "change"), OUTDATING.values(), ids=OUTDATING)
def test_a_fix_is_renewed_at_once_after(cluster, change):
    def fixes(result):
        return next(finding.fixes for finding in result.findings if finding.victim.name == "hog")

    snapshot = snapshot_of(cluster)
    incremental, first = started(snapshot)
    changed = snapshot.apply(decoded(change))

    stepped = step(incremental, changed, NOW, share=0)

    assert fixes(first) != fixes(stepped) == fixes(audit(changed, POLICY.spec, NOW))


def test_verdicts_are_there_before_the_fixes_and_earlier_fixes_stay_meanwhile():
    snapshot = snapshot_of(nodes(3, zones="a"), GUARDED)
    incremental, first = started(snapshot)
    changed = snapshot.apply(decoded(GIANT))

    incremental.judge(changed, NOW, share=None)
    assert not incremental.search_fixes(work=1)
    early = {f.victim.name: f for f in incremental.result().findings}

    assert (early["giant"].rule, early["giant"].certain) == ("request-too-large", True)
    assert (early["giant"].fixes, early["giant"].advice[-1]) == ([], FIX_SEARCH_RUNS)
    assert [early[f.victim.name].fixes for f in first.findings] == [f.fixes for f in first.findings]
    while not incremental.search_fixes(work=2000):
        pass
    assert incremental.result() == audit(changed, POLICY.spec, NOW)
