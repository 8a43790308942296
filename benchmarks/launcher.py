"""Run `launcher.py REPORT COMMAND...` to write the command's time and peak memory to the file REPORT, as JSON.

A child's peak memory starts at its parent's. So commands are measured from this process, which stays small.
"""

import json
import os
import sys
import time


def main() -> None:
    report, *command = sys.argv[1:]
    started = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    cost = {
        "wall": time.perf_counter() - started,
        "cpu": usage.ru_utime + usage.ru_stime,
        "system": usage.ru_stime,
        "megabytes": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6,
    }
    with open(report, "w") as file:
        json.dump({"status": os.waitstatus_to_exitcode(status), "cost": cost}, file)


if __name__ == "__main__":
    main()
