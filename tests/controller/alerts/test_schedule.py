from datetime import datetime, timedelta

import pytest
from pydantic import ValidationError

from schedaudit.api.alerts import Alerts
from tests.controller.alerts.helpers import finding

at = datetime.fromisoformat


@pytest.mark.parametrize(
    ("schedule", "zone", "since", "expected"),
    [
        ("0 2 * * *", "Asia/Shanghai", "2026-06-01T00:00Z", ["2026-06-01T18:00Z", "2026-06-02T18:00Z"]),
        # Clocks skip 02:30 on 29 March, and show it twice on 25 October.
        ("30 2 * * *", "Europe/Berlin", "2026-03-28T12:00Z", ["2026-03-29T01:00Z", "2026-03-30T00:30Z"]),
        ("30 2 * * *", "Europe/Berlin", "2026-10-24T12:00Z", ["2026-10-25T00:30Z", "2026-10-26T01:30Z"]),
        ("30 1 * * *", "America/New_York", "2026-10-31T12:00Z", ["2026-11-01T05:30Z", "2026-11-02T06:30Z"]),
    ],
)
def test_each_night_has_one_digest(start, endpoint, schedule, zone, since, expected):
    operator = start(alerts={"schedule": schedule, "timeZone": zone}, now=at(since))
    for _ in range(2 * 24 * 4):
        operator.restart()
        operator.tick([finding("web")], minutes=15)
    assert [at(payload["time"]) for payload in endpoint.taken()] == [at(time) for time in expected]


def test_a_digest_sent_late_within_the_repeated_hour_is_not_sent_again():
    alerts = Alerts(schedule="30 2 * * *", time_zone="Europe/Berlin")
    assert alerts.next_digest(at("2026-10-25T01:15Z")) == at("2026-10-26T01:30Z")


def test_digests_missed_while_down_are_sent_once(start, endpoint):
    operator = start()
    operator.restart()
    operator.tick([finding("web")], days=3)
    operator.tick(hours=1)
    assert len(endpoint.taken()) == 1
    assert operator.dispatcher.last_digest == operator.now - timedelta(hours=1)


def test_a_new_schedule_counts_from_the_change(start, endpoint):
    operator = start()
    operator.configure({"schedule": "0 13 * * *"})
    operator.tick(hours=2)
    operator.tick(hours=22)
    assert endpoint.taken() == []
    operator.tick(hours=1)
    assert len(endpoint.taken()) == 1


def test_a_request_is_answered_once_and_does_not_move_the_schedule(start, endpoint):
    operator = start()
    operator.ask([finding("web")])
    operator.restart()
    operator.tick(hours=1)
    assert len(endpoint.taken()) == 1
    operator.tick(hours=13)
    assert len(endpoint.taken()) == 1


RECEIVER = {"name": "ops", "urlFrom": {"name": "hooks", "key": "url"}}


@pytest.mark.parametrize(
    ("alerts", "cause"),
    [
        ({"schedule": "nightly"}, "five fields"),
        ({"schedule": "* * * * * *"}, "five fields"),
        ({"schedule": "0 25 * * *"}, "bad hour"),
        ({"schedule": "0 2 31 2 *"}, "bad day-of-month"),
        ({"timeZone": "Mars/Olympus"}, "not an IANA time zone"),
        ({"timeZone": "Europe"}, "not an IANA time zone"),
        ({"timeZone": "../UTC"}, "not an IANA time zone"),
        ({"receivers": [RECEIVER, RECEIVER]}, "two receivers are named 'ops'"),
    ],
)
def test_bad_settings_are_refused_with_their_cause(alerts, cause):
    with pytest.raises(ValidationError, match=cause):
        Alerts.model_validate(alerts)
