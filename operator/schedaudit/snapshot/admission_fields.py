"""This module removes the fields that a snapshot file of version 0.1.0 lacks, so that a manifest compares with it."""

from typing import Any

import msgspec

from schedaudit.cluster.annotations import ABOUT_EVICTION
from schedaudit.cluster.pod import Pod
from schedaudit.cluster.security import APP_ARMOR_ANNOTATION
from schedaudit.cluster.workloads.base import Controller
from schedaudit.snapshot.decode import Decoder
from schedaudit.snapshot.encode import encode
from schedaudit.snapshot.snapshot import ClusterObject

_FIELDS = frozenset(
    {
        *("serviceAccountName", "securityContext", "hostPID", "hostIPC", "hostUsers", "os"),
        *("livenessProbe", "readinessProbe", "startupProbe", "lifecycle", "restartPolicyRules"),
        *("resourceClaimName", "resourceClaimTemplateName", "schedulingGroup"),
    }
)
_SCHEDULED_VOLUMES = {"persistentVolumeClaim", "ephemeral", "gcePersistentDisk", "awsElasticBlockStore", "iscsi", "rbd"}


def without_admission_fields(obj: ClusterObject) -> ClusterObject:
    if not isinstance(obj, Controller | Pod):
        return obj
    return Decoder().decode(obj.kind, msgspec.json.encode(_stripped(encode(obj))), obj.origin)


def _stripped(value: Any, key: str = "") -> Any:
    if key == "volumes":
        return [volume if volume.keys() & _SCHEDULED_VOLUMES else {} for volume in value]
    if key == "annotations":
        return {
            name: text for name, text in value.items() if not name.startswith((APP_ARMOR_ANNOTATION, *ABOUT_EVICTION))
        }
    if isinstance(value, dict) and key not in ("labels", "matchLabels", "nodeSelector"):
        return {name: _stripped(item, name) for name, item in value.items() if name not in _FIELDS}
    return list(map(_stripped, value)) if isinstance(value, list) else value
