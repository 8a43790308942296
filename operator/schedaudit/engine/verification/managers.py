"""Who would revert a patch that is made on the cluster."""

from schedaudit.cluster.meta import Resource


def manager_of(obj: Resource) -> str:
    """The one nearest to the source, where several have left their marks; empty where none has."""
    labels, owner = obj.labels, obj.metadata.controller
    tool = labels.get("app.kubernetes.io/managed-by", "")
    marks = (
        (f"the operator of the {owner and owner.kind}", owner and owner.name),
        ("the Flux HelmRelease", labels.get("helm.toolkit.fluxcd.io/name")),
        ("the Flux Kustomization", labels.get("kustomize.toolkit.fluxcd.io/name")),
        ("the Argo CD application", obj.annotation("argocd.argoproj.io/tracking-id").partition(":")[0]),
        ("the Argo CD application", labels.get("argocd.argoproj.io/instance")),
        ("the Helm release", obj.annotation("meta.helm.sh/release-name")),
    )
    if labels.get("addonmanager.kubernetes.io/mode") == "Reconcile":
        tool = "the cluster's add-on manager"
    return next((f"{manager} {name}" for manager, name in marks if name), tool)
