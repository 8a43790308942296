"""This module refuses a pod whose ServiceAccount does not exist, or that Helm would create only after the pod."""

from schedaudit.apiserver.denial import Denial, DeniedError, Denier
from schedaudit.cluster.annotations import HELM_HOOK, HELM_HOOK_WEIGHT
from schedaudit.cluster.meta import Resource
from schedaudit.cluster.namespace_objects import Namespace, ServiceAccount
from schedaudit.cluster.podspec import PodSpec
from schedaudit.cluster.selectors import as_integer
from schedaudit.snapshot.snapshot import Snapshot
from schedaudit.snapshot.workload import Workload

_EARLY_HOOKS = {"pre-install", "pre-upgrade"}


def check_service_account(spec: PodSpec, workload: Workload, snapshot: Snapshot) -> None:
    name, namespace = spec.service_account_name, workload.ref.namespace
    account = snapshot.table(ServiceAccount, namespace).get(name)
    if name in ("", "default") or (account and account.is_live):
        return
    if account is None:
        is_deleted = snapshot.has_deleted("ServiceAccount", namespace, name)
        is_missing, is_guess = is_deleted or _knows_all_accounts(namespace, snapshot), False
    else:
        early = hooks_before(account, workload)
        # A first install runs no pre-upgrade hook, and the manifests do not show which this release is.
        is_guess = "pre-install" not in early
        is_missing = bool(early) and (not is_guess or _knows_all_accounts(namespace, snapshot))
    if is_missing:
        raise DeniedError(account_denial(namespace, name)._replace(subject=account, is_guess=is_guess))


def account_denial(namespace: str, name: str) -> Denial:
    message = f'error looking up service account {namespace}/{name}: serviceaccount "{name}" not found'
    return Denial(Denier.SERVICE_ACCOUNT, message, None, "serviceAccountName", name)


def hook_weight(obj: Resource | Workload) -> int:
    return as_integer(obj.annotation(HELM_HOOK_WEIGHT).strip()) or 0


def hooks_before(needed: Resource, workload: Workload) -> set[str]:
    """Return the hooks in which Helm runs the workload before it creates an object that the workload needs."""
    own, of_needed = ({hook.strip() for hook in each.annotation(HELM_HOOK).split(",")} for each in (workload, needed))
    return (own & _EARLY_HOOKS) - (of_needed if hook_weight(needed) <= hook_weight(workload) else set())


def _knows_all_accounts(namespace: str, snapshot: Snapshot) -> bool:
    """Manifests may rely on accounts of the cluster. Only a cluster's own list has the `default` account."""
    namespaces = snapshot.table(Namespace)
    is_listed = "kube-system" in namespaces and snapshot.coverage.namespaces is None
    is_new = not namespaces[namespace].is_live if namespace in namespaces else is_listed
    witness = snapshot.table(ServiceAccount, "default" if is_new else namespace).get("default")
    return snapshot.covers("ServiceAccount") and witness is not None and witness.is_live
