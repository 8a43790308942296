"""Today's product offers all that the data files record."""

import pytest

from tests.released.helpers import HERE, losses, read
from tests.released.surfaces import LOWER_LIMITS, SURFACES, UPPER_LIMITS


def without_limits(facts):
    if not isinstance(facts, dict):
        return facts
    return {key: without_limits(value) for key, value in facts.items() if key != "limits"}


def is_as_loose(name, before, now):
    if name in UPPER_LIMITS:
        return before is not None and now >= before
    if name in LOWER_LIMITS:
        return before is not None and now <= before
    return set(now) <= set(before or ()) if isinstance(now, list) else now == before


def restrictions(released, today, path=""):
    """Names each limit that is new or stricter on something that was released."""
    if not (isinstance(released, dict) and isinstance(today, dict)):
        return
    if "enum" in today and "enum" not in released:
        yield f"{path} takes only {today['enum']}"
    for name, now in today.get("limits", {}).items():
        if not is_as_loose(name, before := released.get("limits", {}).get(name), now):
            yield f"{path}: {name} was {before!r}, and is {now!r}"
    for key in released.keys() & today.keys() - {"limits"}:
        yield from restrictions(released[key], today[key], f"{path}/{key}")


@pytest.mark.parametrize("name", sorted({*SURFACES, *(path.stem for path in HERE.glob("data/*.json"))}))
def test_all_that_was_released_is_still_offered(name):
    released, today = read(f"data/{name}.json"), SURFACES[name]()
    assert released
    broken = [*losses(without_limits(released), today), *restrictions(released, today)]
    assert not broken, "\n".join(broken)
