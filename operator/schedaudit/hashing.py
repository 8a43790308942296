"""This module hashes values so that a sum of their hashes identifies a set of them."""

from collections.abc import Hashable


def summable_hash(value: Hashable) -> int:
    """A tuple's own hash is almost linear in its items, so sums of those often collide. The hash of bytes is not.

    The result has 48 bits, so that an int64 holds the sum for all the pods of a node.
    """
    return hash(hash(value).to_bytes(8, signed=True)) >> 16
