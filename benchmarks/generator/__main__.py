"""Generate a dump and print its path: `python -m benchmarks.generator --nodes 500`."""

import argparse

from benchmarks.generator.cluster_spec import ClusterSpec, Form
from benchmarks.generator.dumps import dump_of

parser = argparse.ArgumentParser(prog="python -m benchmarks.generator", description=__doc__)
parser.add_argument("--nodes", type=int, default=ClusterSpec.nodes, help="at least 3; each has 30 pods")
parser.add_argument(
    "--fullness",
    type=float,
    default=ClusterSpec.fullness,
    help="the share of CPU that is requested (default: %(default)s)",
)
parser.add_argument("--form", choices=[form.value for form in Form], default=ClusterSpec.form)
parser.add_argument("--seed", type=int, default=ClusterSpec.seed)
parser.add_argument(
    "--small-pods", dest="padded", action="store_false", help="omit fields that do not affect scheduling"
)
options = parser.parse_args()
if options.nodes < 3:
    parser.error("--nodes must be at least 3, one for each zone")
if not 0 < options.fullness <= 1:
    parser.error("--fullness must be above 0 and at most 1")
print(dump_of(ClusterSpec(options.nodes, options.fullness, Form(options.form), options.seed, options.padded)).path)
