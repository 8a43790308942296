"""These tests check which kinds and namespaces a partial dump is known to cover."""

import json

import pytest

from tests.sources.helpers import DEPLOYMENT, ITEMS, as_list, read


def only(*kinds):
    return [item for item in ITEMS if item["kind"] in kinds]


def pod(namespace):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "namespace": namespace, "uid": namespace}}


def test_a_kind_is_covered_if_an_object_or_an_empty_list_of_it_occurs(tmp_path):
    text = json.dumps(as_list(only("Node"))) + json.dumps(as_list([], "PersistentVolumeClaimList"))
    assert read(tmp_path, text).coverage.kinds == {"Node", "PersistentVolumeClaim"}


@pytest.mark.parametrize(
    ("content", "namespaces"),
    [
        (as_list(only("Node", "Pod")), {"default"}),
        (as_list([*only("Node", "Pod"), pod("kube-system")]), None),
        (as_list(ITEMS), None),
        (DEPLOYMENT, None),
    ],
    ids=["one namespace", "all namespaces", "all, and kube-system is empty", "manifests"],
)
def test_a_dump_without_kube_system_pods_is_partial(content, namespaces, tmp_path):
    assert read(tmp_path, content).coverage.namespaces == namespaces


def test_real_nodes_with_one_namespaces_pods_get_a_warning(tmp_path):
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}, "status": {"images": [{"names": ["i"]}]}}
    [warning] = read(tmp_path, as_list([node, *only("Namespace", "Pod")])).coverage.warnings
    assert "no pods of kube-system" in warning
