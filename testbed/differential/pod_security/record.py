"""Create random pods as a dry run, and record the API server's answer to each valid one."""

from collections.abc import Iterable, Iterator

from testbed.client import Client, Json
from testbed.control_plane import ControlPlane
from testbed.differential.pod_security.generate import namespaces, random_pod
from testbed.differential.random_source import RandomSource
from testbed.errors import ApiError

CASES_PER_SEED = 100


def record(seeds: Iterable[int], version: str | None = None) -> Iterator[Json]:
    with ControlPlane(version, scheduler=False, controllers=False, kubelet=False) as control_plane:
        control_plane.client.create_all(namespaces())
        for seed in seeds:
            yield {
                "seed": seed,
                "version": control_plane.version,
                "cases": _cases(control_plane.client, RandomSource(seed)),
            }


def _cases(client: Client, rng: RandomSource) -> list[Json]:
    cases: list[Json] = []
    while len(cases) < CASES_PER_SEED:
        pod = random_pod(rng, f"case-{len(cases)}")
        try:
            client.create(pod, dry_run=True)
            cases.append({"pod": pod, "refusal": None})
        except ApiError as error:
            if error.status == 403:
                cases.append({"pod": pod, "refusal": str(error).partition("is forbidden: ")[2]})
            elif error.status != 422:
                raise
    return cases
