"""These cases cover conflicts between a pod and the nodes or volumes."""

from schedaudit.cluster.node import HOSTNAME, ZONE
from schedaudit.cluster.podspec import REQUIRED
from tests.builders import (
    bound_claim,
    changed,
    claim,
    daemon_set,
    deployment,
    job,
    node,
    nodes,
    requirement,
    resource,
    running,
    spread,
    stateful_set,
    storage_class,
    term,
    toleration,
)
from tests.engine.helpers import AFFINITY, POD, DoesNotFire, Fires

INFRA = {"pool": "infra"}
POOL = [node("n1"), nodes(2, "i", labels=INFRA, taints=["infra=yes:NoSchedule"])]
TAINTS = {"i1": "spec.taints[0]", "i2": "spec.taints[0]"}
SELECTOR = f"{POD}.nodeSelector"
NODE_AFFINITY = f"{POD}.affinity.nodeAffinity.{REQUIRED}"
ON_A_DISK = deployment("web", claims=["data"], recreate=True)
GPU = "nvidia.com/gpu"
DRAINS = {"triggers": ["drain"]}


def targeted(*tolerations):
    return deployment("web", nodeSelector=INFRA, tolerations=list(tolerations))


def with_pending_pod_of(selector, now):
    current, _ = running(stateful_set("web", nodeSelector=now), None)
    _, pod = running(stateful_set("web", nodeSelector=selector), None)
    return [changed(current, status={"updateRevision": "v2"}), pod]


def attaching(most):
    driver = {"name": "disks.example.com", "allocatable": {"count": most}}
    return [
        nodes(1),
        resource("CSINode", "n1", spec={"drivers": [driver]}),
        bound_claim("data"),
        bound_claim("logs"),
        running(deployment("db", claims=["logs"]), "n1"),
        ON_A_DISK,
    ]


