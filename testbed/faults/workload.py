"""This module describes a generated workload and its node pool, and turns the description into manifests."""

from collections import Counter
from dataclasses import dataclass, field

from testbed.client import Json
from testbed.differential.random_source import manifest, present, requirement
from testbed.nodes import ZONE

POOL = "example.com/pool"
PART_OF = "app.kubernetes.io/part-of"
GPU = "nvidia.com/gpu"
STORAGE_CLASS = "zonal"
CSI_DRIVER = "disk.csi.example.com"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_CLAIM: Json = {
    "accessModes": ["ReadWriteOnce"],
    "storageClassName": STORAGE_CLASS,
    "resources": {"requests": {"storage": "10Gi"}},
}


@dataclass(frozen=True)
class Pool:
    """A pool's nodes are alike. `zones` maps each node to its zone, and `taint` is the key of a NoSchedule taint."""

    name: str
    zones: dict[str, str]
    cpu: int
    gpus: int = 0
    taint: str | None = None


@dataclass(frozen=True)
class Workload:
    """`zones` maps the nodes that the workload may use to their zones. `one_per` is an anti-affinity's topology key."""

    kind: str
    namespace: str
    name: str
    zones: dict[str, str] = field(default_factory=dict)
    replicas: int = 1
    millicores: int = 100
    mebibytes: int | None = 64
    pool: Pool | None = None
    selects_by_affinity: bool = False
    tolerates_all: bool = False
    one_per: str | None = None
    spread: Json | None = None
    host_port: int | None = None
    volume_zones: tuple[str, ...] = ()
    runtime_class: str | None = None
    priority_class: str | None = None
    strategy: Json = field(default_factory=dict)
    max_replicas: int | None = None
    has_pdb: bool = False

    @property
    def key(self) -> tuple[str, str, str]:
        return self.kind, self.namespace, self.name

    @property
    def gpus_per_node(self) -> int:
        """Each pod that selects a pool with GPUs requests one. This is 0 for any other workload."""
        return self.pool.gpus if self.pool and self.kind != "DaemonSet" else 0

    @property
    def pods_per_node(self) -> int | None:
        """The workload's rules allow this many of its pods on one node, or any number if this is None."""
        return 1 if self.one_per or self.host_port else self.gpus_per_node or None

    @property
    def most_replicas(self) -> int:
        """Its own rules allow this many replicas."""
        per_zone = Counter(self.zones.values()).values()
        if self.one_per == ZONE:
            return len(per_zone)
        slots = [count * (self.pods_per_node or 3) for count in per_zone]
        return sum(min(count, min(slots) + 1) for count in slots) if self.spread else sum(slots)

    def template(self) -> Json:
        return {"metadata": {"labels": {"app": self.name, PART_OF: self.name}}, "spec": self._pod_spec()}

    def controller(self) -> Json:
        spec: Json = {"selector": self._selector, "template": self.template(), **self.strategy}
        if self.kind != "DaemonSet":
            spec["replicas"] = self.replicas
        if self.volume_zones:
            spec["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": _CLAIM}]
        return manifest(self.kind, self.name, self.namespace, spec=spec)

    def companions(self) -> list[Json]:
        """Return its HorizontalPodAutoscaler, its PodDisruptionBudget, and the volumes as a provisioner leaves them."""
        objects = []
        if self.max_replicas:
            target = {"apiVersion": "apps/v1", "kind": self.kind, "name": self.name}
            scaling = {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": self.max_replicas}
            objects.append(manifest("HorizontalPodAutoscaler", self.name, self.namespace, spec=scaling))
        if self.has_pdb:
            budget = {"selector": self._selector, "maxUnavailable": 1}
            objects.append(manifest("PodDisruptionBudget", self.name, self.namespace, spec=budget))
        for ordinal, zone in enumerate(self.volume_zones):
            claim, name = f"data-{self.name}-{ordinal}", f"pv-{self.name}-{ordinal}"
            volume = {
                "accessModes": _CLAIM["accessModes"],
                "capacity": {"storage": "10Gi"},
                "storageClassName": STORAGE_CLASS,
                "csi": {"driver": CSI_DRIVER, "volumeHandle": name},
                "claimRef": {"namespace": self.namespace, "name": claim},
                "nodeAffinity": {"required": _nodes_with(ZONE, zone)},
            }
            objects.append(manifest("PersistentVolume", name, spec=volume))
            objects.append(manifest("PersistentVolumeClaim", claim, self.namespace, spec=_CLAIM | {"volumeName": name}))
        return objects

    @property
    def _selector(self) -> Json:
        return {"matchLabels": {"app": self.name}}

    def _pod_spec(self) -> Json:
        requests = present(cpu=f"{self.millicores}m", memory=self.mebibytes and f"{self.mebibytes}Mi")
        container = present(
            name="main",
            image=f"example.com/{self.name}:1",
            resources=present(requests=requests, limits={GPU: "1"} if self.gpus_per_node else None),
            ports=self.host_port and [{"containerPort": 8080, "hostPort": self.host_port}],
            volumeMounts=[{"name": "data", "mountPath": "/data"}] if self.volume_zones else None,
        )
        spec = present(
            containers=[container], runtimeClassName=self.runtime_class, priorityClassName=self.priority_class
        )
        affinity: Json = {}
        if self.pool and self.selects_by_affinity:
            affinity["nodeAffinity"] = {REQUIRED: _nodes_with(POOL, self.pool.name)}
        elif self.pool:
            spec["nodeSelector"] = {POOL: self.pool.name}
        if self.tolerates_all:
            spec["tolerations"] = [{"operator": "Exists"}]
        elif self.pool and self.pool.taint:
            spec["tolerations"] = [{"key": self.pool.taint, "value": self.pool.name, "effect": "NoSchedule"}]
        if self.one_per:
            affinity["podAntiAffinity"] = {REQUIRED: [{"labelSelector": self._selector, "topologyKey": self.one_per}]}
        if self.spread:
            spec["topologySpreadConstraints"] = [{"labelSelector": self._selector, **self.spread}]
        return spec | present(affinity=affinity or None)

    def needed_nodes(self) -> list[list[str]]:
        """Return sets of nodes that the workload cannot do without, given its own rules."""
        names, zones = sorted(self.zones), sorted(set(self.zones.values()))
        waits_for_every_zone = self.one_per == ZONE or (self.spread and "nodeTaintsPolicy" not in self.spread)
        needed_zones = zones if waits_for_every_zone and self.replicas >= len(zones) else sorted({*self.volume_zones})
        sets = [[name for name in names if self.zones[name] == zone] for zone in needed_zones]
        if self.pods_per_node and self.one_per != ZONE:
            count = len(names) - (self.replicas - 1) // self.pods_per_node
            sets += [(names * 2)[start : start + count] for start in range(len(names))]
        return [each for each in sets if len(each) <= 4]


def _nodes_with(label: str, value: str) -> Json:
    return {"nodeSelectorTerms": [{"matchExpressions": [requirement(label, "In", value)]}]}
