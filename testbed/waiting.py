"""This module polls a condition until a deadline."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def wait_until(condition: Callable[[], T | None], what: str = "a condition", timeout: float = 60) -> T:
    """Return the first truthy value of `condition()`, or raise a TimeoutError that names `what`."""
    deadline, pause = time.monotonic() + timeout, 0.01
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}; last saw {value!r}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return value
