"""Generate a random cluster with devices, and the pods that claim them one after another."""

from collections.abc import Iterator
from typing import NamedTuple

from testbed.client import Json
from testbed.differential.random_source import RandomSource, manifest, present, requirement
from testbed.nodes import HOSTNAME, ZONE, node

FIRST_ALPHA_SEED = 100_000
"""Seeds from this one on use device taints, shared counters and extended resources, which are alpha in 1.34."""
NAMESPACE = "lab"
GPU, NIC, EXTENDED = "gpu.example.com", "nic.example.com", "example.com/gpu"

_GPU, _SIZE = f'device.attributes["{GPU}"]', f'device.capacity["{GPU}"].memory'
_GPU_SELECTORS = (
    f'{_GPU}.model == "a100"',
    f'{_GPU}.model in ["t4", "l4"]',
    f'{_GPU}.model.upperAscii().startsWith("A")',
    f'{_GPU}.model.matches("^[tl][0-9]$")',
    f"{_GPU}.index < 2",
    f"{_GPU}.?mig.orValue(false)",
    f"has({_GPU}.mig) && !{_GPU}.mig",
    f'cel.bind(gpu, {_GPU}, gpu.index >= 1 && gpu.model != "t4")',
    f'{_SIZE}.compareTo(quantity("40Gi")) >= 0',
    f'{_SIZE}.isLessThan(quantity("24Gi").add(1))',
    f'{_SIZE} == quantity("16384Mi")',
    f'{_GPU}.driverVersion.isGreaterThan(semver("1.9.0"))',
    f"{_GPU}.driverVersion.minor() == 10",
)
_ANY_SELECTORS = (
    '!has(device.attributes["other.example.com"].flag)',
    f'"{NIC}" in device.attributes',
    'device.attributes["topology.example.com"].?numa.orValue(0) == 1',
)
_FAILING_SELECTOR = f"{_GPU}.mig"
FIXED_OBJECTS = [
    manifest("Namespace", NAMESPACE, metadata={"labels": {"resource.kubernetes.io/admin-access": "true"}}),
    manifest("PriorityClass", "high", value=100),
]


class Arrival(NamedTuple):
    objects: list[Json]
    """These claims and templates are created before the pod."""
    pod: Json


def _selectors(*expressions: str) -> list[Json]:
    return [{"cel": {"expression": expression}} for expression in expressions]


