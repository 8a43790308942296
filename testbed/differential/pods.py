"""This module generates pod specs that use every field the scheduler reads. Values are few, so they often collide."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from testbed.client import Json
from testbed.differential.random_source import RandomSource, present, requirement
from testbed.nodes import HOSTNAME, ZONE

NAMESPACES = {"shop": {"team": "a"}, "data": {"team": "a", "env": "prod"}, "ops": {"team": "b"}}
POD_LABELS = {"app": ("web", "db", "cache", "queue"), "tier": ("front", "back"), "release": ("r1", "r2")}
NODE_LABELS = {
    ZONE: ("eu-north-a", "eu-north-b", "eu-north-c"),
    "rack": ("r1", "r2", "r3", "r4"),
    "disk": ("ssd", "hdd"),
    "gen": ("1", "2", "5"),
}
TAINT_KEYS = ("dedicated", "spot", "gpu")
EFFECTS: Final = ("NoSchedule", "PreferNoSchedule", "NoExecute")
IMAGES = ("example.com/big:1", "example.com/big", "example.com/small:2", "example.com:5000/huge", "example.com/rare:1")
GPU = "example.com/gpu"
HUGE_PAGES = "hugepages-2Mi"

_CPU = ("0", "10m", "100m", "250m", "0.3", "500m", "750m", "1", "1500m", "2", "3", "0.0005")
_MEMORY = ("0", "64Mi", "0.1Gi", "256Mi", "500M", "1Gi", "1.5Gi", "2e9", "3Gi", "6Gi")


@dataclass
class PodMaker:
    """`demand` scales how likely each constraint is."""

    rng: RandomSource
    nodes: Sequence[str]
    version: tuple[int, ...]
    demand: float = 1

    def labels(self) -> dict[str, str]:
        return {key: self.rng.choice(values) for key, values in POD_LABELS.items() if self.rng.chance(0.75)}

    def spec(self) -> Json:
        rng = self.rng
        host_network = self._has_constraint(0.05)
        ports = rng.sample([80, 443, 9100], 3)
        containers = [self._container(f"main-{n}", ports, host_network) for n in range(rng.pick(1, 1, 1, 2, 3))]
        init = [
            self._container(f"init-{n}", ports, host_network) | present(restartPolicy=rng.maybe(0.5, "Always"))
            for n in range(rng.pick(0, 0, 0, 0, 1, 2, 3))
        ]
        affinity = present(
            nodeAffinity=self._node_affinity(),
            podAffinity=self._pod_affinity(0.1),
            podAntiAffinity=self._pod_affinity(0.18),
        )
        spec = present(
            containers=containers,
            initContainers=init or None,
            hostNetwork=host_network or None,
            nodeSelector=self._node_selector() if self._has_constraint(0.12) else None,
            tolerations=rng.several(0.5, self._toleration, 3),
            affinity=affinity or None,
            topologySpreadConstraints=self._spread_constraints() if self._has_constraint(0.35) else None,
        )
        if self.version >= (1, 34) and rng.chance(0.1):
            self._move_resources_to_pod(spec)
        return spec

    def label_selector(self) -> Json:
        rng = self.rng
        if rng.chance(0.05):
            return {}
        keys = rng.some(["app", "tier"], 1, rng.pick(1, 1, 2))
        if rng.chance(0.6):
            return {"matchLabels": {key: rng.choice(POD_LABELS[key]) for key in keys}}
        return {"matchExpressions": [self._requirement(key, POD_LABELS[key]) for key in keys]}

    def _has_constraint(self, probability: float) -> bool:
        return self.rng.chance(probability * self.demand)

    def _container(self, name: str, free_ports: list[int], host_network: bool) -> Json:
        rng = self.rng
        ports = None
        if free_ports and (host_network or self._has_constraint(0.1)):
            number = free_ports.pop()
            port = present(
                containerPort=number,
                hostPort=None if host_network else rng.maybe(0.9, number),
                protocol=rng.maybe(0.2, "UDP"),
                hostIP=rng.maybe(0.3, rng.pick("0.0.0.0", "192.0.2.1", "192.0.2.2", "::")),
            )
            ports = [port]
        return present(name=name, image=rng.choice(IMAGES), ports=ports, resources=self._resources())

    def _resources(self) -> Json:
        rng = self.rng
        requests: Json = {}
        limits: Json = {}
        for resource, amounts, largest in (("cpu", _CPU, "4"), ("memory", _MEMORY, "8Gi")):
            amount = rng.choice(amounts[: rng.pick(4, 7, len(amounts))])
            style = rng.pick("none", "request", "request", "request", "limit", "both", "equal")
            if style in ("request", "both", "equal"):
                requests[resource] = amount
            if style in ("limit", "both", "equal"):
                limits[resource] = largest if style == "both" else amount
        if self._has_constraint(0.05):
            requests["ephemeral-storage"] = rng.pick("10Gi", "45Gi", "70Gi")
        if self._has_constraint(0.05):
            limits[GPU] = rng.pick("1", "1", "2")
        if self._has_constraint(0.03) and "memory" in requests:
            limits[HUGE_PAGES] = rng.pick("64Mi", "256Mi")
        return present(requests=requests or None, limits=limits or None)

    def _move_resources_to_pod(self, spec: Json) -> None:
        """The API server wants the pod's amounts to cover its containers', so these become small."""
        rng = self.rng
        for container in (*spec["containers"], *spec.get("initContainers", ())):
            small = present(cpu=rng.maybe(0.4, "50m"), memory=rng.maybe(0.4, "32Mi"))
            container["resources"] = {rng.pick("requests", "limits"): small}
        requests = present(cpu=rng.maybe(0.6, rng.pick("500m", "2")), memory=rng.maybe(0.6, rng.pick("1Gi", "3Gi")))
        limits = present(cpu=rng.maybe(0.4, rng.pick("2", "3")), memory=rng.maybe(0.4, "4Gi"))
        spec["resources"] = present(requests=requests or None, limits=limits or None)

    def _toleration(self) -> Json:
        rng = self.rng
        if rng.chance(0.12):
            return present(operator="Exists", effect=rng.maybe(0.5, rng.choice(EFFECTS)))
        key = rng.pick(*TAINT_KEYS, *TAINT_KEYS, "node.kubernetes.io/unschedulable", "node.kubernetes.io/not-ready")
        effect = rng.maybe(0.5, rng.choice(EFFECTS))
        if rng.chance(0.6):
            return present(key=key, operator="Exists", effect=effect)
        return present(key=key, operator=rng.maybe(0.5, "Equal"), value=rng.pick("a", "b", None), effect=effect)

    def _node_selector(self) -> Json:
        return {key: self.rng.choice(NODE_LABELS[key]) for key in self.rng.some(list(NODE_LABELS), 1, 1)}

    def _requirement(self, key: str, values: Sequence[str]) -> Json:
        operator = self.rng.pick("In", "In", "In", "NotIn", "Exists", "DoesNotExist")
        return requirement(key, operator, *(self.rng.some(values) if operator.endswith("In") else ()))

    def _node_requirement(self) -> Json:
        if self.rng.chance(0.2):
            return requirement("gen", self.rng.pick("Gt", "Lt"), self.rng.pick("1", "2", "4"))
        key = self.rng.choice(list(NODE_LABELS))
        return self._requirement(key, NODE_LABELS[key])

    def _node_term(self) -> Json:
        def by_name() -> Json:
            return requirement("metadata.name", rng.pick("In", "In", "NotIn"), rng.pick(*self.nodes, "no-such-node"))

        rng = self.rng
        fields = rng.several(0.25, by_name)
        return present(
            matchFields=fields, matchExpressions=rng.several(0.3 if fields else 0.97, self._node_requirement)
        )

    def _node_affinity(self) -> Json | None:
        rng = self.rng
        terms = rng.several(0.2 * self.demand, self._node_term)
        preferred = rng.several(0.25, lambda: {"weight": rng.randint(1, 100), "preference": self._node_term()}, 3)
        return _affinity(terms and {"nodeSelectorTerms": terms}, preferred)

    def _pod_affinity(self, probability: float) -> Json | None:
        rng = self.rng
        required = rng.several(probability * self.demand, self._pod_term)
        preferred = rng.several(0.18, lambda: {"weight": rng.randint(1, 100), "podAffinityTerm": self._pod_term()})
        return _affinity(required, preferred)

    def _topology_key(self) -> str:
        return self.rng.pick(HOSTNAME, HOSTNAME, HOSTNAME, ZONE, ZONE, "rack")

    def _pod_term(self) -> Json:
        rng = self.rng
        selector = rng.maybe(0.96, self.label_selector())
        term = present(
            topologyKey=self._topology_key(),
            labelSelector=selector,
            namespaces=rng.maybe(0.15, rng.some(list(NAMESPACES))),
            namespaceSelector=rng.maybe(0.2, rng.pick({}, {"matchLabels": {"team": rng.pick("a", "b")}})),
        )
        if selector is not None and rng.chance(0.15):
            term[rng.pick("matchLabelKeys", "mismatchLabelKeys")] = ["release"]
        return term

    def _spread_constraints(self) -> list[Json]:
        rng = self.rng
        constraints = {}
        for _ in range(rng.pick(1, 1, 2, 3)):
            key, hard, selector = self._topology_key(), rng.chance(0.55), rng.maybe(0.96, self.label_selector())
            constraints[key, hard] = present(
                topologyKey=key,
                whenUnsatisfiable="DoNotSchedule" if hard else "ScheduleAnyway",
                maxSkew=rng.pick(1, 1, 1, 2, 3),
                labelSelector=selector,
                minDomains=rng.maybe(0.2 * hard, rng.randint(2, 5)),
                nodeAffinityPolicy=rng.maybe(0.3, rng.pick("Honor", "Ignore")),
                nodeTaintsPolicy=rng.maybe(0.3, rng.pick("Honor", "Ignore")),
                matchLabelKeys=rng.maybe(0.15 * (selector is not None), ["release"]),
            )
        return list(constraints.values())


def _affinity(required: object, preferred: object) -> Json | None:
    both = present(
        requiredDuringSchedulingIgnoredDuringExecution=required,
        preferredDuringSchedulingIgnoredDuringExecution=preferred,
    )
    return both or None
