"""Answers a request that aiohttp cannot parse, which reaches no route and no middleware."""

import logging

from aiohttp import web
from aiohttp.http_exceptions import ContentEncodingError, LineTooLong

from ayes.web.replies import Refused

_handle_error = web.RequestHandler.handle_error


def hide_malformed_requests() -> None:
    """Keeps aiohttp from quoting such a request, which may hold a token, in its answer or in the log."""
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
        refusal = Refused(400, "The body's Content-Encoding cannot be read. Send gzip, deflate, zstd or none.")
    elif isinstance(exc, LineTooLong):
        refusal = Refused(400, "The URL or a header is too long.")
    else:
        refusal = Refused(
            400, "This is not valid HTTP. Look for a line break or a control character in a header."
        )
    response = refusal.response()
    response.force_close()
    return response
