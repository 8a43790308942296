"""This module recognises a quantity whose unit is wrong."""

from schedaudit.cluster.quantity import Quantity, format_milli_units, is_bytes, milli_units, to_amount
from schedaudit.scheduler.state.node_table import NodeTable

_FACTORS = {"cpu": 1000, "memory": 1024}
"""An amount is too large by this factor if 500 was written for 500m, or Gi for Mi."""
_MEBIBYTE = 2**20


def is_unit_missing(resource: str, amount: int, nodes: NodeTable) -> bool:
    """Return whether an amount in the scheduler's units is far beyond any node, and fits one without the factor."""
    factor, largest = _FACTORS.get(resource), int(nodes.allocatable(resource).max(initial=0))
    return factor is not None and not amount % factor and 4 * largest < amount <= factor * largest


def meant_for_a_pod(resource: str, written: Quantity, nodes: NodeTable) -> str | None:
    """Return the quantity that was probably meant, or None if this one is plausible."""
    value = milli_units(written)
    if is_unit_missing(resource, to_amount(resource, value), nodes):
        return format_milli_units(resource, value // _FACTORS[resource])
    return meant_bytes(resource, written)


def meant_bytes(resource: str, written: Quantity) -> str | None:
    """Correct an amount of memory or storage that is written with `m`, which means thousandths of a byte."""
    value = milli_units(written)  # The API server stores 2000m as 2.
    return format_milli_units(resource, value * 1000 * _MEBIBYTE) if is_bytes(resource) and 0 < value < 10**6 else None
