"""This module measures whole runs of `schedaudit audit -f`, and of `json.load` on the same file."""

import json
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile
from typing import IO, NamedTuple

from benchmarks import launcher
from benchmarks.figures import WrongResult
from benchmarks.generator.cluster_spec import ClusterSpec
from benchmarks.generator.dumps import Dump, dump_of
from benchmarks.odd_workloads import NAME, OddWorkload

_SCHEDAUDIT = Path(sys.executable).with_name("schedaudit")
# It does not wait for the result to be freed, because that time would make the audit look better.
_JSON_LOAD = "import json, os, sys; kept = json.load(open(sys.argv[1])); os._exit(0)"
_CAPPED = ["/bin/sh", "-c", 'ulimit -t 30 && ulimit -v 2000000 && exec "$@"', "sh"]
"""A command after this prefix is killed after 30 s of CPU time, and gets at most 2 GB of memory."""


class Cost(NamedTuple):
    wall: float
    cpu: float
    system: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.wall:.2f} s wall, {self.cpu:.2f} s CPU ({self.system:.1f} s system), {self.megabytes:,.0f} MB"


def audit_cost(spec: ClusterSpec, *flags: str) -> Cost:
    """Measure one audit. Raise WrongResult if it skips a workload or misses an injected conflict."""
    dump = _dump(spec)
    with TemporaryFile() as output:
        cost = cost_of([_SCHEDAUDIT, "audit", "-f", dump.path, "-o", "json", *flags], output, expected_status=1)
        output.seek(0)
        result = json.load(output)
    if result["judged"] != result["workloads"]:
        raise WrongResult(f"{spec}: only {result['judged']} of {result['workloads']} workloads were judged")
    if missed := dump.missed(result["findings"]):
        raise WrongResult(f"{spec}: {len(missed)} injected conflicts were not found, such as {missed[0]}")
    return cost


def odd_audit_cost(spec: ClusterSpec, workload: OddWorkload) -> Cost:
    """Measure an audit under a cap on time and memory. Raise WrongResult unless all other workloads are judged."""
    with NamedTemporaryFile("w", suffix=".json") as file, TemporaryFile() as output:
        json.dump({"apiVersion": "v1", "kind": "List", "items": workload.objects}, file)
        file.flush()
        command: list[str | Path] = [
            *_CAPPED,
            _SCHEDAUDIT,
            "audit",
            "-f",
            _dump(spec).path,
            "-f",
            file.name,
            "-o",
            "json",
        ]
        cost = cost_of(command, output, expected_status=1)
        output.seek(0)
        result = json.load(output)
    if skipped := {each["subject"]["name"] for each in result["skipped"]} - {NAME}:
        raise WrongResult(f"{workload.description}: {min(skipped)} was not judged")
    return cost


def upgrade_cost(spec: ClusterSpec) -> Cost:
    """Measure the replacement of every node. Raise WrongResult unless each was drained, and every workload judged."""
    with TemporaryFile() as output:
        cost = cost_of([_SCHEDAUDIT, "simulate", "--replace", "all", "-f", _dump(spec).path, "-o", "json"], output)
        output.seek(0)
        result = json.load(output)
    if (len(result["order"]), result["judged"]) != (result["nodes"], result["workloads"]):
        raise WrongResult(f"{spec}: {len(result['order'])} nodes were drained, and {result['judged']} workloads judged")
    return cost


def snapshot_cost(path: Path) -> Cost:
    """Measure reading a file, without an audit."""
    with TemporaryFile() as output:
        return cost_of([_SCHEDAUDIT, "snapshot", "-f", path], output)


def parsing_cost(spec: ClusterSpec) -> Cost:
    return cost_of([sys.executable, "-c", _JSON_LOAD, _dump(spec).path])


def interpreter_cost() -> Cost:
    return cost_of([sys.executable, "-c", "import numpy, pydantic.main, msgspec, typer"])


def cost_of(command: list[str | Path], output: IO[bytes] | None = None, expected_status: int = 0) -> Cost:
    with NamedTemporaryFile() as file:
        subprocess.run([sys.executable, "-I", launcher.__file__, file.name, *command], stdout=output, check=True)
        report = json.load(file)
    if report["status"] != expected_status:
        raise WrongResult(f"{' '.join(map(str, command))} exited with {report['status']}")
    return Cost(**report["cost"])


def medians(times: int, *runs: Callable[[], Cost]) -> list[Cost]:
    """Return each run's median cost by CPU time. The runs alternate, because a shared machine's speed varies."""
    rounds = [[run() for run in runs] for _ in range(times)]
    return [sorted(costs, key=lambda cost: cost.cpu)[times // 2] for costs in zip(*rounds, strict=True)]


def size_of(spec: ClusterSpec) -> str:
    return f"{spec.nodes:,} nodes, {_dump(spec).path.stat().st_size / 1e6:,.0f} MB"


@cache
def _dump(spec: ClusterSpec) -> Dump:
    # A separate process returns the generator's memory to the system when it ends.
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(dump_of, spec).result()
