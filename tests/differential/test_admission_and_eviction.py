"""These tests compare decisions with those of a real API server. The `differential-` make targets are the long runs."""

import importlib

import pytest


@pytest.mark.controlplane
@pytest.mark.parametrize(
    ("subject", "decisions", "seed"),
    [("evictions", "evictions", 0), ("pod_security", "pods", 0), ("pod_security", "pods", 9003)],
)
def test_every_decision_is_the_real_one(subject, decisions, seed):
    recorder, comparer = (
        importlib.import_module(f"testbed.differential.{subject}.{part}") for part in ("record", "compare")
    )
    (recording,) = recorder.record([seed])
    outcome = comparer.compare(recording)

    assert outcome.differences == []
    assert 0 < outcome.counts["refused"] < outcome.counts[decisions]
