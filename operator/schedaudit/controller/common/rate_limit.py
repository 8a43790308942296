"""Rate limits for writes."""

import time


class Allowance:
    """A token bucket that never waits: whoever is refused tries again on a later step."""

    def __init__(self, per_second: float, burst: float) -> None:
        self._per_second = per_second
        self._burst = burst
        self._tokens = burst
        self._counted_at = time.monotonic()

    def take(self, count: int = 1) -> bool:
        """One token is enough to take several, which leaves a debt. A count above the burst is thus not starved."""
        now = time.monotonic()
        self._tokens = min(self._burst, self._tokens + (now - self._counted_at) * self._per_second)
        self._counted_at = now
        if self._tokens < 1:
            return False
        self._tokens -= count
        return True


class Backoff:
    """Doubles the wait after each failure in a row."""

    def __init__(self, first: float = 0.5, longest: float = 30) -> None:
        self._wait = first
        self._longest = longest
        self._until = 0.0

    def fail(self) -> float:
        """Returns the seconds to wait."""
        wait, self._wait = self._wait, min(self._wait * 2, self._longest)
        self._until = time.monotonic() + wait
        return wait

    @property
    def waiting(self) -> bool:
        return time.monotonic() < self._until
