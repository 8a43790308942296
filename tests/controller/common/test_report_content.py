import json
import re

import pytest

from schedaudit.cluster.meta import Ref
from schedaudit.controller.common.names import report_name
from schedaudit.controller.common.report_content import draft, trimmed
from schedaudit.controller.common.wording import clip
from tests.controller.alerts.helpers import LAST_RESORT, STALLED, UNCORDON, ZONE_DOWN, finding


def culprit(name, namespace="shop", **fields):
    return {"kind": "Deployment", "namespace": namespace, "name": name, "nodes": 2, **fields}


def fix(name, namespace="shop", summary="drop the label", size=1):
    patch = {"kind": "Deployment", "namespace": namespace, "name": name, "patch": [], "snippet": "x" * size}
    return {"summary": summary, "patches": [patch]}


def status(*findings, max_bytes=65536):
    return json.loads(draft("default", findings, max_bytes).content)


@pytest.mark.parametrize("name", ["web", "a" * 253, "a" * 42 + ".-b", "Ünï.code"])
def test_a_report_name_is_valid(name):
    assert re.fullmatch("[a-z0-9][a-z0-9-]{0,52}[a-z0-9]-[0-9a-f]{8}", report_name("default", Ref("Job", "shop", name)))


def test_similar_victims_and_other_policies_get_other_names():
    victims = [Ref("Job", "shop", name, group) for name in ("a" * 99, "a" * 100, "a.b", "a-b") for group in ("", "x")]
    assert len({report_name(policy, victim) for policy in ("one", "two") for victim in victims}) == 16


def test_the_headline_is_the_worst_finding_that_is_not_waived():
    latent = finding("web", "Latent", "b", culprits=[culprit("gateway", "bank"), culprit("cart")], moreCulprits=3)
    headline = status(finding("web", waived={"reason": "known"}), finding("web", "Potential", "a"), latent)["headline"]
    assert (headline["verdict"], headline["culprit"], headline["waived"]) == ("Latent", "bank/gateway (+4)", False)


def test_a_small_report_holds_the_findings_as_the_cli_prints_them():
    whole = finding("web", fixes=[fix("web")], nodes=[{"reason": "fits", "count": 1}])
    assert (status(whole)["findings"], status(whole)["omitted"]) == ([whole.to_wire()], [])


@pytest.mark.parametrize(
    ("fields", "count", "omitted"),
    [
        ({"nodes": [{"reason": "r" * 500, "count": 1}] * 20}, 1, ["the groups of nodes"]),
        ({"rejectedFixes": [{"summary": "s", "reason": "r" * 500}] * 20}, 1, ["the rejected fixes and timelines"]),
        ({"cause": "長" * 9000}, 1, ["the fixes, advice and messages"]),
        ({"fixes": [fix("web", size=1500)] * 4}, 1, ["all fixes but the first"]),
        ({"summary": "長" * 9000}, 1, ["the fixes, advice and messages"]),
        ({"culprits": [culprit("c" * 253, detail="d" * 200)] * 10}, 1, ["all culprits but the first"]),
        ({}, 20, ["the least severe findings"]),
    ],
)
def test_a_large_report_is_cut_and_says_what_was_cut(fields, count, omitted):
    made = draft("default", [finding("web", rule=f"rule-{n}", **fields) for n in range(count)], 4096)
    assert len(made.content) <= 4096 and made.cut
    assert json.loads(made.content)["omitted"] == omitted
    assert json.loads(made.content)["findings"][0]["rule"] == "rule-0"


def test_the_fingerprint_ignores_changing_evidence():
    def fingerprint(**fields):
        return draft("default", [finding("web", **fields)], 65536).fingerprint

    assert fingerprint(summary="300m left") == fingerprint(summary="200m left") != fingerprint(missingPods=7)


@pytest.mark.parametrize("change", [{"causeId": "other"}, STALLED, {"fixes": [UNCORDON]}])
def test_the_fingerprint_covers_the_cause_a_stalled_rollout_and_last_resorts(change):
    fields = {"missingPods": 3, "fixes": [LAST_RESORT]}
    before, after = (draft("default", [finding("web", **each)], 65536) for each in (fields, fields | change))
    assert before.fingerprint != after.fingerprint


def test_the_headline_says_that_old_pods_serve():
    assert status(finding("web", **STALLED))["headline"]["impact"] == "stuck at 0 of 3 updated; 3 old pods still serve"
    assert status(finding("web", missingPods=3))["headline"]["impact"] == "3 pods short"


def test_a_trimmed_finding_keeps_what_events_and_alerts_need():
    whole = finding("web", symptomRules=["self-repulsion"], **ZONE_DOWN, **STALLED)
    assert trimmed(whole) == whole


def test_clipping_counts_bytes_and_splits_no_character():
    assert clip("長" * 10, 10) == "長長..."
