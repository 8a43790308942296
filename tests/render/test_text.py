"""These tests check the text output of an audit and of an explanation."""

import re

import pytest

from schedaudit.api.explanation import ExplainResult, Explanation, NodeReason, Preemption
from schedaudit.api.findings import CheckResult, FewestNodes, Skipped, Waived
from schedaudit.render.explanation import explanation_text
from schedaudit.render.phrases import closing_lines, shortage
from schedaudit.render.terminal import Screen
from schedaudit.render.text import audit_text
from tests.render.helpers import COMMAND, TERM, culprit, finding, fix, hostile_result, ref, result


def test_a_finding_shows_its_culprits_nodes_and_fixes():
    assert audit_text(result(finding(fixes=[fix(managed_by="Helm"), fix("Narrow the selector")])), Screen()) == (
        f"""\
Blocking  Deployment default/user-service  repelled-label  deploy/user service.yaml:3
  Is 2 pods short now.
  gateway and billing repel app=platform-core, which user-service carries

  Culprits
    Deployment default/gateway repels app=platform-core per node (blocks 3 nodes)
    Deployment default/billing repels app=platform-core per node (blocks 3 nodes)
      each at {TERM}
  Nodes
    6  repelled (a, b, c, d and 2 more)
    2  Insufficient cpu (f and g)
       needs 1500m, 1 left
  Scheduler: 0/8 nodes are available: 2 Insufficient cpu.

  Fix 1: Drop the label app
    Trade-off: its pods may share a node with gateway
    Managed by Helm: a live patch will be reverted, so change the source.
    In the source of Deployment default/user-service:
      spec:
        template:
          metadata:
            labels:
              app: null
    Or on the cluster:
      {COMMAND}

  Fix 2: Narrow the selector
  --verbose shows the patches of every fix.

Findings: 1 Blocking.
schedaudit judged 4 of 4 workloads on 8 nodes.
"""
    )


def test_a_narrow_terminal_wraps_prose_but_never_a_command():
    lines = audit_text(result(finding()), Screen(width=50)).splitlines()
    assert f"      {COMMAND}" in lines
    assert "  gateway and billing repel app=platform-core," in lines


def test_a_command_in_a_sentence_is_not_wrapped_either():
    command = "kubectl delete pods --selector=name=gateway --field-selector=spec.nodeName="
    text = audit_text(result(finding(advice=[f"This saves the wait: {command}"])), Screen(width=50))
    assert f"  Advice: This saves the wait: {command}" in text.splitlines()


def test_patches_that_fix_two_victims_are_printed_once():
    text = audit_text(result(finding("a"), finding("b")), Screen())
    assert text.count(COMMAND) == 1
    assert "The patches are the same as in fix 1 of Deployment default/a, above." in text


def test_a_shared_cause_is_printed_once_with_all_its_victims():
    text = audit_text(result(*(finding(f"victim-{n}") for n in range(500))), Screen())
    assert text.count("Culprits") == 1
    assert "The same cause has 499 more victims" in text
    assert text.count("for the first victim alone") == 1
    assert set(re.findall(r"victim-(\d+)", text)) == {str(n) for n in range(500)}


@pytest.mark.parametrize(("verbose", "in_full"), [(False, 20), (True, 30)])
def test_victims_of_their_own_rules_are_separate_causes(verbose, in_full):
    findings = [finding(f"v{n}", culprits=[culprit(f"v{n}")]) for n in range(30)]
    text = audit_text(result(*findings), Screen(), verbose=verbose)
    assert (text.count("Blocking  Deployment"), text.count("Culprits")) == (30, in_full)


def test_a_finding_without_a_verified_fix_says_so():
    assert "No fix was verified." in audit_text(result(finding(fixes=[])), Screen())


@pytest.mark.parametrize(
    ("fields", "phrase"),
    [
        ({"certain": False}, "Is 2 pods short now (not certain)"),
        (
            {"verdict": "Latent", "triggers": ["restart", "rollout"]},
            "Would be 2 pods short on a restart, and short too on a rollout",
        ),
        (
            {"verdict": "Latent", "triggers": ["rollout", "drain"], "occasion": "it is rolled out"},
            "Would be 2 pods short when it is rolled out, and short too on a drain",
        ),
        (
            {
                "verdict": "Latent",
                "triggers": ["drain"],
                "certain": False,
                "missing_pods": 1,
                "occasion": "a is drained",
            },
            "May be 1 pod short when a is drained",
        ),
    ],
)
def test_the_shortage_states_its_trigger_and_certainty(fields, phrase):
    assert shortage(finding(**fields)) == phrase


@pytest.mark.parametrize(
    ("outcome", "summary"),
    [
        (result(), "No findings."),
        (result(warnings=["no PersistentVolumeClaims"]), "No findings in what could be judged."),
        (result(judged=3, skipped=[Skipped(subject=ref("a"), reason="r")]), "No findings in what could be judged."),
        (result(judged=0), "Nothing could be judged."),
        (result(finding(waived=Waived(reason="known")), finding(verdict="Latent")), "Findings: 1 Latent, 1 waived."),
        (CheckResult(), "The change adds no finding."),
    ],
)
def test_no_findings_is_unqualified_only_if_everything_was_judged(outcome, summary):
    assert closing_lines(outcome)[0] == summary


def test_a_check_lists_resolved_findings_and_the_fewest_nodes():
    text = audit_text(CheckResult(mended=[finding()], fewest_nodes=FewestNodes(to_run=3, to_roll_out=4)), Screen())
    assert "Resolved  Deployment default/user-service  repelled-label, was Blocking" in text
    assert "Fewest nodes to run: 3; to roll out: 4." in text


@pytest.mark.parametrize("color", [False, True])
def test_control_characters_in_users_text_are_escaped(color):
    text = audit_text(hostile_result(), Screen(color=color), verbose=True)
    uncolored = re.sub(r"\x1b\[[\d;]+m", "", text)
    assert (text != uncolored) == color
    assert all(character.isprintable() or character == "\n" for character in uncolored)
    assert r"[red]\x1b[2J\u202e</script>" in text


def test_an_explanation_gives_every_reason_the_scores_and_the_tie():
    reasons = [
        NodeReason(plugin="A", reason="tainted", details=["gpu:NoSchedule"]),
        NodeReason(plugin="B", reason="full"),
    ]
    explanation = Explanation(
        subject=ref("web"),
        feasible_nodes=["a", "b", "c"],
        scores={"a": {"Fit": 5, "Image": 0}, "b": {"Fit": 90, "Image": 0}, "c": {"Fit": 90, "Image": 0}},
        chosen_node="b",
        tied_nodes=["b", "c"],
        reasons={"d": reasons, "e": reasons},
    )
    twin = explanation.model_copy(update={"subject": ref("twin")})
    assert explanation_text(ExplainResult(explanations=[explanation, twin]), Screen()) == (
        """\
Deployment default/web  fits 3 of 5 nodes

  Every reason, node by node
    d and e
      tainted
        gpu:NoSchedule
      full

  Nodes that fit, by weighted score
    Node  Total  Fit
    b        90   90
    c        90   90
    a         5    5
  Chosen: b, by name, from a tie of 2; the real scheduler picks one at random
  The same applies to: Deployment default/twin
"""
    )


def test_an_explanation_says_whom_preemption_would_evict():
    preemption = Preemption(node="a", evicted=[ref("low")], budget_violations=1)
    text = explanation_text(
        ExplainResult(explanations=[Explanation(subject=ref("w"), preemption=preemption)]), Screen()
    )
    assert "would evict Deployment default/low from a, with 1 eviction against a PodDisruptionBudget" in text
