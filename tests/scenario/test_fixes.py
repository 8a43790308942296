"""A scenario's fixes change its plan or a workload, and the scenario completes with each."""

import jsonpatch
import pytest

from schedaudit.cluster.annotations import DO_NOT_DISRUPT
from tests.builders import budget, deployment, nodes, running, stateful_set
from tests.scenario.helpers import annotated, fail, in_place, one_per_node, played, protected, remove, replace, victims
from tests.scenario.test_outcomes import BY_ORDER, LARGER, SSD, TAINT, guarded, web

CASES = {
    "surge": (
        [nodes(1), guarded("n1", "n1")],
        [in_place()],
        ["Set maxSurge to 1 and maxUnavailable to 0", "First add 1 node like n1"],
    ),
    "order": (
        BY_ORDER,
        [in_place(changes=LARGER)],
        ["Set maxSurge to 1 and maxUnavailable to 0", "Drain the nodes in this order: n1 and n2"],
    ),
    "label": (
        [nodes(2, labels=SSD), web("n1", nodeSelector=SSD)],
        [replace(changes={"labels": {"disk": None, "image": "new"}})],
        ["Give the new nodes the same label disk as the old ones"],
    ),
    "size": (
        [nodes(2), web("n1", cpu=3)],
        [replace(changes={"allocatable": {"cpu": "2"}})],
        ["Give the new nodes the same cpu as the old ones"],
    ),
    "taint": (
        [nodes(2), web("n1")],
        [replace(changes=TAINT)],
        ["Give the new nodes the same taints as the old ones", "Let web tolerate dedicated=x:NoSchedule"],
    ),
    "nodes": ([nodes(3), one_per_node("n1", "n2", "n3")], [remove("n3")], ["First add 1 node like n1"]),
    "failed node": (
        [nodes(2), running(stateful_set("web"), "n1")],
        [fail("n1")],
        ["Delete the failed nodes once they are known to be powered off"],
    ),
    "budget": (
        [nodes(3), protected("n1")],
        [replace()],
        ["Set the PodDisruptionBudget web to maxUnavailable 1", "Raise web's replicas to 2"],
    ),
    "annotation": (
        [nodes(3), annotated(deployment("web"))],
        [replace(procedure="karpenter")],
        [f"Remove {DO_NOT_DISRUPT} from web"],
    ),
}


@pytest.mark.parametrize(("objects", "steps", "expected"), CASES.values(), ids=list(CASES))
def test_the_first_fixes(objects, steps, expected):
    [finding] = played(objects, *steps, suggest_fixes=True).findings
    assert [fix.summary for fix in finding.fixes][: len(expected)] == expected
    for fix in (fix for fix in finding.fixes if fix.scenario_patch):
        fixed = played(objects, *jsonpatch.apply_patch({"steps": steps}, fix.scenario_patch)["steps"])
        assert (fixed.outcome, victims(fixed)) == ("Completes", {})


def test_a_fix_for_the_new_nodes_keeps_their_other_changes():
    objects, steps, _ = CASES["label"]
    [operation] = played(objects, *steps, suggest_fixes=True).findings[0].fixes[0].scenario_patch
    assert operation["value"] == {"labels": {"image": "new"}}


def test_a_fix_that_would_hurt_at_the_next_rollout_is_rejected():
    objects = [nodes(2), one_per_node("n1"), budget("web", minAvailable=1)]
    [finding] = played(objects, replace(), suggest_fixes=True).findings
    assert [fix.summary for fix in finding.fixes] == ["Set the PodDisruptionBudget budget to maxUnavailable 1"]
    assert [(each.summary, each.reason) for each in finding.rejected_fixes] == [
        ("Raise web's replicas to 2", "it would leave web short on a rollout")
    ]


def test_a_fix_names_the_victims_that_remain():
    result = played([nodes(3), protected("n1"), protected("n2", name="api")], replace(), suggest_fixes=True)
    assert "the scenario still hurts web" in result.findings[0].fixes[0].gives_up
