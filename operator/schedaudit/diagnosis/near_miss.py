"""This module finds the toleration that was meant for a taint, but does not match it."""

from collections.abc import Iterable

from schedaudit.apiserver.default_tolerations import is_automatic
from schedaudit.cluster.taints import CONTROL_PLANE_KEYS, Taint, Toleration


def short_key(key: str) -> str:
    """Return a taint's key without its prefix and case, which people often get wrong."""
    return key.lower().rpartition("/")[2]


def near_miss(taint: Taint, tolerations: Iterable[Toleration]) -> tuple[Toleration, str] | None:
    """Return a toleration that seems meant for the taint, and what is wrong with it."""
    for toleration in tolerations:
        if is_automatic(toleration):
            continue
        if toleration.key == taint.key and toleration.effect not in ("", taint.effect):
            return toleration, f"its toleration is for {toleration.effect}, and the taint is {taint.effect}"
        if toleration.key == taint.key:
            values = f'the value "{toleration.value}", and the taint has "{taint.value}"'
            return toleration, f"its toleration is for {values}"
        if toleration.key in CONTROL_PLANE_KEYS and taint.key in CONTROL_PLANE_KEYS:
            return toleration, f"it tolerates only the other control-plane taint, {toleration.key}"
        if toleration.key and short_key(toleration.key) == short_key(taint.key):
            return toleration, f"its toleration has the key {toleration.key}"
    return None
