"""Build an app's pod template and pods, as the API server shows them."""

from benchmarks.generator.metadata import CREATED, digest, new, owned_by
from benchmarks.generator.parts import NAME, PRIORITIES, App, Json, PlannedNode

_SIDECAR_CPU, _SIDECAR_MEMORY = 50, 64
_TOKEN_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"
_TOKEN = {
    "defaultMode": 420,
    "sources": [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"items": [{"key": "ca.crt", "path": "ca.crt"}], "name": "kube-root-ca.crt"}},
        {"downwardAPI": {"items": [{"fieldRef": {"fieldPath": "metadata.namespace"}, "path": "namespace"}]}},
    ],
}
_DEFAULT_TOLERATIONS = [
    {"effect": "NoExecute", "key": f"node.kubernetes.io/{key}", "operator": "Exists", "tolerationSeconds": 300}
    for key in ("not-ready", "unreachable")
]
_PROBE = {"failureThreshold": 3, "httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10}
_SETTINGS = ("LOG_LEVEL", "DATABASE_URL", "CACHE_URL", "QUEUE_URL", "TRACING_ENDPOINT", "FEATURE_FLAGS", "REGION")
_SCRAPING = {"prometheus.io/path": "/metrics", "prometheus.io/port": "8080", "prometheus.io/scrape": "true"}
_READY = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
_CONDITIONS = [{"lastProbeTime": None, "lastTransitionTime": CREATED, "status": "True", "type": t} for t in _READY]
_UNSCHEDULABLE = {"lastTransitionTime": CREATED, "reason": "Unschedulable", "status": "False", "type": "PodScheduled"}


def template(app: App, padded: bool, version: int = 2) -> Json:
    sidecar_cpu, sidecar_memory = (_SIDECAR_CPU, _SIDECAR_MEMORY) if app.sidecar else (0, 0)
    main = _container("main", f"{app.name}:1.{version}.0", app.cpu - sidecar_cpu, app.memory - sidecar_memory)
    main["ports"] = [
        {"containerPort": 8080, "protocol": "TCP"} | ({"hostPort": app.host_port} if app.host_port else {})
    ]
    sidecars = [_container("proxy", "proxy:3.1.4", sidecar_cpu, sidecar_memory)] if app.sidecar else []
    labels = {NAME: app.name, "app.kubernetes.io/part-of": app.namespace, **app.labels}
    metadata: Json = {"labels": labels}
    spec: Json = {"containers": [main, *sidecars], "schedulerName": "default-scheduler", **app.pod_fields}
    spec["restartPolicy"] = "Never" if app.kind == "CronJob" else "Always"
    if app.priority_class:
        spec["priorityClassName"] = app.priority_class
    if padded:
        metadata["annotations"] = {"checksum/config": digest(app.name) * 2, **_SCRAPING}
        main["env"] = [{"name": key, "value": f"{app.name}.{app.namespace}.svc/{key.lower()}"} for key in _SETTINGS]
        main |= {"livenessProbe": _PROBE, "readinessProbe": _PROBE, "imagePullPolicy": "IfNotPresent"}
        main["securityContext"] = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
        main["volumeMounts"] = [{"mountPath": "/etc/config", "name": "config"}]
        spec["volumes"] = [{"configMap": {"defaultMode": 420, "name": app.name}, "name": "config"}]
        spec |= {"dnsPolicy": "ClusterFirst", "serviceAccountName": app.name, "terminationGracePeriodSeconds": 30}
    return {"metadata": metadata, "spec": spec}


def _container(name: str, image: str, cpu: int, memory: int) -> Json:
    resources = {"limits": {"memory": f"{memory}Mi"}, "requests": {"cpu": f"{cpu}m", "memory": f"{memory}Mi"}}
    return {"image": f"images.example.com/{image}", "name": name, "resources": resources if memory else {}}


def pod(app: App, made_from: Json, owner: Json, name: str, labels: Json, node: PlannedNode | None) -> Json:
    metadata = made_from["metadata"] | owned_by(owner) | {"generateName": f"{owner['metadata']['name']}-"}
    metadata["labels"] = metadata["labels"] | labels
    spec = made_from["spec"] | {"preemptionPolicy": "PreemptLowerPriority", "priority": PRIORITIES[app.priority_class]}
    if app.kind != "DaemonSet":
        spec["tolerations"] = spec.get("tolerations", []) + _DEFAULT_TOLERATIONS
    padded = "volumes" in spec
    if padded:
        token = f"kube-api-access-{digest(name)[:5]}"
        mount = {"mountPath": _TOKEN_PATH, "name": token, "readOnly": True}
        spec["containers"] = [c | {"volumeMounts": [*c.get("volumeMounts", ()), mount]} for c in spec["containers"]]
        spec["volumes"] = [*spec["volumes"], {"name": token, "projected": _TOKEN}]
    if app.kind == "StatefulSet":
        claim = {"name": "data", "persistentVolumeClaim": {"claimName": f"data-{name}"}}
        spec["volumes"] = [claim, *spec.get("volumes", ())]
    if node is None:
        return new(
            "Pod", app.namespace, name, metadata, spec=spec, status={"conditions": [_UNSCHEDULABLE], "phase": "Pending"}
        )
    spec["nodeName"] = node.name
    if app.kind == "DaemonSet":
        pin = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node.name]}]}
        spec["affinity"] = {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [pin]}}
        }
    status: Json = {"conditions": _CONDITIONS if padded else _CONDITIONS[2:3], "phase": "Running", "startTime": CREATED}
    if padded:
        status["containerStatuses"] = [_container_status(name, container) for container in spec["containers"]]
        status |= {"hostIP": "10.0.0.1", "podIP": "10.64.0.1", "podIPs": [{"ip": "10.64.0.1"}], "qosClass": "Burstable"}
    return new("Pod", app.namespace, name, metadata, spec=spec, status=status)


def _container_status(pod_name: str, container: Json) -> Json:
    return {
        "allocatedResources": container["resources"].get("requests", {}),
        "containerID": f"containerd://{digest(pod_name) * 2}",
        "image": container["image"],
        "imageID": f"{container['image']}@sha256:{digest(container['image']) * 2}",
        "lastState": {},
        "name": container["name"],
        "ready": True,
        "resources": container["resources"],
        "restartCount": 0,
        "started": True,
        "state": {"running": {"startedAt": CREATED}},
        "volumeMounts": container["volumeMounts"],
    }
