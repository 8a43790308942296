"""These tests cover the admission steps that a bare control plane lacks, and the object that a denial names."""

import pytest

from schedaudit.apiserver.admitted_pod import AdmittedPod
from schedaudit.cluster.meta import Ref
from schedaudit.cluster.quantity import format_thousandths, milli_units
from schedaudit.snapshot.workload import WorkloadIndex
from tests.builders import changed, container, deployment, limit_range, nodes, resource, running, snapshot_of

PROXY = container("proxy", cpu="100m")


def admitted(*objects):
    snapshot = snapshot_of(nodes(1), objects)
    return AdmittedPod.of(WorkloadIndex(snapshot).get(Ref("Deployment", "default", "web", "apps")), snapshot)


def cpu_of(made):
    return made.shape().demands.requests["cpu"]


def meshed(name, **spec):
    return running(deployment(name, **spec), "n1", injected=[PROXY])


def test_a_container_that_live_pods_were_given_is_expected_again():
    made = admitted(meshed("web", cpu=1))
    assert (cpu_of(made), made.is_guess) == (1100, False)
    assert made.assumptions == ["a webhook adds the container proxy, as it did for its live pods"]


def test_a_container_that_the_template_has_dropped_is_not_taken_for_an_injection():
    live, *rest = running(deployment("web", cpu=1, sidecars=[PROXY]), "n1")
    made = admitted(changed(live, spec=deployment("web", cpu=1)["spec"]), rest)
    assert (cpu_of(made), made.assumptions) == (1000, [])


@pytest.mark.parametrize(
    ("neighbours", "spec", "cpu"),
    [
        ([meshed("a"), meshed("b"), running(deployment("c"), "n1")], {}, 1100),
        ([meshed("a"), running(deployment("b"), "n1")], {}, 1000),
        ([meshed("a", namespace="other")], {}, 1000),
        ([meshed("a")], {"labels": {"sidecar.istio.io/inject": "false"}}, 1000),
        ([meshed("a")], {"hostNetwork": True}, 1000),
    ],
    ids=["most", "half", "other namespace", "opted out", "host network"],
)
def test_without_a_live_pod_injections_are_inferred_from_most_workloads_of_the_namespace(neighbours, spec, cpu):
    made = admitted(deployment("web", cpu=1, **spec), neighbours)
    assert (cpu_of(made), made.is_guess) == (cpu, cpu != 1000)


@pytest.mark.parametrize(
    ("spec", "cpu"),
    [
        ({}, 3000),
        ({"updatePolicy": {"updateMode": "Off"}}, 1000),
        ({"resourcePolicy": {"containerPolicies": [{"containerName": "*", "mode": "Off"}]}}, 1000),
        ({"resourcePolicy": {"containerPolicies": [{"containerName": "*", "controlledValues": "RequestsOnly"}]}}, 2000),
    ],
)
def test_an_active_vertical_autoscaler_sets_the_request(spec, cpu):
    autoscaler = resource(
        "VerticalPodAutoscaler",
        "sizer",
        spec={"targetRef": {"kind": "Deployment", "name": "web"}, **spec},
        status={"recommendation": {"containerRecommendations": [{"containerName": "main", "target": {"cpu": "3"}}]}},
    )
    made = admitted(deployment("web", cpu=1, limits={"cpu": 2}), autoscaler)
    assert (cpu_of(made), made.denial, bool(made.assumptions)) == (cpu, None, cpu != 1000)


def test_a_pod_level_request_is_defaulted_before_a_limit_range_acts():
    made = admitted(deployment("web", resources={"limits": {"cpu": 3}}), limit_range(defaultRequest={"cpu": "500m"}))
    assert cpu_of(made) == 3000


@pytest.mark.parametrize(
    ("own", "owner", "field"),
    [({}, "limits", "spec.limits[0].defaultRequest"), ({"cpu": 2}, None, "resources")],
)
def test_a_denial_for_containers_above_the_pod_level_request_names_the_source_of_their_requests(own, owner, field):
    web = deployment("web", resources={"requests": {"cpu": 1}}, **own)
    denial = admitted(web, limit_range(defaultRequest={"cpu": 2})).denial
    assert denial.message.endswith("must be greater than or equal to aggregate container requests of 2")
    assert (denial.owner and denial.owner.name, denial.field) == (owner, field)


@pytest.mark.parametrize("amount", ["0", "500m", "1000001", "500M", "2G", "16G", "1536Mi", "2Gi", "1Ki"])
def test_a_denial_formats_an_amount_in_canonical_form(amount):
    assert format_thousandths(milli_units(amount), binary=True) == amount
