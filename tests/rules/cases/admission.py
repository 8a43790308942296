"""These cases cover the refusals of admission that are not about a pod's resources."""

from schedaudit.cluster.annotations import HELM_HOOK, HELM_HOOK_WEIGHT, NAMESPACE_NODE_SELECTOR
from tests.builders import (
    ago,
    bound_claim,
    changed,
    cron_job,
    daemon_set,
    deployment,
    job,
    limit_range,
    node,
    nodes,
    priority_class,
    quota,
    resource,
    running,
    stateful_set,
    storage_class,
)
from tests.engine.helpers import POD, DoesNotFire, Fires
from tests.stuck_builders import (
    RESTRICTED,
    accounts,
    enforcing,
    exempting,
    failed_create,
    live,
    refused,
    unready,
    webhook,
    with_pod,
)

NODES = nodes(2)
AS_WEB = deployment("web", serviceAccountName="web")
HOOK = job("web", serviceAccountName="web", annotations={HELM_HOOK: "pre-install,pre-upgrade"})
ACCOUNT = resource("ServiceAccount", "web")
EARLY_ACCOUNT = changed(
    ACCOUNT, metadata={"annotations": {HELM_HOOK: "pre-install,pre-upgrade", HELM_HOOK_WEIGHT: "-1"}}
)
CONFINED = live(resource("Namespace", "default", annotations={NAMESPACE_NODE_SELECTOR: "role=app"}))
ROLES = [node("n1", labels={"role": "app"}), node("n2", labels={"role": "db"})]
ON_DB = deployment("web", nodeSelector={"role": "db"})
OTHER = running(deployment("other"), "n1")
OTHER_CONFINED = with_pod(OTHER, "other-v1-0", lambda pod: changed(pod, spec={"nodeSelector": {"role": "app"}}))
ENGINE = running(deployment("engine", namespace="policy"), "n1")
BROKEN_ENGINE = with_pod(ENGINE, "engine-v1-0", unready)
HOOKED = webhook("engine", namespaceSelector=exempting("policy"))
CRITICAL = [priority_class("critical", 1000), NODES]
AS_CRITICAL = running(deployment("web", priorityClassName="critical"))
NO_SCOPE = 'pods "web-v1-" is forbidden: insufficient quota to match these scopes: [{PriorityClass In [critical]}]'
DATABASE = [NODES, storage_class("disk"), stateful_set("web", 2, storage_class="disk")]

NO_JOB = 'Error creating job: jobs.batch "web-1" is forbidden: exceeded quota: quota, requested: count/jobs.batch=1'
NO_REPLICA_SET = (
    'Failed to create new replica set "web-2": failed calling webhook "pods.example.com": service "hook" not found'
)
NIGHTLY = [NODES, quota({"count/jobs.batch": "0"}), failed_create("CronJob", NO_JOB)]
WITHOUT_REPLICA_SET = changed(
    live(deployment("web")),
    status={"conditions": [{"type": "Progressing", "reason": "ReplicaSetCreateError", "message": NO_REPLICA_SET}]},
)
NAMESPACES = [live(resource("Namespace", name)) for name in ("default", "kube-system")]

