"""Build all the Kubernetes objects of one app."""

from collections.abc import Iterator
from itertools import zip_longest

from benchmarks.generator import pods, storage
from benchmarks.generator.metadata import digest, new, owned_by
from benchmarks.generator.parts import NAME, App, Json

_REVISION = "deployment.kubernetes.io/revision"


def objects_of(app: App, padded: bool) -> Iterator[Json]:
    build = {"Deployment": _deployment, "StatefulSet": _stateful_set, "DaemonSet": _daemon_set, "CronJob": _cron_job}
    yield from build[app.kind](app, padded)
    selector = {NAME: app.name}
    if app.has_service:
        spec = {"clusterIP": "None", "ports": [{"port": 80, "targetPort": 8080}], "selector": selector}
        yield new("Service", app.namespace, app.name, spec=spec)
    if app.max_replicas:
        target = {"apiVersion": "apps/v1", "kind": app.kind, "name": app.name}
        limits = {"maxReplicas": app.max_replicas, "minReplicas": app.replicas, "scaleTargetRef": target}
        yield new("HorizontalPodAutoscaler", app.namespace, app.name, spec=limits)
    if app.has_pdb:
        pdb = {"maxUnavailable": 1, "selector": {"matchLabels": selector}}
        status = {"currentHealthy": app.replicas, "desiredHealthy": app.replicas - 1, "disruptionsAllowed": 1}
        status["expectedPods"] = app.replicas
        yield new("PodDisruptionBudget", app.namespace, app.name, spec=pdb, status=status)


def _spec(app: App, template: Json, **fields: object) -> Json:
    return {"selector": {"matchLabels": {NAME: app.name}}, "template": template, **fields}


def _status(app: App) -> Json:
    ready = len(app.nodes)
    return {"availableReplicas": ready, "observedGeneration": 2, "readyReplicas": ready, "replicas": app.replicas}


def _deployment(app: App, padded: bool) -> Iterator[Json]:
    template = pods.template(app, padded)
    strategy = {"rollingUpdate": {"maxSurge": "25%", "maxUnavailable": app.max_unavailable}, "type": "RollingUpdate"}
    metadata = {"annotations": {_REVISION: "2"}, "generation": 2, "labels": template["metadata"]["labels"]}
    spec = _spec(app, template, replicas=app.replicas, strategy=strategy)
    status = _status(app) | {"updatedReplicas": app.replicas}
    yield (deployment := new("Deployment", app.namespace, app.name, metadata, spec=spec, status=status))
    if app.has_history:
        yield _replica_set(app, deployment, pods.template(app, padded, version=1), revision=1)
    yield (replica_set := _replica_set(app, deployment, template, revision=2))
    prefix = replica_set["metadata"]["name"]
    for index, node in zip_longest(range(app.replicas), app.nodes):
        yield pods.pod(app, replica_set["spec"]["template"], replica_set, f"{prefix}-{index:05x}", {}, node)


def _replica_set(app: App, deployment: Json, template: Json, revision: int) -> Json:
    template_hash = digest(f"{app.name}/{revision}")[:10]
    labels = template["metadata"]["labels"] | {"pod-template-hash": template_hash}
    metadata = {"annotations": {_REVISION: str(revision)}, "generation": 2, "labels": labels} | owned_by(deployment)
    is_current = revision == 2
    spec = _spec(app, template | {"metadata": template["metadata"] | {"labels": labels}})
    spec["selector"]["matchLabels"]["pod-template-hash"] = template_hash
    spec["replicas"] = app.replicas if is_current else 0
    status = _status(app) if is_current else {"observedGeneration": 2, "replicas": 0}
    return new("ReplicaSet", app.namespace, f"{app.name}-{template_hash}", metadata, spec=spec, status=status)


def _stateful_set(app: App, padded: bool) -> Iterator[Json]:
    template, revision = pods.template(app, padded), f"{app.name}-{digest(app.name)[:10]}"
    claims = [{"metadata": {"name": "data"}, "spec": storage.PVC_SPEC}]
    spec = _spec(app, template, replicas=app.replicas, serviceName=app.name, volumeClaimTemplates=claims)
    status = _status(app) | {"currentRevision": revision, "updateRevision": revision, "updatedReplicas": app.replicas}
    yield (owner := new("StatefulSet", app.namespace, app.name, {"generation": 2}, spec=spec, status=status))
    for index, node in enumerate(app.nodes):
        name = f"{app.name}-{index}"
        labels = {"apps.kubernetes.io/pod-index": str(index), "statefulset.kubernetes.io/pod-name": name}
        yield pods.pod(app, template, owner, name, labels | {"controller-revision-hash": revision}, node)
        yield from storage.bound_pvc(app.namespace, f"data-{name}", node.zone)


def _daemon_set(app: App, padded: bool) -> Iterator[Json]:
    template = pods.template(app, padded)
    metadata = {"annotations": {"deprecated.daemonset.template.generation": "2"}, "generation": 2}
    status = {"desiredNumberScheduled": app.replicas, "numberReady": app.replicas, "observedGeneration": 2}
    yield (owner := new("DaemonSet", app.namespace, app.name, metadata, spec=_spec(app, template), status=status))
    labels = {"controller-revision-hash": digest(app.name)[:10], "pod-template-generation": "2"}
    for index, node in enumerate(app.nodes):
        yield pods.pod(app, template, owner, f"{app.name}-{index:05x}", labels, node)


def _cron_job(app: App, padded: bool) -> Iterator[Json]:
    template = pods.template(app, padded)
    spec = {"concurrencyPolicy": "Forbid", "jobTemplate": {"spec": {"template": template}}, "schedule": "0 * * * *"}
    yield (cron_job := new("CronJob", app.namespace, app.name, spec=spec))
    name, job_spec = f"{app.name}-29145600", {"completions": 1, "parallelism": 1, "template": template}
    yield (job := new("Job", app.namespace, name, owned_by(cron_job), spec=job_spec, status={"active": 1}))
    yield pods.pod(app, template, job, f"{name}-00000", {"batch.kubernetes.io/job-name": name}, app.nodes[0])
