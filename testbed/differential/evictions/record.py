"""Put the pods of each case in random states, let the disruption controller count them, and try to evict each."""

from collections.abc import Iterable, Iterator

from testbed.client import Client, Json
from testbed.control_plane import ControlPlane
from testbed.differential.evictions.generate import NODE, random_budget, random_state, random_workload
from testbed.differential.random_source import RandomSource, manifest
from testbed.eviction import evict
from testbed.nodes import node
from testbed.waiting import wait_until

CASES_PER_SEED = 100
_CONTROLLERS = "deployment,replicaset,statefulset,daemonset,job,disruption,serviceaccount"
_STATUSES = {
    "ready": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
    "unready": {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]},
    "succeeded": {"phase": "Succeeded"},
}


def record(seeds: Iterable[int], version: str | None = None) -> Iterator[Json]:
    for seed in seeds:
        with ControlPlane(version, scheduler=False, controllers=_CONTROLLERS, kubelet=False) as control_plane:
            recording = _record_one(control_plane, RandomSource(seed))
        yield {"seed": seed, "version": control_plane.version, **recording}


def _record_one(control_plane: ControlPlane, rng: RandomSource) -> Json:
    client, namespaces = control_plane.client, [f"case-{number}" for number in range(CASES_PER_SEED)]
    client.create(node(NODE, version=control_plane.version))
    client.create_all(manifest("Namespace", name) for name in namespaces)
    wait_until(lambda: len(client.list("ServiceAccount")) >= len(client.list("Namespace")), "the default accounts")
    workloads = [random_workload(rng, f"w{n}", name) for name in namespaces for n in range(rng.randint(1, 3))]
    client.create_all(workloads)
    wanted = sum(each["spec"].get("replicas") or each["spec"].get("parallelism") or 1 for each in workloads)
    wait_until(lambda: len(client.list("Pod")) == wanted, "every pod to be created")
    replaced = sum(_set_state(client, pod, rng) for pod in client.list("Pod"))
    wait_until(lambda: len(client.list("Pod")) >= wanted + replaced, "the deleted pods to be replaced")
    client.create_all([random_budget(rng, f"b{n}", name) for name in namespaces for n in range(1 + rng.chance(0.15))])
    wait_until(
        lambda: all(each["status"].get("conditions") for each in client.list("PodDisruptionBudget")),
        "the budgets' status",
    )
    cluster = control_plane.dump()
    pods = [each for each in cluster["items"] if each["kind"] == "Pod"]
    return {"cluster": cluster, "allowed": {pod["metadata"]["uid"]: evict(client, pod, dry_run=True) for pod in pods}}


def _set_state(client: Client, pod: Json, rng: RandomSource) -> bool:
    """Return whether a ReplicaSet now creates a further pod."""
    name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
    owner = "".join(each["kind"] for each in pod["metadata"].get("ownerReferences", ()))
    state = random_state(rng, can_finish=owner in ("Job", ""))
    if rng.chance(0.3):
        client.patch("Pod", name, {"metadata": {"labels": {"role": "leader"}}}, namespace)
    if state != "pending":
        client.patch("Pod", name, {"status": _STATUSES.get(state, _STATUSES["ready"])}, namespace, subresource="status")
    if state == "terminating" and owner != "Job":  # A Job would count it as failed, and wait before it replaces it.
        client.delete("Pod", name, namespace, grace=3600)
    return state == "terminating" and owner == "ReplicaSet"
