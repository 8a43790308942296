"""A scheduling field that is misspelt or misplaced gets a warning; no valid field does."""

import pytest

from schedaudit.sources.fields import OBJECTS
from schedaudit.sources.relevance import known_kind, mistaken_kind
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


@pytest.mark.parametrize("added", ["      someFutureField: 1", "        comand: [x]", "x-anchors: {a: 1}"])
def test_other_unknown_fields_are_passed_over(added, tmp_path):
    assert warnings(tmp_path, DEPLOYMENT + added) == []


def test_the_table_holds_every_field_of_the_real_api_server(shared_plane):
    schemas = shared_plane.client.request("GET", "/openapi/v2")["definitions"]

    def compare(structure, schema, path):
        properties = schemas[schema.get("items", schema)["$ref"].rpartition("/")[2]]["properties"]
        assert set(properties) <= {*structure.scheduling, *structure.others}, path
        for name, inner in structure.scheduling.items():
            if inner:
                compare(inner, properties[name], f"{path}.{name}")

    for kind, structure in OBJECTS.items():
        names = [name for name in schemas if name.startswith("io.k8s.api.") and name.endswith(f".{kind}")]
        assert names
        for name in names:
            compare(structure, {"$ref": name}, kind)


def test_no_kind_of_the_real_api_server_is_taken_for_a_mistake(shared_plane):
    schemas = shared_plane.client.request("GET", "/openapi/v2")["definitions"].values()
    served = {
        (f"{kind['group']}/{kind['version']}".lstrip("/"), kind["kind"])
        for schema in schemas
        for kind in schema.get("x-kubernetes-group-version-kind", ())
        if not kind["kind"].endswith("List")
    }
    assert ("v1", "ServiceAccount") in served
    assert [kind for kind in served if not known_kind(*kind) and mistaken_kind(*kind)] == []
