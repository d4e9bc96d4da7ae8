"""Turns a pydantic model into a gate's terms, and the reading that passed back into that model."""

from collections.abc import Mapping
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from ayes.errors import AyesError
from ayes_schemas import GateDecided
from ayes_schemas.comparing import Compare
from ayes_schemas.decoding import explain

M = TypeVar("M", bound=BaseModel)
Schema = dict[str, Any]


class Verdict(GateDecided, Generic[M]):
    """A gate's verdict, with the agreed reading as the planner's own model."""

    reading: M | None = None  # None unless the gate passed


def terms_for(model: type[BaseModel], given: Mapping[str, Any]) -> dict[str, Any]:
    """Gives the terms that ask for a model's fields. Key by key, what the planner has `given` wins."""
    if given.get("keys") is not None:
        raise TypeError("give keys or a reading, not both: the reading's fields are the keys")
    whole = model.model_json_schema(by_alias=False)
    fields: dict[str, Schema] = _inlined(whole, whole.get("$defs", {})).get("properties", {})
    derived: dict[str, dict[str, Any]] = {"compare": {}, "questions": {}, "choices": {}, "schemas": {}}
    for key, schema in fields.items():
        if {"type": "null"} in schema.get("anyOf", ()):
            raise TypeError(f'{model.__name__}.{key} may be None, which is no reading: add a choice "none"')
        schema.pop("description", None)  # It may be the docstring of an enum, which asks nothing.
        if question := model.model_fields[key].description:
            derived["questions"][key] = question
        item = schema.get("items", schema)
        if choices := [item["const"]] if "const" in item else item.get("enum"):
            derived["choices"][key] = choices
        if (how := _way_of_comparing(schema)) != "exact":
            derived["compare"][key] = how
        derived["schemas"][key] = schema
    merged = {term: by_key | dict(given.get(term) or {}) for term, by_key in derived.items()}
    return {**given, **merged, "keys": list(fields)}


def with_reading(verdict: GateDecided, model: type[M]) -> Verdict[M]:
    """Adds the agreed reading to a verdict. Raises AyesError if the model refuses what was agreed."""
    reading = None
    if verdict.route == "pass":
        try:
            reading = model.model_validate_json(to_json(verdict.agreed), by_alias=False, by_name=True)
        except ValidationError as error:
            what = f"the executors of gate {verdict.gate_id!r} agreed on no valid {model.__name__}"
            raise AyesError(f"{what}: {explain(error)}") from error
    return Verdict[model](**vars(verdict), reading=reading)  # type: ignore[valid-type]


def _way_of_comparing(schema: Schema) -> Compare:
    if schema.get("type") != "array":
        return "exact" if _is_scalar(schema) else "json"
    items = schema.get("items", {})
    if schema.get("uniqueItems") and _is_scalar(items):
        return "exact"
    return "ordered" if items.get("type") == "string" else "json"


def _is_scalar(schema: Schema) -> bool:
    return "enum" in schema or schema.get("type") in ("string", "number", "integer", "boolean")


def _inlined(schema: Schema, definitions: Schema, within: tuple[str, ...] = ()) -> Schema:
    """Gives a schema that stands alone: with no references, and none of the defaults that would prompt."""
    if "$ref" in schema:
        if (name := schema["$ref"].rpartition("/")[2]) in within:
            raise TypeError(f"{name} contains itself, and so cannot be part of a reading")
        rest = {word: value for word, value in schema.items() if word != "$ref"}
        return _inlined(definitions[name] | rest, definitions, (*within, name))
    alone: Schema = {}
    for word, value in schema.items():
        if word == "properties":
            alone[word] = {name: _inlined(each, definitions, within) for name, each in value.items()}
        elif word in ("anyOf", "oneOf", "prefixItems"):
            alone[word] = [_inlined(each, definitions, within) for each in value]
        elif word in ("items", "additionalProperties", "propertyNames") and isinstance(value, dict):
            alone[word] = _inlined(value, definitions, within)
        elif word not in ("$defs", "title", "default", "discriminator"):
            alone[word] = value
    return alone
