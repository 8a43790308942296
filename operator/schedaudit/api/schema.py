"""Convert a model's JSON Schema into the structural schema that a CustomResourceDefinition needs."""

from typing import Any

from pydantic import BaseModel

Schema = dict[str, Any]

# The API server would store a default in each object, which GitOps tools then see as drift.
_DROPPED = frozenset({"title", "default", "$defs", "examples", "writeOnly"})


def structural_schema(model: type[BaseModel]) -> Schema:
    schema = model.model_json_schema(by_alias=True)
    return _convert(schema, schema.get("$defs", {}))


def _convert(schema: Schema, definitions: dict[str, Schema]) -> Schema:
    if "$ref" in schema:
        return _convert(definitions[schema["$ref"].rpartition("/")[2]] | _without(schema, "$ref"), definitions)
    if "anyOf" in schema:
        return _convert(_merge_choices(schema["anyOf"]) | _without(schema, "anyOf"), definitions)
    result = {key: value for key, value in schema.items() if key not in _DROPPED}
    if "description" in schema:
        result["description"] = " ".join(schema["description"].split())
    if "const" in schema:
        result["enum"] = [result.pop("const")]
    if result.get("nullable"):
        result.pop("enum", None)  # The API server rejects null for an enum, even if the enum lists it.
    if "items" in schema:
        result["items"] = _convert(schema["items"], definitions)
    if "properties" in schema:
        result["properties"] = {name: _convert(field, definitions) for name, field in schema["properties"].items()}
    values = result.pop("additionalProperties", None)
    if values is True:
        result["x-kubernetes-preserve-unknown-fields"] = True
    elif values:
        result["additionalProperties"] = _convert(values, definitions)
    return result


def _merge_choices(choices: list[Schema]) -> Schema:
    present = [choice for choice in choices if choice.get("type") != "null"]
    nullable = {"nullable": True} if len(present) < len(choices) else {}
    if len(present) == 1:
        return present[0] | nullable
    if {choice.get("type") for choice in present} == {"integer", "string"}:
        return {"x-kubernetes-int-or-string": True} | nullable
    raise ValueError(f"a structural schema cannot express the union {choices}")


def _without(schema: Schema, key: str) -> Schema:
    return {name: value for name, value in schema.items() if name != key}
