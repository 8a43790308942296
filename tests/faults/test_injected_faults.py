"""These tests inject each fault into a generated cluster, and check the root cause and the first fix for real."""

import pytest

from testbed.faults.faults import FAULTS
from testbed.faults.trial import report, run_trial


@pytest.mark.parametrize("fault", FAULTS)
def test_the_fault_is_the_first_culprit_and_the_first_fix_ends_the_shortage(shared_control_plane, fault, tmp_path):
    trial = run_trial(shared_control_plane, FAULTS[fault], seed=0)

    assert trial.victims
    assert not trial.misses, report(trial, tmp_path)
