"""Create workloads under the real controllers, and record the pod or the admission error that each gets."""

from collections.abc import Iterable, Iterator

from testbed.client import Client, Json
from testbed.control_plane import ControlPlane
from testbed.differential.random_source import RandomSource, manifest
from testbed.differential.templates.generate import Trial, fixed_objects, random_trial
from testbed.waiting import wait_until

TRIALS_PER_SEED = 200

_CONTROLLERS = "deployment,replicaset,statefulset,daemonset,job,resourcequota,serviceaccount"


def record(seeds: Iterable[int], version: str | None = None) -> Iterator[Json]:
    """Yield, for each seed, the cluster before any workload exists and each workload with its result."""
    for seed in seeds:
        # Starting a new control plane is faster than deleting this many namespaces.
        with ControlPlane(version, scheduler=False, controllers=_CONTROLLERS, kubelet=False) as control_plane:
            recording = _record_one(control_plane, RandomSource(seed))
        yield {"seed": seed, "version": control_plane.version, **recording}


def _record_one(control_plane: ControlPlane, rng: RandomSource) -> Json:
    client = control_plane.client
    client.create_all(fixed_objects(rng, control_plane.version))
    trials = [random_trial(rng, f"trial-{number}", control_plane.version) for number in range(TRIALS_PER_SEED)]
    client.create_all(manifest("Namespace", trial.namespace) for trial in trials)
    wait_until(lambda: len(client.list("ServiceAccount")) >= len(client.list("Namespace")), "the default accounts")
    client.create_all(trial.tenant for trial in trials)
    client.create_all(rule for trial in trials for rule in trial.rules)
    wait_until(
        lambda: all(len(q["status"].get("used", ())) == len(q["spec"]["hard"]) for q in client.list("ResourceQuota")),
        "the quotas to be counted",
    )
    cluster = control_plane.dump()
    workloads = client.create_all(trial.workload for trial in trials)
    outcomes = wait_until(lambda: _outcomes(client, trials), "every workload to get a pod or a refusal", timeout=180)
    return {
        "cluster": cluster,
        "trials": [{"workload": workload, **outcomes[workload["metadata"]["namespace"]]} for workload in workloads],
    }


def _outcomes(client: Client, trials: list[Trial]) -> dict[str, Json] | None:
    outcomes: dict[str, Json] = {}
    for daemons in client.list("DaemonSet"):
        if daemons["status"].get("observedGeneration") and not daemons["status"]["desiredNumberScheduled"]:
            outcomes[daemons["metadata"]["namespace"]] = {"pod": None, "refusal": None}
    for event in client.list("Event", fields="reason=FailedCreate"):
        outcomes[event["metadata"]["namespace"]] = {"pod": None, "refusal": event["message"]}
    for pod in client.list("Pod", labels="name"):
        outcomes[pod["metadata"]["namespace"]] = {"pod": pod, "refusal": None}
    return outcomes if all(trial.namespace in outcomes for trial in trials) else None
