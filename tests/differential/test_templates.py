"""This test compares predicted pods with the really created ones. `make differential-templates` is the long run."""

import pytest

from testbed.differential.templates.compare import compare
from testbed.differential.templates.record import record


@pytest.mark.controlplane
def test_every_template_gives_the_real_pod_or_the_real_refusal():
    (recording,) = record([0])
    outcome = compare(recording)
    assert outcome.differences == []
    assert 0 < outcome.counts["refused"] < outcome.counts["templates"]
