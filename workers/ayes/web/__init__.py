"""The HTTP API."""

from aiohttp import web

from ayes.runtime.node import Node


def install_routes(node: Node) -> None:
    async def ready(_: web.Request) -> web.Response:
        return web.Response(status=200 if node.ready else 503)

    node.web_app.router.add_get("/readyz", ready)