class Generator:
    def __init__(self, seed: int) -> None:
        self.rng = RandomSource(seed)
        self._is_alpha = seed >= FIRST_ALPHA_SEED
        self._nodes = [f"n{number}" for number in range(self.rng.randint(3, 7))]
        self._has_one_slice_per_node = self.rng.chance(0.4)
        """The scheduler meets slices in no fixed order, so only then is it certain whether it runs into an error."""

    def cluster(self) -> Iterator[Json]:
        rng = self.rng
        for name, driver in (("gpu", GPU), ("nic", NIC)):
            served = EXTENDED if self._is_alpha and driver == GPU else None
            spec = present(selectors=_selectors(f'device.driver == "{driver}"'), extendedResourceName=served)
            yield manifest("DeviceClass", name, spec=spec)
        yield manifest("DeviceClass", "any", spec={})
        for name in self._nodes:
            has_plugin = self._is_alpha and rng.chance(0.25)
            yield node(
                name,
                cpu=rng.pick(2, 4, 16),
                labels={ZONE: rng.pick("a", "b")},
                taints=["reserved:NoSchedule"] * rng.chance(0.1),
                resources={EXTENDED: "2"} if has_plugin else {},
            )
            if rng.chance(0.85):
                yield from self._pool(GPU, name, {"nodeName": name})
            if rng.chance(0.3) and not self._has_one_slice_per_node:
                yield from self._pool(NIC, name, {"nodeName": name})
        in_zone = {"nodeSelector": {"nodeSelectorTerms": [{"matchExpressions": [requirement(ZONE, "In", "a")]}]}}
        for name, reach in (("zone-a", in_zone), ("everywhere", {"allNodes": True})):
            yield from self._pool(NIC, name, reach) if rng.chance(0.35) and not self._has_one_slice_per_node else ()

    def _pool(self, driver: str, name: str, reach: Json) -> Iterator[Json]:
        rng = self.rng
        devices = [self._device(driver, index) for index in range(rng.pick(1, 2, 4, 4, 8))]
        is_split = len(devices) > 1 and rng.chance(0.2) and not self._has_one_slice_per_node
        parts = [devices[::2], devices[1::2]] if is_split else [devices]
        counters = None
        if self._is_alpha and len(parts) == 1 and rng.chance(0.4):
            counters = [{"name": "card", "counters": {"slices": {"value": "4"}}}]
            for device in devices:
                device.pop("taints", None)  # In 1.34, a device that a taint or a constraint rejects keeps its counters.
                use = {"slices": {"value": str(rng.pick(1, 2, 4))}}
                device["consumesCounters"] = [{"counterSet": "card", "counters": use}]
        pool = {"name": name, "generation": 2, "resourceSliceCount": len(parts) + rng.chance(0.03)}
        slices = [present(pool=pool, devices=part, sharedCounters=counters) for part in parts]
        if rng.chance(0.1):
            slices.append({"pool": pool | {"generation": 1}, "devices": [self._device(driver, 9)]})
        for number, spec in enumerate(slices):
            yield manifest("ResourceSlice", f"{name}-{driver}-{number}", spec={"driver": driver, **reach, **spec})

    def _device(self, driver: str, index: int) -> Json:
        rng = self.rng
        attributes: Json = {"index": {"int": index}}
        if rng.chance(0.9):
            attributes["topology.example.com/numa"] = {"int": rng.pick(0, 1)}
        if driver == GPU:
            attributes[rng.pick("model", f"{GPU}/model")] = {"string": rng.pick("a100", "a100", "t4", "l4")}
            attributes["driverVersion"] = {"version": rng.pick("1.9.0", "1.10.2", "1.9.1-rc.1", "1.9.0+build.7")}
            attributes |= {"mig": {"bool": rng.chance(0.5)}} if rng.chance(0.7) else {}
        capacity = {"memory": {"value": rng.pick("16Gi", "24Gi", "40Gi", "80Gi")}}
        taints = [{"key": "faulty", "effect": "NoSchedule"}] if self._is_alpha and rng.chance(0.15) else None
        return present(name=f"device-{index}", attributes=attributes, capacity=capacity, taints=taints)

    def _alternative(self) -> Json:
        rng = self.rng
        name = "absent" if rng.chance(0.01) else rng.pick("gpu", "gpu", "gpu", "gpu", "nic", "any")
        expressions = rng.some(_GPU_SELECTORS if name == "gpu" else _ANY_SELECTORS, 0, 1)
        takes_all = rng.chance(0.07)
        return present(
            deviceClassName=name,
            selectors=_selectors(*expressions) or None,
            allocationMode="All" if takes_all else None,
            count=None if takes_all else rng.pick(None, None, 1, 2, 2, 3),
            tolerations=[{"key": "faulty", "operator": "Exists"}] if self._is_alpha and rng.chance(0.3) else None,
        )

    def _request(self, name: str) -> Json:
        if self.rng.chance(0.2):
            entries = [{"name": f"choice-{n}", **self._alternative()} for n in range(self.rng.randint(2, 3))]
            return {"name": name, "firstAvailable": entries}
        return {"name": name, "exactly": self._alternative() | present(adminAccess=self.rng.maybe(0.05, True))}

    def _claim(self) -> Json:
        rng = self.rng
        if self._has_one_slice_per_node and rng.chance(0.04):
            request = {"deviceClassName": "gpu", "selectors": _selectors(_FAILING_SELECTOR)}
            return {"devices": {"requests": [{"name": "a", "exactly": request}]}}
        requests = [self._request(name) for name in "abc"[: rng.pick(1, 1, 1, 2, 2, 3)]]
        names = [request["name"] for request in requests]
        names += [f"{r['name']}/{each['name']}" for r in requests for each in r.get("firstAvailable", ())]

        def constraint() -> Json:
            attribute = rng.pick("topology.example.com/numa", f"{GPU}/model", f"{GPU}/driverVersion")
            return present(matchAttribute=attribute, requests=rng.maybe(0.4, rng.some(names)))

        entries = (each for request in requests for each in request.get("firstAvailable") or [request["exactly"]])
        may_fail = any("allocationMode" in each for each in entries)
        is_constrained = not self._is_alpha and (self._has_one_slice_per_node or not may_fail)
        return {"devices": present(requests=requests, constraints=rng.several(0.25 * is_constrained, constraint))}

    def arrival(self, name: str, shared_claims: list[str]) -> Arrival:
        """`shared_claims` exist, and other pods may be using them."""
        rng, objects, entries = self.rng, [], []
        limits = {EXTENDED: str(rng.pick(1, 1, 2))} if self._is_alpha and rng.chance(0.25) else None
        for entry in "xy"[: 0 if limits else rng.pick(1, 1, 1, 2)]:
            own = f"{name}-{entry}"
            if shared_claims and entry == "x" and rng.chance(0.15):
                entries.append({"name": entry, "resourceClaimName": rng.choice(shared_claims)})
            elif rng.chance(0.25):
                objects.append(manifest("ResourceClaim", own, NAMESPACE, spec=self._claim()))
                entries.append({"name": entry, "resourceClaimName": own})
            else:
                objects.append(manifest("ResourceClaimTemplate", own, NAMESPACE, spec={"spec": self._claim()}))
                entries.append({"name": entry, "resourceClaimTemplateName": own})
        resources = present(requests={"cpu": rng.pick("100m", "500m", "1")}, limits=limits)
        spec = present(
            containers=[{"name": "main", "image": "example.com/main:1", "resources": resources}],
            resourceClaims=entries or None,
            nodeSelector=rng.maybe(0.2, rng.pick({ZONE: "a"}, {HOSTNAME: rng.choice(self._nodes)})),
            priorityClassName=rng.maybe(0.1, "high"),
        )
        return Arrival(objects, manifest("Pod", name, NAMESPACE, spec=spec))
