"""Generates the OpenAPI document from the table of routes and the pydantic models."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from ayes.web.models import Parameters, Problem
from ayes.web.routes import PUBLIC, Operation
from ayes_schemas import (
    GateOpened,
    limits,
)
from ayes_schemas.decoding import COMMENT_TYPES, ECHO_TYPES, INTERNAL_EVENTS

Json = dict[str, Any]

_REFERENCE = "#/components/schemas/{model}"
_INPUTS = [model for model in (*COMMENT_TYPES.values(), *ECHO_TYPES.values()) if model not in INTERNAL_EVENTS]
# An executor has a token of its own, or else uses the read and publish tokens.
_OTHER_TOKENS = {"publish": ["executor"], "requests": ["read"]}
_ERRORS = {
    400: "The query or the body's encoding is wrong.",
    401: "A token is needed, and none or an unknown one was sent.",
    403: "The token is not for this, the signature is wrong, or the page or host name is foreign.",
    404: "No event has named this id, or this webhook is off.",
    413: f"The body is over {limits.REQUEST_BYTES:,} bytes.",
    422: "Some events are bad, and none was sent.",
    502: "Kafka refused the events.",
    503: "Not now: partitions are moving, or Kafka or a worker is away.",
}


def document() -> Json:
    models: list[type[BaseModel]] = [*_INPUTS, Problem]
    paths: defaultdict[str, Json] = defaultdict(dict)
    for name, each in PUBLIC.items():
        paths[each.path][each.method.lower()] = _operation(name, each)
        if not isinstance(each.answer, str):
            models += each.answer if isinstance(each.answer, tuple) else [each.answer]
    _, schemas = models_json_schema([(model, "validation") for model in models], ref_template=_REFERENCE)
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Ayes",
            "version": version("ayes"),
            "description": "Any worker answers any request. A token is needed only if the worker has one.",
        },
        "paths": dict(paths),
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {
                f"{right}_token": {"type": "http", "scheme": "bearer"}
                for right in ("read", "publish", "executor")
            },
        },
    }


def _operation(name: str, operation: Operation) -> Json:
    errors = {*operation.errors}
    described: Json = {"operationId": name, "summary": operation.summary}
    if operation.query:
        described["parameters"] = list(_parameters(operation.query))
        errors |= {400, 404} if "id" in operation.query.model_fields and name != "requests" else {400}
    if operation.needs:
        rights = [operation.needs, *_OTHER_TOKENS.get(name, ())]
        described["security"] = [*({f"{right}_token": []} for right in rights), {}]
        errors |= {401, 403}
    if operation.needs == "publish":
        described["requestBody"] = _events() if name == "publish" else _body(GateOpened)
    if operation.signature:
        signature = {"description": "sha256= and the body's HMAC, in hex.", "schema": {"type": "string"}}
        described["parameters"] = [
            {"name": operation.signature, "in": "header", "required": True} | signature
        ]
        described["requestBody"] = _body("application/json")
    success = {"description": "Done.", "content": _content(operation.answer)}
    responses = {str(operation.success): success} | {str(code): _error(code) for code in sorted(errors)}
    return described | {"responses": responses}


def _parameters(query: type[Parameters]) -> Iterator[Json]:
    for name, schema in query.model_json_schema()["properties"].items():
        if name == "id":
            encoding = "Percent-encoded, with / as %2F."
            yield {"name": name, "in": "path", "required": True, "description": encoding, "schema": schema}
        yield {"name": name, "in": "query", "description": schema.pop("description"), "schema": schema}


def _events() -> Json:
    event = _any_of(_INPUTS)
    return {
        "required": True,
        "content": {
            "application/json": {"schema": {"anyOf": [event, {"type": "array", "items": event}]}},
            "application/jsonl": {"schema": {"type": "string"}, "x-itemSchema": event},
        },
    }


def _body(kind: type[BaseModel] | str) -> Json:
    return {"required": True, "content": _content(kind)}


def _content(answer: type[BaseModel] | tuple[type[BaseModel], ...] | str) -> Json:
    if isinstance(answer, tuple):
        return {"text/event-stream": {"schema": {"type": "string"}, "x-itemSchema": _any_of(answer)}}
    if not isinstance(answer, str):
        return {"application/json": {"schema": _reference(answer)}}
    return {answer: {"schema": {"type": "object" if answer == "application/json" else "string"}}}


def _error(code: int) -> Json:
    content = {"application/problem+json": {"schema": _reference(Problem)}}
    headers = {"headers": {"Retry-After": {"schema": {"type": "integer"}}}} if code == 503 else {}
    return {"description": _ERRORS[code], "content": content, **headers}


def _any_of(models: Iterable[type[BaseModel]]) -> Json:
    return {"anyOf": [_reference(model) for model in models]}


def _reference(model: type[BaseModel]) -> Json:
    return {"$ref": _REFERENCE.format(model=model.__name__)}
