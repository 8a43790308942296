"""The fields of the structures that bear on scheduling, for telling a misspelt field from a new one."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Structure:
    scheduling: dict[str, "Structure | None"]
    """The fields that bear on scheduling, with the structure of their value or its items."""
    others: frozenset[str] = field(default_factory=frozenset)


def _structure(plain: str = "", others: str = "", **nested: Structure) -> Structure:
    return Structure({**dict.fromkeys(plain.split()), **nested}, frozenset(others.split()))


_METADATA = _structure(
    "name namespace labels annotations ownerReferences",
    others="generateName uid resourceVersion generation creationTimestamp deletionTimestamp finalizers selfLink "
    "deletionGracePeriodSeconds managedFields",
)
_REQUIREMENT = _structure("key operator values")
_SELECTOR = _structure("matchLabels", matchExpressions=_REQUIREMENT)
_NODE_TERM = _structure(matchExpressions=_REQUIREMENT, matchFields=_REQUIREMENT)
_NODE_SELECTOR = _structure(nodeSelectorTerms=_NODE_TERM)
_POD_TERM = _structure(
    "namespaces topologyKey matchLabelKeys mismatchLabelKeys", labelSelector=_SELECTOR, namespaceSelector=_SELECTOR
)
_POD_AFFINITY = _structure(
    requiredDuringSchedulingIgnoredDuringExecution=_POD_TERM,
    preferredDuringSchedulingIgnoredDuringExecution=_structure("weight", podAffinityTerm=_POD_TERM),
)
_AFFINITY = _structure(
    nodeAffinity=_structure(
        requiredDuringSchedulingIgnoredDuringExecution=_NODE_SELECTOR,
        preferredDuringSchedulingIgnoredDuringExecution=_structure("weight", preference=_NODE_TERM),
    ),
    podAffinity=_POD_AFFINITY,
    podAntiAffinity=_POD_AFFINITY,
)
_RESOURCES = _structure("requests limits claims")
_CONTAINER = _structure(
    "restartPolicy",
    others="name image command args workingDir envFrom env resizePolicy restartPolicyRules volumeMounts "
    "volumeDevices livenessProbe readinessProbe startupProbe lifecycle terminationMessagePath "
    "terminationMessagePolicy imagePullPolicy securityContext stdin stdinOnce tty",
    resources=_RESOURCES,
    ports=_structure("containerPort hostPort hostIP protocol", others="name"),
)
_POD_SPEC = _structure(
    "nodeSelector nodeName hostNetwork schedulerName priorityClassName priority preemptionPolicy runtimeClassName "
    "overhead schedulingGates resourceClaims volumes",
    others="ephemeralContainers restartPolicy terminationGracePeriodSeconds activeDeadlineSeconds dnsPolicy "
    "serviceAccountName serviceAccount automountServiceAccountToken hostPID hostIPC shareProcessNamespace "
    "securityContext imagePullSecrets hostname subdomain hostAliases dnsConfig readinessGates enableServiceLinks "
    "setHostnameAsFQDN os hostUsers hostnameOverride schedulingGroup workloadRef",
    containers=_CONTAINER,
    initContainers=_CONTAINER,
    resources=_RESOURCES,
    affinity=_AFFINITY,
    tolerations=_structure("key operator value effect tolerationSeconds"),
    topologySpreadConstraints=_structure(
        "maxSkew topologyKey whenUnsatisfiable minDomains nodeAffinityPolicy nodeTaintsPolicy matchLabelKeys",
        labelSelector=_SELECTOR,
    ),
)
_TEMPLATE = _structure(metadata=_METADATA, spec=_POD_SPEC)
_STRATEGY = _structure("type", rollingUpdate=_structure("maxSurge maxUnavailable partition"))
_TAINT = _structure("key value effect timeAdded")


def _workload(plain: str = "", others: str = "", **nested: Structure) -> Structure:
    return _structure(plain, others, selector=_SELECTOR, template=_TEMPLATE, **nested)


_JOB_SPEC = _workload(
    "parallelism completions completionMode suspend",
    others="activeDeadlineSeconds podFailurePolicy successPolicy backoffLimit backoffLimitPerIndex maxFailedIndexes "
    "manualSelector ttlSecondsAfterFinished podReplacementPolicy managedBy scheduling",
)

SPECS = {
    "Pod": _POD_SPEC,
    "Deployment": _workload(
        "replicas paused", others="minReadySeconds revisionHistoryLimit progressDeadlineSeconds", strategy=_STRATEGY
    ),
    "ReplicaSet": _workload("replicas", others="minReadySeconds"),
    "StatefulSet": _workload(
        "replicas volumeClaimTemplates podManagementPolicy ordinals",
        others="serviceName revisionHistoryLimit minReadySeconds persistentVolumeClaimRetentionPolicy",
        updateStrategy=_STRATEGY,
    ),
    "DaemonSet": _workload(others="minReadySeconds revisionHistoryLimit", updateStrategy=_STRATEGY),
    "Job": _JOB_SPEC,
    "CronJob": _structure(
        "suspend concurrencyPolicy",
        others="schedule timeZone startingDeadlineSeconds successfulJobsHistoryLimit failedJobsHistoryLimit",
        jobTemplate=_structure(metadata=_METADATA, spec=_JOB_SPEC),
    ),
    "Node": _structure("unschedulable", others="podCIDR podCIDRs providerID configSource externalID", taints=_TAINT),
    "PodDisruptionBudget": _structure(
        "minAvailable maxUnavailable", others="unhealthyPodEvictionPolicy", selector=_SELECTOR
    ),
    "HorizontalPodAutoscaler": _structure(
        "scaleTargetRef minReplicas maxReplicas", others="metrics behavior targetCPUUtilizationPercentage"
    ),
}
OBJECTS = {
    kind: _structure(others="apiVersion kind status", metadata=_METADATA, spec=spec) for kind, spec in SPECS.items()
}