CASES = [
    Fires(
        "creation-refused",
        [NIGHTLY, live(cron_job("web"))],
        "Blocking on now",
        f"the ResourceQuota quota refuses web's next pod, so no pod shows as Pending: {NO_JOB}",
        {"quota": "spec.hard.count/jobs.batch"},
    ),
    DoesNotFire(
        "creation-refused",
        "a run has succeeded since",
        [NIGHTLY, changed(live(cron_job("web")), status={"lastSuccessfulTime": ago(1)})],
    ),
    Fires(
        "creation-refused",
        [NODES, webhook("gone", rules=[]), WITHOUT_REPLICA_SET],
        "Blocking on now",
        "the ValidatingWebhookConfiguration policy refuses web's next pod, so no pod shows as Pending: "
        + NO_REPLICA_SET,
        {"policy": "webhooks[0]"},
    ),
    Fires(
        "service-account-missing",
        [NODES, NAMESPACES, accounts(), changed(AS_WEB, metadata={"namespace": "new"})],
        "Blocking on now",
        "web runs as the ServiceAccount web, which does not exist, so the API server refuses its pods",
        {"web": f"{POD}.serviceAccountName"},
    ),
    Fires(
        "pod-security",
        [NODES, enforcing("baseline"), deployment("web", hostNetwork=True)],
        "Blocking on now",
        "the namespace default enforces the baseline Pod Security level, which refuses web's next pod "
        "for these violations: host namespaces",
        {"default": "metadata.labels", "web": f"{POD}.hostNetwork"},
    ),
    Fires(
        "pod-security",
        [NODES, enforcing("restricted"), running(deployment("web"), "n1")],
        "Latent on restart, rollout",
        "the namespace default enforces the restricted Pod Security level, which would refuse web's "
        "next pod for these violations: allowPrivilegeEscalation != false, unrestricted capabilities, "
        "runAsNonRoot != true and seccompProfile",
        {"default": "metadata.labels", "web": f"{POD}.containers[0].securityContext.allowPrivilegeEscalation"},
    ),
    DoesNotFire("pod-security", "a restricted pod", [NODES, enforcing("restricted"), deployment("web", **RESTRICTED)]),
    DoesNotFire("pod-security", "a plain pod under baseline", [NODES, enforcing("baseline"), deployment("web")]),
    DoesNotFire(
        "pod-security",
        "the namespace only warns",
        [
            NODES,
            resource("Namespace", "default", labels={"pod-security.kubernetes.io/warn": "restricted"}),
            deployment("web"),
        ],
    ),
    DoesNotFire(
        "pod-security",
        "a webhook adds the restrictions",
        [
            NODES,
            enforcing("restricted"),
            with_pod(running(deployment("web"), "n1"), "web-v1-0", lambda pod: changed(pod, spec=RESTRICTED)),
        ],
    ),
    Fires(
        "service-account-missing",
        [NODES, accounts("wbe"), AS_WEB],
        "Blocking on now",
        "web runs as the ServiceAccount web, which does not exist, so the API server refuses its pods",
        {"web": f"{POD}.serviceAccountName"},
    ),
    Fires(
        "service-account-missing",
        [NODES, accounts(), running(AS_WEB, "n1")],
        "Latent on restart, rollout",
        "web runs as the ServiceAccount web, which does not exist, so the API server would refuse its pods",
        {"web": f"{POD}.serviceAccountName"},
    ),
    Fires(
        "service-account-missing",
        [NODES, HOOK, ACCOUNT],
        "Blocking on now",
        "web runs as the ServiceAccount web, which Helm creates only after this hook, so the API server "
        "refuses its pods",
        [("web", "metadata.annotations"), ("web", f"{POD}.serviceAccountName")],
    ),
    DoesNotFire("service-account-missing", "the account exists", [NODES, accounts("web"), AS_WEB]),
    DoesNotFire("service-account-missing", "the change creates the account", [NODES, accounts(), ACCOUNT, AS_WEB]),
    DoesNotFire("service-account-missing", "the accounts are unknown", [NODES, AS_WEB]),
    DoesNotFire("service-account-missing", "the account is an earlier hook", [NODES, accounts(), HOOK, EARLY_ACCOUNT]),
    DoesNotFire("service-account-missing", "an earlier release created the account", [NODES, accounts("web"), HOOK]),
    Fires(
        "namespace-node-selector",
        [ROLES, CONFINED, OTHER_CONFINED, ON_DB],
        "Blocking on now",
        "the namespace default confines its pods to nodes with role=app, and web's own node selector "
        "contradicts that, so the API server refuses its pods",
        {"default": "metadata.annotations.scheduler.alpha.kubernetes.io/node-selector"},
    ),
    Fires(
        "namespace-node-selector",
        [ROLES, CONFINED, ON_DB],
        "Blocking on now?",
        "the namespace default confines its pods to nodes with role=app, and web's own node selector "
        "contradicts that, so the API server refuses its pods",
        {"default": "metadata.annotations.scheduler.alpha.kubernetes.io/node-selector"},
    ),
    Fires(
        "namespace-node-selector",
        [ROLES, CONFINED, OTHER_CONFINED, daemon_set("web")],
        "Blocking on now",
        "the namespace default confines its pods to nodes with role=app, and web also creates pods for the other nodes",
        {"default": "metadata.annotations.scheduler.alpha.kubernetes.io/node-selector"},
    ),
    DoesNotFire("namespace-node-selector", "a pod shows that the plugin is off", [ROLES, CONFINED, OTHER, ON_DB]),
    DoesNotFire("namespace-node-selector", "the pod can meet it", [ROLES, CONFINED, OTHER_CONFINED, deployment("web")]),
    Fires(
        "webhook-unavailable",
        [NODES, HOOKED, BROKEN_ENGINE, deployment("web")],
        "Blocking on now",
        "policy/engine serves the webhook pods.example.com, and has no ready pod, so the API server "
        "refuses web's next pod",
        {"engine": "spec.replicas", "policy": "webhooks[0].failurePolicy"},
    ),
    Fires(
        "webhook-unavailable",
        [NODES, HOOKED, running(deployment("engine", 0, namespace="policy")), running(deployment("web"), "n1")],
        "Latent on restart, rollout",
        "policy/engine serves the webhook pods.example.com, and is scaled to zero, so the API server "
        "would refuse web's next pod",
        {"engine": "spec.replicas", "policy": "webhooks[0].failurePolicy"},
    ),
    Fires(
        "webhook-unavailable",
        [NODES, webhook("web", "default"), running(deployment("web"), "n1")],
        "Latent on restart",
        "web serves a webhook that must approve its own pods, and none would be left, so the API server "
        "would refuse web's next pod",
        {"web": "spec.replicas", "policy": "webhooks[0].failurePolicy"},
    ),
    DoesNotFire("webhook-unavailable", "its pod is ready", [NODES, HOOKED, ENGINE, deployment("web")]),
    DoesNotFire(
        "webhook-unavailable",
        "it fails open",
        [NODES, webhook("engine", failurePolicy="Ignore"), BROKEN_ENGINE, deployment("web")],
    ),
    DoesNotFire(
        "webhook-unavailable",
        "it selects other pods",
        [NODES, webhook("engine", objectSelector={"matchLabels": {"mesh": "on"}}), BROKEN_ENGINE, deployment("web")],
    ),
    DoesNotFire(
        "webhook-unavailable",
        "its pod has just started",
        [
            NODES,
            HOOKED,
            with_pod(running(deployment("engine", namespace="policy"), "n1", age=1), "engine-v1-0", unready),
            deployment("web"),
        ],
    ),
    Fires(
        "priority-needs-quota",
        [CRITICAL, refused(AS_CRITICAL, NO_SCOPE)],
        "Blocking on now",
        "web has the PriorityClass critical, which this cluster admits only where a ResourceQuota has "
        "that scope, and default has none",
        {"web": f"{POD}.priorityClassName"},
    ),
    DoesNotFire(
        "priority-needs-quota",
        "the quota has been created since",
        [CRITICAL, refused(AS_CRITICAL, NO_SCOPE), quota({"pods": "10"}, scopes=["PriorityClass"])],
    ),
    Fires(
        "claim-refused",
        [DATABASE, quota({"requests.storage": "1Gi"})],
        "Blocking on now",
        "the ResourceQuota quota refuses the PersistentVolumeClaim data-web-1, which web needs: "
        "exceeded quota: quota, requested: requests.storage=1Gi, used: requests.storage=1Gi, limited: "
        "requests.storage=1Gi",
        {"quota": "spec.hard.requests.storage"},
    ),
    Fires(
        "claim-refused",
        [DATABASE, quota({"disk.storageclass.storage.k8s.io/persistentvolumeclaims": "1"})],
        "Blocking on now",
        "the ResourceQuota quota refuses the PersistentVolumeClaim data-web-1, which web needs: "
        "exceeded quota: quota, requested: disk.storageclass.storage.k8s.io/persistentvolumeclaims=1, "
        "used: disk.storageclass.storage.k8s.io/persistentvolumeclaims=1, limited: "
        "disk.storageclass.storage.k8s.io/persistentvolumeclaims=1",
        {"quota": "spec.hard.disk.storageclass.storage.k8s.io/persistentvolumeclaims"},
    ),
    Fires(
        "claim-refused",
        [DATABASE, limit_range(type="PersistentVolumeClaim", min={"storage": "5Gi"})],
        "Blocking on now",
        "the LimitRange limits refuses the PersistentVolumeClaim data-web-0, which web needs: minimum "
        "storage usage per PersistentVolumeClaim is 5Gi, but request is 1Gi",
        {"limits": "spec.limits[0].min"},
    ),
    DoesNotFire("claim-refused", "the quota has just enough", [DATABASE, quota({"requests.storage": "2Gi"})]),
    DoesNotFire(
        "claim-refused",
        "the claims exist already",
        [DATABASE, bound_claim("data-web-0"), bound_claim("data-web-1"), quota({"requests.storage": "1Gi"})],
    ),
    Fires(
        "millibyte-quantity",
        [NODES, deployment("web", memory="512m")],
        "Potential",
        "web sets memory to 512m, which is less than a kilobyte; 512Mi was probably meant",
        {"web": f"{POD}.containers[0].resources.requests.memory"},
    ),
    Fires(
        "millibyte-quantity",
        [NODES, deployment("web", limits={"memory": "512m"})],
        "Blocking on now",
        "web sets memory to 512m, which is less than a kilobyte, so its container cannot start; 512Mi "
        "was probably meant",
        {"web": f"{POD}.containers[0].resources.limits.memory"},
    ),
    Fires(
        "millibyte-quantity",
        [NODES, limit_range(default={"memory": "512m"}), deployment("web")],
        "Blocking on now",
        "the LimitRange limits, for web, sets memory to 512m, which is less than a kilobyte, so its container "
        "cannot start; 512Mi was probably meant",
        {"limits": "spec.limits[0].default"},
    ),
    DoesNotFire("millibyte-quantity", "millicores", [NODES, deployment("web", cpu="512m", memory="512Mi")]),
    DoesNotFire(
        "millibyte-quantity", "1.2Gi as the API server writes it", [NODES, deployment("web", memory="1288490188800m")]
    ),
]
