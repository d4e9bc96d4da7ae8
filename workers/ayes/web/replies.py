"""Reads a request's parameters into a model, and turns answers and errors into responses."""

import logging
from collections.abc import Sequence
from http import HTTPStatus
from typing import TypeVar, get_origin

import orjson
from aiohttp import web
from aiohttp.http_exceptions import ContentEncodingError, LineTooLong
from pydantic import BaseModel, ValidationError

from ayes.web.models import Parameters, Problem, Refusal
from ayes_schemas.decoding import explain

Q = TypeVar("Q", bound=Parameters)

_ERROR_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}

_handle_error = web.RequestHandler.handle_error


class Refused(Exception):
    """Ends a request with an error, which is sent as application/problem+json."""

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
    """Reads the parameters of the path and the query into a model. The query's win. Raises Refused."""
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
    """Returns a JSON response for a model or for plain data."""
    body = orjson.dumps(answer.model_dump() if isinstance(answer, BaseModel) else answer)
    return web.Response(status=status, body=body, content_type="application/json")


def hide_malformed_requests() -> None:
    """Keeps aiohttp from quoting a request that it cannot parse, in its answer or in the log.

    Such a request may hold a token, and it reaches no route and no middleware.
    """
    logging.getLogger("aiohttp.server").setLevel(logging.CRITICAL)
    web.RequestHandler.handle_error = _answer  # type: ignore[method-assign]  # aiohttp has no hook for it


def _answer(
    self: web.RequestHandler,
    request: web.BaseRequest,
    status: int = 500,
    exc: BaseException | None = None,
    message: str | None = None,
) -> web.StreamResponse:
    if status != 400:
        return _handle_error(self, request, status, exc, message)
    if isinstance(exc, ContentEncodingError):
        refusal = Refused(
            400, "The body's Content-Encoding cannot be read. Send gzip, deflate, zstd or none."
        )
    elif isinstance(exc, LineTooLong):
        refusal = Refused(400, "The URL or a header is too long.")
    else:
        refusal = Refused(
            400, "This is not valid HTTP. Look for a line break or a control character in a header."
        )
    response = refusal.response()
    response.force_close()
    return response
