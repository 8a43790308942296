"""These classes limit how often the operator writes and retries."""

import time
from collections.abc import Callable


class TokenBucket:
    """This rate limiter never blocks. A caller that is refused tries again in a later reconcile."""

    def __init__(self, per_second: float, burst: float) -> None:
        self._per_second = per_second
        self._burst = burst
        self._tokens = burst
        self._counted_at = time.monotonic()

    def take(self, count: int = 1) -> bool:
        """Take `count` tokens if at least one is left. The balance may go negative, so a large count cannot starve."""
        now = time.monotonic()
        self._tokens = min(self._burst, self._tokens + (now - self._counted_at) * self._per_second)
        self._counted_at = now
        if self._tokens < 1:
            return False
        self._tokens -= count
        return True


class Backoff:
    """The delay doubles with each consecutive failure. `error` describes the last failure until `reset` is called."""

    def __init__(self, first: float = 0.5, longest: float = 30, clock: Callable[[], float] = time.monotonic) -> None:
        self._first, self._longest, self._clock = first, longest, clock
        self.reset()

    def reset(self) -> None:
        self.error = ""
        self._delay = self._retry_at = 0.0

    def fail(self, error: str = "", at_least: float = 0) -> float:
        """Record a failure and return the number of seconds to wait."""
        self._delay = min(2 * self._delay or self._first, self._longest)
        seconds = max(self._delay, at_least)
        self.error, self._retry_at = error, self._clock() + seconds
        return seconds

    @property
    def waiting(self) -> bool:
        return self._clock() < self._retry_at
