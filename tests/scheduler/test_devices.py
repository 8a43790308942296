"""These tests cover what the comparison with the real scheduler cannot: other versions, and what is not judged."""

import pytest

from schedaudit.scheduler.devices import cel
from schedaudit.snapshot.snapshot import Coverage
from tests.builders import changed, deployment, node, nodes, pod, priority_class, quota, running
from tests.device_builders import (
    GPU_CLASS,
    MODEL,
    OWN_GPU,
    gpu_request,
    gpu_template,
    gpus,
    holding_gpus,
)
from tests.engine.helpers import as_files, audited, incidents, outline
from tests.scheduler.helpers import answer

WEB = deployment("web", recreate=True, **OWN_GPU)
CLUSTER = [nodes(1), GPU_CLASS, gpus("n1")]
SERVING = changed(GPU_CLASS, spec={"extendedResourceName": "example.com/gpu"})


def on(version):
    return Coverage(version=version)


@pytest.mark.parametrize(
    ("objects", "coverage", "reason"),
    [
        ([CLUSTER, gpu_template()], on("v1.33.4"), "modelled from Kubernetes 1.34 on"),
        ([CLUSTER], as_files, "the ResourceClaimTemplate gpu, which the snapshot lacks"),
        ([nodes(1), gpus("n1"), gpu_template()], as_files, "the DeviceClass gpu, which the snapshot lacks"),
        ([nodes(1), GPU_CLASS, gpu_template()], as_files, "holds no ResourceSlices"),
        ([CLUSTER, gpu_template(), pod("db", "n1", **OWN_GPU)], as_files, "holds no ResourceClaims"),
        ([CLUSTER, gpu_template(where="url(device.driver).getHost() == 'a'")], None, "cannot compile"),
        ([CLUSTER, gpu_template(capacity={"requests": {"memory": "1Gi"}})], None, "consumable capacity"),
        ([nodes(1), GPU_CLASS, gpus("n1", allowMultipleAllocations=True), gpu_template()], None, "can share"),
        ([CLUSTER, gpu_template(), quota({"gpu.deviceclass.resource.k8s.io/devices": 1})], None, "ResourceQuota"),
    ],
)
def test_a_workload_whose_devices_cannot_be_judged_is_skipped_with_the_reason(objects, coverage, reason):
    result = audited(objects, WEB, coverage=as_files(objects, WEB) if coverage is as_files else coverage)
    assert [reason in each.reason for each in result.skipped if each.subject.name == "web"] == [True]
    assert result.findings == []


def test_without_the_extra_a_workload_with_selectors_is_skipped_and_the_others_are_judged(monkeypatch):
    monkeypatch.setattr(cel, "find_spec", lambda name: None)
    monkeypatch.setattr(cel, "_compiled", cel._compiled.__wrapped__)
    result = audited(CLUSTER, gpu_template(), WEB, deployment("other", cpu=9))
    assert ["extra `cel`, which is not installed" in each.reason for each in result.skipped] == [True]
    assert outline(result.findings) == ["other: Blocking request-too-large"]


@pytest.mark.parametrize(
    ("version", "resource", "replicas", "expected"),
    [
        ("v1.36.0", "example.com/gpu", 1, []),
        ("v1.36.0", "deviceclass.resource.kubernetes.io/gpu", 1, []),
        ("v1.36.0", "example.com/gpu", 2, ["devices-in-use"]),
        ("v1.35.0", "example.com/gpu", 1, ["request-too-large"]),
    ],
)
def test_a_device_class_serves_an_extended_resource(version, resource, replicas, expected):
    web = deployment("web", replicas, recreate=True, limits={resource: 1})
    assert [each.rule for each in incidents(nodes(1), SERVING, gpus("n1"), web, coverage=on(version))] == expected


@pytest.mark.parametrize(("replicas", "findings"), [(3, 0), (4, 1)])
def test_a_device_plugin_and_a_device_class_serve_one_resource_on_different_nodes(replicas, findings):
    cluster = node("n1"), gpus("n1"), node("n2", resources={"example.com/gpu": 2}), SERVING
    web = deployment("web", replicas, recreate=True, limits={"example.com/gpu": 1})
    assert len(incidents(cluster, web, coverage=on("v1.36.0"))) == findings


def test_a_class_that_an_alpha_feature_would_serve_makes_a_shortage_uncertain():
    (finding,) = incidents(nodes(1), SERVING, gpus("n1"), deployment("web", limits={"example.com/gpu": 1}))
    assert (finding.certain, "DRAExtendedResource is off" in finding.assumptions[0]) == (False, True)


def test_preemption_frees_no_device():
    holder = holding_gpus(running(deployment("batch", recreate=True, **OWN_GPU), "n1"))
    urgent = deployment("web", priorityClassName="urgent", **OWN_GPU)
    found = incidents(CLUSTER, gpu_template(), holder, priority_class("urgent", 9), urgent)
    assert "web: Blocking devices-in-use" in outline(found)


@pytest.mark.parametrize(("version", "preferred"), [("v1.34.3", []), ("v1.35.0", ["n2"])])
def test_a_node_with_an_earlier_alternative_scores_higher(version, preferred):
    template = gpu_template(gpu_request(f'{MODEL} == "h100"'), gpu_request())
    cluster = nodes(2), GPU_CLASS, gpus("n1"), gpus("n2", model="h100"), template
    scores = answer(cluster, pod("probe", **OWN_GPU), version=version).scores
    assert [
        name for name in scores if scores[name].get("DynamicResources", 0) > scores["n1"].get("DynamicResources", 0)
    ] == preferred
