"""Play one scenario on a real control plane, through the Eviction API.

This shares no code with the product. Each `yield` lets the control plane come to rest, so that many scenarios can be
played on it at the same time.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy

from testbed import ControlPlane
from testbed.client import Json
from testbed.contents import placement
from testbed.differential.random_source import RandomSource
from testbed.differential.triggers.generate import TRIAL
from testbed.differential.triggers.live import cordon
from testbed.eviction import evict, is_daemon_pod
from testbed.faults import node_failures
from testbed.faults.live import LiveCluster
from testbed.kubelet import CORDON_TAINT
from testbed.nodes import HOSTNAME


class Stalled(Exception):
    """A drain can never finish."""


class RealScenario:
    def __init__(self, control_plane: ControlPlane, trial: str, seed: int) -> None:
        self._control_plane, self._client, self._trial = control_plane, control_plane.client, trial
        self._random = RandomSource(f"order {seed}")
        self._evicting: dict[str, Json] = {}
        self.order: list[str] = []
        self.stalled: set[str] = set()
        self.forced: set[str] = set()

    def play(self, steps: list[Json]) -> Iterator[None]:
        actions = {
            "replaceNodes": self._replace,
            "removeNodes": self._remove,
            "addNodes": self._add,
            "failNodes": self._fail,
            "scale": self._scale,
        }
        with suppress(Stalled):
            for step in steps:
                ((action, settings),) = step.items()
                yield from actions[action](settings)

    def _pods(self) -> list[Json]:
        return self._client.list("Pod", self._trial)

    def _nodes(self) -> dict[str, Json]:
        return {node["metadata"]["name"]: node for node in self._client.list("Node", labels=f"{TRIAL}={self._trial}")}

    def _rest(self) -> Iterator[None]:
        """Retry the refused evictions and the Pending pods, until a whole round changes nothing."""
        yield from self._evict()
        before = set[tuple[str, str]]()
        while before != (now := placement(self._client, self._trial)) and (
            self._evicting or not all(node for _, node in now)
        ):
            before = now
            yield from self._evict()

    def _evict(self) -> Iterator[None]:
        there = {uid for uid, _ in placement(self._client, self._trial)}
        pods = [pod for uid, pod in self._evicting.items() if uid in there]
        self._random.shuffle(pods)
        self._evicting = {pod["metadata"]["uid"]: pod for pod in pods if not evict(self._client, pod)}
        yield

    def _copy(self, node: Json, name: str, changes: Json) -> None:
        labels = node["metadata"]["labels"] | {HOSTNAME: name} | changes.get("labels", {})
        taints = [each for each in node["spec"].get("taints", ()) if each["key"] != CORDON_TAINT["key"]]
        status = deepcopy(node["status"])
        for part in ("allocatable", "capacity"):
            status[part] |= changes.get("allocatable", {})
        metadata = {"name": name, "labels": {key: value for key, value in labels.items() if value is not None}}
        self._client.create(
            node | {"metadata": metadata, "spec": {"taints": changes.get("taints", taints)}, "status": status}
        )

    def _begin_drain(self, names: list[str]) -> None:
        cordon(self._client, names)
        self.order += names
        for pod in self._pods():
            if (
                pod["spec"].get("nodeName") in names
                and not is_daemon_pod(pod)
                and "deletionTimestamp" not in pod["metadata"]
            ):
                self._evicting[pod["metadata"]["uid"]] = pod

    def _delete(self, names: list[str]) -> None:
        """The pod garbage collector would remove the nodes' last pods."""
        for name in names:
            self._client.delete("Node", name)
        time.sleep(0.1)  # Otherwise the DaemonSet controller creates its pods again.
        for pod in self._pods():
            if pod["spec"].get("nodeName") in names:
                self._client.delete("Pod", pod["metadata"]["name"], self._trial, grace=0)

    def _give_up(self, forces: bool) -> None:
        waiting = {pod["metadata"]["labels"]["name"] for pod in self._evicting.values()}
        if not forces:
            self.stalled = waiting
            raise Stalled
        self.forced |= waiting
        for pod in self._evicting.values():
            self._client.delete("Pod", pod["metadata"]["name"], self._trial)

    def _replace(self, settings: Json) -> Iterator[None]:
        nodes = self._nodes()
        wanted = settings["selector"]["matchLabels"].items()
        names = sorted(name for name, node in nodes.items() if wanted <= node["metadata"]["labels"].items())
        if settings["order"] == "any":
            self._random.shuffle(names)
        yield from self._rotate(
            names, settings, lambda name: self._copy(nodes[name], f"{name}-new", settings.get("with", {}))
        )

    def _remove(self, settings: Json) -> Iterator[None]:
        yield from self._rotate(
            list(settings["names"]), {"maxSurge": 0, "maxUnavailable": 1, "cordon": "all"}, lambda _: None
        )

    def _rotate(self, waiting: list[str], settings: Json, add_copy: Callable[[str], None]) -> Iterator[None]:
        """Drain maxSurge plus maxUnavailable nodes at a time. Up to maxSurge of them get their new nodes first."""
        draining, surged = list[str](), set[str]()
        if settings["cordon"] == "all":
            cordon(self._client, waiting)
        while waiting or draining:
            taken = waiting[: settings["maxSurge"] + settings["maxUnavailable"] - len(draining)]
            del waiting[: len(taken)]
            if surging := taken[: settings["maxSurge"] - len(surged.intersection(draining))]:
                surged.update(surging)
                for name in surging:
                    add_copy(name)
                yield from self._rest()
            if taken:
                draining += taken
                self._begin_drain(taken)
                yield from self._rest()
            held = {pod["spec"]["nodeName"] for pod in self._evicting.values()}
            if not (emptied := [name for name in draining if name not in held]):
                self._give_up(settings.get("whenBlocked") == "force")
                yield from self._rest()
                continue
            draining = [name for name in draining if name in held]
            self._delete(emptied)
            yield from self._rest()
            if unreplaced := [name for name in emptied if name not in surged]:
                for name in unreplaced:
                    add_copy(name)
                yield from self._rest()

    def _add(self, settings: Json) -> Iterator[None]:
        self._copy(self._nodes()[settings["like"]], f"{settings['like']}-copy-1", {})
        yield from self._rest()

    def _fail(self, settings: Json) -> Iterator[None]:
        node_failures.fail(LiveCluster(self._control_plane), settings["names"], node_failures.UNREACHABLE)
        yield from self._rest()

    def _scale(self, settings: Json) -> Iterator[None]:
        for scaler in self._client.list("HorizontalPodAutoscaler", self._trial):
            target = scaler["spec"]["scaleTargetRef"]
            if self._client.get(target["kind"], target["name"], self._trial):
                self._client.patch(
                    target["kind"], target["name"], {"spec": {"replicas": scaler["spec"]["maxReplicas"]}}, self._trial
                )
        yield from self._rest()
