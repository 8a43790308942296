"""These cases cover dead nodes, hung drains, scheduling gates and volumes that a placed pod cannot get."""

from schedaudit.cluster.node import ZONE
from schedaudit.cluster.storage import SELECTED_NODE
from tests.builders import (
    bound_claim,
    budget,
    changed,
    claim,
    daemon_set,
    deployment,
    job,
    node,
    nodes,
    resource,
    running,
    stateful_set,
    storage_class,
    term,
    toleration,
)
from tests.engine.helpers import POD, DoesNotFire, Fires
from tests.stuck_builders import (
    DRIVER,
    csi_node,
    gated,
    node_plugin,
    owned,
    terminating,
    unready,
    unready_node,
    unstarted,
    with_pod,
)

NODES = nodes(2)
DEAD = [NODES, unready_node("n3", 120)]
DATABASE = running(stateful_set("web", 2), "n1", "n3")
ANYTHING = [{"operator": "Exists"}]
TOLERANT = with_pod(running(deployment("web", 2, tolerations=ANYTHING), "n1", "n3"), "web-v1-1", unready)
NOT_READY = ["node.kubernetes.io/not-ready:NoSchedule"]
CORDONED = [node("n1", cordoned=True), node("n2")]
ALONE, PAIR = running(deployment("web"), "n1"), running(deployment("web", 2), "n1", "n2")
CRASHING = with_pod(with_pod(PAIR, "web-v1-0", unready), "web-v1-1", unready)
POOLS = [node("n1"), node("n2", taints=["gpu:NoSchedule"]), csi_node("n1", DRIVER), bound_claim("data")]
TRAINER = deployment("web", claims=["data"], recreate=True, tolerations=[toleration("gpu")])
SHARING = deployment("web", 2, claims=["data"], unavailable=1, repels=[term("web")])
UNBOUND = [NODES, storage_class("disk"), claim("data", "disk")]
ON_DISK = deployment("web", claims=["data"], recreate=True)
CHOSEN = changed(claim("data", "disk"), metadata={"annotations": {SELECTED_NODE: "n1"}})
NEW_CLAIM = resource("PersistentVolumeClaim", "data", spec=claim("data", "disk")["spec"])
LOCAL = [NODES, storage_class("local", provisioner="kubernetes.io/no-provisioner"), claim("data", "local")]
IN_ZONE_A = stateful_set("web", storage_class="disk", nodeSelector={ZONE: "a"})


def agent(*, is_rolling, **fields):
    """A DaemonSet with a pod on the dead node n3."""
    workload, *pods = with_pod(running(daemon_set("web", **fields), "n1", "n2", "n3"), "web-2", unready)
    generation = 2 if is_rolling else 1
    marks = {"generation": generation, "annotations": {"deprecated.daemonset.template.generation": str(generation)}}
    return [changed(workload, metadata=marks, status={"observedGeneration": generation}), *pods]


def lost_job(policy):
    patient = changed(job("web"), spec={"podReplacementPolicy": policy})
    return with_pod(running(patient, "n3"), "web-0", terminating(110, "batch.kubernetes.io/job-tracking"))


def starting_nodes(minutes):
    return [unready_node(name, minutes, taints=NOT_READY, status="False") for name in ("n1", "n2")]


def network(**fields):
    return running(daemon_set("flannel", namespace="kube-system", hostNetwork=True, **fields))


def hook(when):
    return job("web", claims=["data"], annotations={"helm.sh/hook": when})


def volume(size, mode):
    spec = {"capacity": {"storage": size}, "accessModes": [mode], "storageClassName": "local"}
    return resource("PersistentVolume", "disk", spec=spec)


def gated_for(minutes, gate):
    return [NODES, with_pod(running(deployment("web"), None, age=minutes), "web-v1-0", gated(gate))]


