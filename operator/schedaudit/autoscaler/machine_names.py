"""This module reads what a cloud's naming scheme says about the machines that some requirements allow."""

import math
import re
from collections.abc import Sequence

from schedaudit.autoscaler.provisioner import accepted, listed
from schedaudit.cluster.selectors import Requirement

_SIZE = re.compile(r"(?:metal-)?(\d*)xl(?:arge)?")
_SMALL_SIZES = ("nano", "micro", "small", "medium", "large")
_GIBIBYTES_PER_CORE = {"c": 3, "m": 4, "t": 4, "r": 8}
"""No current machine of these AWS series has more memory, and none has an accelerator."""
_AWS_TYPE = re.compile(r"([a-z][a-z0-9-]*)\.([a-z0-9-]+)")


def _allowed(suffix: str, requirements: Sequence[Requirement]) -> list[str] | None:
    """Return the values that the label with this suffix may have, or None if they are not listed."""
    own = [each for each in requirements if each.key.endswith(suffix)]
    return accepted(values, own) if (values := listed(own)) else None


def _parts(part: int, suffix: str, requirements: Sequence[Requirement]) -> list[str] | None:
    """Return the allowed AWS families or sizes, which are the two parts of a name such as m5.large."""
    types = [_AWS_TYPE.fullmatch(name) for name in _allowed("/instance-type", requirements) or ()]
    if not types or not all(types):
        return _allowed(suffix, requirements)
    own = [each for each in requirements if each.key.endswith(suffix)]
    return accepted([found[part] for found in types if found], own)


def _series(requirements: Sequence[Requirement]) -> list[str] | None:
    families = _parts(1, "/instance-family", requirements)
    if families is None:
        return _allowed("/instance-category", requirements)
    own = [each for each in requirements if each.key.endswith("/instance-category")]
    return accepted([re.split(r"[\d-]", family)[0] for family in families], own)


def _cores(size: str) -> float:
    if found := _SIZE.fullmatch(size):
        return 36 if found[1] == "8" else 4 * int(found[1] or 1)  # Some 8xlarge machines have 36 cores.
    return 2 if size in _SMALL_SIZES else math.inf


def most_cores(requirements: Sequence[Requirement]) -> float:
    """Return 0 if the requirements contradict each other, and infinity if the names set no bound."""
    if _series(requirements) == []:
        return 0
    sizes = _parts(2, "/instance-size", requirements)
    return math.inf if sizes is None else max(map(_cores, sizes), default=0)


def most_gibibytes_per_core(requirements: Sequence[Requirement]) -> float:
    return max((_GIBIBYTES_PER_CORE.get(each, math.inf) for each in _series(requirements) or ()), default=math.inf)


def may_have(accelerator: str, requirements: Sequence[Requirement]) -> bool:
    kind = "-gpu-" if "gpu" in accelerator else "-accelerator-"
    if any(each.operator == "DoesNotExist" and kind in each.key for each in requirements):
        return False
    azure = _allowed("/sku-family", requirements)
    if azure is not None:
        return "N" in azure
    series = _series(requirements)
    return series is None or any(each not in _GIBIBYTES_PER_CORE for each in series)
