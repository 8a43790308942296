"""Measures schedaudit on generated clusters. It fails on a wrong result, and only reports a missed target."""

import argparse
import os
import platform
import sys
from collections.abc import Iterator
from dataclasses import replace

from benchmarks import audits
from benchmarks.decisions import decision
from benchmarks.figures import Figure, WrongResult
from benchmarks.generator.recipe import Form, Recipe
from benchmarks.operating import operator

_ON_FILES = {
    "start-up": audits.start_up,
    "audit": audits.default_triggers,
    "growth": audits.growth,
    "triggers": audits.all_triggers,
}
_ROWS = [*_ON_FILES, *map(str, audits.AWKWARD_FORMS), "decision", "operator"]
_FEWEST_NODES = 30


def _figures(row: str, recipe: Recipe, soak_minutes: float) -> Iterator[Figure]:
    if row in _ON_FILES:
        return _ON_FILES[row](recipe)
    if row == "decision":
        return decision(recipe)
    if row == "operator":
        return operator(recipe, soak_minutes * 60)
    return audits.growth(replace(recipe, form=Form(row)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(_ROWS)}; by default all")
    parser.add_argument("--nodes", type=int, default=Recipe.nodes, help="each brings 30 pods (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=Recipe.seed)
    parser.add_argument("--soak-minutes", type=float, default=30, help="of pod changes (default: %(default)s)")
    options = parser.parse_args()
    if unknown := [row for row in options.rows if row not in _ROWS]:
        parser.error(f"there is no row {unknown[0]}: choose among {', '.join(_ROWS)}")
    if options.nodes < _FEWEST_NODES:
        parser.error(f"--nodes must be at least {_FEWEST_NODES}")
    if options.soak_minutes <= 0:
        parser.error("--soak-minutes must be above 0")
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}", flush=True)
    try:
        for row in [row for row in _ROWS if row in (options.rows or _ROWS)]:
            for figure in _figures(row, Recipe(options.nodes, seed=options.seed), options.soak_minutes):
                print(f"\n{figure}", flush=True)
    except WrongResult as error:
        sys.exit(f"wrong result: {error}")


if __name__ == "__main__":
    main()
