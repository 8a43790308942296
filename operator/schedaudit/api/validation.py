"""The models and the API server both enforce these constraints, with the same messages."""

import re
from datetime import datetime, timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from schedaudit.cluster import quantity
from schedaudit.cluster.clock import in_utc_unless_stated

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION_PART = "([0-9]{1,6}(?:[.][0-9]+)?)(ms|s|m|h|d)"
_DURATION = f"^(0|({_DURATION_PART})+)$"
_NOT_A_DURATION = "must be a duration such as 90s, 5m or 1h30m"
_DATE = "[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])"
_TIMESTAMP = f"^{_DATE}([Tt ][0-9:.]{{5,18}}([Zz]|[+-][0-9:]{{5}})?)?$"
_NOT_A_TIMESTAMP = "must be a date such as 2030-01-31, or a time such as 2030-01-31T12:00:00Z"


def cel(rule: str, message: str) -> dict[str, Any]:
    """Return the schema keys that make the API server check a CEL rule."""
    return {"x-kubernetes-validations": [{"rule": rule, "message": message}]}


def keyed_by(field: str) -> dict[str, Any]:
    """Return the schema keys that make the API server identify a list's items by this field."""
    return {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [field]}


def refuse_repeated(names: list[str], plural: str) -> None:
    """Raise a ValueError if a name occurs twice, as the API server does for a list that is `keyed_by` its names."""
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two {plural} are named {repeated[0]!r}")


def _matching(pattern: str, message: str, max_length: int) -> tuple[Any, ...]:
    """Return annotations for a string that must match. A schema's `pattern` would report only the bare regex."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(message)
        return text

    rule = cel(f"self.matches('{pattern}')", message)
    return Field(max_length=max_length, json_schema_extra=rule), AfterValidator(check)


def parse_duration(text: str) -> timedelta:
    if not re.fullmatch(_DURATION, text):
        raise ValueError(_NOT_A_DURATION)
    return timedelta(seconds=sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(_DURATION_PART, text)))


def _is_quantity(value: object) -> object:
    if (
        not isinstance(value, int | str)
        or not re.match(quantity.PATTERN, str(value))
        or quantity.milli_units(value) < 0
    ):
        raise ValueError(f"{value!r} is not a quantity such as 8, 500m or 32Gi")
    return value


def _is_timestamp(value: object) -> object:
    if not isinstance(value, datetime) and not re.fullmatch(_TIMESTAMP, str(value)):
        raise ValueError(_NOT_A_TIMESTAMP)
    return value


Duration = Annotated[str, *_matching(_DURATION, _NOT_A_DURATION, 32)]
# The format date-time would have the API server refuse a bare date.
Moment = Annotated[
    datetime,
    BeforeValidator(_is_timestamp),
    AfterValidator(in_utc_unless_stated),
    WithJsonSchema({"type": "string", "maxLength": 40, **cel(f"self.matches('{_TIMESTAMP}')", _NOT_A_TIMESTAMP)}),
]
# The API server cannot bound the cost of a CEL rule on an integer or string, so this one has a bare pattern.
Quantity = Annotated[
    int | str, BeforeValidator(_is_quantity), Field(json_schema_extra={"pattern": quantity.PATTERN, "minimum": 0})
]
NamespacePattern = Annotated[
    str, *_matching("^[a-z0-9*?-]+$", "must be a namespace's name, or a pattern with * and ?", 63)
]
