"""These tests compare device allocation with the real scheduler's. `make differential-devices` is the long run."""

import pytest

from schedaudit.scheduler.devices import allocator
from schedaudit.scheduler.filters.dynamic_resources import DynamicResources
from testbed.differential.devices.compare import compare
from testbed.differential.devices.record import record

pytestmark = pytest.mark.controlplane


@pytest.fixture(scope="module")
def recording():
    (only,) = record([4])
    return only


def test_the_model_agrees_on_nodes_message_and_devices(recording):
    outcome = compare(recording)
    assert outcome.differences == []
    assert 0 < outcome.counts["compared device by device"] <= outcome.counts["placed"] < outcome.counts["pods"]


@pytest.mark.parametrize(
    ("owner", "name", "broken"),
    [
        (DynamicResources, "refusals", lambda *_: ()),
        (allocator, "suits", lambda *_: True),
        (allocator.Allocator, "_meets_constraints", lambda *_: True),
    ],
)
def test_a_broken_model_is_noticed(recording, monkeypatch, owner, name, broken):
    monkeypatch.setattr(owner, name, broken)
    assert compare(recording).differences
