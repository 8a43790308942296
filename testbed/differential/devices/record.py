"""Let the real scheduler place pods with claims one after another, while some earlier ones are deleted."""

import re
import time
from collections.abc import Iterable, Iterator
from itertools import groupby

from testbed.client import Json
from testbed.control_plane import ControlPlane
from testbed.differential.devices.generate import FIRST_ALPHA_SEED, FIXED_OBJECTS, NAMESPACE, Generator
from testbed.waiting import wait_until

PODS_PER_CLUSTER = 100
_ALPHA_GATES = "DRADeviceTaints=true,DRAPartitionableDevices=true,DRAExtendedResource=true"
_CONTROLLERS = "resourceclaim-controller,garbage-collector-controller,serviceaccount-controller,namespace-controller"
_SCORED = re.compile(r'"Calculated node\'s final score for pod".* pod="\w+/(\S+)" node="(\S+)"')
_CATCH_UP_SECONDS = 0.1


def record(seeds: Iterable[int], version: str | None = None) -> Iterator[Json]:
    """Yield, for each seed, the cluster and each pod with the state before it and the scheduler's answer."""
    for is_alpha, alike in groupby(seeds, lambda seed: seed >= FIRST_ALPHA_SEED):
        gates = [f"--feature-gates={_ALPHA_GATES}"] * is_alpha
        with ControlPlane(
            version,
            scheduler=False,
            scheduler_flags=["--vmodule=schedule_one=10", *gates],
            api_server_flags=[*gates, "--runtime-config=resource.k8s.io/v1alpha3=true"] * is_alpha,
            controllers=_CONTROLLERS,
            kubelet=False,
        ) as control_plane:
            control_plane.client.apply(*FIXED_OBJECTS)
            wait_until(lambda: control_plane.client.get("ServiceAccount", "default", NAMESPACE), "the ServiceAccount")
            control_plane.keep()
            for seed in alike:
                yield {"seed": seed, **_Session(control_plane, Generator(seed)).record()}
                control_plane.scheduler.kill()
                control_plane.reset()


class _Session:
    def __init__(self, control_plane: ControlPlane, generator: Generator) -> None:
        self.control_plane, self.client, self.generator = control_plane, control_plane.client, generator
        self.bound: list[str] = []

    def record(self) -> Json:
        self.client.create_all(self.generator.cluster())
        # No pod is tried twice, and none is preempted, so that each answer is about the state recorded before it.
        profile = {"plugins": {"multiPoint": {"disabled": [{"name": "DefaultPreemption"}]}}}
        self.control_plane.configure_scheduler(
            {"podInitialBackoffSeconds": 3600, "podMaxBackoffSeconds": 3600, "profiles": [profile]}
        )
        return {
            "version": self.control_plane.version,
            "configuration": {"profiles": [profile]},
            "cluster": self._dump("Node", "Namespace", "PriorityClass", "DeviceClass", "ResourceSlice"),
            "steps": [self._step(f"pod-{number}") for number in range(PODS_PER_CLUSTER)],
        }

    def _dump(self, *kinds: str) -> list[Json]:
        items: list[Json] = self.control_plane.dump(kinds)["items"]
        return items

    def _step(self, name: str) -> Json:
        rng = self.generator.rng
        if self.bound and rng.chance(len(self.bound) / 10):
            self._delete(self.bound.pop(rng.randrange(len(self.bound))))
        shared = [each["metadata"] for each in self.client.list("ResourceClaim")]
        arrival = self.generator.arrival(name, [each["name"] for each in shared if "ownerReferences" not in each][-9:])
        made = [self.client.create(obj) for obj in arrival.objects]
        time.sleep(_CATCH_UP_SECONDS)  # The scheduler and the claim controller learn of changes through watches.
        before = self._dump("Pod", "ResourceClaim") + [obj for obj in made if obj["kind"] != "ResourceClaim"]
        self.control_plane.scheduler.log.write_text("")
        pod = self.client.create(arrival.pod)
        del pod["metadata"]["managedFields"]
        after = wait_until(lambda: self._once_tried(name), f"the scheduler to try {name}")
        chosen = after["spec"].get("nodeName")
        scored = _SCORED.findall(self.control_plane.scheduler.log.read_text())
        answer = {
            "chosenNode": chosen,
            "feasibleNodes": sorted({node for each, node in scored if each == name} | {chosen} - {None}),
            "message": None if chosen else after["status"]["conditions"][0]["message"],
            "claims": [each for each in self._dump("ResourceClaim") if name in _reserved_for(each)],
        }
        if chosen:
            self.bound.append(name)
        else:
            self._delete(name)
        return {"before": before, "pod": pod, **answer}

    def _once_tried(self, name: str) -> Json | None:
        pod = self.client.get("Pod", name, NAMESPACE)
        return pod if pod and pod["status"].get("conditions") else None

    def _delete(self, name: str) -> None:
        """Delete the pod, and wait until its claims are released."""

        def is_released() -> bool:
            claims = self.client.list("ResourceClaim")
            owners = (owner["name"] for each in claims for owner in each["metadata"].get("ownerReferences", ()))
            return name not in owners and not any(name in _reserved_for(each) for each in claims)

        self.client.delete("Pod", name, NAMESPACE, grace=0)
        wait_until(is_released, f"the claims of {name} to be released")


def _reserved_for(claim: Json) -> list[str]:
    return [consumer["name"] for consumer in claim.get("status", {}).get("reservedFor", ())]
