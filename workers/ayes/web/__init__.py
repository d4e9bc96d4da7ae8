"""Serves the HTTP API and the dashboard.

routes.py lists every route and its handler. A read becomes a query of queries.py, which owners.py sends to
the worker that owns the partition. stream/ has the routes that answer with server-sent events.
"""

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from ayes.runtime import metrics
from ayes.runtime.errors import Unavailable
from ayes.runtime.node import Node
from ayes.runtime.sibling import Sibling
from ayes.web.access import Access
from ayes.web.openapi import document
from ayes.web.replies import Refused, hide_malformed_requests
from ayes.web.routes import OPERATIONS, Handlers

log = structlog.get_logger()

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def install_routes(node: Node, sibling: Sibling | None = None) -> None:
    """Adds every route to a worker's web app.

    Raises SetupError if the settings would leave it open by mistake.
    """
    hide_malformed_requests()
    app, handlers = node.web_app, Handlers(node, sibling, document)
    app.middlewares.append(_guard(handlers.access))
    app.on_response_prepare.extend((_add_headers, handlers.access.cors.add_headers))
    for name, operation in OPERATIONS.items():
        handler = operation.handler(handlers)
        path = operation.path.replace("{id}", "{id:[^/]+}")  # aiohttp's own pattern leaves out braces
        if operation.method == "GET":
            app.router.add_get(path, handler, name=name, allow_head=not isinstance(operation.answer, tuple))
        else:
            app.router.add_route(operation.method, path, handler, name=name)


def _guard(access: Access) -> Middleware:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        """Checks access, runs the handler, and answers every failure as application/problem+json."""
        name = request.match_info.route.name or "unknown"
        try:
            if operation := OPERATIONS.get(name):
                await access.check(request, operation.needs, operation.also)
            preflight = access.cors.preflight(request)
            response = await handler(request) if preflight is None else preflight
        except Refused as refusal:
            response = refusal.response()
        except Unavailable as error:
            response = Refused(503, str(error) or "Partitions are moving or recovering.").response()
        except web.HTTPError as error:
            response = Refused(error.status, "/openapi.json lists the routes and their methods.").response()
            if "Allow" in error.headers:
                response.headers["Allow"] = error.headers["Allow"]
        except Exception:
            log.exception("A request failed", route=name)
            response = Refused(500, "The worker's log has the cause.").response()
        metrics.HTTP_REQUESTS.labels(name, response.status).inc()
        return response

    return guard


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
