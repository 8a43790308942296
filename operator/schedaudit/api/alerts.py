"""The `alerts` part of an AuditPolicy."""

from schedaudit.api.base import Settings


class Alerts(Settings):
    """When and where digests are sent."""

    schedule: str = "0 2 * * *"
    """When the digest is sent, as a cron expression."""
    time_zone: str = "UTC"
    """The IANA time zone of the schedule."""
