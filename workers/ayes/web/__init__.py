"""The HTTP API and the dashboard."""

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from ayes.runtime import metrics
from ayes.runtime.errors import Unavailable
from ayes.runtime.node import Node
from ayes.runtime.sibling import Sibling
from ayes.web.access import Access
from ayes.web.dead_letters import DeadLetters
from ayes.web.malformed import hide_malformed_requests
from ayes.web.owners import Owners
from ayes.web.pages import Pages
from ayes.web.probes import Probes
from ayes.web.publishing import Publishing
from ayes.web.reads import Reads
from ayes.web.relay import Relay
from ayes.web.replies import Refused
from ayes.web.reports import Reports
from ayes.web.routes import OPERATIONS
from ayes.web.stream.route import Streaming
from ayes.web.stream.verdicts import Verdicts
from ayes.web.webhooks import Webhooks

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
    """Raises SetupError if the settings would leave the worker open by mistake."""
    hide_malformed_requests()
    app, owners, access = node.web_app, Owners(node, sibling), Access(node.settings)
    app.middlewares.append(_guard(access))
    app.on_response_prepare.extend((_add_headers, access.cors.add_headers))
    publishing = Publishing(node.settings, access)
    parts = (
        Reads(owners),
        Reports(owners),
        publishing,
        Webhooks(node.settings, publishing),
        Streaming(node, owners, access),
        Verdicts(node.settings, publishing),
        access.tickets,
        Probes(node, owners, sibling),
        Relay(owners, sibling),
        DeadLetters(node.settings),
        Pages(),
    )
    for name, operation in OPERATIONS.items():
        # An operation's handler is the method of its name.
        (handler,) = (getattr(part, name) for part in parts if hasattr(part, name))
        path = operation.path.replace("{id}", "{id:[^/]+}")  # aiohttp's own pattern leaves out braces
        if operation.method == "GET":
            app.router.add_get(path, handler, name=name, allow_head=not isinstance(operation.answer, tuple))
        else:
            app.router.add_route(operation.method, path, handler, name=name)


def _guard(access: Access) -> Middleware:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        """Checks access, and answers every failure as a problem."""
        name = request.match_info.route.name or "unknown"
        try:
            if name in OPERATIONS:
                await access.check(request, OPERATIONS[name])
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
