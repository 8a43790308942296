"""Whole runs of `schedaudit audit -f`, and of `json.load` on the same file."""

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
from benchmarks.generator.dumps import Dump, dump_of
from benchmarks.generator.recipe import Recipe

_SCHEDAUDIT = Path(sys.executable).with_name("schedaudit")
# It does not wait for the result to be freed, which would flatter the audit.
_JSON_LOAD = "import json, os, sys; kept = json.load(open(sys.argv[1])); os._exit(0)"


class Cost(NamedTuple):
    wall: float
    cpu: float
    system: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.wall:.2f} s wall, {self.cpu:.2f} s CPU ({self.system:.1f} s system), {self.megabytes:,.0f} MB"


def audit_cost(recipe: Recipe, *flags: str) -> Cost:
    """Raises WrongResult unless every workload is judged and every planted conflict found."""
    dump = _dump(recipe)
    with TemporaryFile() as output:
        cost = cost_of([_SCHEDAUDIT, "audit", "-f", dump.path, "-o", "json", *flags], output, expected_status=1)
        output.seek(0)
        result = json.load(output)
    if result["judged"] != result["workloads"]:
        raise WrongResult(f"{recipe}: only {result['judged']} of {result['workloads']} workloads were judged")
    if missed := dump.undiscovered(result["findings"]):
        raise WrongResult(f"{recipe}: {len(missed)} planted conflicts were not found, such as {missed[0]}")
    return cost


def parsing_cost(recipe: Recipe) -> Cost:
    return cost_of([sys.executable, "-c", _JSON_LOAD, _dump(recipe).path])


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
    """Of each, the middle one by CPU time. They take turns, since a shared machine's speed drifts."""
    rounds = [[run() for run in runs] for _ in range(times)]
    return [sorted(costs, key=lambda cost: cost.cpu)[times // 2] for costs in zip(*rounds, strict=True)]


def size_of(recipe: Recipe) -> str:
    return f"{recipe.nodes:,} nodes, {_dump(recipe).path.stat().st_size / 1e6:,.0f} MB"


@cache
def _dump(recipe: Recipe) -> Dump:
    # In a process of its own, which gives the generator's memory back.
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(dump_of, recipe).result()
