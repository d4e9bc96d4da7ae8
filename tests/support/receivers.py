"""A local stand-in for a webhook's receiver."""

import base64
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import TestServer
from standardwebhooks import Webhook

SECRET = "whsec_" + base64.b64encode(b"a key of twenty-four bytes or more").decode()


@asynccontextmanager
async def serving(mock):
    """Gives the mock, with its `url`."""
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", mock.handle)
    async with TestServer(app) as server:
        mock.url = str(server.make_url("")).rstrip("/")
        yield mock


class Hook:
    """`answer` gives the response to an event. All are checked by the specification's own library."""

    def __init__(self, answer=lambda event: web.Response()):
        self.answer = answer
        self.requests, self.tried, self.accepted = [], [], []

    async def handle(self, request):
        body, headers = await request.read(), dict(request.headers)
        self.requests.append((request.path, body, headers))
        event = Webhook(SECRET).verify(body, headers) | {"webhook-id": headers["webhook-id"]}
        self.tried.append(event)
        response = self.answer(event)
        if response.status // 100 == 2:
            self.accepted.append(event)
        return response
