"""Builders for dead nodes, stuck pods, storage drivers and the objects that admission reads."""

from schedaudit.apiserver.pod_security import ENFORCE
from tests.builders import ago, changed, container, daemon_set, node, owner, resource

DRIVER = "disks.example.com"
UNREACHABLE = ["node.kubernetes.io/unreachable:NoSchedule", "node.kubernetes.io/unreachable:NoExecute"]
RESTRICTED = {
    "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
    "containers": [container(securityContext={"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}})],
}


def unready_node(name, minutes, *, taints=UNREACHABLE, status="Unknown", **fields):
    """A node that has been unreachable, or has had other `taints`, for so long."""
    conditions = [{"type": "Ready", "status": status, "lastTransitionTime": ago(minutes)}]
    made = node(name, taints=taints, **fields)
    return changed(made, metadata={"creationTimestamp": ago(minutes)}, status={"conditions": conditions})


def with_pod(objects, name, *changes):
    """The objects, with these functions applied to the pod of that name."""
    (index,) = (i for i, obj in enumerate(objects) if (obj["kind"], obj["metadata"]["name"]) == ("Pod", name))
    made = list(objects)
    for change in changes:
        made[index] = change(made[index])
    return made


def unready(pod):
    return changed(pod, status={"conditions": [{"type": "Ready", "status": "False"}]})


def unstarted(pod):
    """It has a node, and its containers have not started."""
    return changed(unready(pod), status={"phase": "Pending"})


def terminating(minutes, *finalizers):
    """Its grace period ended so long ago."""
    return lambda pod: changed(unready(pod), metadata={"deletionTimestamp": ago(minutes), "finalizers": finalizers})


def gated(gate):
    conditions = [{"type": "PodScheduled", "status": "False", "reason": "SchedulingGated"}]
    return lambda pod: changed(pod, spec={"schedulingGates": [{"name": gate}]}, status={"conditions": conditions})


def live(obj):
    return changed(obj, metadata={"uid": f"{obj['kind']}-{obj['metadata']['name']}", "creationTimestamp": ago(600)})


def owned(obj, kind, name):
    return changed(obj, metadata={"ownerReferences": [owner(kind, name, "db.example.com/v1")]})


def enforcing(level, name="default"):
    return live(resource("Namespace", name, labels={ENFORCE: level}))


def accounts(*names, namespace="default"):
    """The ServiceAccounts of a live namespace."""
    return [live(resource("ServiceAccount", name, namespace)) for name in ("default", *names)]


def refused(objects, message):
    """The objects of a running Deployment, whose ReplicaSet wants one more pod and reports this refusal."""
    failure = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": message}
    workload, replica_set, *pods = objects
    status = {"conditions": [failure | {"lastTransitionTime": ago(30)}]}
    return [workload, changed(replica_set, spec={"replicas": len(pods) + 1}, status=status), *pods]


def failed_create(kind, message):
    """The event with which the controller of `web` reported a refusal five minutes ago."""
    subject = {"kind": kind, "name": "web", "uid": f"{kind}-web"}
    fields = {"involvedObject": subject, "reason": "FailedCreate", "message": message, "lastTimestamp": ago(5)}
    return resource("Event", "web.1", **fields)


def webhook(server, namespace="policy", **fields):
    """A webhook that must approve every pod, and the Service that selects the pods of `server`."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    hook = {"name": "pods.example.com", "clientConfig": {"service": {"namespace": namespace, "name": "hook"}}}
    return [
        live(resource("ValidatingWebhookConfiguration", "policy", webhooks=[hook | {"rules": [rule]} | fields])),
        live(resource("Service", "hook", namespace, spec={"selector": {"app": server}})),
    ]


def exempting(namespace):
    return {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": [namespace]}]}


def csi_node(name, *drivers):
    return resource("CSINode", name, spec={"drivers": [{"name": driver, "nodeID": name} for driver in drivers]})


def node_plugin(**fields):
    """The DaemonSet that runs the CSI driver."""
    socket = {"name": "socket", "hostPath": {"path": f"/var/lib/kubelet/plugins/{DRIVER}"}}
    return daemon_set("disk-agent", namespace="kube-system", volumes=[socket], **fields)
