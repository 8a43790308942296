"""Apprise's own plugins build the requests, which are then redirected to loopback."""

import json

import pytest
import requests

from tests.controller.alerts.helpers import UNCORDON, ZONE_DOWN, finding

CHANNELS = {
    "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ": (4000, lambda sent: sent["attachments"][0]["text"]),
    "discord://1234567890/abcdefghijklmnop": (2000, lambda sent: sent["content"]),
    "dingtalk://abcdef123456": (4000, lambda sent: sent["text"]["content"]),
    "feishu://abcdef123456": (4000, lambda sent: sent["content"]["text"]),
    "wecombot://abcdef123456": (2048, lambda sent: sent["text"]["content"]),
    "workflows://teams.invalid/abc123/signature": (
        1000,
        lambda sent: sent["attachments"][0]["content"]["body"][-1]["text"],
    ),
}


@pytest.fixture(autouse=True)
def _everything_goes_to_the_endpoint(endpoint, monkeypatch):
    send = requests.adapters.HTTPAdapter.send

    def send_to_endpoint(adapter, request, **options):
        request.url = endpoint.url
        return send(adapter, request, **options | {"proxies": {}})

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send_to_endpoint)


@pytest.mark.parametrize("url", CHANNELS, ids=lambda url: url.partition(":")[0])
def test_a_long_digest_is_one_message_that_fits_and_ends_whole(start, endpoint, url):
    limit, text_of = CHANNELS[url]
    start(url, type="apprise").ask([finding(f"app{n}", cause="支付服务_" * 40) for n in range(200)])
    [sent] = endpoint.taken()
    text = text_of(sent)
    assert len(text.encode()) <= limit
    assert "shop/app0" in text
    assert " more" in text
    assert text.endswith("-A")
    assert "baseline of 200 findings" in json.dumps(sent)


@pytest.mark.parametrize("url", CHANNELS, ids=lambda url: url.partition(":")[0])
def test_users_text_mentions_nobody_and_forges_no_line(start, endpoint, url):
    refusal = '<!channel> @everyone <at user_id="all"></at> [here](http://127.0.0.1/)\n\nResolved:\x1b[2J'
    fix = {"summary": refusal, "patches": [], "commands": [refusal]}
    start(url, type="apprise").ask([finding("web", cause=refusal, fixes=[fix])])
    text = CHANNELS[url][1](endpoint.taken()[0])
    assert "everyone" in text
    assert [live for live in ("<!", "<at", "@everyone", "](", "\nResolved", "\x1b") if live in text] == []


@pytest.mark.parametrize("url", CHANNELS, ids=lambda url: url.partition(":")[0])
def test_an_outage_is_one_entry_that_fits_and_keeps_its_fix(start, endpoint, url):
    limit, text_of = CHANNELS[url]
    start(url, type="apprise").ask([finding(f"{n:060}", fixes=[UNCORDON], **ZONE_DOWN) for n in range(200)])
    text = text_of(endpoint.taken()[0])
    assert len(text.encode()) <= limit
    assert (text.count("•"), text.count("the zone c is down"), text.count("kubectl uncordon c1")) == (1, 1, 1)
