"""Hides other namespaces from a tenant, for policies with `hideOtherNamespaces`."""

import re
from collections.abc import Callable, Container
from typing import Any

from schedaudit.api.findings import Finding

HIDDEN = "(hidden)"

_NAME = r"[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?"
_QUALIFIED = re.compile(rf"(?<![\w.-])({_NAME})/{_NAME}")
_SPELLED_OUT = re.compile(rf"(\bnamespaces? |kubernetes\.io/metadata\.name=)({_NAME}(?:(?:, | and | or ){_NAME})*)")


def redacted(finding: Finding, namespaces: Container[str]) -> Finding:
    """The finding as the victim's namespace may see it."""
    own = finding.victim.namespace
    named = {culprit.namespace for culprit in finding.culprits}

    def is_foreign(namespace: str) -> bool:
        return namespace not in ("", own) and (namespace in namespaces or namespace in named)

    def hide(value: Any) -> Any:
        if isinstance(value, str):
            return _hide_in_text(value, is_foreign)
        if isinstance(value, list):
            return [hide(item) for item in value]
        if isinstance(value, dict):
            foreign = isinstance(value.get("namespace"), str) and value["namespace"] not in ("", own)
            return {key: hide(item) for key, item in value.items()} | (
                {"namespace": HIDDEN, "name": HIDDEN} if foreign else {}
            )
        return value

    wire = finding.to_wire()
    hidden = hide(wire)
    # A patch with a name blanked out would be wrong, and the tenant could not apply it elsewhere anyway.
    hidden["fixes"] = [
        fix for fix, whole in zip(hidden["fixes"], wire["fixes"], strict=True) if fix["patches"] == whole["patches"]
    ]
    if len(hidden["fixes"]) < len(finding.fixes):
        hidden["advice"].append("A fix that involves another namespace is hidden: ask the cluster's administrators.")
    return Finding.model_validate(hidden)


def _hide_in_text(text: str, is_foreign: Callable[[str], bool]) -> str:
    text = _QUALIFIED.sub(lambda match: HIDDEN if is_foreign(match[1]) else match[0], text)
    return _SPELLED_OUT.sub(
        lambda match: match[1] + re.sub(_NAME, lambda name: HIDDEN if is_foreign(name[0]) else name[0], match[2]), text
    )
