"""Results as JSON."""

from schedaudit.api.base import Model


def to_json(result: Model) -> str:
    return result.model_dump_json(by_alias=True, indent=2) + "\n"
