"""A `Clock` holds the time of an audit, and notes when the result could next change by time alone."""

from datetime import UTC, datetime, timedelta

STARTING_TIME = timedelta(minutes=10)
"""A pod gets this long to be scheduled, to get its volumes and to become ready."""
LASTING_TIME = timedelta(minutes=15)
"""A broken state that has lasted this long is taken to persist."""


def in_utc_unless_stated(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def parse_time(text: str) -> datetime | None:
    try:
        return in_utc_unless_stated(datetime.fromisoformat(text))
    except ValueError:
        return None


class Clock:
    def __init__(self, now: datetime, taken_at: str = "") -> None:
        self.now = in_utc_unless_stated(now)
        self._seen_at = parse_time(taken_at) or self.now
        self.valid_until: datetime | None = None

    def has_passed(self, moment: datetime) -> bool:
        moment = in_utc_unless_stated(moment)
        if moment > self.now:
            self.valid_until = min(moment, self.valid_until or moment)
        return moment <= self.now

    def is_older(self, created: str | None, age: timedelta) -> bool:
        """Return whether an object had this age when the snapshot was taken. An object without a time is new."""
        moment = parse_time(created or "")
        return moment is not None and self.has_passed(moment + age + (self.now - self._seen_at))
