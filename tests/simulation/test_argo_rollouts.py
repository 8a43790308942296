"""The expected values follow the source of Argo Rollouts. They have not been compared with its controller."""

from fractions import Fraction

import pytest

from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.podspec import PREFERRED, REQUIRED
from schedaudit.engine.check import check
from schedaudit.simulation.controllers.rollout_stages import split
from tests.builders import (
    NOW,
    changed,
    decoded,
    deployment,
    hpa,
    node,
    nodes,
    quota,
    rollout,
    running,
    snapshot_of,
    term,
)
from tests.engine.helpers import audited, incidents

ROUTED = {"trafficRouting": {"nginx": {"stableIngress": "web"}}}
APART = {"antiAffinity": {REQUIRED: {}}}


def steps(*weights):
    return {"steps": [step for weight in weights for step in ({"setWeight": weight}, {"pause": {}})]}


def live(replicas=4, **strategy):
    return running(rollout("web", replicas, cpu=1, **strategy), *["n1"] * replicas)


def verdicts(findings):
    return [f"{finding.victim.kind}: {finding.verdict} on {', '.join(finding.triggers)}" for finding in findings]


@pytest.mark.parametrize(
    ("replicas", "weight", "may_surge", "expected"),
    [
        (10, 0, True, (0, 10)),
        (10, 100, True, (10, 0)),
        (10, 20, True, (2, 8)),
        (10, 1, True, (1, 10)),
        (10, 1, False, (1, 9)),
        (10, 99, False, (9, 1)),
        (3, 50, True, (2, 2)),
        (3, 50, False, (2, 1)),
        (1, 10, True, (1, 1)),
        (1, 10, False, (0, 1)),
    ],
)
def test_a_canary_gets_the_ratio_that_is_nearest_to_its_weight(replicas, weight, may_surge, expected):
    assert split(replicas, Fraction(weight, 100), may_surge) == expected


@pytest.mark.parametrize(
    ("strategy", "needed"),
    [
        ({"canary": {}}, 4),
        ({"canary": {"maxUnavailable": 0}}, 5),
        ({"canary": steps(25, 50)}, 4),
        ({"canary": steps(20)}, 5),
        ({"canary": steps(20) | {"maxSurge": 0}}, 4),
        ({"canary": steps(25, 50) | ROUTED}, 8),
        ({"canary": steps(25, 50, 75) | ROUTED | {"dynamicStableScale": True}}, 5),
        ({"canary": steps(25) | ROUTED | {"dynamicStableScale": True}}, 7),
        ({"canary": {"steps": [{"setCanaryScale": {"replicas": 6}}]} | ROUTED}, 10),
        ({"blue_green": {}}, 8),
        ({"blue_green": {"previewReplicaCount": 1, "autoPromotionEnabled": False}}, 8),
    ],
)
@pytest.mark.parametrize("limit", ["nodes", "quota"])
def test_an_update_of_four_replicas_needs_room_for_its_peak(strategy, needed, limit):
    def judged(room):
        cluster = [node("n1", cpu=room)] if limit == "nodes" else [node("n1", cpu=99), quota({"pods": room})]
        return verdicts(incidents(cluster, live(**strategy), triggers=["rollout"]))

    assert judged(needed) == []
    assert needed == 4 or judged(needed - 1) == ["Rollout: Latent on rollout"]


@pytest.mark.parametrize(("rule", "expected"), [({REQUIRED: {}}, 1), ({PREFERRED: {"weight": 1}}, 0)])
def test_only_a_required_anti_affinity_needs_a_node_without_stable_pods(rule, expected):
    assert len(incidents(nodes(1, cpu=9), live(canary={"antiAffinity": rule}))) == expected


def test_a_blue_green_update_with_one_pod_per_node_needs_a_new_node_for_each():
    web = running(rollout("web", 3, blue_green={}, repels=[term("web")]), "n1", "n2", "n3")
    assert [finding.new_nodes.count for finding in incidents(nodes(3), web)] == [3]


def test_the_progress_of_a_canary_that_exceeds_the_replicas_is_counted_against_its_step():
    (finding,) = incidents(nodes(1, cpu=6), live(canary={"steps": [{"setCanaryScale": {"replicas": 30}}]} | ROUTED))
    assert (finding.stalled_rollout.updated, finding.stalled_rollout.wanted) == (2, 30)


