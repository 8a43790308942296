"""This module runs a recorded incident's scenario.yaml on a control plane."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import yaml

from testbed.client import Json
from testbed.control_plane import ControlPlane
from testbed.errors import ApiError
from testbed.eviction import evict, is_daemon_pod
from testbed.faults import node_failures
from testbed.faults.live import LiveCluster
from testbed.nodes import node
from testbed.waiting import wait_until

RECORDINGS = Path(__file__).with_name("recordings")


@dataclass(frozen=True)
class Scenario:
    """`steps` lead to the recorded snapshot, and `then` holds the steps of the trigger that followed it."""

    story: str
    nodes: list[Json]
    steps: list[Json]
    then: list[Json]
    expect: list[Json]
    age: int = 0
    """The recorded snapshot was taken as if this many minutes had passed since the steps."""

    @classmethod
    def load(cls, case: str) -> Self:
        """Load the scenario in the folder testbed/recordings/cases/`case`."""
        fields = yaml.safe_load((RECORDINGS / "cases" / case / "scenario.yaml").read_text())
        settings = ("admission", "apiserver")  # These describe the API server of the recording.
        return cls(**{"then": [], **{key: value for key, value in fields.items() if key not in settings}})

    def run(self, control_plane: ControlPlane) -> None:
        self.create_nodes(control_plane)
        run_steps(control_plane, self.steps)

    def run_trigger(self, control_plane: ControlPlane) -> None:
        run_steps(control_plane, self.then)

    def create_nodes(self, control_plane: ControlPlane) -> None:
        for group in self.nodes:
            shape = {key: value for key, value in group.items() if key not in ("name", "count")}
            numbered = [f"{group['name']}-{number + 1}" for number in range(group.get("count", 0))]
            control_plane.client.create_all(
                node(name, version=control_plane.version, **shape) for name in numbered or [group["name"]]
            )


def run_steps(control_plane: ControlPlane, steps: Iterable[Json]) -> None:
    """Run each step, and wait for the cluster to settle.

    A step is {"apply": [objects]}, {"kubectl": [words]}, {"kill": node} or {"drain": node}. With {"refused": true},
    the API server may refuse some of the objects.
    """
    for step in steps:
        for obj in step.get("apply", ()):
            with contextlib.suppress(ApiError) if step.get("refused") else contextlib.nullcontext():
                control_plane.client.apply(obj)
        if "kubectl" in step:
            control_plane.kubectl(*map(str, step["kubectl"]))
        if "kill" in step:
            node_failures.fail(LiveCluster(control_plane), [step["kill"]], node_failures.UNREACHABLE)
        if "drain" in step:
            drain(control_plane, step["drain"])
        wait_until(lambda: not _pvcs_to_bind(control_plane), "each PVC to be bound to the volume reserved for it")
        control_plane.settle()


def drain(control_plane: ControlPlane, name: str) -> list[str]:
    """Cordon the node and evict its pods until no more can be evicted. Return the names of those that are left."""
    live, left = LiveCluster(control_plane), None
    live.cordon([name])
    while left != (pods := sorted(each["metadata"]["name"] for each in _drained(live, name))):
        left = pods
        for pod in _drained(live, name):
            evict(control_plane.client, pod)
        control_plane.settle(quiet=0.5 if _drained(live, name) else 0)
    return pods


def _drained(live: LiveCluster, name: str) -> list[Json]:
    return [pod for pod in live.pods_on([name]) if not is_daemon_pod(pod)]


def _pvcs_to_bind(control_plane: ControlPlane) -> set[tuple[str, str]]:
    volumes = (each for each in control_plane.client.list("PersistentVolume") if each["status"]["phase"] != "Released")
    holders = filter(None, (volume["spec"].get("claimRef") for volume in volumes))
    claims = (
        c["metadata"] for c in control_plane.client.list("PersistentVolumeClaim") if c["status"]["phase"] == "Pending"
    )
    return {(each["namespace"], each["name"]) for each in holders} & {(c["namespace"], c["name"]) for c in claims}
