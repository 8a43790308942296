"""Digests and immediate alerts name each cause once, with its victims and the fix that is recommended."""

import pytest

from tests.controller.alerts.helpers import LAST_RESORT, STALLED, UNCORDON, ZONE_DOWN, finding

REPAIR = {"summary": "Bring the zone c back", "patches": []}
OUTAGE = [finding(name, fixes=[REPAIR], **ZONE_DOWN) for name in ("db", "web")]


def sections(payload):
    """Return the lines of the text between its title and its closing line."""
    return payload["text"].splitlines()[2:-2]


@pytest.mark.parametrize("immediate", [False, True])
def test_an_outage_is_one_entry(start, endpoint, immediate):
    operator = start(immediate=immediate)
    (operator.tick if immediate else operator.ask)(OUTAGE)
    [payload] = endpoint.taken()
    assert sections(payload)[1:] == [
        "• Cause: the zone c is down [zone-down]",
        "  Blocking: Deployment shop/db, 1 pod short",
        "  Blocking: Deployment shop/web, 1 pod short",
        "  Fix: Bring the zone c back",
    ]
    victims = [each.victim.to_wire() for each in OUTAGE]
    assert payload["causes"] == [
        {"id": "zone-c", "cause": "the zone c is down", "new": 2, "open": 0, "victims": victims}
    ]


def test_a_large_outage_leaves_space_for_other_causes(start, endpoint):
    start().ask([*(finding(f"app-{n}", **ZONE_DOWN) for n in range(300)), finding("web", "Latent")])
    [payload] = endpoint.taken()
    assert "\n  … and 285 more\n• Cause: gateway repels a label of web" in payload["text"]
    assert [(cause["new"], len(cause["victims"])) for cause in payload["causes"]] == [(300, 20), (1, 1)]


def test_a_cause_with_new_and_known_victims_is_named_once(start, endpoint):
    operator = start()
    operator.ask(OUTAGE)
    operator.ask([*OUTAGE, finding("cart", **ZONE_DOWN)])
    assert sections(endpoint.taken()[1]) == [
        "New:",
        "• Cause: the zone c is down [zone-down]",
        "  Blocking: Deployment shop/cart, 1 pod short",
        "  Still open: Deployment shop/db and Deployment shop/web",
    ]


@pytest.mark.parametrize("immediate", [False, True])
def test_the_end_of_an_outage_is_one_entry_across_a_restart(start, endpoint, immediate):
    operator = start(immediate=immediate)
    (operator.tick if immediate else operator.ask)(OUTAGE)
    operator.tick([], minutes=5)
    operator.restart()
    operator.ask()
    assert sections(endpoint.taken()[1]) == [
        "Resolved:",
        "• The cause was: the zone c is down",
        "  Deployment shop/db: zone-down (was Blocking)",
        "  Deployment shop/web: zone-down (was Blocking)",
    ]


def test_a_cause_that_still_has_victims_is_not_listed_as_resolved(start, endpoint):
    operator = start()
    operator.ask(OUTAGE)
    operator.ask(OUTAGE[:1])
    assert sections(endpoint.taken()[1])[-2:] == ["Resolved:", "• Deployment shop/web: zone-down (was Blocking)"]


PATCH = {"kind": "Deployment", "name": "web", "patch": []}


@pytest.mark.parametrize(
    ("fixes", "lines"),
    [
        pytest.param([UNCORDON, LAST_RESORT], ["  Fix: Uncordon c1", "  Run: kubectl uncordon c1"], id="a command"),
        pytest.param([LAST_RESORT], [], id="never a last resort"),
        pytest.param([UNCORDON | {"patches": [PATCH]}], ["  Fix: Uncordon c1"], id="no command that needs a patch"),
        pytest.param([UNCORDON | {"commands": ["x" * 300]}], ["  Fix: Uncordon c1"], id="no command that is cut"),
    ],
)
def test_the_fix_that_is_shown(start, endpoint, fixes, lines):
    start().ask([finding("web", fixes=fixes)])
    assert sections(endpoint.taken()[0])[3:] == lines


def test_a_fix_that_helps_only_some_victims_names_them(start, endpoint):
    start().ask([finding("api", fixes=[UNCORDON], **ZONE_DOWN), *OUTAGE])
    assert sections(endpoint.taken()[0])[-1] == "  Fix for Deployment shop/db and 1 more: Bring the zone c back"


@pytest.mark.parametrize(("verdict", "when"), [("Blocking", ""), ("Latent", "on rollout it would be ")])
def test_a_stalled_rollout_is_not_called_short(start, endpoint, verdict, when):
    start().ask([finding("web", verdict, **STALLED)])
    line = sections(endpoint.taken()[0])[2]
    assert line == f"  {verdict}: Deployment shop/web, {when}stuck at 0 of 3 updated; 3 old pods still serve"
