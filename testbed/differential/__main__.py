"""Compare schedaudit with a real control plane on many seeded random inputs."""

import argparse
import gzip
import importlib
import json
import sys
from pathlib import Path

from testbed.binaries import release
from testbed.differential.outcome import Outcome
from testbed.errors import ControlPlaneError

_SEEDS = {
    "scheduler": 100,
    "templates": 3,
    "triggers": 780,
    "evictions": 5,
    "pod_security": 5,
    "devices": 10,
    "scenarios": 200,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m testbed.differential", description=__doc__)
    parser.add_argument("subject", choices=_SEEDS)
    parser.add_argument("--kubernetes", metavar="VERSION", help="1.31, 1.32, 1.33 or 1.34 (the default)")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument(
        "--seeds",
        type=int,
        help="the number of seeds; each is 200 templates, one trigger, one scenario or else 100 cases",
    )
    parser.add_argument(
        "--folder",
        type=Path,
        default=Path("build/differential"),
        help="stores the control plane's answers for the next run (default: %(default)s)",
    )
    options = parser.parse_args()
    recorder, comparer = (
        importlib.import_module(f"{__package__}.{options.subject}.{part}") for part in ("record", "compare")
    )
    version = release(options.kubernetes)
    folder: Path = options.folder / f"{options.subject}-{version}"
    folder.mkdir(parents=True, exist_ok=True)
    seeds = range(options.first, options.first + (options.seeds or _SEEDS[options.subject]))
    paths = {seed: folder / f"{seed}.json.gz" for seed in seeds}

    if missing := [seed for seed, path in paths.items() if not path.exists()]:
        print(f"Recording {len(missing)} seeds on Kubernetes {version}", file=sys.stderr)
        for recording in recorder.record(missing, version):
            partial = folder / "partial"
            partial.write_bytes(gzip.compress(json.dumps(recording).encode()))
            partial.replace(paths[recording["seed"]])

    total = Outcome()
    for seed, path in paths.items():
        recording = json.loads(gzip.decompress(path.read_bytes()))
        outcome: Outcome = comparer.compare(recording)
        total += outcome
        if outcome.differences:
            reproducer = folder / f"{seed}.cluster.json"
            reproducer.write_text(
                json.dumps({"apiVersion": "v1", "kind": "List", "items": comparer.objects(recording)})
            )
            print(*outcome.differences, f"  the objects are in {reproducer}", sep="\n")
    print(f"Kubernetes {version}:\n{comparer.summary(total.counts)}")
    return 1 if total.differences else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ControlPlaneError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
