"""The `alerts` part of an AuditPolicy."""

from datetime import UTC, datetime
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError
from pydantic import Field, field_validator

from schedaudit.api.base import Settings
from schedaudit.api.findings import Verdict
from schedaudit.api.selector import LabelSelector
from schedaudit.api.validation import cel, keyed_by

_FIVE_FIELDS = r"self.matches('^\\s*([-0-9*,/]+\\s+){2}([-0-9A-Za-z*,/#]+\\s+){2}[-0-9A-Za-z*,/#]+\\s*$')"
_NOT_FIVE_FIELDS = 'must be a cron expression of five fields, such as "0 2 * * *"'


class SecretKey(Settings):
    """One key of a Secret in the operator's namespace."""

    name: str = Field(min_length=1, max_length=253, pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")
    """The Secret's name."""
    key: str = Field(min_length=1, max_length=253)
    """The key within the Secret."""


class Receiver(Settings):
    """Somewhere to send alerts."""

    name: str = Field(min_length=1, max_length=63)
    """Names the receiver in conditions and logs. A renamed receiver starts again from a baseline."""
    type: Literal["webhook", "alertmanager", "apprise"] = "webhook"
    """webhook posts JSON. alertmanager keeps one alert firing per victim, whatever the schedule. apprise sends text
    to Slack, Teams, mail, DingTalk, Feishu and whatever else an Apprise URL can name."""
    url_from: SecretKey
    """Where the receiver's URL is kept."""
    authorization_from: SecretKey | None = None
    """Where the value of an Authorization header is kept, for a webhook or Alertmanager."""
    namespace_selector: LabelSelector | None = None
    """Labels that a victim's namespace must carry. Unset means all namespaces."""
    verdicts: list[Verdict] = Field(default_factory=list)
    """The verdicts to send. Empty means all."""
    immediate: bool = False
    """Whether a new, certain Blocking finding is also sent at once, without waiting for the digest."""
    send_empty: bool = False
    """Whether a scheduled digest is sent when it has nothing to say. The first one, and a requested one, always is."""


class Alerts(Settings):
    """When and where digests are sent."""

    schedule: str = Field(default="0 2 * * *", max_length=200, json_schema_extra=cel(_FIVE_FIELDS, _NOT_FIVE_FIELDS))
    """When the digest is sent, as a cron expression of five fields."""
    time_zone: str = Field(default="UTC", max_length=64)
    """The IANA time zone of the schedule."""
    cluster_name: str = Field(default="", max_length=100)
    """What alerts call this cluster. Unset, they use the name that the operator was given, or has found."""
    receivers: list[Receiver] = Field(default_factory=list, max_length=20, json_schema_extra=keyed_by("name"))
    """Where alerts go."""

    @field_validator("schedule")
    @classmethod
    def _comes_round(cls, schedule: str) -> str:
        if len(schedule.split()) != 5:
            raise ValueError(_NOT_FIVE_FIELDS)
        try:
            next(CronSim(schedule, datetime(2000, 1, 1, tzinfo=UTC)))
        except CronSimError as error:
            raise ValueError(f"{schedule!r} is no cron expression: {str(error).lower()}") from None
        except StopIteration:
            raise ValueError(f"{schedule!r} names a day that never comes") from None
        return schedule

    @field_validator("time_zone")
    @classmethod
    def _is_known(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"{name!r} is no IANA time zone, such as Europe/Berlin") from None
        return name

    @field_validator("receivers")
    @classmethod
    def _have_distinct_names(cls, receivers: list[Receiver]) -> list[Receiver]:
        names = [receiver.name for receiver in receivers]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two receivers are named {repeated[0]!r}")
        return receivers

    def next_digest(self, after: datetime) -> datetime:
        """The first scheduled time later than `after`. A time that clocks skip or repeat comes once, as in cron."""
        times = CronSim(self.schedule, after.astimezone(ZoneInfo(self.time_zone)))
        # Within a repeated hour, the next time by the wall clock can lie in the past.
        return next(utc for time in times if (utc := time.astimezone(UTC)) > after)
