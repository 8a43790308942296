"""This module parses and formats Kubernetes quantities in exact arithmetic."""

import math
import re
from fractions import Fraction
from functools import lru_cache
from typing import Annotated

from msgspec import Meta

PATTERN = r"^\s*([+-]?(?:\d{1,40}\.?\d{0,40}|\.\d{1,40}))([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,3})?\s*$"
Quantity = Annotated[str, Meta(pattern=PATTERN)] | int | float
Quantities = dict[str, Quantity]

_BINARY = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)}
_DECIMAL = {letter: 1000**power for power, letter in enumerate("kMGTPE", 1)}
_FACTORS: dict[str, int | Fraction] = {
    "": 1,
    "m": Fraction(1, 10**3),
    "u": Fraction(1, 10**6),
    "n": Fraction(1, 10**9),
    **_BINARY,
    **_DECIMAL,
}
_LARGEST = 2**60  # Sums of a few amounts must still fit the scheduler's 64-bit arrays.


@lru_cache(maxsize=65536)
def milli_units(quantity: Quantity) -> int:
    """Return the quantity in thousandths, rounded up as the API server rounds it."""
    match = re.match(PATTERN, str(quantity))
    if match is None:
        raise ValueError(f"{quantity!r} is not a quantity")
    suffix = match[2] or ""
    factor = _FACTORS[suffix] if suffix in _FACTORS else Fraction(10) ** int(suffix[1:])
    return math.ceil((int(match[1]) if match[1].isdecimal() else Fraction(match[1])) * 1000 * factor)


def parse_all(quantities: Quantities) -> dict[str, int]:
    return {name: milli_units(quantity) for name, quantity in quantities.items()}


def to_amount(resource: str, milli: int) -> int:
    """Convert to the scheduler's units, which are millicores for CPU and whole units for everything else."""
    return min(milli if resource == "cpu" else -(-milli // 1000), _LARGEST)


def format_thousandths(value: int, binary: bool = False) -> str:
    """Return the canonical form, which has no fraction and the largest suffix that loses nothing."""
    if value % 1000:
        return f"{value}m"
    units = value // 1000
    factors = {"": 1} | _DECIMAL | (_BINARY if binary else {}) if units else {"": 1}
    suffix = max((suffix for suffix, factor in factors.items() if units % factor == 0), key=factors.__getitem__)
    return f"{units // factors[suffix]}{suffix}"


def is_bytes(resource: str) -> bool:
    return resource.endswith(("memory", "storage")) or "hugepages-" in resource


def format_milli_units(resource: str, value: int) -> str:
    return format_thousandths(value, is_bytes(resource))


def format_amount(resource: str, amount: int) -> str:
    """Format an amount for people to read. A byte count that is not round is rounded down to mebibytes."""
    if resource == "cpu":
        return format_thousandths(amount)
    if not is_bytes(resource):
        return str(amount)
    if amount > _BINARY["Mi"] and amount % _DECIMAL["M"]:
        amount -= amount % _BINARY["Mi"]
    return format_thousandths(amount * 1000, binary=True)
