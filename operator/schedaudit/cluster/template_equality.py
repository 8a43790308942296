"""This module compares two templates, of which only one may have been through the API server's defaulting."""

from functools import cache
from typing import Any

from msgspec import Struct
from msgspec.structs import fields

from schedaudit.cluster.podspec import PodTemplate
from schedaudit.cluster.quantity import milli_units
from schedaudit.cluster.workloads import REVISION_LABELS

_fields = cache(fields)


def same_template(one: PodTemplate, other: PodTemplate) -> bool:
    if one.metadata.annotations != other.metadata.annotations or _labels(one) != _labels(other):
        return False
    return one.spec is other.spec or canonical(one.spec) == canonical(other.spec)


def _labels(template: PodTemplate) -> dict[str, str]:
    return template.metadata.labels | dict.fromkeys(REVISION_LABELS, "")


def canonical(value: Any, key: str = "") -> Any:
    """Return plain data in which `0.5` equals `500m`, and a stated default equals an omitted field."""
    if isinstance(value, Struct):
        # msgspec itself omits only the very object that is the default, and not an equal text that was decoded.
        stated = ((field, getattr(value, field.name)) for field in _fields(type(value)))
        value = {field.encode_name: item for field, item in stated if item != field.default}
    elif key in ("requests", "limits", "overhead") and isinstance(value, dict):
        return {name: milli_units(quantity) for name, quantity in value.items()}
    if isinstance(value, dict):
        entries = ((name, canonical(item, name)) for name, item in value.items())
        # An empty selector matches everything, where an absent one matches nothing.
        return {name: item for name, item in entries if item != {} or name in ("labelSelector", "namespaceSelector")}
    return [canonical(item) for item in value] if isinstance(value, list | tuple) else value
