"""Measure schedaudit on generated clusters. A wrong result fails the run, but a missed target is only reported."""

import argparse
import os
import platform
import sys
from collections.abc import Iterator
from dataclasses import replace

from benchmarks import audits, reading
from benchmarks.decisions import decision
from benchmarks.figures import Figure, WrongResult
from benchmarks.generator.cluster_spec import ClusterSpec, Form
from benchmarks.operating import operator, operator_with_odd_workloads

_ON_FILES = {
    "start-up": audits.start_up,
    "audit": audits.default_triggers,
    "growth": audits.growth,
    "triggers": audits.all_triggers,
    "upgrade": audits.upgrade,
    "reading": reading.memory,
}
_NAMES = [*_ON_FILES, "odd", *map(str, audits.DIFFICULT_FORMS), "decision", "operator-odd", "operator"]
_FEWEST_NODES = 30


def _figures(benchmark: str, options: argparse.Namespace) -> Iterator[Figure]:
    spec = ClusterSpec(options.nodes, seed=options.seed)
    if benchmark in _ON_FILES:
        return _ON_FILES[benchmark](spec)
    if benchmark == "odd":
        return audits.odd(spec, options.odd_seeds)
    if benchmark == "decision":
        return decision(spec)
    if benchmark == "operator-odd":
        return operator_with_odd_workloads(spec)
    if benchmark == "operator":
        return operator(spec, options.soak_minutes * 60)
    return audits.growth(replace(spec, form=Form(benchmark)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(_NAMES)}; by default all")
    parser.add_argument("--nodes", type=int, default=ClusterSpec.nodes, help="30 pods per node (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=ClusterSpec.seed)
    parser.add_argument("--soak-minutes", type=float, default=30, help="how long pods change (default: %(default)s)")
    parser.add_argument("--odd-seeds", type=int, default=12, help="workloads of each oddity (default: %(default)s)")
    options = parser.parse_args()
    if unknown := [benchmark for benchmark in options.names if benchmark not in _NAMES]:
        parser.error(f"there is no benchmark {unknown[0]}: choose among {', '.join(_NAMES)}")
    if options.nodes < _FEWEST_NODES:
        parser.error(f"--nodes must be at least {_FEWEST_NODES}")
    if options.soak_minutes <= 0:
        parser.error("--soak-minutes must be above 0")
    if options.odd_seeds < 1:
        parser.error("--odd-seeds must be at least 1")
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}", flush=True)
    try:
        for benchmark in [benchmark for benchmark in _NAMES if benchmark in (options.names or _NAMES)]:
            for figure in _figures(benchmark, options):
                print(f"\n{figure}", flush=True)
    except WrongResult as error:
        sys.exit(f"wrong result: {error}")


if __name__ == "__main__":
    main()
