"""Kill the testbed's processes and remove its folder when their parent exits, even by SIGKILL.

Standard input carries "+PID" when a process starts and "-PID" when it has ended. It closes when the parent does.
"""

import contextlib
import os
import shutil
import signal
import sys
import time


def main(folder: str) -> None:
    running: set[int] = set()
    for line in sys.stdin:
        (running.add if line[0] == "+" else running.discard)(int(line[1:]))
    for pid in running:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)
    if running:
        time.sleep(0.5)  # A dying process may still write a file.
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