def test_an_experiment_is_not_passed_over_in_silence():
    result = audited(nodes(1, cpu=9), live(canary={"steps": [{"experiment": {"templates": []}}]}))
    assert ["experiment steps" in warning for warning in result.warnings] == [True]


def updating(strategy, stable, new, **status):
    """An update is under way, with the stable and the new pods at these places."""
    replicas = 2
    _, *old = running(rollout("web", replicas, cpu=1, **strategy), *stable)
    obj, *rest = running(rollout("web", replicas, cpu="1100m", **strategy), *new, revision="v2", age=30)
    return [changed(obj, status={"stableRS": "v1", **status}), old, rest]


PAUSED = {"currentStepIndex": 1, "pauseConditions": [{"reason": "CanaryPauseStep"}]}
HALF = {"canary": steps(50) | ROUTED}


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        (updating(HALF, ["n1", "n1"], ["n1"], **PAUSED), ["Rollout: Latent on rollout"]),
        (updating(HALF, ["n1", "n1"], ["n1", None], currentStepIndex=2), ["Rollout: Blocking on now"]),
        (updating({"blue_green": {}}, ["n1", "n1"], ["n1", None]), ["Rollout: Blocking on now"]),
        (updating(HALF, ["n1", "n1"], [], abort=True), ["Rollout: Latent on rollout"]),
    ],
    ids=["paused", "promoted", "blue-green", "aborted"],
)
def test_an_update_under_way_is_blocking_only_once_it_wants_the_pods(objects, expected):
    assert verdicts(incidents(nodes(1), objects, triggers=["rollout"])) == expected


def referring(**strategy):
    """The Rollout takes its template from a Deployment that has no replicas."""
    obj, *rest = live(2, **strategy)
    del obj["spec"]["template"], obj["spec"]["selector"]
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    return [changed(obj, spec={"workloadRef": reference}), rest]


@pytest.mark.parametrize(("room", "expected"), [(4, []), (3, ["Rollout: Latent on rollout"])])
def test_a_workload_ref_lends_its_template(room, expected):
    assert verdicts(incidents(nodes(1, cpu=room), referring(blue_green={}), deployment("web", 0, cpu=1))) == expected


def test_a_rollout_whose_template_is_missing_is_not_passed_as_healthy():
    (skipped,) = audited(nodes(1), referring()).skipped
    assert "Deployment web" in skipped.reason


def test_a_horizontal_autoscaler_scales_a_rollout():
    assert verdicts(incidents(nodes(1), live(), hpa("web", 5, kind="Rollout"))) == ["Rollout: Latent on scale"]


@pytest.mark.parametrize(
    ("objects", "change", "expected"),
    [
        (live(2, blue_green={}), rollout("web", 2, blue_green={}, cpu="900m"), []),
        (live(2, blue_green={}), rollout("web", 2, blue_green={}, cpu="1100m"), ["Rollout: Blocking on now"]),
        (live(3), rollout("web", 3, blue_green={}, cpu=1), ["Rollout: Latent on rollout"]),
        ([referring(), deployment("web", 0, cpu=1)], deployment("web", 0, cpu=5), ["Rollout: Blocking on now"]),
    ],
)
def test_check_foresees_what_a_change_does_to_a_rollout(objects, change, expected):
    assert verdicts(check(snapshot_of(nodes(1), objects), decoded(change), PolicySpec(), NOW).findings) == expected


@pytest.mark.parametrize(
    ("room", "strategy", "summary"),
    [
        (4, {"canary": {"maxUnavailable": 0}}, "Let a rollout of web stop one pod before its replacement starts"),
        (4, {"canary": steps(20)}, "Let the canary of web run no more pods than its replicas"),
        (6, {"canary": steps(50) | ROUTED}, "Let the stable pods of web go as the traffic moves to the canary"),
        (9, {"blue_green": APART}, "Make the antiAffinity of web's strategy preferred instead of required"),
    ],
)
def test_a_fix_edits_the_strategy_of_the_rollout(room, strategy, summary):
    (finding,) = incidents(nodes(1, cpu=room), live(**strategy), suggest_fixes=True)
    fix = finding.fixes[0]
    assert fix.summary == summary
    assert "rollingUpdate" not in fix.model_dump_json()
