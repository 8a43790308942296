import asyncio
import logging
import socket
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from schedaudit.controller.alerts import transport
from testbed import wait_until
from tests.controller.alerts.helpers import TOKEN, finding, names

WEB = finding("web")


def attempts_at(operator, endpoint, seconds):
    """Return the seconds after the first attempt at which the retries arrive."""
    operator.ask([WEB])
    times = []
    for second in range(1, seconds + 1):
        before = len(endpoint.requests)
        operator.tick(seconds=1)
        times += [second] * (len(endpoint.requests) - before)
    return times


def test_failures_are_retried_with_backoff_under_one_key(start, endpoint):
    operator = start()
    endpoint.answers = [(503, {})] * 3
    assert attempts_at(operator, endpoint, 60) == [2, 6, 14]
    assert len({payload["key"] for payload in endpoint.taken()}) == 1
    assert operator.deliveries == {("webhook", "failure"): 3, ("webhook", "success"): 1}
    assert operator.dispatcher.failures() == {}


@pytest.mark.parametrize(("header", "expected"), [("30", 30), ("soon", 2), ("9" * 400, 3600)])
def test_retry_after_is_honoured(start, endpoint, header, expected):
    endpoint.answers = [(429, {"Retry-After": header})]
    assert attempts_at(start(), endpoint, expected + 5) == [expected]


def test_retry_after_may_be_a_date_and_outlasts_a_request(start, endpoint):
    operator = start()
    endpoint.answers = [(429, {"Retry-After": format_datetime(datetime.now(UTC) + timedelta(minutes=30))})]
    operator.ask()
    operator.ask()
    operator.tick(minutes=20)
    assert operator.dispatcher.failures() == {"ops": "it answered 429 Too Many Requests"}
    operator.tick(minutes=11)
    assert len(endpoint.taken()) == 2


def test_a_new_request_cuts_a_backoff_short(start, endpoint):
    operator = start()
    endpoint.answers = [(500, {})]
    operator.ask()
    operator.ask()
    assert operator.deliveries == {("webhook", "failure"): 1, ("webhook", "success"): 1}


def test_a_digest_in_flight_at_a_crash_repeats_under_its_key(start, endpoint):
    operator = start()
    operator.can_save = False
    operator.tick([WEB], days=1)
    operator.tick(minutes=1)
    operator.can_save = True
    operator.restart()
    operator.tick(minutes=1)
    first, second = endpoint.taken()
    assert (first["key"], names(first)) == (second["key"], names(second))


def test_state_that_could_not_be_stored_is_stored_later(start, endpoint):
    operator = start()
    operator.can_save = False
    operator.tick([WEB], days=1)
    operator.can_save = True
    operator.tick(minutes=1)
    operator.restart()
    operator.tick(minutes=1)
    assert len(endpoint.taken()) == 1


def test_a_slow_receiver_blocks_nothing_and_gets_one_request(start, endpoint):
    operator = start()
    endpoint.may_answer.clear()
    operator.request = "now"

    async def tick_while_it_hangs():
        await operator.dispatcher.tick(operator.alerts, operator.alert_input, operator.now)
        await asyncio.to_thread(wait_until, lambda: endpoint.requests, "the digest")
        for _ in range(20):
            await operator.dispatcher.tick(operator.alerts, operator.alert_input, operator.now)
        assert operator.deliveries == {}
        endpoint.may_answer.set()
        await operator.dispatcher.drain()

    operator.run(tick_while_it_hangs())
    assert len(endpoint.taken()) == 1


def test_a_silent_receiver_times_out(start, endpoint, monkeypatch):
    monkeypatch.setattr(transport, "TIMEOUT_SECONDS", 0.2)
    endpoint.may_answer.clear()
    operator = start()
    operator.ask()
    assert operator.dispatcher.failures() == {"ops": "it gave no answer within 0.2 s"}


@pytest.mark.parametrize(
    ("kind", "url", "status", "cause"),
    [
        ("webhook", "http://{host}/{token}", 500, "it answered 500 Internal Server Error"),
        ("webhook", "http://{host}/{token}", 302, "it answered 302 Found"),
        ("webhook", "http://u:{token}@{closed}/{token}", 200, "the connection failed: Connection refused"),
        ("webhook", "https://{host}/{token}", 200, "the TLS handshake failed"),
        ("webhook", "{token}", 200, "its Secret holds no http or https URL"),
        ("webhook", "http://[{token}", 200, "its Secret holds no http or https URL"),
        ("alertmanager", "http://{host}/{token}", 404, "it answered 404 Not Found"),
        ("apprise", "json://{host}/{token}", 429, "JSON: it answered 429 Too Many Requests"),
        ("apprise", "json://{closed}/{token}", 200, "JSON: it could not be reached, or refused the message"),
        ("apprise", "nosuch://{token}", 200, "its Secret holds no URL that Apprise understands"),
    ],
)
def test_a_failure_names_its_cause_and_never_the_url(start, endpoint, caplog, capfd, kind, url, status, cause):
    caplog.set_level(logging.DEBUG)
    endpoint.answers = [(status, {"Location": endpoint.url})] * 2
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        closed = f"127.0.0.1:{unlistening.getsockname()[1]}"
        operator = start(url.format(host=endpoint.host, closed=closed, token=TOKEN), type=kind)
        operator.ask([WEB])
    assert operator.dispatcher.failures() == {"ops": cause}
    assert cause in caplog.text
    assert TOKEN not in "".join([caplog.text, *capfd.readouterr(), operator.stored])


def test_a_missing_secret_is_named_and_the_digest_waits_for_it(start, endpoint):
    operator = start()
    url = operator.secrets.pop("url")
    operator.ask([WEB])
    assert operator.dispatcher.failures() == {"ops": "Secret hooks has no key url"}
    operator.secrets["url"] = url
    operator.tick(seconds=2)
    assert names(endpoint.taken()[0]) == {"new": ["web"]}


@pytest.mark.parametrize(
    ("receiver", "url", "cause"),
    [
        ({}, TOKEN, "its Secret holds no http or https URL"),
        ({"type": "apprise"}, f"nosuch://{TOKEN}", "its Secret holds no URL that Apprise understands"),
        ({"urlFrom": {"name": "hooks", "key": "typo"}}, TOKEN, "Secret hooks has no key typo"),
        ({"authorizationFrom": {"name": "hooks", "key": "token"}}, TOKEN, "Secret hooks has no key token"),
    ],
)
def test_an_unusable_secret_shows_before_anything_is_due(start, caplog, receiver, url, cause):
    caplog.set_level(logging.DEBUG)
    operator = start(url, **receiver)
    assert operator.dispatcher.failures() == {"ops": cause}
    saves = operator.saves
    operator.tick(minutes=5)
    assert (operator.saves, operator.deliveries, caplog.text.count(cause)) == (saves, {}, 1)
    assert TOKEN not in caplog.text


def test_the_checks_follow_a_secret_and_send_nothing(start, endpoint):
    operator = start()
    url = operator.secrets.pop("url")
    operator.tick(minutes=1)
    assert operator.dispatcher.failures() == {"ops": "Secret hooks has no key url"}
    operator.secrets["url"] = url
    operator.tick(seconds=10)
    assert (operator.dispatcher.failures(), endpoint.requests) == ({}, [])


def test_a_removed_receiver_is_forgotten(start, endpoint):
    operator = start()
    endpoint.answers = [(500, {})]
    operator.ask([WEB])
    operator.configure({"receivers": []})
    operator.tick()
    assert operator.dispatcher.failures() == {}
    assert "ops" not in operator.stored
