"""Lets the pages of named origins use /v1/ from a browser."""

from contextlib import suppress

from aiohttp import web
from yarl import URL

from ayes.errors import SetupError
from ayes.settings import Settings

_PREFLIGHT_SECONDS = 600


class Cors:
    def __init__(self, settings: Settings) -> None:
        """Raises SetupError."""
        self._origins = {_origin(text) for text in (settings.cors_origins or "").replace(",", " ").split()}

    def allows(self, request: web.Request) -> bool:
        return request.headers.get("Origin") in self._origins and request.path.startswith("/v1/")

    def preflight(self, request: web.Request) -> web.Response | None:
        """The answer, if this is an allowed page's preflight. A browser sends it with no token."""
        if request.method != "OPTIONS" or not self.allows(request):
            return None
        headers = {
            "Access-Control-Allow-Methods": "GET, POST",
            # The star covers a CloudEvent's headers, but never Authorization.
            "Access-Control-Allow-Headers": "Authorization, *",
            "Access-Control-Max-Age": str(_PREFLIGHT_SECONDS),
        }
        return web.Response(status=204, headers=headers)

    async def add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        if self._origins:
            response.headers.add("Vary", "Origin")
        if self.allows(request):
            response.headers["Access-Control-Allow-Origin"] = request.headers["Origin"]
            response.headers["Access-Control-Expose-Headers"] = "Retry-After"


def _origin(text: str) -> str:
    """As a browser spells it: in lower case and ASCII, with no default port."""
    with suppress(ValueError):
        url = URL(text)
        if url.scheme in ("http", "https") and url.path == "/" and "*" not in text:
            return str(url.origin())
    raise SetupError(f"AYES_CORS_ORIGINS: {text!r} is not an origin such as https://forum.example.")
