"""These tests compare `audit` with the real controllers. `make differential-triggers` is the long run."""

import pytest

from testbed.differential.outcome import Outcome
from testbed.differential.triggers.compare import compare, unevicted
from testbed.differential.triggers.record import APPLIED, record

pytestmark = pytest.mark.controlplane

SEEDS = [*range(42), 49, 139, 235, 313]  # Few restarts cause a shortage. Those of the last four seeds do.


@pytest.fixture(scope="module")
def recordings():
    return list(record(SEEDS, reproducible=True))


@pytest.mark.parametrize("trigger", APPLIED)
def test_every_shortage_is_predicted_and_every_certain_one_happens(recordings, trigger):
    outcome = sum((compare(recording) for recording in recordings if recording["trigger"] == trigger), Outcome())
    assert outcome.differences == []
    assert outcome.counts["all certain and true"] > 0


def test_some_drains_hang_and_some_finish(recordings):
    drains = [recording for recording in recordings if recording["trigger"] == "drain"]
    assert {bool(unevicted(recording)) for recording in drains} == {True, False}


def test_some_triggers_cause_a_shortage_and_some_do_not(recordings):
    assert {bool(recording["short"]) for recording in recordings if recording["occasion"]} == {True, False}
