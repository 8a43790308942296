"""These cases cover insufficient capacity and pods that the API server refuses."""

from schedaudit.cluster.node import HOSTNAME
from tests.autoscaler.helpers import KARPENTER, large, node_pool
from tests.builders import (
    daemon_set,
    deployment,
    hpa,
    job,
    limit_range,
    node,
    nodes,
    pod,
    priority_class,
    quota,
    running,
)
from tests.engine.helpers import POD, DoesNotFire, Fires

CPU = f"{POD}.containers[0].resources.requests.cpu"
PAIR = running(deployment("web", 2, cpu="500m"), "n1", "n2")
SHOP = [
    nodes(1),
    priority_class("urgent", 1000),
    running(deployment("web", cpu=2, recreate=True), "n1"),
    hpa("shop", 2),
]
NONE_PENDING = "refuses web's next pod, so no pod shows as Pending"
WOULD_REFUSE = "would refuse web's next pod, so no pod would show as Pending"


def shop(**fields):
    return running(deployment("shop", cpu=2, recreate=True, **fields), "n1")


CASES = [
    Fires(
        "request-too-large",
        [nodes(2), deployment("web", cpu=500)],
        "Blocking on now",
        "web requests 500 cpu, and the largest node that it may use has 4",
        {"web": CPU},
    ),
    Fires(
        "request-too-large",
        [nodes(2), job("web", limits={"nvidia.com/gpu": 1})],
        "Blocking on now",
        "web requests 1 nvidia.com/gpu through its limit, and no node that it may use has any",
        {"web": f"{POD}.containers[0].resources.limits.nvidia.com/gpu"},
    ),
    Fires(
        "request-too-large",
        [node("n1", cpu=16, memory="8Gi"), node("n2", memory="64Gi"), deployment("web", cpu=8, memory="32Gi")],
        "Blocking on now",
        "web requests 8 cpu, and every node that has enough of it is too small in another resource",
        {"web": CPU},
    ),
    Fires(
        "room-reserved",
        [nodes(2), running(daemon_set("agent", cpu="500m"), "n1", "n2"), job("web", cpu=4)],
        "Blocking on now",
        "agent reserves the cpu, and web requests 4 cpu, more than is left on 2 of 2 nodes",
        {"agent": CPU},
    ),
    Fires(
        "request-too-large",
        [node("n1", taints=["infra:NoSchedule"]), deployment("web", cpu=5)],
        "Blocking on now",
        "web requests 5 cpu, and the largest node that it may use has 4",
        {"web": CPU},
    ),
    Fires(
        "request-too-large",
        [node("n1"), node("n2", cpu=8, taints=["infra:NoSchedule"]), deployment("web", cpu=9)],
        "Blocking on now",
        "web requests 9 cpu, and the largest node that it may use has 4",
        {"web": CPU},
    ),
    Fires(
        "request-raised",
        [nodes(2), limit_range(defaultRequest={"cpu": "6"}), deployment("web")],
        "Blocking on now",
        "the LimitRange limits adds a default request of 6 cpu, so a pod of web needs 6, "
        "and the largest node that it may use has 4",
        {"limits": "spec.limits[0].defaultRequest"},
    ),
    DoesNotFire(
        "request-raised",
        "the default is small and the node is full",
        [
            nodes(1),
            limit_range(defaultRequest={"cpu": "100m"}),
            running(deployment("hog", cpu=4, recreate=True, namespace="other"), "n1"),
            deployment("web"),
        ],
        but="room-reserved",
    ),
    DoesNotFire(
        "fragmentation",
        "the free room adds up to fewer pods than are missing",
        [
            nodes(4),
            running(deployment("hog", 4, cpu=3, recreate=True), "n1", "n2", "n3", "n4"),
            deployment("web", 3, cpu=2),
        ],
        but="room-reserved",
    ),
    DoesNotFire("request-too-large", "exactly a node", [nodes(2), deployment("web", cpu=4)]),
    Fires(
        "fragmentation",
        [
            nodes(4),
            running(deployment("hog", 4, cpu=3, recreate=True), "n1", "n2", "n3", "n4"),
            deployment("web", cpu=2),
        ],
        "Blocking on now",
        "hog leaves only gaps, and web requests 2 cpu: 4 nodes have 4 free in total, but none has more than 1",
        {"hog": CPU},
    ),
    DoesNotFire(
        "fragmentation",
        "simply full",
        [nodes(2), running(deployment("hog", 2, cpu=4, recreate=True), "n1", "n2"), deployment("web", cpu=2)],
        but="room-reserved",
    ),
    Fires(
        "room-reserved",
        [
            nodes(2),
            running(deployment("hog", 2, limits={"memory": "15Gi"}, recreate=True), "n1", "n2"),
            running(deployment("tiny", memory="1Mi"), "n1"),
            deployment("web", memory="4Gi"),
        ],
        "Blocking on now",
        "hog reserves the memory through limits that became requests, and "
        "web requests 4Gi memory, more than is left on 2 of 2 nodes",
        {"hog": f"{POD}.containers[0].resources.limits.memory"},
    ),
    Fires(
        "room-reserved",
        [nodes(1), running(deployment("web", cpu=3), "n1")],
        "Latent on rollout",
        "web requests 3 cpu, more than its own pods leave on the only node: "
        "the rollout waits for a new pod before it stops an old one",
        {"web": CPU},
    ),
    Fires(
        "room-reserved",
        [nodes(2), running(deployment("hog", cpu=4), "n1"), daemon_set("web", cpu="100m")],
        "Blocking on now",
        "hog reserves the cpu, and web requests 100m cpu, more than is left on n1",
        {"hog": CPU},
    ),
    DoesNotFire(
        "room-reserved",
        "finished pods hold none",
        [
            nodes(1),
            pod("done", "n1", cpu=4, phase="Succeeded"),
            pod("evicted", "n1", cpu=4, phase="Failed"),
            deployment("web", cpu=2),
        ],
    ),
    Fires(
        "pod-slots",
        [nodes(2, pods=1), running(daemon_set("agent"), "n1", "n2"), deployment("web")],
        "Blocking on now",
        "web does not fit, because the kubelet's pod limit is reached on 2 of 2 nodes",
        {"agent": "spec"},
    ),
    DoesNotFire(
        "pod-slots", "one to spare", [nodes(2, pods=2), running(daemon_set("agent"), "n1", "n2"), deployment("web")]
    ),
    Fires(
        "preempted",
        [SHOP, shop(priorityClassName="urgent", priority=1000)],
        "Latent on scale",
        "shop would preempt a pod of web, which would then fit on no node",
        {"shop": f"{POD}.priorityClassName"},
    ),
    DoesNotFire("preempted", "equal priorities", [SHOP, shop()], but="room-reserved"),
    DoesNotFire(
        "preempted",
        "it finds another node",
        [SHOP, node("n2", cpu=2), shop(priorityClassName="urgent", priority=1000, nodeSelector={HOSTNAME: "n1"})],
    ),
    Fires(
        "quota-exceeded",
        [nodes(2), PAIR, quota({"requests.cpu": "1"})],
        "Latent on rollout",
        f"the ResourceQuota quota {WOULD_REFUSE}: exceeded quota: quota, requested: requests.cpu=500m, used: "
        "requests.cpu=1, limited: requests.cpu=1",
        {"quota": "spec.hard.requests.cpu"},
    ),
    Fires(
        "quota-exceeded",
        [nodes(2), job("web"), quota({"requests.cpu": "1"})],
        "Blocking on now",
        f"the ResourceQuota quota {NONE_PENDING}: failed quota: quota: must specify requests.cpu for: main",
        {"quota": "spec.hard.requests.cpu"},
    ),
    DoesNotFire("quota-exceeded", "the surge pod fits", [nodes(2), PAIR, quota({"requests.cpu": "1500m"})]),
    DoesNotFire("quota-exceeded", "out of its scope", [nodes(2), PAIR, quota({"pods": 0}, scopes=["BestEffort"])]),
    Fires(
        "limit-range",
        [nodes(2), PAIR, limit_range(default={"cpu": "200m"})],
        "Latent on restart, rollout",
        f"the LimitRange limits {WOULD_REFUSE}: "
        'spec.containers[0].resources.requests: Invalid value: "500m": must be less than or equal to cpu limit of 200m',
        {"limits": "spec.limits[0].default"},
    ),
    DoesNotFire("limit-range", "within it", [nodes(2), PAIR, limit_range(default={"cpu": "1"})]),
    Fires(
        "creation-refused",
        [nodes(2), deployment("web", priorityClassName="urgent")],
        "Blocking on now",
        f"the API server {NONE_PENDING}: no PriorityClass with name urgent was found",
        {"web": f"{POD}.priorityClassName"},
    ),
    DoesNotFire(
        "creation-refused",
        "a built-in class",
        [nodes(2), deployment("web", priorityClassName="system-cluster-critical")],
    ),
    Fires(
        "autoscaler-blocked",
        [nodes(2, labels=KARPENTER), node_pool(limits={"cpu": 8}), large(3)],
        "Blocking on now",
        "web needs a new node, but the NodePool general is limited to 8 cpu",
        {"general": "spec.limits"},
    ),
    DoesNotFire(
        "autoscaler-blocked",
        "only the rollout's strategy needs a spare node",
        [nodes(2, labels=KARPENTER), node_pool(limits={"cpu": 8}), running(deployment("web", 2, cpu=3), "n1", "n2")],
        but="room-reserved",
    ),
]
