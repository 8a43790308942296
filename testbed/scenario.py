"""This module runs a recorded incident's scenario.yaml on a control plane."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import yaml

from testbed.client import Json
from testbed.control_plane import ControlPlane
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

    @classmethod
    def load(cls, case: str) -> Self:
        """Load the scenario in the folder testbed/recordings/cases/`case`."""
        fields = yaml.safe_load((RECORDINGS / "cases" / case / "scenario.yaml").read_text())
        return cls(**{"then": [], **fields})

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
    """Run each step, which is {"apply": [objects]} or {"kubectl": [words]}, and wait for the cluster to settle."""
    for step in steps:
        if "apply" in step:
            control_plane.client.apply(*step["apply"])
        else:
            control_plane.kubectl(*map(str, step["kubectl"]))
        wait_until(lambda: not _pvcs_to_bind(control_plane), "each PVC to be bound to the volume reserved for it")
        control_plane.settle()


def _pvcs_to_bind(control_plane: ControlPlane) -> set[tuple[str, str]]:
    holders = filter(None, (volume["spec"].get("claimRef") for volume in control_plane.client.list("PersistentVolume")))
    claims = (
        c["metadata"] for c in control_plane.client.list("PersistentVolumeClaim") if c["status"]["phase"] == "Pending"
    )
    return {(each["namespace"], each["name"]) for each in holders} & {(c["namespace"], c["name"]) for c in claims}
