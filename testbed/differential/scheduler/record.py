"""Ask the real scheduler about one pod after another, on a cluster that stays the same.

An admission policy rejects every binding and names the chosen node, so that no probe ever uses capacity. Scores come
from the scheduler's log. Pods that a preemption evicts are restored before the next probe.
"""

import copy
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from testbed.binaries import release
from testbed.client import Client, Json
from testbed.control_plane import ControlPlane
from testbed.differential.random_source import manifest
from testbed.differential.scheduler.generate import FIXED_OBJECTS, RandomCluster, random_cluster
from testbed.errors import ApiError, ControlPlaneError
from testbed.waiting import wait_until

PROBES_PER_CLUSTER = 100

_SCORE = re.compile(r'"Plugin scored node for pod".* pod="\w+/(\S+)" plugin="(\w+)" node="(\S+)" score=(\d+)')
_TOTAL = re.compile(r'"Calculated node\'s final score for pod".* pod="\w+/(\S+)" node="(\S+)"')
_WOULD_BIND = re.compile(r"would bind to (\S+)")
_MARKER = manifest("Pod", "marker", "default", spec={"nodeName": "gone", "containers": [{"name": "a", "image": "a"}]})
_NO_BINDINGS = [
    manifest(
        "ValidatingAdmissionPolicy",
        "no-bindings",
        spec={
            "matchConstraints": {
                "resourceRules": [
                    {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/binding"]}
                ]
            },
            "validations": [{"expression": "false", "messageExpression": "'would bind to ' + object.target.name"}],
        },
    ),
    manifest(
        "ValidatingAdmissionPolicyBinding",
        "no-bindings",
        spec={"policyName": "no-bindings", "validationActions": ["Deny"]},
    ),
]
# These gates only affect timing. With them off, a scheduling attempt is over once the pod has its condition.
_TIMING_GATES = {
    "SchedulerAsyncPreemption": "1.32",
    "SchedulerPopFromBackoffQ": "1.33",
    "SchedulerAsyncAPICalls": "1.34",
}


def record(seeds: Iterable[int], version: str | None = None) -> Iterator[Json]:
    """Yield, for each seed, the cluster, the scheduler's configuration and each probe with the scheduler's answer."""
    gates = ",".join(f"{gate}=false" for gate, since in _TIMING_GATES.items() if release(version) >= since)
    flags = ["--vmodule=schedule_one=10,eventhandlers=4", f"--feature-gates={gates}"]
    with ControlPlane(
        version, scheduler=False, scheduler_flags=flags, controllers=False, kubelet=False
    ) as control_plane:
        control_plane.client.apply(*FIXED_OBJECTS, *_NO_BINDINGS, _MARKER)
        wait_until(lambda: _refuses_bindings(control_plane.client), "the admission policy to take effect")
        control_plane.keep()
        for seed in seeds:
            cluster = random_cluster(seed, control_plane.version, PROBES_PER_CLUSTER)
            yield {"seed": seed, **_Session(control_plane, cluster).record()}
            control_plane.scheduler.kill()
            control_plane.reset()


def _refuses_bindings(client: Client) -> bool:
    binding = manifest("Binding", "marker", target={"name": "gone"})
    try:
        client.request("POST", client.resource("Pod").path("default", "marker", "binding"), binding)
    except ApiError as error:
        return bool(_WOULD_BIND.search(error.message))
    return False


class _Session:
    def __init__(self, control_plane: ControlPlane, cluster: RandomCluster) -> None:
        self.control_plane, self.client, self.cluster = control_plane, control_plane.client, cluster
        self.pods = {obj["metadata"]["name"]: obj for obj in cluster.objects if obj["kind"] == "Pod"}
        self.log_read = 0
        self.marks = 0

    def record(self) -> Json:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self._create, self.cluster.objects))
        # A fresh scheduler has seen all of the cluster, and has no stale counts of images.
        self.control_plane.scheduler.log.write_text("")
        self.control_plane.configure_scheduler(_for_probing(self.cluster.configuration))
        snapshot = self.control_plane.dump()
        events = self.client.watch("Pod", self.client.list_with_version("Pod")[1], timeout=900)
        probes = [self._ask(pod, events) for pod in self.cluster.probes]
        return {
            "version": self.control_plane.version,
            "configuration": self.cluster.configuration,
            "cluster": snapshot,
            "probes": probes,
        }

    def _create(self, obj: Json) -> None:
        kind, metadata = obj["kind"], obj["metadata"]
        name, namespace = metadata["name"], metadata.get("namespace", "")
        self.client.create(obj)
        if "status" in obj and kind != "Node":
            self.client.patch(kind, name, {"status": obj["status"]}, namespace, subresource="status")
        if "deletionGracePeriodSeconds" in metadata:
            self.client.delete(kind, name, namespace)

    def _ask(self, probe: Json, events: Iterator[tuple[str, Json]]) -> Json:
        pod = self.client.create(probe)
        del pod["metadata"]["managedFields"]
        name = pod["metadata"]["name"]
        status, disturbed = self._await_attempt(name, events)
        self.client.delete("Pod", name, pod["metadata"]["namespace"], grace=0)

        message = status["conditions"][0]["message"]
        chosen = match[1] if (match := _WOULD_BIND.search(message)) else None
        log = self._new_log()
        scores: dict[str, dict[str, int]] = defaultdict(dict)
        for scored, plugin, node, score in _SCORE.findall(log):
            if scored == name:
                scores[node][plugin] = int(score)
        feasible = {node for scored, node in _TOTAL.findall(log) if scored == name} | ({chosen} if chosen else set())
        nominated = status.get("nominatedNodeName")
        if nominated:
            self._restore(disturbed, events)
        elif chosen and (holders := self._sharing_a_port(pod, chosen)):
            # Where a profile ignores ports, forgetting the probe makes the scheduler forget their port too.
            self._restore(holders, events)
        return {
            "pod": pod,
            "feasibleNodes": sorted(feasible),
            "chosenNode": chosen,
            "message": None if chosen else message,
            "scores": scores,
            "nominatedNode": nominated,
            "evicted": sorted(other for other in disturbed if "nodeName" in self.pods[other]["spec"]),
        }

    def _sharing_a_port(self, probe: Json, node: str) -> list[str]:
        bound_pods = {name: pod for name, pod in self.pods.items() if pod["spec"].get("nodeName") == node}
        return [name for name, pod in bound_pods.items() if _ports(pod) & _ports(probe)]

    def _await_attempt(self, name: str, events: Iterator[tuple[str, Json]]) -> tuple[Json, set[str]]:
        """Return the probe's status after the attempt, and the pods that were evicted or lost their nomination."""
        disturbed: set[str] = set()
        for _, pod in events:
            seen, status = pod["metadata"]["name"], pod["status"]
            if seen == name and status.get("conditions"):
                return status, disturbed
            wanted = self.pods.get(seen, {}).get("status", {})
            evicted = any(condition["type"] == "DisruptionTarget" for condition in status.get("conditions", ()))
            if evicted or status.get("nominatedNodeName") != wanted.get("nominatedNodeName"):
                disturbed.add(seen)
        raise ControlPlaneError(
            f"the scheduler never answered for {name}:\n{self.control_plane.scheduler.output()[-2000:]}"
        )

    def _restore(self, names: Iterable[str], events: Iterator[tuple[str, Json]]) -> None:
        for name in names:
            pod = self.pods[name]
            namespace = pod["metadata"]["namespace"]
            if "nodeName" in pod["spec"]:
                self.client.delete("Pod", name, namespace, grace=0)
                self._create(pod)
            else:
                self.client.patch("Pod", name, {"status": pod["status"]}, namespace, subresource="status")
        # Events arrive in order, so whoever has seen the marker change has seen all before it.
        self.marks += 1
        self.client.patch("Pod", "marker", {"metadata": {"annotations": {"mark": f"{id(self)}-{self.marks}"}}})
        next(pod for _, pod in events if pod["metadata"]["name"] == "marker")
        wait_until(lambda: 'pod="default/marker"' in self._new_log(), "the scheduler to catch up")

    def _new_log(self) -> str:
        with self.control_plane.scheduler.log.open("rb") as log:
            log.seek(self.log_read)
            lines = log.read().rpartition(b"\n")[0]
        self.log_read += len(lines)
        return lines.decode()


def _ports(pod: Json) -> set[int]:
    containers = (*pod["spec"]["containers"], *pod["spec"].get("initContainers", ()))
    return {port.get("hostPort") or port["containerPort"] for each in containers for port in each.get("ports", ())}


def _for_probing(configuration: Json) -> Json:
    """Change the configuration so that no pod is tried twice and no volume is bound."""
    configuration = copy.deepcopy(configuration) | {"podInitialBackoffSeconds": 3600, "podMaxBackoffSeconds": 3600}
    for profile in configuration["profiles"]:
        profile.setdefault("plugins", {}).update(
            {point: {"disabled": [{"name": "*"}]} for point in ("reserve", "preBind")}
        )
    return configuration
