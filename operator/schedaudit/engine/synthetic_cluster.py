"""A synthetic cluster is made to suit some manifests, so that any finding in it comes from them alone."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import cache

from schedaudit.api.findings import FewestNodes, Verdict
from schedaudit.api.policy import PolicySpec, Rules
from schedaudit.api.trigger import Trigger
from schedaudit.apiserver.workload_shapes import shapes_of
from schedaudit.cluster.devices import DeviceClass, ResourceClaim, ResourceClaimTemplate
from schedaudit.cluster.meta import Metadata, Ref, Resource
from schedaudit.cluster.namespace_objects import PriorityClass, RuntimeClass
from schedaudit.cluster.node import ANY_MACHINE, COPY_OF, HOSTNAME, ZONE, Node, NodeStatus
from schedaudit.cluster.quantity import format_amount
from schedaudit.cluster.selectors import Requirement, as_integer
from schedaudit.cluster.storage import (
    DEFAULT_CLASS,
    ClaimRef,
    ClaimSpec,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
    VolumeSpec,
)
from schedaudit.engine.incremental.audit_run import AuditRun, AuditSettings
from schedaudit.engine.incremental.invalidation import most_pods
from schedaudit.snapshot.snapshot import ClusterObject, Coverage, Snapshot
from schedaudit.snapshot.workload import WorkloadIndex
from schedaudit.text import count, listing

_MOST_NODES = 5000
_LARGEST = 2**53  # Scores multiply an amount by 100, within 64 bits.
_LEAST = {"cpu": 16_000, "memory": 64 * 2**30, "pods": 110}
_ZONE_KEYS = (ZONE, "failure-domain.beta.kubernetes.io/zone")
_USUAL = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64", "topology.kubernetes.io/region": "region-1"}


class SyntheticCluster:
    def __init__(self, changes: Iterable[ClusterObject], deleted: Iterable[Ref] = ()) -> None:
        self.manifests = [obj for obj in changes if not isinstance(obj, Node)]
        self._deleted = frozenset(deleted)
        needed = {obj.ref: obj for obj in _stand_ins(Snapshot.of(self.manifests))}
        self._stand_ins = [obj for ref, obj in needed.items() if ref not in self._deleted]
        whole = Snapshot.of([*self._stand_ins, *self.manifests])
        # It is doubled for a rollout's surge.
        sized = [(shapes_of(workload, whole)[0], 2 * most_pods(workload)) for workload in WorkloadIndex(whole)]
        self.most_pods = sum(pods for _, pods in sized)
        totals = {"pods": self.most_pods}
        for shape, pods in sized:
            for resource, amount in shape.demands.requests.items():
                totals[resource] = totals.get(resource, 0) + amount * pods
        self._size = {r: min(max(totals.get(r, 0), _LEAST.get(r, 0)), _LARGEST) for r in _LEAST | totals}
        shapes = [shape for shape, _ in sized]
        self._topology_keys = {term.topology_key for shape in shapes for term in shape.affinity + shape.anti_affinity}
        self._topology_keys |= {spread.topology_key for shape in shapes for spread in shape.hard_spreads}
        selectors = list(dict.fromkeys(shape.demands.node_rule.alternatives()[0] for shape in shapes))
        self._zone_names = _named(selectors, _ZONE_KEYS)
        self._node_names = list(dict.fromkeys([*_named(selectors, (HOSTNAME,)), *_pinned(self.manifests)]))
        self._pools = _pools([[r for r in selector if r.key not in (HOSTNAME, *_ZONE_KEYS)] for selector in selectors])

    def empty(self, nodes: int, zones: int) -> Snapshot:
        status = NodeStatus({r: f"{amount}m" if r == "cpu" else str(amount) for r, amount in self._size.items()})
        zone_names = _padded(self._zone_names, zones, "zone")
        names = iter(_padded(self._node_names, nodes * len(self._pools), "node"))
        created = []
        for pool in self._pools:
            for number, name in zip(range(nodes), names, strict=False):
                zone = zone_names[number % len(zone_names)]
                labels = dict.fromkeys(self._topology_keys, name) | _USUAL | {HOSTNAME: name, ZONE: zone} | pool
                metadata = Metadata(name, labels=labels | {_ZONE_KEYS[1]: zone}, annotations={COPY_OF: ANY_MACHINE})
                created.append(Node(status=status, metadata=metadata))
        coverage = Coverage(deleted=self._deleted)
        return Snapshot.of([*created, *self._stand_ins], replace(coverage, kinds=coverage.kinds - {"Namespace"}))

    def warnings(self, nodes: int, zones: int) -> Iterator[str]:
        size = ", ".join(f"{format_amount(resource, amount)} {resource}" for resource, amount in self._size.items())
        yield (
            f"the nodes are made up: empty, labelled as the selectors ask, and each large enough for all the pods "
            f"({size}), so capacity, devices and taints were not judged"
        )
        if len(self._pools) > 1:
            yield f"the selectors ask for {len(self._pools)} kinds of node, so there are {count(nodes, 'node')} of each"
        if zones == 1 and len(self._zone_names) < 2 and not self._topology_keys.isdisjoint(_ZONE_KEYS):
            yield "the manifests have rules about zones, and all the nodes are in one; --zones gives them more"
        if named := [str(obj.ref) for obj in self._stand_ins if DEFAULT_CLASS not in obj.metadata.annotations]:
            yield f"the manifests name {listing(named, most=10)}, which the cluster is taken to have"


def _named(selectors: list[tuple[Requirement, ...]], keys: tuple[str, ...]) -> list[str]:
    asked = (r for selector in selectors for r in selector if r.key in keys and r.operator == "In")
    return list(dict.fromkeys(value for requirement in asked for value in requirement.values))


def _pinned(manifests: list[ClusterObject]) -> Iterator[str]:
    for workload in WorkloadIndex(Snapshot.of(manifests)):
        spec = workload.controller.template.spec if workload.controller else workload.pods[0].shape.spec
        yield from filter(None, [spec.node_name, *(pod.node for pod in workload.pods)])


def _padded(names: list[str], size: int, stem: str) -> list[str]:
    invented = (name for number in range(1, size + 1) if (name := f"{stem}-{number}") not in names)
    return [*names, *invented][: max(size, len(names))]


def _labels_meeting(requirements: list[Requirement]) -> dict[str, str] | None:
    labels = {}
    for key in dict.fromkeys(requirement.key for requirement in requirements):
        own = [requirement for requirement in requirements if requirement.key == key]
        values = [value for requirement in own for value in requirement.values]
        beside = [str(number + step) for number in map(as_integer, values) if number is not None for step in (1, -1)]
        fitting = [v for v in (_USUAL.get(key), *values, *beside, "true") if all(r.accepts(v) for r in own)]
        if not fitting:
            return None
        if fitting[0] is not None:
            labels[key] = fitting[0]
    return labels


def _pools(selectors: list[list[Requirement]]) -> list[dict[str, str]]:
    """Find the labels of as few node pools as satisfy every selector that does not contradict itself."""
    pools: list[list[Requirement]] = [[]]
    for selector in selectors:
        suited = next((pool for pool in pools if _labels_meeting(pool + selector) is not None), None)
        if suited is not None:
            suited += selector
        elif _labels_meeting(selector) is not None:
            pools.append(selector)
    return [_labels_meeting(pool) or {} for pool in pools]


def _stand_ins(manifests: Snapshot) -> Iterator[Resource]:
    """Create the objects that the manifests refer to but do not hold."""
    classes = {claim.class_name for claim in manifests.every(PersistentVolumeClaim)}
    wanted: list[Resource] = []
    for workload in WorkloadIndex(manifests):
        namespace = workload.ref.namespace
        spec = workload.controller.template.spec if workload.controller else workload.pods[0].shape.spec
        templates = list(getattr(getattr(workload.obj, "spec", None), "volume_claim_templates", ()))
        templates += [volume.ephemeral.volume_claim_template for volume in spec.volumes if volume.ephemeral]
        classes.update(template.spec.storage_class_name for template in templates)
        if not spec.priority_class_name.startswith("system-"):
            wanted.append(PriorityClass(spec.priority or 0, metadata=Metadata(spec.priority_class_name)))
        wanted.append(RuntimeClass(metadata=Metadata(spec.runtime_class_name)))
        for source in filter(None, (volume.persistent_volume_claim for volume in spec.volumes)):
            claim = ClaimSpec(access_modes=("ReadWriteMany",))
            wanted.append(PersistentVolumeClaim(claim, metadata=Metadata(source.claim_name, namespace)))
        for entry in spec.resource_claims:
            wanted.append(ResourceClaim(metadata=Metadata(entry.resource_claim_name, namespace)))
            wanted.append(ResourceClaimTemplate(metadata=Metadata(entry.resource_claim_template_name, namespace)))
    specs = [each.spec for each in manifests.every(ResourceClaim)]
    specs += [each.spec.spec for each in manifests.every(ResourceClaimTemplate)]
    wanted += [DeviceClass(metadata=Metadata(r.device_class_name)) for each in specs for r in each.devices.alternatives]
    wanted += [_storage_class(Metadata(name)) for name in sorted(filter(None, classes))]
    default = next((known.name for known in manifests.every(StorageClass) if known.is_default), "made-up-default")
    wanted.append(_storage_class(Metadata(default, annotations={DEFAULT_CLASS: "true"})))
    wanted += [_volume_of(claim, default) for claim in manifests.every(PersistentVolumeClaim)]
    return (obj for obj in wanted if obj.name and manifests.get(*obj.ref[:3]) is None)


def _volume_of(claim: PersistentVolumeClaim, default_class: str) -> PersistentVolume:
    """Make the volume that a claim names, so that it suits the claim and is within reach of every node."""
    wanted, ref = claim.spec, ClaimRef(namespace=claim.namespace, name=claim.name)
    class_name = default_class if claim.class_name is None else claim.class_name
    spec = VolumeSpec(wanted.resources.requests, wanted.access_modes, class_name, wanted.volume_mode, ref)
    return PersistentVolume(spec, metadata=Metadata(claim.spec.volume_name))


def _storage_class(metadata: Metadata) -> StorageClass:
    return StorageClass("made-up.schedaudit.io", "WaitForFirstConsumer", metadata=metadata)


def fewest_nodes(cluster: SyntheticCluster, zones: int, policy: PolicySpec, now: datetime) -> FewestNodes:
    settings = {"triggers": [Trigger.NOW, Trigger.ROLLOUT], "rules": Rules(potential=[]), "suggest_fixes": False}
    policy = policy.model_copy(update=settings)

    @cache
    def verdicts(nodes: int) -> set[Verdict]:
        snapshot = cluster.empty(nodes, min(zones, nodes)).apply(cluster.manifests)
        return {finding.verdict for finding in AuditRun.of(snapshot, AuditSettings(policy, now)).result.findings}

    def fewest(*failures: Verdict) -> int | None:
        # Once every pod has a node of its own, more nodes cannot help.
        low, high, most = 1, 1, min(max(cluster.most_pods, zones, 1), _MOST_NODES)
        while not verdicts(high).isdisjoint(failures):
            if high == most:
                return None
            low, high = high + 1, min(2 * high, most)
        return low + bisect_left(range(low, high), True, key=lambda nodes: verdicts(nodes).isdisjoint(failures))

    to_run = fewest(Verdict.BLOCKING)
    return FewestNodes(to_run=to_run, to_roll_out=to_run and fewest(Verdict.BLOCKING, Verdict.LATENT))
