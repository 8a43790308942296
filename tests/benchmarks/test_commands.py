import sys

import pytest

from benchmarks.commands import cost_of
from benchmarks.figures import WrongResult


def python(code):
    return [sys.executable, "-c", code]


def test_a_commands_peak_memory_is_its_own_and_not_the_benchmarks():
    held = b"x" * 300_000_000

    cost = cost_of(python("held = b'x' * 100_000_000"))

    assert 100 < cost.megabytes < 150 < len(held) / 1e6


def test_an_unexpected_exit_status_is_a_wrong_result():
    with pytest.raises(WrongResult, match="exited with 2"):
        cost_of(python("raise SystemExit(2)"), expected_status=1)
