"""Adds today's facts to data/. It changes no entry that is already there."""

import json

from tests.released.helpers import HERE, SETS
from tests.released.surfaces import SURFACES


def extended(released, today, key=""):
    if isinstance(released, dict) and isinstance(today, dict) and key != "limits":
        kept = {name: extended(value, today.get(name), name) for name, value in released.items()}
        return kept | {name: value for name, value in today.items() if name not in kept}
    if isinstance(released, list) and isinstance(today, list) and key in SETS:
        return released + [member for member in today if member not in released]
    return released


def formatted(value, indent=""):
    """JSON with an entry to a line, where it fits."""
    line, inner = json.dumps(value), indent + "  "
    if len(line) <= 110 or not isinstance(value, dict | list):
        return line
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + formatted(item, inner) for item in value) + f"\n{indent}]"
    entries = (f"{inner}{json.dumps(key)}: {formatted(item, inner)}" for key, item in value.items())
    return "{\n" + ",\n".join(entries) + f"\n{indent}}}"


if __name__ == "__main__":
    for name, surface in SURFACES.items():
        path = HERE / f"data/{name}.json"
        released = json.loads(path.read_text()) if path.exists() else {}
        path.write_text(formatted(extended(released, surface())) + "\n")
