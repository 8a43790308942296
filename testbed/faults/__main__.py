"""Inject faults into generated clusters on a real control plane, and check the root causes and the first fixes."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from testbed import ControlPlane, ControlPlaneError
from testbed.faults.faults import FAULTS
from testbed.faults.trial import CHECKS, Trial, report, run_trial

_REQUIRED_SHARE = 0.95


def seed_range(text: str) -> range:
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m testbed.faults", description=__doc__)
    parser.add_argument(
        "--seeds", type=seed_range, default="0-9", metavar="A-B", help="each is one trial of each fault (default: 0-9)"
    )
    parser.add_argument(
        "--faults", nargs="+", choices=FAULTS, default=list(FAULTS), metavar="FAULT", help="any of %(choices)s"
    )
    parser.add_argument(
        "--keep",
        type=Path,
        default=Path("build/faults"),
        metavar="DIR",
        help="receives the dumps of the trials with a miss (default: %(default)s)",
    )
    parser.add_argument("--kubernetes", metavar="VERSION", help="1.31, 1.32, 1.33 or 1.34 (the default)")
    options = parser.parse_args()
    trials = []
    with ControlPlane(options.kubernetes) as control_plane:
        for seed in options.seeds:
            for name in options.faults:
                trial = run_trial(control_plane, FAULTS[name], seed)
                if trial.misses:
                    print(report(trial, options.keep), flush=True)
                trial.dumps.clear()  # A long run would otherwise hold them all in memory.
                trials.append(trial)
    print(summary(trials))
    return 0 if passes(trials) else 1


def _right(trials: Sequence[Trial], checks: Sequence[str] = CHECKS) -> int:
    """Count the shortages that pass these checks."""
    return sum(len({*each.victims} - {miss.victim for miss in each.misses if miss.check in checks}) for each in trials)


def _shortages(trials: Sequence[Trial]) -> int:
    return sum(len(trial.victims) for trial in trials)


def passes(trials: Sequence[Trial]) -> bool:
    return _right(trials) >= _REQUIRED_SHARE * _shortages(trials) > 0


def summary(trials: Sequence[Trial]) -> str:
    counted = [trial for trial in trials if trial.victims]
    groups = {name: [trial for trial in counted if trial.fault.name == name] for name in FAULTS} | {"all": counted}
    header = ["Fault", "Trials", "Shortages", *map(str.capitalize, CHECKS), "All right"]
    rows = [
        [name, len(group), _shortages(group), *(_right(group, [check]) for check in CHECKS), _right(group)]
        for name, group in groups.items()
        if group
    ]
    table: list[Sequence[object]] = [header, ["---"] * len(header), *rows]
    lines = [f"| {' | '.join(map(str, row))} |" for row in table]
    if counted:
        right, total = _right(counted), _shortages(counted)
        whole = sum(not trial.misses for trial in counted)
        lines.append(f"Right: {right} of {total} shortages ({right / total:.1%}), {whole} of {len(counted)} trials")
    if harmless := [f"{trial.fault.name} {trial.seed}" for trial in trials if not trial.victims]:
        lines.append(f"Not counted, because nothing became short: {', '.join(harmless)}")
    return "\n".join(lines)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ControlPlaneError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
