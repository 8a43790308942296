"""This module evaluates the CEL expressions that select devices. It needs the extra `cel`."""

import re
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any

from schedaudit.cluster.devices import Attribute, Device
from schedaudit.cluster.quantity import PATTERN, milli_units

# Kubernetes gives an empty map for a domain that a device lacks, where plain CEL gives an error.
_DOMAIN_LOOKUP = re.compile(r"\.(attributes|capacity)\s*\[([^\[\]?]+)\]")
_Tagged = Mapping[str, str]
"""A quantity or a version is passed to CEL as a map with one entry, whose key is its type."""


def _quantity(value: str | int | float) -> _Tagged:
    return {"quantity": str(milli_units(value))}


def _thousandths(quantity: _Tagged | int) -> int:
    return quantity * 1000 if isinstance(quantity, int) else int(quantity["quantity"])


def _version(text: str) -> Any:
    from semver import Version

    return Version.parse(text)


def _compare(one: _Tagged, other: _Tagged) -> int:
    if "semver" in one:
        return int(_version(one["semver"]).compare(other["semver"]))
    return _sign(_thousandths(one) - _thousandths(other))


def _sign(number: int) -> int:
    return (number > 0) - (number < 0)


def _as_integer(quantity: _Tagged) -> int:
    whole, rest = divmod(_thousandths(quantity), 1000)
    if rest:
        raise ValueError("cannot convert value to integer")
    return whole


@cache
def _environment() -> Any:
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_bindings, ext_lists, ext_optional, ext_strings
    from semver import Version

    types = cel.Type
    tagged, text, number, truth = types.MAP, types.STRING, types.INT, types.BOOL

    def function(name: str, result: Any, implementation: Callable[..., object], *signatures: list[Any]) -> Any:
        overloads = [
            cel.Overload(f"{name}_{index}", result, each, is_member=each[0] == tagged, impl=implementation)
            for index, each in enumerate(signatures)
        ]
        return cel.FunctionDecl(name, overloads)

    pair, with_number = [tagged, tagged], [tagged, number]
    functions = [
        function("quantity", tagged, _quantity, [text]),
        function("isQuantity", truth, lambda value: re.match(PATTERN, value) is not None, [text]),
        function("semver", tagged, lambda value: {"semver": str(_version(value).replace(build=None))}, [text]),
        function("isSemver", truth, Version.is_valid, [text]),
        function("compareTo", number, _compare, pair),
        function("isGreaterThan", truth, lambda a, b: _compare(a, b) > 0, pair),
        function("isLessThan", truth, lambda a, b: _compare(a, b) < 0, pair),
        function("add", tagged, lambda a, b: _quantity(f"{_thousandths(a) + _thousandths(b)}m"), pair, with_number),
        function("sub", tagged, lambda a, b: _quantity(f"{_thousandths(a) - _thousandths(b)}m"), pair, with_number),
        function("asInteger", number, _as_integer, [tagged]),
        function("isInteger", truth, lambda a: not _thousandths(a) % 1000, [tagged]),
        function("asApproximateFloat", types.DOUBLE, lambda a: _thousandths(a) / 1000, [tagged]),
        function("major", number, lambda a: _version(a["semver"]).major, [tagged]),
        function("minor", number, lambda a: _version(a["semver"]).minor, [tagged]),
        function("patch", number, lambda a: _version(a["semver"]).patch, [tagged]),
    ]
    extensions = [
        ext_bindings.ExtBindings(),
        ext_optional.ExtOptional(),
        ext_strings.ExtStrings(),
        ext_lists.ExtLists(),
    ]
    return cel.NewEnv(variables={"device": types.Map(text, types.DYN)}, extensions=extensions, functions=functions)


@lru_cache(maxsize=1024)
def _compiled(expression: str) -> Any:
    """Return the program, or the reason why there is none."""
    if not (find_spec("cel_expr_python") and find_spec("semver")):
        return "its device selectors need schedaudit's extra `cel`, which is not installed"
    try:
        return _environment().compile(_DOMAIN_LOOKUP.sub(r".\1[?\2].orValue(dyn({}))", expression))
    except RuntimeError as error:
        problem = re.sub(r"^.*?<input>:[\d:]+ ", "", str(error).splitlines()[0])
        return f"schedaudit cannot compile one of its device selectors ({problem})"


def why_unsupported(expression: str) -> str:
    return program if isinstance(program := _compiled(expression), str) else ""


def _value(attribute: Attribute) -> object:
    if attribute.version is not None:
        return {"semver": attribute.version.partition("+")[0]}
    return next((each for each in (attribute.string, attribute.integer, attribute.boolean) if each is not None), None)


def _by_domain(values: Mapping[str, object], driver: str) -> dict[str, dict[str, object]]:
    domains: dict[str, dict[str, object]] = {}
    for qualified, value in values.items():
        domain, _, name = qualified.rpartition("/")
        domains.setdefault(domain or driver, {})[name] = value
    return domains


def evaluate(expression: str, driver: str, device: Device) -> bool | str:
    """Return the result, or the text of an error. An unsupported expression selects every device."""
    if why_unsupported(expression):
        return True
    from cel_expr_python import cel

    variable = {
        "driver": driver,
        "attributes": _by_domain({name: _value(each) for name, each in device.attributes.items()}, driver),
        "capacity": _by_domain({name: _quantity(each.value) for name, each in device.capacity.items()}, driver),
    }
    result = _compiled(expression).eval(data={"device": variable})
    if result.type() == cel.Type.ERROR:  # An error comes back as a value.
        message = re.sub(r"^[A-Z_]+: ", "", str(result.value()))
        return re.sub(r'^Key not found in map : "(.*)"$', r"no such key: \1", message)
    return bool(result.value()) if result.type() == cel.Type.BOOL else "its result is neither true nor false"
