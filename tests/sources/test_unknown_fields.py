"""These tests check that a misspelled or misplaced scheduling field gets a warning, and that no valid field does."""

import json

import pytest

from schedaudit.sources.parsing.documents import known_kind
from schedaudit.sources.unknown_fields import FIELD_TABLE, intended_kind, unknown_fields
from scripts.generate_fields import field_table
from testbed import binaries
from tests.sources.helpers import DEPLOYMENT, warnings

POD = "spec.template.spec"


@pytest.mark.parametrize(
    ("added", "field", "advice"),
    [
        ("      affinity: {podAntiaffinity: {}}", f"{POD}.affinity.podAntiaffinity", "did you mean podAntiAffinity?"),
        ("        tolerations: []", f"{POD}.containers[0].tolerations", f"it belongs under {POD}"),
        ("        toleration: []", f"{POD}.containers[0].toleration", f"did you mean tolerations, under {POD}?"),
        ("  nodeSelector: {a: b}", "spec.nodeSelector", f"it belongs under {POD}"),
        ("      podAntiAffinity: {}", f"{POD}.podAntiAffinity", f"it belongs under {POD}.affinity"),
        ("      node_selector: {}", f"{POD}.node_selector", "did you mean nodeSelector?"),
        ("      replicas: 3", f"{POD}.replicas", "it belongs under spec"),
        ("          limit: {cpu: 1}", f"{POD}.containers[0].resources.limit", "did you mean limits?"),
        ("  updateStrategy: {}", "spec.updateStrategy", "a Deployment calls it strategy"),
        ("  strategy: {maxSurge: 0}", "spec.strategy.maxSurge", "it belongs under spec.strategy.rollingUpdate"),
        (
            "      affinity: {nodeAffinity: {requiredDuringScheduling: {}}}",
            f"{POD}.affinity.nodeAffinity.requiredDuringScheduling",
            "did you mean requiredDuringSchedulingIgnoredDuringExecution?",
        ),
    ],
)
def test_a_mistake_is_named_with_its_line_and_the_nearest_name(added, field, advice, tmp_path):
    assert warnings(tmp_path, DEPLOYMENT + added) == [
        f"input.yaml:19: Deployment default/web: {field} is not a field, and was ignored: {advice}"
    ]


@pytest.mark.parametrize(
    "added",
    [
        "      someFutureField: 1",
        "        comand: [x]",
        "x-anchors: {a: 1}",
        "      schedulingGroup: {}",
        "      workloadRef: {}",
    ],
)
def test_other_unknown_fields_are_ignored(added, tmp_path):
    assert warnings(tmp_path, DEPLOYMENT + added) == []


def test_a_kind_that_is_not_in_the_table_is_not_checked():
    data = b'{"spec": {"replica": 1}}'
    assert list(unknown_fields("Deployment", data)) == [("spec.replica", "did you mean replicas?")]
    assert list(unknown_fields("Rollout", data)) == []


def test_the_table_holds_every_field_of_the_real_api_server(shared_control_plane):
    definitions = shared_control_plane.client.request("GET", "/openapi/v2")["definitions"]
    served, stored = field_table(definitions), json.loads(FIELD_TABLE.read_text())
    for name, fields in served["types"].items():
        assert fields["scheduling"].items() <= stored["types"][name]["scheduling"].items(), name
        assert set(fields["others"]) <= set(stored["types"][name]["others"]), name
    if shared_control_plane.version == binaries.NEWEST:
        assert served == stored, "run `python -m scripts.generate_fields`"


def test_no_kind_of_the_real_api_server_is_taken_for_a_mistake(shared_control_plane):
    schemas = shared_control_plane.client.request("GET", "/openapi/v2")["definitions"].values()
    served = {
        (f"{kind['group']}/{kind['version']}".lstrip("/"), kind["kind"])
        for schema in schemas
        for kind in schema.get("x-kubernetes-group-version-kind", ())
        if not kind["kind"].endswith("List")
    }
    assert ("v1", "ServiceAccount") in served
    assert [kind for kind in served if not known_kind(*kind) and intended_kind(*kind)] == []
