"""Generate a random cluster, and the probes: the pods that are offered to the scheduler one at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from testbed.client import Json
from testbed.differential.pods import (
    EFFECTS,
    GPU,
    HUGE_PAGES,
    NAMESPACES,
    NODE_LABELS,
    POD_LABELS,
    TAINT_KEYS,
    PodMaker,
)
from testbed.differential.random_source import RandomSource, manifest, present
from testbed.differential.scheduler.profiles import CUSTOM, random_configuration
from testbed.differential.scheduler.volumes import CLASSES, DRIVER_ZONES, Storage
from testbed.nodes import HOSTNAME, ZONE, node

FIRST_LARGE_SEED = 100_000
"""Seeds from this one on make clusters of 150 to 300 nodes. The even ones have no free CPU, so most pods preempt."""

_PRIORITIES = {"spare": -10, "low": 10, "middle": 100, "high": 1000}
_IMAGE_SIZES = {
    "example.com/big:1": 700_000_000,
    "example.com/big:latest": 900_000_000,
    "example.com/small:2": 30_000_000,
    "example.com:5000/huge:latest": 4_000_000_000,
}

FIXED_OBJECTS = [
    *(manifest("Namespace", name, metadata={"labels": labels}) for name, labels in NAMESPACES.items()),
    *(manifest("PriorityClass", name, value=value) for name, value in _PRIORITIES.items()),
    *(
        manifest("PriorityClass", f"{name}-patient", value=value, preemptionPolicy="Never")
        for name, value in _PRIORITIES.items()
    ),
    manifest("RuntimeClass", "sandbox", handler="sandbox", overhead={"podFixed": {"cpu": "250m", "memory": "120Mi"}}),
    *CLASSES,
]
"""Every generated cluster has these objects."""


@dataclass(frozen=True)
class RandomCluster:
    """If an object has `metadata.deletionGracePeriodSeconds`, the recorder leaves it terminating."""

    configuration: Json
    objects: list[Json]
    probes: list[Json]


def random_cluster(seed: int, version: str, probes: int) -> RandomCluster:
    if seed < FIRST_LARGE_SEED:
        return _Generator(RandomSource(seed), version, (3, 4, 6, 8, 12, 16)).cluster(probes)
    generator = _Generator(RandomSource(seed), version, (150, 200, 250, 300))
    cluster = generator.cluster(probes)
    # The default profile preempts among a random sample, as in a real cluster. The other must find the best node.
    every_node = {"name": "DefaultPreemption", "args": {"minCandidateNodesPercentage": 100}}
    cluster.configuration["profiles"][-1]["pluginConfig"].append(every_node)
    if seed % 2 == 0:
        cluster.objects.extend(generator.fillers([obj for obj in cluster.objects if obj["kind"] == "Node"]))
        cluster.probes[::5] = map(generator.without_constraints, cluster.probes[::5])
    return cluster


class _Generator:
    def __init__(self, rng: RandomSource, version: str, sizes: tuple[int, ...]) -> None:
        self.rng, self.version = rng, version
        self.nodes = [f"node-{number}" for number in range(rng.pick(*sizes))]
        self.maker = PodMaker(rng, self.nodes, tuple(map(int, version.split("."))))
        self.storage = Storage(rng, self.nodes)
        self.held: set[tuple[Any, ...]] = set()

    def cluster(self, probes: int) -> RandomCluster:
        rng, count = self.rng, len(self.nodes)
        self.maker.demand = 0.5
        # Start times differ, because the scheduler orders preemption candidates that started together at random.
        minutes = rng.sample(range(24 * 60), count * rng.pick(2, 3, 4))
        objects = [
            *map(self._node, self.nodes),
            *self.storage.objects,
            *(obj for namespace in NAMESPACES for obj in self._selecting_objects(namespace)),
            *(self._bound_pod(number, minute) for number, minute in enumerate(minutes)),
            *(self._nominated_pod(number) for number in range(rng.randint(0, 3))),
            self._pod("gated", 0.2, schedulingGates=[{"name": "example.com/wait"}]),
        ]
        return RandomCluster(random_configuration(rng), objects, [self._probe(number) for number in range(probes)])

    def fillers(self, nodes: list[Json]) -> Iterator[Json]:
        """Yield a pod for each node that requests all its CPU."""
        rng = self.rng
        for each, minute in zip(nodes, rng.sample(range(24 * 60), len(nodes)), strict=True):
            name, requests = each["metadata"]["name"], {"cpu": each["status"]["allocatable"]["cpu"]}
            spec = {
                "nodeName": name,
                "priorityClassName": rng.pick("spare", "spare", "low", "middle"),
                "containers": [{"name": "main", "image": "filler", "resources": {"requests": requests}}],
            }
            status = {"phase": "Running", "startTime": f"2024-01-01T{minute // 60:02}:{minute % 60:02}:30Z"}
            metadata = {"labels": self.maker.labels()}
            yield manifest("Pod", f"filler-{name}", "shop", metadata=metadata, spec=spec, status=status)

    def without_constraints(self, probe: Json) -> Json:
        """Return a probe that can preempt on most nodes, so that there are more candidates than a sample holds."""
        requests = {"cpu": self.rng.pick("100m", "500m", "1500m")}
        spec = present(
            schedulerName=probe["spec"].get("schedulerName"),
            priorityClassName=self.rng.pick("middle", "high", "high"),
            tolerations=[{"operator": "Exists"}],
            containers=[{"name": "main", "image": "probe", "resources": {"requests": requests}}],
        )
        return probe | {"spec": spec}

    def _node(self, name: str) -> Json:
        rng = self.rng
        built = node(
            name,
            cpu=rng.pick("2", "3920m", "4", "8", "16"),
            memory=rng.pick("4Gi", "7901234Ki", "16Gi", "32G"),
            pods=rng.pick(3, 5, 110, 110, 110, 110),
            labels={key: rng.choice(values) for key, values in NODE_LABELS.items() if rng.chance(0.88)},
            taints=[
                f"{key}={rng.pick('a', 'b', '')}:{rng.pick(*EFFECTS, 'PreferNoSchedule')}"
                for key in TAINT_KEYS
                if rng.chance(0.12)
            ],
            resources=present(**{GPU: rng.maybe(0.4, rng.pick("1", "4")), HUGE_PAGES: rng.maybe(0.4, "512Mi")}),
            version=self.version,
        )
        built["spec"]["unschedulable"] = rng.chance(0.07)
        built["status"]["images"] = [
            {"names": [image], "sizeBytes": size} for image, size in _IMAGE_SIZES.items() if rng.chance(0.4)
        ]
        labels = built["metadata"]["labels"]
        labels |= {key: labels[ZONE] for key in DRIVER_ZONES if ZONE in labels and rng.chance(0.7)}
        if rng.chance(0.06):
            labels[HOSTNAME] = rng.pick(self.nodes[0], f"{name}.internal")
        return built

    def _selecting_objects(self, namespace: str) -> list[Json]:
        """Return the owners and Services that default spreading uses, and the PodDisruptionBudgets for preemption."""
        rng = self.rng
        template = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "main", "image": "web"}]}}
        owner = {"selector": {"matchLabels": {"app": "web"}}, "template": template}
        objects = [manifest(kind, "web", namespace, spec=owner) for kind in ("ReplicaSet", "StatefulSet")]
        objects.append(manifest("ReplicationController", "web", namespace, spec={"template": template}))
        for key in rng.some(list(POD_LABELS), 0, 2):
            service = {"selector": {key: rng.choice(POD_LABELS[key])}, "clusterIP": "None"}
            objects.append(manifest("Service", key, namespace, spec=service))
        for number in range(rng.randint(0, 3)):
            pdb = {"selector": self.maker.label_selector(), "minAvailable": 1}
            status = {"disruptionsAllowed": rng.pick(0, 0, 1, 2), "observedGeneration": 1}
            objects.append(manifest("PodDisruptionBudget", f"budget-{number}", namespace, spec=pdb, status=status))
        return objects

    def _pod(self, name: str, volumes: float, **fields: object) -> Json:
        rng = self.rng
        metadata: Json = {"labels": self.maker.labels()}
        if metadata["labels"].get("app") == "web" and rng.chance(0.7):
            owner = manifest(rng.pick("ReplicaSet", "StatefulSet", "ReplicationController"), "web")
            reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": "web", "uid": "0"}
            metadata["ownerReferences"] = [reference | {"controller": True}]
        spec = self.maker.spec() | present(
            priorityClassName=rng.maybe(0.6, rng.choice(list(_PRIORITIES)) + rng.pick(*[""] * 9, "-patient")),
            runtimeClassName=rng.maybe(0.08, "sandbox"),
            volumes=self.storage.volumes() if rng.chance(volumes) else None,
        )
        namespace = rng.pick("shop", "shop", *NAMESPACES)
        return manifest("Pod", name, namespace, metadata=metadata, spec=spec | fields)

    def _bound_pod(self, number: int, minute: int) -> Json:
        rng = self.rng
        pod = self._pod(f"resident-{number}", 0.35, nodeName=rng.choice(self.nodes))
        self._drop_conflicts(pod)
        pod["status"] = {
            "phase": rng.pick(*["Running"] * 16, "Pending", "Succeeded", "Failed"),
            "startTime": f"2024-01-01T{minute // 60:02}:{minute % 60:02}:00Z",
        }
        if pod["status"]["phase"] == "Running" and rng.chance(0.1):
            pod["metadata"]["deletionGracePeriodSeconds"] = 30
        if self.maker.version >= (1, 33) and rng.chance(0.1):
            pod["status"] |= self._resizing(pod["spec"]["containers"][0])
        return pod

    def _drop_conflicts(self, pod: Json) -> None:
        """Remove the host ports and ReadWriteOncePod PVCs that another pod holds, since no kubelet would run both."""

        def take(*what: Any) -> bool:
            free = what not in self.held
            self.held.add(what)
            return free

        spec, namespace = pod["spec"], pod["metadata"]["namespace"]
        for container in (*spec["containers"], *spec.get("initContainers", ())):
            ports = container.get("ports", ())
            container["ports"] = [port for port in ports if take(spec["nodeName"], port["containerPort"])]
        for volume in list(spec.get("volumes", ())):
            claim = namespace, volume.get("persistentVolumeClaim", {}).get("claimName")
            if claim in self.storage.single_pod_pvcs and not take(*claim):
                spec["volumes"].remove(volume)

    def _resizing(self, container: Json) -> Json:
        rng = self.rng
        status = present(
            name=container["name"],
            resources=rng.maybe(0.9, {"requests": {"cpu": rng.pick("50m", "1200m")}}),
            allocatedResources=rng.maybe(0.5, {"cpu": rng.pick("100m", "1700m"), "memory": "700Mi"}),
        )
        pending = {"type": "PodResizePending", "status": "True", "reason": rng.pick("Infeasible", "Deferred")}
        return present(containerStatuses=[status], conditions=rng.maybe(0.5, [pending]))

    def _nominated_pod(self, number: int) -> Json:
        """Return a nominated pod that fits nowhere and may not preempt, so that the scheduler keeps its nomination."""
        priority = f"{self.rng.choice(list(_PRIORITIES))}-patient"
        pod = self._pod(f"nominee-{number}", 0, priorityClassName=priority, nodeSelector={"no": "node"})
        return pod | {"status": {"nominatedNodeName": self.rng.choice(self.nodes)}}

    def _probe(self, number: int) -> Json:
        self.maker.demand = self.rng.pick(0.4, 1, 1, 2)
        return self._pod(f"probe-{number}", 0.3, **present(schedulerName=self.rng.maybe(0.25, CUSTOM)))
