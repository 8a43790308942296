"""A Figure holds a measurement, its baseline and its target."""

from typing import NamedTuple


class Figure(NamedTuple):
    what: str
    measured: str
    baseline: str = ""
    target: str = ""
    is_met: bool = True

    def __str__(self) -> str:
        verdict = f"{'met' if self.is_met else 'MISSED'}: {self.target}" if self.target else ""
        details = (("measured", self.measured), ("baseline", self.baseline), ("target", verdict))
        return "\n".join([self.what, *(f"    {label:10}{text}" for label, text in details if text)])


class WrongResult(Exception):
    """The measured work gave a wrong result, so its figure is worthless."""
