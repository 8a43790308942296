"""This module turns the arguments and flags of `simulate` into a Scenario."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from schedaudit.api.policy import PolicySpec
from schedaudit.api.scenario import ScenarioSpec
from schedaudit.errors import SourceError
from schedaudit.sources.policy import InvalidSpecError, parse_spec, read_scenario
from schedaudit.text import listing

_REQUIREMENT = re.compile(
    r"\s*(?:(?P<not>!)?\s*(?P<key>[\w./-]+)\s*"
    r"(?:(?P<equals>==|!=|=)\s*(?P<value>[\w.-]*)|\s(?P<set>in|notin)\s*\((?P<values>[^()]*)\))?)\s*(?:,|$)"
)
_FLAGS = {
    "maxSurge": "--max-surge",
    "maxUnavailable": "--max-unavailable",
    "labels": "--with-label",
    "taints": "--with-taint",
    "allocatable": "--with-allocatable",
}
_FLAGS |= {name: f"--{name}" for name in ("procedure", "cordon", "order")}


def scenario_from(
    arguments: Sequence[str],
    selections: Mapping[str, Sequence[str] | None],
    settings: Mapping[str, Any],
    policy: PolicySpec,
) -> ScenarioSpec:
    """`selections` holds the values of the flag for each kind of step. `settings` are those of `replaceNodes`."""
    chosen = {step: list(words) for step, words in selections.items() if words}
    stated = {name: value for name, value in settings.items() if value}
    if stated and "replaceNodes" not in chosen:
        name = next(iter(stated))
        raise SourceError(
            f"{_FLAGS.get(name) or _FLAGS[next(iter(stated[name]))]} goes with --replace; a Scenario "
            f"file has its own settings"
        )
    if not chosen:
        named = {each.name: each.spec for each in policy.scenarios}
        if len(arguments) != 1:
            of_policy = f", or the name of one of the policy's scenarios: {listing(named, len(named))}" if named else ""
            raise SourceError(f"give one Scenario file, or one of --replace, --remove and --fail{of_policy}")
        return named.get(arguments[0]) or read_scenario(arguments[0])
    if len(chosen) > 1 or any(word == "-" or word.endswith((".yaml", ".yml", ".json")) for word in arguments):
        raise SourceError(
            "give only one of a Scenario file, --replace, --remove and --fail; a file can hold several steps"
        )
    ((step, words),) = chosen.items()
    try:
        return parse_spec(ScenarioSpec, {"steps": [{step: _selection([*words, *arguments]) | stated}]}, "")
    except InvalidSpecError as error:
        flag = next((_FLAGS[part] for part in re.findall(r"\w+", error.field) if part in _FLAGS), None)
        problem = str(error).removeprefix(f"{error.field}: ")
        raise SourceError(f"{flag}: {problem}" if flag else problem) from None


def _selection(words: Sequence[str]) -> dict[str, Any]:
    """Words with an operator form one label selector, as for `kubectl get -l`. The others are names of nodes."""
    if list(words) == ["all"]:
        return {"selector": {}}
    selectors = [word for word in words if re.search(r"[=!(]|^(?!nodes?/).*/", word)]
    if not selectors:
        names = (name for word in words for name in re.split(r"[,\s]+", word) if name)
        return {"names": [re.sub("^nodes?/", "", name) for name in names]}
    if len(selectors) < len(words):
        raise SourceError(f"give either names of nodes or a label selector, not both: {' '.join(words)}")
    return {"selector": _label_selector(",".join(selectors))}


def _label_selector(text: str) -> dict[str, Any]:
    labels, expressions, position = dict[str, str](), [], 0
    while position < len(text):
        found = _REQUIREMENT.match(text, position)
        if found is None or (found["not"] and (found["equals"] or found["set"])):
            raise SourceError(f"{text!r} is not a label selector, such as pool=general or 'zone in (a,b)'")
        key, position = found["key"], found.end()
        if found["equals"] in ("=", "==") and key not in labels:
            labels[key] = found["value"]
        elif found["equals"] or found["set"]:
            values = [found["value"]] if found["equals"] else [value.strip() for value in found["values"].split(",")]
            is_excluded = found["equals"] == "!=" or found["set"] == "notin"
            expressions.append({"key": key, "operator": "NotIn" if is_excluded else "In", "values": values})
        else:
            expressions.append({"key": key, "operator": "DoesNotExist" if found["not"] else "Exists"})
    return {name: part for name, part in (("matchLabels", labels), ("matchExpressions", expressions)) if part}


def node_changes(labels: Sequence[str], taints: Sequence[str], allocatable: Sequence[str]) -> dict[str, Any]:
    """Read labels and taints as `kubectl label` and `kubectl taint` take them."""
    changes = {
        "labels": {
            each[1]: each[2]
            for each in _matches(labels, r"([^=]+?)(?:=(.*)|-)", "labels", "KEY=VALUE, or KEY- to remove it")
        },
        "taints": [
            {"key": each[1], "value": each[2] or "", "effect": each[3]}
            for each in _matches(taints, r"([^=:]+)(?:=([^:]*))?:(.+)", "taints", "KEY[=VALUE]:EFFECT")
        ],
        "allocatable": {
            each[1]: each[2] for each in _matches(allocatable, r"([^=]+)=(.+)", "allocatable", "RESOURCE=AMOUNT")
        },
    }
    return {name: stated for name, stated in changes.items() if stated}


def _matches(values: Sequence[str], pattern: str, field: str, form: str) -> Iterator[re.Match[str]]:
    for word in (word.strip() for value in values for word in value.split(",")):
        if not (found := re.fullmatch(pattern, word)):
            raise SourceError(f"{_FLAGS[field]}: {word!r} is not {form}")
        yield found
