"""These models describe the `alerts` field of an AuditPolicy."""

from datetime import UTC, datetime
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError
from pydantic import Field, field_validator

from schedaudit.api.base import Settings
from schedaudit.api.findings import Verdict
from schedaudit.api.selector import LabelSelector
from schedaudit.api.validation import cel, keyed_by, refuse_repeated

_FIVE_FIELDS = r"self.matches('^\\s*([-0-9*,/]+\\s+){2}([-0-9A-Za-z*,/#]+\\s+){2}[-0-9A-Za-z*,/#]+\\s*$')"
_NOT_FIVE_FIELDS = 'must be a cron expression of five fields, such as "0 2 * * *"'


class SecretKey(Settings):
    """A SecretKey refers to one key of a Secret in the operator's namespace."""

    name: str = Field(min_length=1, max_length=253, pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")
    """name is the name of the Secret."""
    key: str = Field(min_length=1, max_length=253)
    """key is the key within the Secret."""


class Receiver(Settings):
    """A receiver is a destination for alerts."""

    name: str = Field(min_length=1, max_length=63)
    """name identifies the receiver in conditions and logs. A renamed receiver starts again from a baseline."""
    type: Literal["webhook", "alertmanager", "apprise"] = "webhook"
    """type selects the protocol. webhook posts JSON. alertmanager keeps one alert firing per victim, regardless of the
    schedule. apprise sends text to Slack, Teams, mail, DingTalk, Feishu or any other Apprise URL."""
    url_from: SecretKey
    """urlFrom refers to the Secret key that holds the receiver's URL."""
    authorization_from: SecretKey | None = None
    """authorizationFrom refers to the Secret key that holds an Authorization header for a webhook or Alertmanager."""
    namespace_selector: LabelSelector | None = None
    """namespaceSelector limits alerts to victims in matching namespaces. If it is unset, all namespaces match."""
    verdicts: list[Verdict] = Field(default_factory=list)
    """verdicts lists the verdicts to send. If it is empty, all are sent."""
    immediate: bool = False
    """immediate also sends a new, certain Blocking finding when its grace period ends, ahead of the digest."""
    send_empty: bool = False
    """sendEmpty sends a scheduled digest even if it is empty. First and requested digests are always sent."""


class Alerts(Settings):
    """These settings decide when and where digests are sent."""

    schedule: str = Field(default="0 2 * * *", max_length=200, json_schema_extra=cel(_FIVE_FIELDS, _NOT_FIVE_FIELDS))
    """schedule is a cron expression of five fields that says when the digest is sent."""
    time_zone: str = Field(default="UTC", max_length=64)
    """timeZone is the IANA time zone of the schedule."""
    cluster_name: str = Field(default="", max_length=100)
    """clusterName names this cluster in alerts. It defaults to the name that the operator was given or detected."""
    receivers: list[Receiver] = Field(default_factory=list, max_length=20, json_schema_extra=keyed_by("name"))
    """receivers lists the destinations of alerts."""

    @field_validator("schedule")
    @classmethod
    def _is_valid_schedule(cls, schedule: str) -> str:
        if len(schedule.split()) != 5:
            raise ValueError(_NOT_FIVE_FIELDS)
        try:
            next(CronSim(schedule, datetime(2000, 1, 1, tzinfo=UTC)))
        except CronSimError as error:
            raise ValueError(f"{schedule!r} is not a valid cron expression: {str(error).lower()}") from None
        except StopIteration:
            raise ValueError(f"{schedule!r} names a date that does not exist") from None
        return schedule

    @field_validator("time_zone")
    @classmethod
    def _is_known_time_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"{name!r} is not an IANA time zone, such as Europe/Berlin") from None
        return name

    @field_validator("receivers")
    @classmethod
    def _have_distinct_names(cls, receivers: list[Receiver]) -> list[Receiver]:
        refuse_repeated([each.name for each in receivers], "receivers")
        return receivers

    def next_digest(self, after: datetime) -> datetime:
        """Return the first scheduled time after `after`. As in cron, a skipped or repeated local time counts once."""
        times = CronSim(self.schedule, after.astimezone(ZoneInfo(self.time_zone)))
        # Within a repeated hour, the next time by the wall clock can lie in the past.
        return next(utc for time in times if (utc := time.astimezone(UTC)) > after)
