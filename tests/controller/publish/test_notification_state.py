import gzip
import secrets
from datetime import timedelta

import pytest

from schedaudit.api.policy import PolicySpec
from schedaudit.controller.publish.notification_state import MAX_PENDING, NotificationState
from schedaudit.controller.publish.notification_store import STATE_BYTES, NotificationStore, pack, unpack
from schedaudit.errors import SourceError
from tests.controller.alerts.helpers import NOON, finding

GRACE = timedelta(minutes=2)
FINDINGS = {
    "B": finding("web"),
    "L": finding("web", "Latent"),
    "P": finding("web", "Potential"),
    "R": finding("web", rule="another-rule"),
    "u": finding("web", certain=False),
    "w": finding("web", waived={"reason": "known"}),
}


def observe(state, findings, minute, *, is_unconfirmed=False, uid="1"):
    identities = {each.victim.ref: ("apps/v1", uid) for each in findings}
    state.track(findings, lambda _: is_unconfirmed)
    return state.advance(findings, lambda _: is_unconfirmed, identities, NOON + timedelta(minutes=minute), GRACE)


def play(minutes):
    """Observe one letter of FINDINGS each minute, where . is no finding and ? is a skipped victim.

    The state is reloaded each minute. Return it, with one letter for each minute: the verdict of an event, - for a
    resolved event, or + for a refresh.
    """
    state, said = NotificationState(), ""
    for minute, letter in enumerate(minutes):
        observe(state, [FINDINGS[letter]] if letter in FINDINGS else [], minute, is_unconfirmed=letter == "?")
        letters = ["-" if n.resolved else "+" if n.series.count > 1 else n.series.verdict[0] for n in state.pending]
        said += "".join(letters) or " "
        state.pending.clear()
        state = unpack(pack(state))
    return said, state


@pytest.mark.parametrize(
    ("minutes", "events"),
    [
        pytest.param("BBBB...", "  B   -", id="announced and resolved, each after the grace period"),
        pytest.param("BB.BB.BB", "        ", id="a finding that never lasts is never announced"),
        pytest.param("BBB..BB..B", "  B       ", id="nor resolved by a short absence"),
        pytest.param("BBBRRRRBB", "  B      ", id="a change of rule says nothing"),
        pytest.param("BRBR...", "  B   -", id="nor does it restart the grace period"),
        pytest.param("BBB.RRRR", "  B     ", id="also across a short absence"),
        pytest.param("LLLBBBLLL", "  L  B  L", id="a new verdict waits its own grace period"),
        pytest.param("LBLBLB", "  L   ", id="flapping between verdicts still announces the milder"),
        pytest.param("BBBPPPP...", "  B  -    ", id="falling to Potential resolves"),
        pytest.param("PPPP...", "       ", id="Potential raises no event"),
        pytest.param("uuuu...", "       ", id="nor does an uncertain finding"),
        pytest.param("uuuuB", "    B", id="until it becomes certain"),
        pytest.param("BBBuuuuB...", "  B       -", id="a period of uncertainty neither resolves nor repeats"),
        pytest.param("wwww...", "       ", id="a waived finding raises no event"),
        pytest.param("BBBwww...", "  B      ", id="not even when it ends"),
        pytest.param("wwwB", "   B", id="until its waiver expires"),
        pytest.param("BBB?????B", "  B      ", id="a skipped victim is not resolved"),
        pytest.param("BBB.??...", "  B     -", id="and its time away does not count"),
        pytest.param("B" * 103, "  B" + (" " * 49 + "+") * 2, id="an open Blocking event is refreshed"),
        pytest.param("L" * 60, "  L" + " " * 57, id="a Latent one is not"),
    ],
)
def test_events(minutes, events):
    assert play(minutes)[0] == events


@pytest.mark.parametrize(
    ("minutes", "verdicts"),
    [("BB", []), ("uuu", ["Blocking"]), ("BBB..", ["Blocking"]), ("BBB...", []), ("LLLB", ["Latent"])],
)
def test_the_verdicts_that_alerts_show(minutes, verdicts):
    present = [FINDINGS[minutes[-1]]] if minutes[-1] in FINDINGS else []
    assert [each.verdict for each in play(minutes)[1].announced(present)] == verdicts


def test_a_resolved_finding_leaves_nothing_behind():
    assert play("BBB...")[1] == NotificationState()


def test_new_evidence_alone_changes_nothing():
    state = play("BBB")[1]
    assert not observe(state, [finding("web", summary="now 3 nodes", missingPods=3)], 4)


def test_a_recreated_victim_is_announced_again():
    state = play("BBB")[1]
    observe(state, [FINDINGS["B"]], 4, uid="2")
    assert [notification.series.targets[0].uid for notification in state.pending] == ["2"]


def test_a_flood_is_announced_in_batches_and_in_full():
    findings, state, notified = [finding(f"web-{n}") for n in range(120)], NotificationState(), []
    for minute in range(6):
        observe(state, findings, minute)
        assert len(state.pending) <= MAX_PENDING
        notified += [notification.finding.id for notification in state.pending]
        state.pending.clear()
    assert notified == [each.id for each in findings]


def test_the_state_is_bounded_and_reserves_space_for_worse_findings():
    store = NotificationStore(None, "ops", "default", "uid")
    mild = [finding(f"web-{n}", "Latent", summary=secrets.token_urlsafe(400)) for n in range(1500)]
    store.shrink(store.state.track(mild, lambda _: False, store.fullness))
    assert len(pack(store.state)) <= STATE_BYTES
    assert list(store.state.entries) == [each.id for each in mild[: len(store.state.entries)]] != []
    assert store.state.track([finding("late"), *mild], lambda _: False, 0.9) == [finding("late").id]


@pytest.mark.parametrize("stored", [b"", b"not gzip", gzip.compress(b'{"version": 1, "entries": 3}', mtime=0)])
def test_a_damaged_state_is_replaced_by_an_empty_one(stored):
    assert unpack(stored) == NotificationState()


def test_a_state_from_a_later_release_is_left_alone():
    with pytest.raises(SourceError, match="version 2"):
        unpack(gzip.compress(b'{"version": 2}'))


def test_the_longest_grace_period_that_the_schema_allows_ends_on_a_date_that_exists():
    state = NotificationState()
    observe(state, [FINDINGS["B"]], 0)
    assert state.next_due(PolicySpec(grace_period="999999d999999d999999d").grace).year > NOON.year + 50
