"""Write the table of known fields from the OpenAPI of a real API server: `python -m scripts.generate_fields`.

Run it when the testbed gains a Kubernetes version. It starts the newest one.
"""

import json
from typing import Any

from schedaudit.sources.unknown_fields import FIELD_TABLE
from testbed import ControlPlane

# OpenAPI does not say which fields affect scheduling. These types also have fields that do not, so those that do are
# named. In any other type that these fields lead to, all fields do. A kind is checked if its spec is named here.
SCHEDULING_FIELDS = {
    "ObjectMeta": "name namespace labels annotations ownerReferences",
    "Container": "resources ports restartPolicy",
    "ContainerPort": "containerPort hostPort hostIP protocol",
    "PodSpec": "containers initContainers resources overhead affinity tolerations topologySpreadConstraints volumes "
    "nodeSelector nodeName hostNetwork schedulerName priorityClassName priority preemptionPolicy runtimeClassName "
    "schedulingGates resourceClaims",
    "DeploymentSpec": "selector template replicas strategy paused",
    "ReplicaSetSpec": "selector template replicas",
    "StatefulSetSpec": "selector template replicas updateStrategy volumeClaimTemplates podManagementPolicy ordinals",
    "DaemonSetSpec": "selector template updateStrategy",
    "JobSpec": "selector template parallelism completions completionMode suspend",
    "CronJobSpec": "jobTemplate suspend concurrencyPolicy",
    "NodeSpec": "unschedulable taints",
    "PodDisruptionBudgetSpec": "selector minAvailable maxUnavailable",
    "HorizontalPodAutoscalerSpec": "scaleTargetRef minReplicas maxReplicas",
}
# The contents of these fields are not checked.
OPAQUE_FIELDS = {"ownerReferences", "volumes", "volumeClaimTemplates", "schedulingGates", "resourceClaims", "claims"}
OPAQUE_FIELDS |= {"ordinals", "scaleTargetRef"}


def field_table(definitions: dict[str, Any]) -> dict[str, Any]:
    """Reduce OpenAPI v2 definitions to the table. The versions of one type, such as v1 and v2, are merged."""
    properties: dict[str, dict[str, Any]] = {}
    for name, schema in definitions.items():
        if name.startswith(("io.k8s.api.", "io.k8s.apimachinery.")) and "properties" in schema:
            properties.setdefault(name.rpartition(".")[2], {}).update(schema["properties"])

    def type_of(field: str, schema: dict[str, Any]) -> str | None:
        name: str = schema.get("items", schema).get("$ref", "").rpartition(".")[2]
        return name if name in properties and field not in OPAQUE_FIELDS else None

    kinds = sorted(name.removesuffix("Spec") for name in SCHEDULING_FIELDS if name.endswith("Spec"))
    selected = SCHEDULING_FIELDS | dict.fromkeys(kinds, "metadata spec")
    types, pending = {}, list(kinds)
    while pending:
        name = pending.pop()
        fields = properties[name]
        chosen = selected[name].split() if name in selected else fields
        scheduling = {field: type_of(field, fields[field]) for field in chosen if field in fields}
        types[name] = {"scheduling": scheduling, "others": sorted(fields.keys() - scheduling.keys())}
        pending += [inner for inner in scheduling.values() if inner and inner not in types]
    return {"kinds": kinds, "types": types}


if __name__ == "__main__":
    with ControlPlane(scheduler=False, controllers=False, kubelet=False) as plane:
        table = field_table(plane.client.request("GET", "/openapi/v2")["definitions"])
    FIELD_TABLE.write_text(json.dumps(table, indent=1, sort_keys=True) + "\n")
