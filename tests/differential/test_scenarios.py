"""This test compares `simulate` with a real control plane. `make differential-scenarios` is the long run."""

import pytest

from testbed.differential.outcome import Outcome
from testbed.differential.scenarios.compare import compare
from testbed.differential.scenarios.record import record

pytestmark = pytest.mark.controlplane


def test_every_failure_is_predicted_and_no_certain_one_is_a_false_alarm():
    outcome = sum(map(compare, record(range(16), reproducible=True)), Outcome())
    assert outcome.differences == []
    assert 0 < outcome.counts["stalled"] < outcome.counts["went wrong"] < outcome.counts["scenarios"]
