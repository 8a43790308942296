import pytest

from schedaudit.controller.alerts import transport
from tests.controller.alerts.helpers import finding, names

WEB, DB = finding("web"), finding("db")
LATENT_WEB = finding("web", "Latent")
WEB_PORT = finding("web", rule="host-port")
WAIVED_WEB = finding("web", waived={"reason": "known"})


@pytest.mark.parametrize(
    ("yesterday", "today", "expected"),
    [
        pytest.param([WEB], [WEB, DB], {"new": ["db"], "open": ["web"]}, id="one more"),
        pytest.param([WEB, DB], [DB], {"open": ["db"], "resolved": ["web"]}, id="one fixed"),
        pytest.param([LATENT_WEB], [WEB], {"new": ["web"]}, id="a worse verdict is new"),
        pytest.param([WEB], [LATENT_WEB], {"open": ["web"]}, id="a milder verdict is still open"),
        pytest.param([WEB], [WEB_PORT], {"open": ["web"]}, id="another rule resolves nothing"),
        pytest.param([WEB], [WEB, WEB_PORT], {"new": ["web"], "open": ["web"]}, id="a second finding is new"),
        pytest.param([WEB], [WAIVED_WEB], {}, id="waived is not resolved"),
        pytest.param([WAIVED_WEB], [WEB], {"new": ["web"]}, id="a waiver expires"),
    ],
)
def test_a_digest_lists_what_changed_across_a_restart(start, endpoint, yesterday, today, expected):
    operator = start()
    operator.ask(yesterday)
    operator.restart()
    operator.ask(today)
    first, second = endpoint.taken()
    assert names(second) == expected
    assert (first["baseline"], second["baseline"]) == (True, False)
    assert first["key"] != second["key"]


def test_a_receiver_that_joins_after_a_request_gets_a_key_for_each_digest(start, endpoint):
    operator = start(alerts={"receivers": []})
    operator.ask([WEB])
    operator.configure()
    operator.tick()
    operator.request = "again, within the same instant"
    operator.tick()
    operator.tick(days=1)
    assert len({payload["key"] for payload in endpoint.taken()}) == 3


def test_the_payload(start, endpoint):
    operator = start(authorizationFrom={"name": "hooks", "key": "token"})
    operator.secrets["token"] = "Bearer abc\n"
    operator.ask([WEB, finding("old", "Latent")])
    fixed = finding("db", "Latent", missingPods=2, fixes=[{"summary": "Allow one unavailable pod", "patches": []}])
    operator.ask([WEB, fixed])
    request = endpoint.requests[-1]
    assert request.headers["Authorization"] == "Bearer abc"
    assert request.json == {
        "version": 1,
        "type": "digest",
        "key": request.headers["Idempotency-Key"],
        "cluster": "prod-eu",
        "policy": "default",
        "receiver": "ops",
        "time": "2026-06-01T12:00:02Z",
        "baseline": False,
        "judged": 7,
        "workloads": 8,
        "problem": "",
        "waiting": 0,
        "counts": {"new": 1, "open": 1, "resolved": 1},
        "scenarios": [],
        "causes": [
            {"id": each.cause_id, "cause": each.cause, "new": new, "open": 1 - new, "victims": [each.victim.to_wire()]}
            for each, new in ((fixed, 1), (WEB, 0))
        ],
        "new": [fixed.to_wire()],
        "open": [WEB.to_wire()],
        "resolved": [
            {
                "id": "shop/old/repelled-label",
                "rule": "repelled-label",
                "verdict": "Latent",
                "victim": {"kind": "Deployment", "namespace": "shop", "name": "old", "group": "apps"},
                "remains": None,
                "causeId": "shop/old",
                "cause": "",
            }
        ],
        "text": """schedaudit on prod-eu: 1 new, 1 still open, 1 resolved

New:
• Cause: gateway repels a label of db [repelled-label]
  Latent: Deployment shop/db, 2 pods short on rollout
  Fix: Allow one unavailable pod

Still open:
• Cause: gateway repels a label of web [repelled-label]
  Blocking: Deployment shop/web, 1 pod short

Resolved:
• Deployment shop/old: repelled-label (was Latent)

Policy default judged 7 of 8 workloads. Details: kubectl get auditreports -A""",
    }


