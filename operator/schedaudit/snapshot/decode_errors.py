"""Says which field of which object is wrong, and why."""

import json
import re
from typing import Any

from schedaudit.cluster import quantity
from schedaudit.cluster.meta import Ref


class DecodeError(ValueError):
    def __init__(self, subject: Ref, field: str, problem: str) -> None:
        super().__init__(subject, field, problem)
        self.subject = subject
        self.field = field
        self.problem = problem

    def __str__(self) -> str:
        return ": ".join(part for part in (str(self.subject), self.field, self.problem) if part)


def explain_invalid(kind: str, document: Any, namespace: str, message: str) -> DecodeError:
    """Reword msgspec's `message` about `document`."""
    metadata = document.get("metadata") if isinstance(document, dict) else None
    metadata = metadata if isinstance(metadata, dict) else {}
    subject = Ref(kind, namespace and str(metadata.get("namespace", namespace)), str(metadata.get("name", "(unnamed)")))
    problem, _, path = message.partition(" - at `$")
    about_quantity = "[KMGTPE]" in problem or "int | float | str" in problem
    field, value = _follow(document, path.rstrip("`"), about_quantity)
    shown = json.dumps(value, ensure_ascii=False, default=str)[:80]
    if about_quantity:
        problem = f"{shown} is not a quantity; write it like 500m, 2, 128Mi or 1G"
    elif "%$" in problem:
        problem = f"{shown} is neither a whole number nor a percentage"
    elif problem.startswith("Expected `str") and isinstance(value, bool | int | float):
        problem = f"{shown} is not a string; put it in quotes"
    elif problem.startswith("Invalid enum value"):
        problem = f"{shown} is not a valid value"
    elif problem.startswith("Expected"):
        problem = f"{problem.partition(', got')[0].replace('`', '').replace(' | null', '').lower()}, got {shown}"
    else:
        problem = problem.replace("Object missing required field", "lacks the required field").replace("`", "")
    return DecodeError(subject, field, problem)


def _follow(value: Any, path: str, about_quantity: bool) -> tuple[str, Any]:
    """The field and its value. msgspec writes a map's key as `[...]`, so the bad entry is looked for."""

    def is_bad(item: Any) -> bool:
        if about_quantity:
            return isinstance(item, bool) or not re.match(quantity.PATTERN, str(item))
        return not isinstance(item, str)

    field = ""
    for name, index in re.findall(r"\.([^.\[]+)|\[(\d+|\.\.\.)\]", path):
        if index == "...":
            name = next((key for key, item in value.items() if is_bad(item)), "")
        field += f".{name}" if name else f"[{index}]"
        value = value.get(name) if isinstance(value, dict) else value[int(index)]
    return field.lstrip("."), value
