"""These tests cover behaviour of the volume filters that comparisons with kube-scheduler revealed."""

import pytest

from schedaudit.cluster.node import ZONE
from schedaudit.cluster.storage import DEFAULT_CLASS
from tests.builders import ago, bound_claim, changed, claim, node, nodes, pod, resource, storage_class
from tests.scheduler.helpers import answer

EBS, EBS_ZONE, DISKS = "ebs.csi.aws.com", "topology.ebs.csi.aws.com/zone", "disks.example.com"
MIGRATED = {"storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs"}


def limit(name, driver, count, **fields):
    return resource("CSINode", name, spec={"drivers": [{"name": driver, "allocatable": {"count": count}}]}, **fields)


def in_tree_claim(name, **options):
    held, volume = bound_claim(name, **options)
    return [held, changed(volume, spec={"csi": None, "awsElasticBlockStore": {"volumeID": f"aws://a/vol-{name}"}})]


@pytest.mark.parametrize(
    "user",
    [
        [in_tree_claim("data"), pod("probe", claims=["data"])],
        [
            storage_class("old", provisioner="kubernetes.io/aws-ebs"),
            claim("data", "old"),
            pod("probe", claims=["data"]),
        ],
        [pod("probe", volumes=[{"name": "data", "awsElasticBlockStore": {"volumeID": "vol-1"}}])],
    ],
    ids=["bound", "waiting", "inline"],
)
def test_an_in_tree_volume_counts_against_the_limit_of_its_driver(user):
    assert answer(nodes(2), limit("n1", EBS, 0), limit("n2", EBS, 1), user).feasible_nodes == ["n2"]


def test_a_migrated_node_needs_the_drivers_own_zone_label():
    result = answer(
        nodes(2, zones=["a"]),
        node("n3", zone="a", labels={EBS_ZONE: "a"}),
        [limit(name, EBS, 9, annotations=MIGRATED) for name in ("n2", "n3")],
        in_tree_claim("data", within={ZONE: "a"}),
        pod("probe", claims=["data"]),
    )
    assert result.feasible_nodes == ["n1", "n3"]
    assert f"{EBS_ZONE}=a" in result.reasons["n2"][0].details[0]


@pytest.mark.parametrize(
    ("version", "users", "feasible"),
    [("1.34.3", [], []), ("1.31.4", [], ["n1"]), ("1.34.3", [pod("user", "n1", claims=["data"])], ["n1"])],
)
def test_an_attachment_that_no_pod_uses_takes_a_slot_even_from_its_own_volume(version, users, feasible):
    spec = {"attacher": DISKS, "nodeName": "n1", "source": {"persistentVolumeName": "default-data"}}
    cluster = [nodes(1), limit("n1", DISKS, 1), bound_claim("data"), resource("VolumeAttachment", "left", spec=spec)]
    assert answer(cluster, users, pod("probe", claims=["data"]), version=version).feasible_nodes == feasible


def test_preemption_cannot_evict_the_pod_that_keeps_a_volume_within_the_limit():
    result = answer(
        nodes(1),
        limit("n1", DISKS, 0),
        bound_claim("data"),
        pod("user", "n1", cpu=4, claims=["data"]),
        pod("probe", cpu=1, claims=["data"], priority=10),
    )
    assert result.preemption is None
    assert result.scheduler_message.endswith("preemption: 0/1 nodes are available: 1 node(s) exceed max volume count.")


def default_class(name, zone, **metadata):
    topologies = [{"matchLabelExpressions": [{"key": ZONE, "values": [zone]}]}]
    written = storage_class(name, annotations={DEFAULT_CLASS: "true"}, allowedTopologies=topologies)
    return changed(written, metadata=metadata)


@pytest.mark.parametrize("metadata", [{"uid": "2", "creationTimestamp": ago(5)}, {}], ids=["live", "manifest"])
def test_a_new_claim_gets_the_newest_default_class(metadata):
    classes = [
        default_class("first", "a", uid="1", creationTimestamp=ago(60)),
        default_class("second", "b", **metadata),
    ]
    probe = pod("probe", volumes=[{"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": {}}}}])
    result = answer(nodes(2, zones=["a", "b"]), classes, changed(probe, metadata={"uid": ""}))
    assert result.feasible_nodes == ["n2"]


def test_an_ephemeral_volume_may_name_its_class_in_the_legacy_annotation():
    classes = [default_class("usual", "a"), default_class("named", "b", annotations={DEFAULT_CLASS: "false"})]
    template = {"metadata": {"annotations": {"volume.beta.kubernetes.io/storage-class": "named"}}, "spec": {}}
    probe = pod("probe", volumes=[{"name": "data", "ephemeral": {"volumeClaimTemplate": template}}])
    result = answer(nodes(2, zones=["a", "b"]), classes, changed(probe, metadata={"uid": ""}))
    assert result.feasible_nodes == ["n2"]
