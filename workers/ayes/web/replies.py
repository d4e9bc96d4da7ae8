"""From a request's query to a model, and from an answer or an error to a response."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import TypeVar, get_origin

import orjson
from aiohttp import web
from pydantic import BaseModel, ValidationError

from ayes.web.models import Parameters, Problem, Refusal
from ayes_schemas.decoding import explain

Q = TypeVar("Q", bound=Parameters)

_ERROR_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Refused(Exception):
    """Ends a request with an error."""

    def __init__(self, status: int, detail: str, errors: Sequence[Refusal] = ()) -> None:
        super().__init__(detail)
        self.problem = Problem(
            title=HTTPStatus(status).phrase, status=status, detail=detail, errors=[*errors]
        )

    def response(self) -> web.Response:
        return web.Response(
            status=self.problem.status,
            text=self.problem.model_dump_json(exclude_defaults=True),
            content_type="application/problem+json",
            headers=_ERROR_HEADERS.get(self.problem.status),
        )


def parameters_of(request: web.Request, model: type[Q]) -> Q:
    """The path's parameters and then the query's. Raises Refused."""
    lists = {name for name, field in model.model_fields.items() if get_origin(field.annotation) is list}
    fields: dict[str, object] = dict(request.match_info)
    for name in set(request.query):
        values = request.query.getall(name)
        fields[name] = values if name in lists or len(values) > 1 else values[0]
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise Refused(400, explain(error)) from None


def reply(answer: object, status: int = 200) -> web.Response:
    body = orjson.dumps(answer.model_dump() if isinstance(answer, BaseModel) else answer)
    return web.Response(status=status, body=body, content_type="application/json")
