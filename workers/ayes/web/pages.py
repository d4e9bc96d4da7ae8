"""The routes whose answers never change: the dashboard's files and the OpenAPI document."""

from functools import cache
from importlib.resources import files
from pathlib import PurePath

from aiohttp import web

from ayes.web.openapi import document
from ayes.web.replies import reply

_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_document = cache(document)


class Pages:
    def __init__(self) -> None:
        folder = files("ayes.web") / "dashboard"
        self._files = {
            file.name: file.read_bytes()
            for file in folder.iterdir()
            if PurePath(file.name).suffix in _MEDIA_TYPES
        }

    async def dashboard(self, _: web.Request) -> web.Response:
        return self._file("index.html")

    async def asset(self, request: web.Request) -> web.Response:
        return self._file(request.match_info["name"])

    async def openapi(self, _: web.Request) -> web.Response:
        return reply(_document())

    def _file(self, name: str) -> web.Response:
        if name not in self._files:
            raise web.HTTPNotFound
        media_type = _MEDIA_TYPES[PurePath(name).suffix]
        return web.Response(body=self._files[name], content_type=media_type, charset="utf-8")
