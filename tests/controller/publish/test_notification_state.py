import gzip
import secrets
from datetime import timedelta

import pytest

from schedaudit.controller.publish.notification_state import MAX_OWED, Ledger
from schedaudit.controller.publish.notification_store import LEDGER_BYTES, LedgerStore, pack, unpack
from schedaudit.errors import SourceError
from tests.controller.alerts.helpers import NOON, finding

GRACE = timedelta(minutes=2)
STATES = {
    "B": finding("web"),
    "L": finding("web", "Latent"),
    "P": finding("web", "Potential"),
    "R": finding("web", rule="another-rule"),
    "u": finding("web", certain=False),
    "w": finding("web", waived={"reason": "known"}),
}


def observe(ledger, findings, minute, *, in_doubt=False, uid="1"):
    identities = {each.victim.ref: ("apps/v1", uid) for each in findings}
    ledger.admit(findings, lambda _: in_doubt)
    return ledger.advance(findings, lambda _: in_doubt, identities, NOON + timedelta(minutes=minute), GRACE)


def play(minutes):
    """One letter of STATES a minute, . for no finding, ? for a skipped victim. The ledger is reloaded each time.

    Returns a letter a minute: the verdict of an event, - for a resolved one, + for a refresh.
    """
    ledger, said = Ledger(), ""
    for minute, state in enumerate(minutes):
        observe(ledger, [STATES[state]] if state in STATES else [], minute, in_doubt=state == "?")
        letters = ["-" if n.resolved else "+" if n.told.count > 1 else n.told.verdict[0] for n in ledger.owed]
        said += "".join(letters) or " "
        ledger.owed.clear()
        ledger = unpack(pack(ledger))
    return said, ledger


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
        pytest.param("BBBuuuuB...", "  B       -", id="a spell of uncertainty neither resolves nor repeats"),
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
def test_what_alerts_may_speak_of(minutes, verdicts):
    present = [STATES[minutes[-1]]] if minutes[-1] in STATES else []
    assert [each.verdict for each in play(minutes)[1].announced(present)] == verdicts


def test_a_resolved_finding_leaves_nothing_behind():
    assert play("BBB...")[1] == Ledger()


def test_drifting_evidence_changes_nothing():
    ledger = play("BBB")[1]
    assert not observe(ledger, [finding("web", summary="now 3 nodes", missingPods=3)], 4)


def test_a_recreated_victim_is_told_again():
    ledger = play("BBB")[1]
    observe(ledger, [STATES["B"]], 4, uid="2")
    assert [notice.told.targets[0].uid for notice in ledger.owed] == ["2"]


def test_a_flood_is_announced_in_portions_and_in_full():
    findings, ledger, told = [finding(f"web-{n}") for n in range(120)], Ledger(), []
    for minute in range(6):
        observe(ledger, findings, minute)
        assert len(ledger.owed) <= MAX_OWED
        told += [notice.finding.id for notice in ledger.owed]
        ledger.owed.clear()
    assert told == [each.id for each in findings]


def test_the_ledger_is_bounded_and_keeps_room_for_worse_findings():
    store = LedgerStore(None, "ops", "default", "uid")
    mild = [finding(f"web-{n}", "Latent", summary=secrets.token_urlsafe(400)) for n in range(1500)]
    store.shed(store.ledger.admit(mild, lambda _: False, store.fullness))
    assert len(pack(store.ledger)) <= LEDGER_BYTES
    assert list(store.ledger.entries) == [each.id for each in mild[: len(store.ledger.entries)]] != []
    assert store.ledger.admit([finding("late"), *mild], lambda _: False, 0.9) == [finding("late").id]


@pytest.mark.parametrize("stored", [b"", b"not gzip", gzip.compress(b'{"version": 1, "entries": 3}', mtime=0)])
def test_a_damaged_ledger_starts_anew(stored):
    assert unpack(stored) == Ledger()


def test_a_ledger_from_a_later_release_is_left_alone():
    with pytest.raises(SourceError, match="version 2"):
        unpack(gzip.compress(b'{"version": 2}'))