CASES = [
    Fires(
        "stuck-terminating",
        [DEAD, with_pod(DATABASE, "web-1", terminating(110))],
        "Blocking on now",
        "n3 is unreachable, so web-1 stays Terminating there, and web creates no replacement meanwhile",
        {"n3": "spec.taints[0]"},
    ),
    Fires(
        "stuck-terminating",
        [NODES, unready_node("n3", 7), with_pod(DATABASE, "web-1", terminating(1))],
        "Blocking on now?",
        "n3 is unreachable, so web-1 stays Terminating there, and web creates no replacement meanwhile",
        {"n3": "spec.taints[0]"},
    ),
    Fires(
        "stuck-terminating",
        [nodes(3), with_pod(DATABASE, "web-1", terminating(30, "example.com/backup"))],
        "Blocking on now",
        "web-1 stays Terminating, since nothing has removed its finalizer example.com/backup, and web "
        "creates no replacement meanwhile",
        {"web-1": "metadata.finalizers"},
    ),
    Fires(
        "stuck-terminating",
        [DEAD, lost_job("Failed")],
        "Blocking on now",
        "n3 is unreachable, so web-0 stays Terminating there, and with podReplacementPolicy Failed web "
        "creates no replacement meanwhile",
        {"n3": "spec.taints[0]"},
    ),
    DoesNotFire("stuck-terminating", "the Job replaces terminating pods", [DEAD, lost_job("TerminatingOrFailed")]),
    DoesNotFire("stuck-terminating", "the pod is stopping", [nodes(3), with_pod(DATABASE, "web-1", terminating(-1))]),
    DoesNotFire(
        "stuck-terminating",
        "a ReplicaSet has replaced the pod",
        [DEAD, with_pod(running(deployment("web", 2), "n1", "n2", "n3"), "web-v1-2", terminating(110))],
    ),
    DoesNotFire(
        "stuck-terminating",
        "the StatefulSet no longer wants the pod",
        [DEAD, with_pod(running(stateful_set("web", 1), "n1", "n3"), "web-1", terminating(110))],
    ),
    Fires(
        "pod-on-dead-node",
        [DEAD, TOLERANT],
        "Blocking on now",
        "n3 is unreachable, and web-v1-1 has not been evicted from there, so web gets no replacement",
        {"n3": "spec.taints[0]"},
    ),
    DoesNotFire("pod-on-dead-node", "the node has just gone silent", [NODES, unready_node("n3", 2), TOLERANT]),
    DoesNotFire("pod-on-dead-node", "a DaemonSet wants no pod there", [DEAD, agent(is_rolling=False, unavailable=2)]),
    Fires(
        "dead-nodes-stall-rollout",
        [DEAD, agent(is_rolling=True)],
        "Blocking on now",
        "n3 is unreachable, which uses up web's maxUnavailable of 1, so its rollout reaches no healthy node",
        {"n3": "spec.taints[0]", "web": "spec.updateStrategy.rollingUpdate.maxUnavailable"},
    ),
    Fires(
        "dead-nodes-stall-rollout",
        [DEAD, agent(is_rolling=False)],
        "Latent on rollout?",
        "n3 is unreachable, which uses up web's maxUnavailable of 1, so its rollout would reach no healthy node",
        {"n3": "spec.taints[0]", "web": "spec.updateStrategy.rollingUpdate.maxUnavailable"},
    ),
    DoesNotFire("dead-nodes-stall-rollout", "maxUnavailable has room", [DEAD, agent(is_rolling=True, unavailable=2)]),
    DoesNotFire("dead-nodes-stall-rollout", "it surges", [DEAD, agent(is_rolling=True, surge=1, unavailable=0)]),
    DoesNotFire(
        "dead-nodes-stall-rollout", "the node is rebooting", [NODES, unready_node("n3", 3), agent(is_rolling=True)]
    ),
    Fires(
        "bootstrap-deadlock",
        [starting_nodes(120), network(), running(deployment("web"), None)],
        "Blocking on now",
        "n1 and n2 are not ready, waiting for kube-system/flannel, which does not tolerate "
        "node.kubernetes.io/not-ready:NoSchedule, and web needs them",
        {"flannel": f"{POD}.tolerations", "n1": "spec.taints[0]", "n2": "spec.taints[0]"},
    ),
    Fires(
        "bootstrap-deadlock",
        [
            unready_node("n1", 120, taints=["node.cilium.io/agent-not-ready:NoExecute"], status="True"),
            running(daemon_set("cilium", namespace="kube-system")),
            running(deployment("web"), None),
        ],
        "Blocking on now",
        "n1 is not ready, waiting for kube-system/cilium, which does not tolerate "
        "node.cilium.io/agent-not-ready:NoExecute, and web needs it",
        {"cilium": f"{POD}.tolerations", "n1": "spec.taints[0]"},
    ),
    DoesNotFire(
        "bootstrap-deadlock",
        "the nodes are joining",
        [starting_nodes(2), network(), running(deployment("web"), None, age=2)],
    ),
    DoesNotFire(
        "bootstrap-deadlock",
        "the network plugin tolerates the taint",
        [starting_nodes(120), network(tolerations=ANYTHING), running(deployment("web"), None)],
        but="no-node-in-service",
    ),
    Fires(
        "budget-blocks-drain",
        [CORDONED, ALONE, budget("web", minAvailable=1)],
        "Blocking on now",
        "the PodDisruptionBudget budget lets no pod of web be evicted (minAvailable 1 of 1 pod), so the "
        "drain of n1 cannot finish",
        {"budget": "spec.minAvailable"},
    ),
    Fires(
        "budget-blocks-drain",
        [node("n1", taints=["karpenter.sh/disrupted:NoSchedule"]), node("n2"), PAIR, budget("web", minAvailable="51%")],
        "Blocking on now",
        "the PodDisruptionBudget budget lets no pod of web be evicted (minAvailable 51% of 2 pods), so "
        "the drain of n1 cannot finish",
        {"budget": "spec.minAvailable"},
    ),
    Fires(
        "budget-blocks-drain",
        [CORDONED, PAIR, budget("web")],
        "Blocking on now",
        "the PodDisruptionBudget budget lets no pod of web be evicted (it sets neither minAvailable nor "
        "maxUnavailable), so the drain of n1 cannot finish",
        {"budget": "spec"},
    ),
    Fires(
        "budget-blocks-drain",
        [CORDONED, PAIR, budget("web", "a", minAvailable=1), budget("web", "b", minAvailable=1)],
        "Blocking on now",
        "web is selected by the PodDisruptionBudgets a and b, which makes every eviction fail, so the "
        "drain of n1 cannot finish",
        {"a": "spec.selector", "b": "spec.selector"},
    ),
    Fires(
        "budget-blocks-drain",
        [CORDONED, running(job("web", 2), "n1", "n2"), budget("web", maxUnavailable=1)],
        "Blocking on now?",
        "the PodDisruptionBudget budget lets no pod of web be evicted (its maxUnavailable is counted in "
        "replicas, and it selects pods of the Job web, which has no replica count), so the drain of n1 cannot finish",
        {"budget": "spec.selector"},
    ),
    Fires(
        "budget-blocks-drain",
        [CORDONED, CRASHING, budget("web", minAvailable=1)],
        "Blocking on now?",
        "the PodDisruptionBudget budget lets no pod of web be evicted (it needs 1 healthy pod, and has "
        "0), so the drain of n1 cannot finish",
        {"budget": "spec.minAvailable"},
    ),
    Fires(
        "budget-blocks-drain",
        [CORDONED, ALONE, owned(budget("web", minAvailable=1), "Cluster", "db")],
        "Blocking on now?",
        "the PodDisruptionBudget budget lets no pod of web be evicted (minAvailable 1 of 1 pod), so the "
        "drain of n1 cannot finish",
        {"budget": "spec.minAvailable"},
    ),
    DoesNotFire("budget-blocks-drain", "the drain can go on", [CORDONED, PAIR, budget("web", minAvailable=1)]),
    DoesNotFire(
        "budget-blocks-drain",
        "unhealthy pods may always go",
        [CORDONED, CRASHING, budget("web", minAvailable=1, unhealthyPodEvictionPolicy="AlwaysAllow")],
    ),
    DoesNotFire(
        "budget-blocks-drain",
        "the last evicted pod's replacement is starting",
        [
            CORDONED,
            with_pod(running(deployment("web", 2), "n1", "n2", age=1), "web-v1-1", unstarted),
            budget("web", minAvailable=1),
        ],
    ),
    Fires(
        "gate-not-lifted",
        gated_for(90, "example.com/scan"),
        "Blocking on now?",
        "web-v1-0 has had the scheduling gate example.com/scan for over an hour; admission added that gate",
        {"web-v1-0": "spec.schedulingGates"},
    ),
    DoesNotFire("gate-not-lifted", "the gate is new", gated_for(30, "example.com/scan")),
    DoesNotFire("gate-not-lifted", "a queue holds the pod", gated_for(900, "kueue.x-k8s.io/admission")),
    Fires(
        "csi-driver-missing",
        [POOLS, csi_node("n2"), running(node_plugin(), "n1"), with_pod(running(TRAINER, "n2"), "web-v1-0", unstarted)],
        "Blocking on now",
        "n2 lacks the CSI driver disks.example.com, since kube-system/disk-agent does not tolerate "
        "gpu:NoSchedule, so web's volume cannot be attached there",
        {"disk-agent": f"{POD}.tolerations", "n2": "spec.drivers"},
    ),
    DoesNotFire(
        "csi-driver-missing",
        "the driver is there",
        [POOLS, csi_node("n2", DRIVER), with_pod(running(TRAINER, "n2"), "web-v1-0", unstarted)],
    ),
    DoesNotFire(
        "csi-driver-missing",
        "the driver is still starting",
        [
            POOLS,
            csi_node("n2"),
            running(node_plugin(tolerations=ANYTHING), "n1", "n2", age=1),
            with_pod(running(TRAINER, "n2"), "web-v1-0", unstarted),
        ],
    ),
    Fires(
        "multi-attach",
        [NODES, bound_claim("data"), with_pod(running(SHARING, "n1", "n2"), "web-v1-1", unstarted)],
        "Blocking on now",
        "web's pod on n2 waits for the ReadWriteOnce PersistentVolumeClaim data, which another of its "
        "pods has attached to n1",
        {"data": "spec.accessModes"},
    ),
    Fires(
        "multi-attach",
        [NODES, bound_claim("data"), SHARING],
        "Blocking on now",
        "two pods of web must run on different nodes, and both mount the ReadWriteOnce PersistentVolumeClaim data",
        {"data": "spec.accessModes"},
    ),
    DoesNotFire("multi-attach", "ReadWriteMany", [NODES, bound_claim("data", mode="ReadWriteMany"), SHARING]),
    DoesNotFire(
        "multi-attach",
        "the driver attaches nothing",
        [NODES, bound_claim("data"), resource("CSIDriver", DRIVER, spec={"attachRequired": False}), SHARING],
    ),
    DoesNotFire("multi-attach", "both pods run", [NODES, bound_claim("data"), running(SHARING, "n1", "n2")]),
    Fires(
        "node-name-skips-binding",
        [UNBOUND, deployment("web", claims=["data"], recreate=True, nodeName="n1")],
        "Blocking on now",
        "web sets nodeName, and so bypasses the scheduler, but its PersistentVolumeClaim data is bound "
        "only once the scheduler chooses a node",
        {"web": f"{POD}.nodeName", "data": "spec.storageClassName"},
    ),
    DoesNotFire(
        "node-name-skips-binding",
        "the claim is bound",
        [NODES, bound_claim("data"), deployment("web", claims=["data"], recreate=True, nodeName="n1")],
    ),
    Fires(
        "volume-not-provisioned",
        [UNBOUND, csi_node("n1"), csi_node("n2"), ON_DISK],
        "Blocking on now?",
        "the StorageClass disk uses the provisioner disks.example.com, which does not seem to be "
        "installed, so web waits for its PersistentVolumeClaim data",
        {"disk": "provisioner", "data": "spec.storageClassName"},
    ),
    Fires(
        "volume-not-provisioned",
        [NODES, storage_class("disk"), CHOSEN, csi_node("n1", DRIVER), running(ON_DISK, None)],
        "Blocking on now?",
        "the StorageClass disk uses the provisioner disks.example.com, which creates no volume, so web "
        "waits for its PersistentVolumeClaim data",
        {"disk": "provisioner", "data": "spec.storageClassName"},
    ),
    DoesNotFire(
        "volume-not-provisioned",
        "the driver is installed",
        [UNBOUND, csi_node("n1", DRIVER), csi_node("n2", DRIVER), ON_DISK],
    ),
    DoesNotFire("volume-not-provisioned", "the snapshot does not show drivers", [UNBOUND, ON_DISK]),
    DoesNotFire(
        "volume-not-provisioned",
        "the volume is being created",
        [NODES, storage_class("disk"), CHOSEN, csi_node("n1", DRIVER), running(ON_DISK, None, age=1)],
    ),
    Fires(
        "unusable-claim",
        [NODES, storage_class("disk"), NEW_CLAIM, hook("pre-install")],
        "Blocking on now",
        "web mounts the PersistentVolumeClaim data, which Helm creates only after this hook",
        {"data": "metadata.annotations"},
    ),
    DoesNotFire(
        "unusable-claim",
        "the hook runs after the install",
        [NODES, storage_class("disk"), NEW_CLAIM, hook("post-install")],
    ),
    Fires(
        "unusable-claim",
        [LOCAL, volume("500Mi", "ReadWriteOnce"), ON_DISK],
        "Blocking on now",
        "web waits for storage: the PersistentVolumeClaim data has no suitable PersistentVolume (disk "
        "holds only 500Mi)",
        {"data": "spec.storageClassName"},
    ),
    Fires(
        "unusable-claim",
        [LOCAL, volume("5Gi", "ReadOnlyMany"), ON_DISK],
        "Blocking on now",
        "web waits for storage: the PersistentVolumeClaim data has no suitable PersistentVolume (disk "
        "lacks the access mode ReadWriteOnce)",
        {"data": "spec.storageClassName"},
    ),
    Fires(
        "immediate-binding",
        [nodes(2, zones="ab"), storage_class("disk", waits=False, provisioner="ebs.csi.aws.com"), IN_ZONE_A],
        "Potential",
        "the StorageClass disk places each volume before its pod is scheduled, which can leave web with "
        "no node: it cannot run in every zone",
        {"disk": "volumeBindingMode"},
    ),
    DoesNotFire(
        "immediate-binding",
        "the class waits for the pod",
        [nodes(2, zones="ab"), storage_class("disk", provisioner="ebs.csi.aws.com"), IN_ZONE_A],
    ),
]
