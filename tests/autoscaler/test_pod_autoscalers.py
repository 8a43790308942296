"""The HorizontalPodAutoscaler and KEDA set the number of pods, and the VerticalPodAutoscaler sets their size."""

import pytest

from schedaudit.api.policy import PolicySpec
from schedaudit.apiserver.admitted_pod import AdmittedPod
from schedaudit.engine.check import check
from schedaudit.snapshot.workload import WorkloadIndex
from tests.autoscaler.helpers import large
from tests.builders import (
    NOW,
    ago,
    changed,
    decoded,
    deployment,
    hpa,
    limit_range,
    nodes,
    running,
    scaled_object,
    snapshot_of,
    vpa,
)
from tests.engine.helpers import incidents

NO_SCALE_UP = {"behavior": {"scaleUp": {"selectPolicy": "Disabled"}}}
PAIR, IDLE = running(large(2), "n1", "n2"), running(deployment("web", 0, cpu=8))


def verdicts(findings):
    return [f"{finding.verdict} on {', '.join(finding.triggers)}" for finding in findings]


def paused(**annotations):
    prefixed = {f"autoscaling.keda.sh/{key.replace('_', '-')}": value for key, value in annotations.items()}
    return changed(scaled_object("web"), metadata={"annotations": prefixed})


@pytest.mark.parametrize(
    ("workload", "autoscaler", "expected"),
    [
        (PAIR, hpa("web", 5), ["Latent on scale"]),
        (PAIR, changed(hpa("web", 5), spec=NO_SCALE_UP), []),
        (PAIR, changed(hpa("web", 5), spec={"minReplicas": 3}), ["Blocking on now"]),
        (PAIR, changed(hpa("web", 5), spec={"minReplicas": 3, **NO_SCALE_UP}), ["Blocking on now"]),
        (PAIR, scaled_object("web"), ["Latent on scale"]),
        (PAIR, scaled_object("web", maxReplicaCount=2), []),
        (PAIR, [scaled_object("web", maxReplicaCount=2), hpa("web", 5)], []),
        (PAIR, scaled_object("web", advanced={"horizontalPodAutoscalerConfig": NO_SCALE_UP}), []),
        (PAIR, paused(paused="true"), []),
        (PAIR, paused(paused="false"), ["Latent on scale"]),
        (PAIR, paused(paused_scale_out="true"), []),
        (PAIR, paused(paused_replicas="3"), ["Blocking on now"]),
        (IDLE, [], []),
        (IDLE, hpa("web", 5), []),
        (IDLE, scaled_object("web"), ["Latent on scale"]),
        (IDLE, scaled_object("web", minReplicaCount=1), ["Blocking on now"]),
        (IDLE, scaled_object("web", minReplicaCount=1, idleReplicaCount=0), ["Latent on scale"]),
        (IDLE, paused(paused_replicas="0"), []),
        (
            IDLE,
            changed(hpa("web", 5), metadata={"labels": {"app.kubernetes.io/managed-by": "keda-operator"}}),
            ["Latent on scale"],
        ),
    ],
)
def test_a_workload_is_judged_at_the_replicas_that_its_autoscaler_can_set(workload, autoscaler, expected):
    assert verdicts(incidents(nodes(2), workload, autoscaler, triggers=["scale"])) == expected


def test_the_fix_for_a_scaled_object_does_not_edit_the_autoscaler_that_keda_overwrites():
    (finding,) = incidents(nodes(3), PAIR, scaled_object("web"), hpa("web", 100), suggest_fixes=True)
    assert finding.fixes[0].summary == "Lower maxReplicaCount of web's ScaledObject from 100 to 3"


def test_a_cap_creates_the_resource_policy_that_an_autoscaler_lacks():
    (finding,) = incidents(nodes(2), running(deployment("web", cpu=1), "n1"), vpa("web", cpu=6), suggest_fixes=True)
    assert [operation["path"] for operation in finding.fixes[0].patches[0].patch] == ["/spec/resourcePolicy"]


def policy(**fields):
    return {"resourcePolicy": {"containerPolicies": [{"containerName": "*", **fields}]}}


def created(obj, name, minutes_ago):
    return changed(obj, metadata={"name": name, "creationTimestamp": ago(minutes_ago)})


OFF = {"updatePolicy": {"updateMode": "Off"}}


@pytest.mark.parametrize(
    ("objects", "millicores"),
    [
        ([vpa("web", cpu=8)], 8000),
        ([vpa("web", cpu=8, **OFF)], 1000),
        ([vpa("web", cpu=8, **policy(mode="Off"))], 1000),
        ([vpa("web", cpu=8, **policy(controlledResources=["memory"]))], 1000),
        ([vpa("web", cpu=8, **policy(maxAllowed={"cpu": 3}))], 3000),
        ([vpa("web", cpu="10m", **policy(minAllowed={"cpu": "200m"}))], 200),
        ([vpa("web", cpu=8, **policy(controlledValues="RequestsOnly"))], 2000),
        ([vpa("web", cpu=8), limit_range(max={"cpu": 6})], 3000),
        ([vpa("web", cpu=8), limit_range(type="Pod", max={"cpu": 6})], 3000),
        ([vpa("web", cpu="10m"), limit_range(min={"cpu": "100m"})], 100),
        ([created(vpa("web", cpu=2), "a", 5), created(vpa("web", cpu=3), "b", 9)], 3000),
        ([created(vpa("web", cpu=2), "a", 9), created(vpa("web", cpu=3), "b", 9)], 2000),
        ([created(vpa("web", cpu=2), "a", 5), created(vpa("web", cpu=3, **OFF), "b", 9)], 2000),
    ],
)
def test_the_next_pod_requests_what_the_vertical_autoscaler_sets(objects, millicores):
    snapshot = snapshot_of(deployment("web", cpu=1, limits={"cpu": 2}), objects)
    (workload,) = WorkloadIndex(snapshot)
    assert AdmittedPod.of(workload, snapshot).shape().demands.requests["cpu"] == millicores


@pytest.mark.parametrize(
    ("live", "change", "expected"),
    [
        (hpa("web", 2), changed(hpa("web", 3), spec={"minReplicas": 3}), ["Blocking"]),
        (vpa("web", cpu=8, **OFF), vpa("web"), ["Latent"]),
        (vpa("web", cpu=8, **OFF), vpa("web", **policy(maxAllowed={"cpu": 3})), []),
    ],
)
def test_check_applies_an_autoscaler_over_the_live_one(live, change, expected):
    result = check(snapshot_of(nodes(2), PAIR, live), decoded(change), PolicySpec(), NOW)
    assert [finding.verdict for finding in result.findings] == expected
