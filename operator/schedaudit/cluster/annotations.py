"""A snapshot keeps only these annotations. All others are dropped, because they may hold anything."""

from functools import lru_cache
from typing import Any

from schedaudit.cluster.autoscaling import KEDA_PAUSE
from schedaudit.cluster.devices import POD_CLAIM_NAME
from schedaudit.cluster.security import APP_ARMOR_ANNOTATION
from schedaudit.cluster.storage import BIND_COMPLETED, LEGACY_CLASS, MIGRATED_PLUGINS, SELECTED_NODE
from schedaudit.cluster.workloads.base import RESTARTED_AT
from schedaudit.cluster.workloads.daemon_set import DAEMON_GENERATION
from schedaudit.cluster.workloads.deployment import DEPLOYMENT_REVISION
from schedaudit.cluster.workloads.rollout import ROLLOUT_REVISION

DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
HELM_HOOK = "helm.sh/hook"
HELM_HOOK_WEIGHT = "helm.sh/hook-weight"
OPENSHIFT_MACHINE = "machine.openshift.io/machine"
NAMESPACE_NODE_SELECTOR = "scheduler.alpha.kubernetes.io/node-selector"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SAFE_LOCAL_VOLUMES = f"{SAFE_TO_EVICT}-local-volumes"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
ABOUT_EVICTION = (SAFE_TO_EVICT, SAFE_LOCAL_VOLUMES, DO_NOT_DISRUPT)
"""Autoscalers read these on each pod, so they are the only ones that a pod with a controller keeps."""
NOT_PRUNED = {
    "argocd.argoproj.io/sync-options": "Prune=false",
    "helm.sh/resource-policy": "keep",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
}
"""An object stays in the cluster after its manifest has gone if one of these annotations holds this text."""
_KEYS = frozenset(
    {
        *NOT_PRUNED,
        *ABOUT_EVICTION,
        BIND_COMPLETED,
        DAEMON_GENERATION,
        DELETION_COST,
        DEPLOYMENT_REVISION,
        HELM_HOOK,
        HELM_HOOK_WEIGHT,
        LEGACY_CLASS,
        OPENSHIFT_MACHINE,
        POD_CLAIM_NAME,
        ROLLOUT_REVISION,
        MIGRATED_PLUGINS,
        NAMESPACE_NODE_SELECTOR,
        RESTARTED_AT,
        SELECTED_NODE,
        "argocd.argoproj.io/tracking-id",
        "meta.helm.sh/release-name",
        "meta.helm.sh/release-namespace",
        "sidecar.istio.io/inject",
        "linkerd.io/inject",
    }
)
_PREFIXES = (
    "schedaudit.io/",
    APP_ARMOR_ANNOTATION,
    KEDA_PAUSE,
    "storageclass.",  # This also keeps a misspelt mark of the default class.
    "cluster-autoscaler.kubernetes.io/scale-down",
    "karpenter.sh/nodepool-hash",
    "cluster.x-k8s.io/cluster-api-autoscaler-",
    "cluster.x-k8s.io/owner-name",
)


def kept(annotations: dict[str, Any]) -> dict[str, Any]:
    keys = _kept_keys(*annotations)
    return {key: str(annotations[key]) for key in keys} if keys else {}


@lru_cache(maxsize=1024)
def _kept_keys(*keys: str) -> tuple[str, ...]:
    return tuple(key for key in keys if key in _KEYS or key.startswith(_PREFIXES))