def test_the_baseline_is_one_ranked_message(start, endpoint):
    mild = [finding(f"app-{n}", "Potential") for n in range(300)]
    worst = [finding("z", missingPods=9), finding("y"), finding("x", certain=False), finding("w", "Latent")]
    start(alerts={"clusterName": "named"}).ask([*mild, *reversed(worst)])
    [payload] = endpoint.taken()
    assert names(payload)["new"][:4] == ["z", "y", "x", "w"]
    assert payload["counts"]["new"] == 304
    assert payload["text"].startswith("schedaudit on named: baseline of 304 findings\n\nWorst first:\n• Cause: ")
    assert payload["text"].splitlines()[4] == "  Blocking: Deployment shop/z, 9 pods short"
    assert "… and 294 more" in payload["text"]


def test_thousands_of_findings_fit_the_payload_and_the_state_and_are_new_only_once(start, endpoint):
    operator = start()
    many = [finding(f"{n:0250}", summary="é" * 3000) for n in range(3000)]
    operator.ask(many)
    operator.ask(many)
    assert max(len(request.body) for request in endpoint.requests) <= transport.MAX_PAYLOAD_BYTES
    assert len(operator.stored) < 300_000
    assert endpoint.taken()[1]["counts"] == {"new": 0, "open": 3000, "resolved": 0}


@pytest.mark.parametrize(
    ("receiver", "expected"),
    [
        ({"verdicts": ["Blocking"]}, ["notebook", "web"]),
        ({"namespaceSelector": {"matchLabels": {"team": "shop"}}}, ["web", "cart"]),
        ({"verdicts": ["Latent"], "namespaceSelector": {"matchLabels": {"team": "shop"}}}, ["cart"]),
    ],
)
def test_receivers_filter(start, endpoint, receiver, expected):
    start(**receiver).ask([WEB, finding("cart", "Latent"), finding("notebook", namespace="lab")])
    assert names(endpoint.taken()[0]) == {"new": expected}


def test_a_finding_that_drops_below_the_filter_says_what_remains(start, endpoint):
    operator = start(verdicts=["Blocking"])
    operator.ask([WEB])
    operator.ask([LATENT_WEB])
    assert "shop/web: repelled-label (was Blocking, now Latent)" in endpoint.taken()[1]["text"]


def test_findings_within_the_grace_period_prevent_an_all_clear(start, endpoint):
    operator = start(verdicts=["Blocking"])
    operator.waiting = [WEB, DB, finding("cart", "Latent")]
    operator.ask()
    [payload] = endpoint.taken()
    assert payload["waiting"] == 2
    assert payload["text"].startswith("schedaudit on prod-eu: baseline of 0 findings, 2 more within the grace period")


def test_nothing_is_resolved_while_the_audit_is_incomplete(start, endpoint):
    operator = start()
    operator.ask([WEB])
    operator.problem = "pods cannot be listed"
    operator.tick([], days=1)
    operator.problem = ""
    operator.tick(days=1)
    _, during, after = endpoint.taken()
    assert names(during) == {}
    assert "The audit is incomplete: pods cannot be listed" in during["text"]
    assert names(after) == {"resolved": ["web"]}


@pytest.mark.parametrize(("send_empty", "digests"), [(False, 1), (True, 3)])
def test_a_healthy_cluster_is_quiet_after_its_baseline(start, endpoint, send_empty, digests):
    operator = start(sendEmpty=send_empty)
    for _ in range(3):
        operator.tick(days=1)
    assert len(endpoint.taken()) == digests
    operator.ask()
    assert len(endpoint.taken()) == 1


@pytest.mark.parametrize("receiver", [{"immediate": True}, {"type": "alertmanager"}])
def test_nothing_is_stored_while_nothing_changes(start, receiver):
    operator = start(**receiver)
    operator.tick([WEB])
    saves = operator.saves
    for _ in range(5):
        operator.tick(minutes=10)
    assert operator.saves == saves


def test_unreadable_state_starts_a_new_baseline(start, endpoint, caplog):
    operator = start()
    operator.ask([WEB])
    operator.stored = '{"version": 99}'
    operator.restart()
    operator.ask()
    assert endpoint.taken()[1]["baseline"]
    assert "cannot read the alert state" in caplog.text
