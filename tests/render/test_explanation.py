"""These tests check the text output of `explain`."""

import pytest

import schedaudit
from schedaudit.api.explanation import ExplainResult, Explanation, NodeReason, Preemption
from schedaudit.api.findings import Fix
from schedaudit.render.explanation import explanation_text
from schedaudit.render.terminal import Screen
from tests import builders as b
from tests.render.helpers import UNCORDON, ref, victim_of_cordon

NO_PORTS = "0/1 nodes are available: 1 node(s) didn't have free ports for the requested pod ports."


def refused(message, **spec):
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    return b.changed(b.pod("web", **spec), status={"conditions": [condition]})


def explained(*objects, subject=None, verbose=False):
    return explanation_text(schedaudit.explain(b.snapshot_of(objects), subject), Screen(), verbose=verbose)


@pytest.mark.parametrize(
    ("fix", "lines"),
    [
        (UNCORDON, ["  Fix 1: Uncordon c1 and c2", "    Run:", "      kubectl uncordon c1 c2"]),
        (Fix(summary="Lower it", patches=[], last_resort=True), ["  Fix 1 (last resort): Lower it"]),
    ],
)
def test_the_answer_comes_first(fix, lines):
    finding = victim_of_cordon("web", fixes=[fix])
    explanation = Explanation(subject=ref("web"), finding=finding, nodes=finding.nodes)
    printed = explanation_text(ExplainResult(explanations=[explanation]), Screen()).splitlines()
    assert printed[: 3 + len(lines)] == [
        "Deployment default/web  fits no node",
        "  Root cause: c1 and c2 are cordoned, and web needs them",
        "  Blocking: Is 2 pods short now.",
        *lines,
    ]


@pytest.mark.parametrize("cpu", [1, 100])
def test_one_subject_fits_on_a_screen_however_much_the_nodes_differ(cpu):
    tainted = [b.node(f"t{n}", taints=[f"team-{n}:NoSchedule"]) for n in range(100)]
    cluster = tainted, [b.node(f"n{n}", cpu=2 + n % 50) for n in range(100)], b.deployment("web", cpu=cpu)
    assert len(explained(*cluster, subject="deploy/web").splitlines()) <= 30
    assert "team-99" in explained(*cluster, subject="deploy/web", verbose=True)


def test_a_recorded_refusal_is_shown_when_the_model_finds_a_node():
    assert explained(b.nodes(1), refused(NO_PORTS)).splitlines()[:3] == [
        "Pod default/web  was refused by kube-scheduler, but in the model it fits 1 of 1 node",
        f"  kube-scheduler reported: {NO_PORTS}",
        "  The model disagrees: it finds a node. "
        "The cluster may have changed since, or the snapshot or the model may lack something.",
    ]


def test_a_disagreement_names_the_reasons_that_differ():
    text = explained(b.nodes(1), refused(NO_PORTS, cpu=100))
    assert """it does not find "node(s) didn't have free ports""" in text
    assert 'and it finds "Insufficient cpu"' in text


@pytest.mark.parametrize("verbose", [False, True])
def test_without_nodes_only_the_recorded_message_is_shown(verbose):
    text = explained(refused(NO_PORTS), verbose=verbose)
    assert text.startswith(
        f"Pod default/web  cannot be judged without nodes\n  kube-scheduler reported: {NO_PORTS}\n\n"
    )


def test_a_modelled_message_is_labelled_as_the_models():
    text = explained(b.nodes(1), b.deployment("web", cpu=100), subject="deploy/web")
    assert ("The model predicts: 0/1 nodes" in text, "kube-scheduler reported" in text) == (True, False)


def test_the_recorded_message_of_a_pod_that_cannot_be_modelled_is_shown():
    text = explained(b.nodes(1), refused("the pod group is not ready", schedulerName="volcano"))
    assert text.startswith("Pod default/web\n  Its scheduler reported: the pod group is not ready\n")


def test_a_gated_pod_names_its_gates():
    text = explained(b.nodes(1), b.deployment("web", schedulingGates=[{"name": "queue"}]), subject="deploy/web")
    assert text == "Deployment default/web  waits for its scheduling gates: queue\n"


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
    assert explanation_text(ExplainResult(explanations=[explanation, twin]), Screen(), verbose=True) == (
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