CASES = [
    Fires(
        "untolerated-taint",
        [POOL, targeted()],
        "Blocking on now",
        "web does not tolerate infra=yes:NoSchedule, on 2 nodes that it could use",
        TAINTS,
    ),
    Fires(
        "untolerated-taint",
        [POOL, running(targeted(toleration("infra", effect="NoExecute")), "i1")],
        "Latent on restart, rollout",
        "web does not tolerate infra=yes:NoSchedule, on 2 nodes that it could use: "
        "its toleration is for NoExecute, and the taint is NoSchedule",
        TAINTS,
    ),
    Fires(
        "untolerated-taint",
        [POOL, targeted(toleration("infra", "true"))],
        "Blocking on now",
        "web does not tolerate infra=yes:NoSchedule, on 2 nodes that it could use: "
        'its toleration is for the value "true", and the taint has "yes"',
        TAINTS,
    ),
    Fires(
        "untolerated-taint",
        [
            node("c1", taints=["node-role.kubernetes.io/control-plane:NoSchedule"]),
            deployment("web", tolerations=[toleration("node-role.kubernetes.io/master")]),
        ],
        "Blocking on now",
        "web does not tolerate node-role.kubernetes.io/control-plane:NoSchedule, on 1 node that it could use: it "
        "tolerates only the other control-plane taint, node-role.kubernetes.io/master",
        {"c1": "spec.taints[0]"},
    ),
    Fires(
        "untolerated-taint",
        [
            node("n1"),
            node("g1", resources={"nvidia.com/gpu": "1"}, taints=["gpu:NoSchedule"]),
            deployment("web", limits={"nvidia.com/gpu": 1}),
        ],
        "Blocking on now",
        "web does not tolerate gpu:NoSchedule, on 1 node that it could use",
        {"g1": "spec.taints[0]"},
    ),
    Fires(
        "untolerated-taint",
        [POOL, node("i3", labels=INFRA), targeted()],
        "Potential",
        "web does not tolerate infra=yes:NoSchedule, on 2 of the 3 nodes that it selects",
        TAINTS,
    ),
    DoesNotFire("untolerated-taint", "tolerated", [POOL, targeted(toleration("infra"))]),
    DoesNotFire(
        "untolerated-taint",
        "a pool that is not meant for it",
        [POOL, deployment("web", nodeSelector={"kubernetes.io/os": "linux"})],
    ),
    DoesNotFire(
        "untolerated-taint", "its own nodes are merely full", [POOL, deployment("web", 2, cpu=3)], but="room-reserved"
    ),
    DoesNotFire(
        "untolerated-taint",
        "on-demand nodes of another pool",
        [
            node("n1", labels={"karpenter.sh/capacity-type": "on-demand"}),
            node("g1", labels={"karpenter.sh/capacity-type": "on-demand"}, taints=["gpu:NoSchedule"]),
            deployment("web", nodeSelector={"karpenter.sh/capacity-type": "on-demand"}),
        ],
    ),
    DoesNotFire("untolerated-taint", "a DaemonSet passes the nodes over", [POOL, daemon_set("web")]),
    Fires(
        "no-matching-node",
        [nodes(2, labels={"disk": "local-nvme"}), running(deployment("web", nodeSelector={"disk": "local-ssd"}), "n1")],
        "Latent on restart, rollout",
        "web needs a node with disk=local-ssd, and there is none; the most similar node label is disk=local-nvme",
        {"web": SELECTOR},
    ),
    Fires(
        "no-matching-node",
        [
            nodes(2, labels={"workload-class": "batch"}),
            deployment("web", node_affinity=[requirement("workload_class", "batch")]),
        ],
        "Blocking on now",
        "web needs a node with workload_class=batch, and there is none; the most similar node label is "
        "workload-class=batch",
        {"web": NODE_AFFINITY},
    ),
    Fires(
        "no-matching-node",
        [
            node("n1", zone="a"),
            node("n2", zone="b", labels=INFRA),
            deployment("web", nodeSelector=INFRA, node_affinity=[requirement(ZONE, "a")]),
        ],
        "Blocking on now",
        "web needs pool=infra (1 node) and topology.kubernetes.io/zone=a (1 node): "
        "each matches some nodes, but no node matches them all",
        {"web": NODE_AFFINITY},
    ),
    Fires(
        "no-matching-node",
        [
            nodes(2),
            resource("RuntimeClass", "kata", scheduling={"nodeSelector": {"runtime": "kata"}}),
            deployment("web", runtimeClassName="kata"),
        ],
        "Blocking on now",
        "web needs a node with runtime=kata, and there is none; its RuntimeClass kata adds the selector",
        {"kata": "scheduling.nodeSelector"},
    ),
    DoesNotFire("no-matching-node", "one node matches", [nodes(2), node("i1", labels=INFRA), targeted()]),
    DoesNotFire(
        "no-matching-node",
        "a DaemonSet for nodes that are not there",
        [nodes(2), daemon_set("web", nodeSelector={"kubernetes.io/os": "windows"})],
    ),
    Fires(
        "no-node-in-service",
        [nodes(2), node("i1", labels=INFRA), running(targeted(), "i1")],
        "Latent on drain",
        "web can run only on i1, which would be out of service (cordoned)",
        {"web": SELECTOR},
        DRAINS,
    ),
    Fires(
        "no-node-in-service",
        [nodes(2, cordoned=True), deployment("web")],
        "Blocking on now",
        "n1 and n2 are cordoned, and web needs them: it may use no other node",
        {"n1": "spec.unschedulable", "n2": "spec.unschedulable"},
    ),
    Fires(
        "no-node-in-service",
        [nodes(1), node("i1", labels=INFRA, taints=["node.kubernetes.io/unreachable:NoSchedule"]), targeted()],
        "Blocking on now",
        "i1 is unreachable, and web needs it: it may use no other node",
        {"i1": "spec.taints[0]"},
    ),
    Fires(
        "no-node-in-service",
        [
            node("c1", taints=["node-role.kubernetes.io/control-plane:NoSchedule"]),
            node("n1", cordoned=True),
            deployment("web"),
        ],
        "Blocking on now",
        "n1 is cordoned, and web needs it: it may use no other node",
        {"n1": "spec.unschedulable"},
    ),
    Fires(
        "no-node-in-service",
        [node("n1", taints=["node.kubernetes.io/disk-pressure:NoSchedule"]), deployment("web")],
        "Blocking on now",
        "n1 is under disk pressure, and web needs it: it may use no other node",
        {"n1": "spec.taints[0]"},
    ),
    DoesNotFire(
        "no-node-in-service", "a pool of two", [nodes(2, "i", labels=INFRA), running(targeted(), "i1")], policy=DRAINS
    ),
    Fires(
        "devices-unavailable",
        [node("n1"), node("g1", resources={GPU: "0"}), deployment("web", limits={GPU: 1})],
        "Blocking on now",
        f"g1 has no allocatable {GPU} (the device plugin is down, or devices have failed), and web needs it: "
        f"it requests 1 {GPU}",
        {"g1": f"status.allocatable.{GPU}"},
    ),
    DoesNotFire(
        "devices-unavailable",
        "the GPU is partitioned",
        [node("g1", resources={GPU: "0", "nvidia.com/mig-1g.5gb": "7"}), deployment("web", limits={GPU: 1})],
        but="request-too-large",
    ),
    Fires(
        "node-label-lost",
        [nodes(2), running(targeted(), "n1")],
        "Latent on restart, rollout",
        "n1 has lost the label pool=infra, and web needs it: it may use no other node",
        {"n1": "metadata.labels"},
    ),
    DoesNotFire("node-label-lost", "no node ever had it", [nodes(2), targeted()], but="no-matching-node"),
    Fires(
        "stale-pod",
        [nodes(1, labels=INFRA), with_pending_pod_of({"pool": "infar"}, now=INFRA)],
        "Blocking on now",
        "web-0 is Pending with an outdated spec, which web does not replace by itself: a new pod would fit",
        {"web-0": "spec"},
    ),
    DoesNotFire(
        "stale-pod",
        "the new template is wrong too",
        [nodes(1, labels=INFRA), with_pending_pod_of({"pool": "infar"}, now={"pool": "nifra"})],
        but="no-matching-node",
    ),
    Fires(
        "missing-topology-key",
        [nodes(2), deployment("web", spreads=[spread("web")])],
        "Blocking on now",
        "web uses the topology key topology.kubernetes.io/zone, which none of its nodes has",
        {"web": f"{POD}.topologySpreadConstraints[0]"},
    ),
    Fires(
        "missing-topology-key",
        [nodes(2, zones="ab"), deployment("web", seeks=[term("web", "topology.kubernetes.io/zones")])],
        "Blocking on now",
        "web uses the topology key topology.kubernetes.io/zones, which none of its nodes has; the most similar node "
        "label is topology.kubernetes.io/zone",
        {"web": AFFINITY},
    ),
    Fires(
        "missing-topology-key",
        [node("n1", zone="a"), node("n2"), deployment("web", 2, cpu=3, spreads=[spread("web")])],
        "Blocking on now",
        "web spreads over topology.kubernetes.io/zone, a label that is missing on 1 of 2 nodes, and the other nodes "
        "cannot take the pod",
        {"web": f"{POD}.topologySpreadConstraints[0]"},
    ),
    DoesNotFire(
        "missing-topology-key",
        "only a preference",
        [nodes(2), deployment("web", spreads=[spread("web", whenUnsatisfiable="ScheduleAnyway")])],
    ),
    Fires(
        "node-name",
        [nodes(2), deployment("web", nodeName="gone")],
        "Blocking on now",
        "web sets nodeName to gone, which does not exist",
        {"web": f"{POD}.nodeName"},
    ),
    Fires(
        "node-name",
        [nodes(2), running(deployment("hog", cpu=3), "n1"), deployment("web", cpu=2, nodeName="n1")],
        "Blocking on now",
        "web sets nodeName to n1, whose kubelet will refuse it: n1 has 1 of 4 cpu left, and the pod requests 2",
        {"web": f"{POD}.nodeName"},
    ),
    Fires(
        "node-name",
        [node("n1", taints=["infra:NoExecute"]), deployment("web", nodeName="n1")],
        "Blocking on now",
        "web sets nodeName to n1, whose kubelet will refuse it: n1 has the taint infra:NoExecute",
        {"web": f"{POD}.nodeName", "n1": "spec.taints[0]"},
    ),
    DoesNotFire("node-name", "NoSchedule does not stop it", [POOL, deployment("web", nodeName="i1")]),
    Fires(
        "unusable-claim",
        [nodes(2), ON_A_DISK],
        "Blocking on now",
        "web mounts the PersistentVolumeClaim data, which does not exist",
        {"web": f"{POD}.volumes[0]"},
    ),
    Fires(
        "unusable-claim",
        [nodes(2), storage_class("gp3"), stateful_set("web", storage_class="fast-ssd")],
        "Blocking on now",
        "web has a volumeClaimTemplate that asks for the StorageClass fast-ssd, which does not exist",
        {"web": "spec.volumeClaimTemplates[0].spec.storageClassName"},
    ),
    Fires(
        "unusable-claim",
        [
            nodes(2),
            storage_class("local", provisioner="kubernetes.io/no-provisioner"),
            claim("data", "local"),
            ON_A_DISK,
        ],
        "Blocking on now",
        "web waits for storage: the PersistentVolumeClaim data has no PersistentVolume of the StorageClass local",
        {"data": "spec.storageClassName"},
    ),
    Fires(
        "unusable-claim",
        [nodes(2), storage_class("gp3", waits=False), claim("data", "gp3", age=11), running(ON_A_DISK, None)],
        "Blocking on now",
        "web waits for storage: the PersistentVolumeClaim data has got no volume from "
        "disks.example.com, the provisioner of gp3",
        {"data": "spec.storageClassName"},
    ),
    DoesNotFire(
        "unusable-claim",
        "it waits for its pod",
        [nodes(2), storage_class("gp3"), stateful_set("web", 2, storage_class="gp3")],
    ),
    DoesNotFire(
        "unusable-claim",
        "it is being provisioned",
        [nodes(2), storage_class("gp3", waits=False), claim("data", "gp3", age=1), running(ON_A_DISK, None, age=1)],
    ),
    DoesNotFire(
        "unusable-claim",
        "it will be provisioned at once",
        [nodes(2), storage_class("gp3", waits=False), stateful_set("web", 2, storage_class="gp3")],
    ),
    Fires(
        "volume-out-of-reach",
        [nodes(2, zones="a"), bound_claim("data", within={ZONE: "b"}), ON_A_DISK],
        "Blocking on now",
        "web's volume default-data is tied to nodes with topology.kubernetes.io/zone=b, and there is no such node",
        {"default-data": "spec.nodeAffinity"},
    ),
    Fires(
        "volume-out-of-reach",
        [nodes(2), bound_claim("data", within={HOSTNAME: "n1"}), running(ON_A_DISK, "n1")],
        "Latent on drain",
        "web's volume default-data is tied to nodes with kubernetes.io/hostname=n1, and n1 cannot take the "
        "pod (cordoned)",
        {"default-data": "spec.nodeAffinity"},
        DRAINS,
    ),
    DoesNotFire(
        "volume-out-of-reach",
        "another node in its zone",
        [nodes(4, zones="ab"), bound_claim("data", within={ZONE: "a"}), running(ON_A_DISK, "n1")],
        policy=DRAINS,
    ),
    Fires(
        "attach-limit",
        attaching(1),
        "Blocking on now",
        "web needs more volumes of disks.example.com than can be attached to the only node",
        {"n1": "spec.drivers"},
    ),
    DoesNotFire("attach-limit", "one more fits", attaching(2)),
    Fires(
        "unexplained-pending",
        [nodes(2), running(deployment("web"), None, age=11)],
        "Blocking on now?",
        "web-v1-0 has been Pending for over ten minutes, but seems to fit 2 nodes",
        {},
    ),
    DoesNotFire(
        "unexplained-pending", "the scheduler has yet to retry", [nodes(2), running(deployment("web"), None, age=9)]
    ),
    DoesNotFire(
        "unexplained-pending",
        "it is explained",
        [nodes(1), running(deployment("web", cpu=9), None)],
        but="request-too-large",
    ),
    DoesNotFire(
        "unexplained-pending",
        "a Job's pods queue for capacity that has just come free",
        [nodes(1), running(job("web", 3, cpu=3), None, None, None)],
    ),
]
