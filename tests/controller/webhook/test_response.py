import pytest

from schedaudit.api.findings import CheckResult
from schedaudit.api.policy import PolicySpec
from schedaudit.controller.webhook.response import FIXABLE_BY_THE_SAME_RELEASE, Response
from schedaudit.rules import RULES
from tests.controller.alerts.helpers import STALLED, finding


def under(mode, *findings, **result):
    return mode.lower(), PolicySpec(admission={"mode": mode}), CheckResult(findings=findings, **result)


@pytest.mark.parametrize(
    ("mode", "fields", "warns", "denies"),
    [
        ("Warn", {}, True, False),
        ("Deny", {}, True, True),
        ("Deny", {"verdict": "Latent"}, True, True),
        ("Deny", {"verdict": "Potential"}, True, False),
        ("Deny", {"certain": False}, True, False),
        ("Deny", {"change": "worsened"}, True, False),
        ("Deny", {"rule": "quota-exceeded"}, True, False),
        ("Deny", {"symptomRules": ["quota-exceeded"]}, True, False),
        ("Deny", {"waived": {"reason": "known"}}, False, False),
    ],
)
def test_only_a_certain_unwaived_new_finding_is_denied(mode, fields, warns, denies):
    response = Response.of([under(mode, finding("web", **{"change": "added", **fields}))])
    assert (bool(response.warnings), bool(response.denial)) == (warns, denies)


def test_the_rules_that_are_never_denied_exist():
    assert not FIXABLE_BY_THE_SAME_RELEASE - RULES.keys()


def test_two_policies_warn_once_and_the_strict_one_is_named():
    added = finding("web", change="added")
    response = Response.of([under("Deny", added), under("Warn", added)])
    assert response.warnings == [
        "schedaudit: Blocking: Deployment shop/web would be short of 1 pod: "
        "gateway repels app=core, which web carries [repelled-label]"
    ]
    assert response.denial.startswith("AuditPolicy deny denies this change. Blocking: Deployment shop/web")


def test_warnings_stay_within_what_the_api_server_passes_on():
    findings = [finding(f"app-{n}", summary="a\nb\x1b" * 999, change="added") for n in range(40)]
    skipped = [{"subject": findings[0].victim, "reason": "x" * 999}]
    response = Response.of([under("Deny", *findings, skipped=skipped)]).with_exemption(
        "it carries schedaudit.io/break-glass"
    )
    warnings = response.unchecked_by([f"{n:063}" for n in range(20)]).warnings
    assert sum(map(len, warnings)) < 4096
    assert all(warning.isprintable() for warning in warnings)
    assert "schedaudit: and 35 more findings" in warnings


def test_a_stalled_rollout_is_not_called_short():
    [warning] = Response.of([under("Warn", finding("web", change="added", **STALLED))]).warnings
    assert "shop/web would have a rollout stuck at 0 of 3 updated; 3 old pods still serve: gateway" in warning
