import pytest

from tests.controller.alerts.helpers import finding, names

WEB, DB = finding("web"), finding("db")


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        pytest.param([[WEB], [WEB], [WEB, DB]], [["web"], ["db"]], id="each victim once"),
        pytest.param([[WEB], [finding("web", rule="host-port")]], [["web"]], id="not again under another rule"),
        pytest.param([[WEB], [], [WEB]], [["web"], ["web"]], id="again after a recovery"),
        pytest.param([[WEB], [finding("web", certain=False)], [WEB]], [["web"]], id="not again after being uncertain"),
        pytest.param([[finding("web", "Latent")], [WEB]], [["web"]], id="when Latent turns Blocking"),
        pytest.param([[finding("web", certain=False)]], [], id="never when uncertain"),
        pytest.param([[finding("web", waived={"reason": "known"})]], [], id="never when waived"),
    ],
)
def test_a_new_blocking_finding_is_sent_at_once(start, endpoint, history, expected):
    operator = start(immediate=True)
    for findings in history:
        operator.tick(findings, minutes=2)
        operator.restart()
    payloads = endpoint.taken()
    assert [names(payload)["new"] for payload in payloads] == expected
    assert len({payload["key"] for payload in payloads if payload["type"] == "immediate"}) == len(expected)


def test_only_on_request(start, endpoint):
    start().tick([WEB], minutes=2)
    assert endpoint.taken() == []


def test_a_burst_is_batched_into_one_alert_a_minute(start, endpoint):
    operator = start(immediate=True)
    for count in range(1, 62):
        operator.tick([finding(f"app-{n}") for n in range(count)], seconds=1)
    assert [payload["counts"]["new"] for payload in endpoint.taken()] == [1, 60]


def test_the_digest_follows_up_and_is_not_echoed(start, endpoint):
    operator = start(immediate=True)
    operator.tick([WEB, DB])
    operator.ask([WEB, finding("cart")])
    operator.tick(minutes=5)
    _, digest = endpoint.taken()
    assert names(digest) == {"new": ["cart", "web"], "resolved": ["db"]}
