"""Play a scenario on each of many small clusters at once, and record which workloads it hurts."""

from collections.abc import Iterable, Iterator, Sequence

from testbed import ControlPlane
from testbed.client import Json
from testbed.differential.scenarios.generate import cluster_of, steps_for
from testbed.differential.scenarios.play import RealScenario
from testbed.differential.triggers.generate import FIXED_OBJECTS
from testbed.differential.triggers.live import (
    CONTROLLERS,
    breaking_ties_by_label,
    build,
    retry_everything,
    short_workloads,
    trial_of,
)

_TRIALS_AT_ONCE = 50
_ENDED = object()


def record(seeds: Iterable[int], version: str | None = None, *, reproducible: bool = False) -> Iterator[Json]:
    """With `reproducible`, the seed also decides the scheduler's ties. Controllers still race each other."""
    seeds = list(seeds)
    for start in range(0, len(seeds), _TRIALS_AT_ONCE):
        with ControlPlane(version, controllers=CONTROLLERS) as control_plane:
            control_plane.client.apply(*FIXED_OBJECTS)
            if reproducible:
                control_plane.configure_scheduler(breaking_ties_by_label())
            yield from _play(control_plane, seeds[start : start + _TRIALS_AT_ONCE], reproducible)


def _play(control_plane: ControlPlane, seeds: Sequence[int], reproducible: bool) -> Iterator[Json]:
    made = {seed: cluster_of(seed, control_plane.version) for seed in seeds}
    build(
        control_plane,
        [cluster for cluster, _ in made.values()],
        reproducible,
        [obj for _, storage in made.values() for obj in storage],
    )
    everything = control_plane.dump()["items"]
    objects = {
        seed: [obj for obj in everything if trial_of(obj) in (cluster.name, None)]
        for seed, (cluster, _) in made.items()
    }
    steps = {seed: steps_for(seed, objects[seed]) for seed in seeds}
    real = {seed: RealScenario(control_plane, cluster.name, seed) for seed, (cluster, _) in made.items()}
    playing = [real[seed].play(steps[seed]) for seed in seeds]
    while playing := [each for each in playing if next(each, _ENDED) is not _ENDED]:
        control_plane.settle(quiet=0.3, timeout=300)
        retry_everything(control_plane, quiet=0.7)
    retry_everything(control_plane)
    short = short_workloads(control_plane.client)
    for seed, (cluster, _) in made.items():
        yield {
            "seed": seed,
            "version": control_plane.version,
            "cluster": {"apiVersion": "v1", "kind": "List", "items": objects[seed]},
            "steps": steps[seed],
            "order": real[seed].order,
            "stalled": sorted(real[seed].stalled),
            "forced": sorted(real[seed].forced),
            "short": sorted(each["metadata"]["name"] for each in short if trial_of(each) == cluster.name),
        }
