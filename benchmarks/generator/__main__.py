"""Prints the path of a generated dump: `python -m benchmarks.generator --nodes 500`."""

import argparse

from benchmarks.generator.dumps import dump_of
from benchmarks.generator.recipe import Form, Recipe

parser = argparse.ArgumentParser(prog="python -m benchmarks.generator", description=__doc__)
parser.add_argument("--nodes", type=int, default=Recipe.nodes, help="at least 3; each brings 30 pods")
parser.add_argument("--fullness", type=float, default=Recipe.fullness, help="the share of CPU that is requested")
parser.add_argument("--form", type=Form, choices=list(Form), default=Recipe.form)
parser.add_argument("--seed", type=int, default=Recipe.seed)
parser.add_argument("--small-pods", dest="padded", action="store_false", help="leave out what has no bearing")
print(dump_of(Recipe(**vars(parser.parse_args()))).path)
