"""Every rule has a case that fires and a look-alike that does not."""

import pytest

from schedaudit.cluster.annotations import HELM_HOOK
from schedaudit.rules import PRECEDENCE, RULES
from schedaudit.rules.base import Rule
from tests.builders import deployment, nodes, running, term
from tests.engine.helpers import DoesNotFire, Fires, audited
from tests.rules.cases import admission, capacity, devices, pod_to_node, pod_to_pod, scenarios, static_findings, stuck
from tests.scenario.helpers import played

CASES = [
    case
    for module in (pod_to_pod, pod_to_node, capacity, static_findings, admission, stuck, devices)
    for case in module.CASES
]
FIRING = [case for case in CASES if isinstance(case, Fires)]
NOT_FIRING = [case for case in CASES if isinstance(case, DoesNotFire)]


def test_exactly_the_rules_that_can_explain_a_shortage_have_a_precedence():
    explaining = [name for name, rule in RULES.items() if rule.causes or type(rule).explains is not Rule.explains]
    assert explaining == list(PRECEDENCE)


@pytest.mark.parametrize("case", FIRING, ids=lambda case: case.rule)
def test_a_rule_fires(case):
    result = audited(case.objects, **case.policy)
    own = [finding for finding in result.findings if finding.victim.name == "web"]
    found = [finding for finding in own if finding.rule == case.rule]
    assert found, [(finding.rule, finding.summary) for finding in own]
    finding = found[0]
    triggers = f" on {', '.join(finding.triggers)}{'' if finding.certain else '?'}" if finding.triggers else ""
    culprits = [(culprit.name, culprit.field) for culprit in finding.culprits]
    assert (f"{finding.verdict}{triggers}", finding.summary, culprits) == (
        case.expected,
        case.summary,
        list(case.culprits.items()) if isinstance(case.culprits, dict) else case.culprits,
    )
    assert [other.rule for other in own if other.verdict != "Potential" and other is not finding] == []
    lacking = finding.refused_evictions if case.rule == "budget-blocks-drain" else finding.missing_pods
    assert lacking > 0 or finding.verdict == "Potential"


@pytest.mark.parametrize("case", [case for case in FIRING if case.expected != "Potential"], ids=lambda case: case.rule)
def test_a_refused_pod_is_accounted_for_on_every_node(case):
    result = audited(case.objects, **case.policy)
    (finding,) = (f for f in result.findings if (f.victim.name, f.rule) == ("web", case.rule))
    is_diagnosed = case.rule in PRECEDENCE or type(RULES[case.rule]).names_root_cause is not Rule.names_root_cause
    if (
        finding.refusal or not is_diagnosed or finding.culprits[0].label == HELM_HOOK
    ):  # Then no node has refused the pod.
        assert finding.nodes == []
    else:
        assert sum(group.count for group in finding.nodes) == result.nodes
        assert all(group.reason and group.count for group in finding.nodes)


@pytest.mark.parametrize("case", NOT_FIRING, ids=lambda case: f"{case.rule}: {case.why}")
def test_a_rule_does_not_fire_on_a_look_alike(case):
    result = audited(case.objects, **case.policy)
    assert result.judged == result.workloads > 0, result.skipped
    raised = {f.rule: f.summary for f in result.findings if f.rule == case.rule or f.verdict != "Potential"}
    assert list(raised) == ([case.but] if case.but else []), raised


@pytest.mark.parametrize(("spare_nodes", "verdict"), [(0, "Blocking"), (2, "Potential")])
@pytest.mark.parametrize("own_terms", [[], [term({"tier": "core"})]])
def test_the_ten_culprits_that_take_most_nodes_are_named(spare_nodes, verdict, own_terms):
    repelling = {"repels": [term({"tier": "core"})], "recreate": True}
    small = [running(deployment(f"small-{number}", **repelling), f"n{number}") for number in range(1, 14)]
    wide = running(deployment("wide", 2, **repelling), "n14", "n15")
    web = deployment("web", labels={"tier": "core"}, repels=own_terms)
    result = audited(nodes(15 + spare_nodes), small, wide, web, triggers=[])
    (finding,) = (finding for finding in result.findings if finding.victim.name == "web")
    assert (finding.verdict, len(finding.culprits), finding.more_culprits) == (verdict, 10, 4)
    assert finding.summary.startswith("wide, small-1, small-10 and 11 more repel tier=core")


def test_every_rule_has_a_firing_case_and_a_look_alike():
    assert {case.rule for case in FIRING} == {case.rule for case in NOT_FIRING} == RULES.keys() - scenarios.CASES.keys()


@pytest.mark.parametrize("rule", scenarios.CASES)
def test_a_scenarios_rule_fires_and_spares_a_look_alike(rule):
    objects, step, summary, look_alike = scenarios.CASES[rule]
    assert [(finding.rule, finding.summary) for finding in played(objects, step).findings] == [(rule, summary)]
    assert played(objects, look_alike).findings == []


@pytest.mark.parametrize("rule", RULES.values(), ids=list(RULES))
def test_every_rule_has_its_page(rule):
    assert all(text.endswith(".") for text in (rule.description, rule.impact, rule.example, rule.remediation))
    assert rule.title[0].isupper()
