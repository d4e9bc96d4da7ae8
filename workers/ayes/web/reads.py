"""The routes that read threads and gates."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import Any

import orjson
from aiohttp import web
from pydantic import ValidationError

from ayes.state import length_prefixed
from ayes.web.looks import Json, Look, Question
from ayes.web.models import GatesQuery, PageQuery, RowsQuery, SubjectQuery, ThreadsQuery
from ayes.web.owners import Inquiry, Owners
from ayes.web.replies import Refused, query_of, reply
from ayes_schemas import Topic
from ayes_schemas.decoding import explain


class Reads:
    def __init__(self, owners: Owners) -> None:
        self._owners = owners

    async def threads(self, request: web.Request) -> web.Response:
        return await self._list("threads", "thread_id", query_of(request, ThreadsQuery))

    async def gates(self, request: web.Request) -> web.Response:
        return await self._list("gates", "gate_id", query_of(request, GatesQuery))

    async def thread(self, request: web.Request) -> web.Response:
        return reply(await self._find(Question(look="score", subject=query_of(request, SubjectQuery).id)))

    async def gate(self, request: web.Request) -> web.Response:
        return reply(await self._find(Question(look="gate", subject=query_of(request, SubjectQuery).id)))

    async def citations(self, request: web.Request) -> web.Response:
        return await self._rows("citations", query_of(request, RowsQuery))

    async def voices(self, request: web.Request) -> web.Response:
        return await self._rows("voices", query_of(request, RowsQuery))

    async def answers(self, request: web.Request) -> web.Response:
        try:
            inquiry = Inquiry.model_validate_json(await request.read())
        except ValidationError as error:
            raise Refused(400, explain(error)) from None
        return reply(await self._owners.answer(inquiry))

    async def _find(self, question: Question) -> Json:
        if (answer := await self._owners.ask(question)) is None:
            kind = "gate" if question.topic is Topic.ECHOES else "thread"
            raise Refused(404, f"No {kind} has the id {question.subject}.")
        return answer

    async def _rows(self, look: Look, query: RowsQuery) -> web.Response:
        page = await self._find(_paged(look, query, subject=query.id))
        return _reply_page(page["items"], page["next"])

    async def _list(self, look: Look, id_field: str, query: ThreadsQuery | GatesQuery) -> web.Response:
        pages = await self._owners.ask_all(_paged(look, query, status=query.status))
        return _reply_page(*merge_pages(pages, id_field, query.limit))


def merge_pages(pages: list[Json], id_field: str, limit: int) -> tuple[list[Json], str | None]:
    """One page from each partition's, and the id to go on after."""
    items = [item for page in pages for item in page["items"]]
    items.sort(key=lambda item: length_prefixed(item[id_field]))
    # Past the id at which any partition stopped, that partition may hold more.
    stop = min((page["next"] for page in pages if page["next"]), key=length_prefixed, default=None)
    if stop:
        items = [item for item in items if length_prefixed(item[id_field]) <= length_prefixed(stop)]
    return items[:limit], items[limit - 1][id_field] if len(items) > limit else stop


def _paged(look: Look, query: PageQuery, **fields: Any) -> Question:
    try:
        position = orjson.loads(urlsafe_b64decode(query.cursor + "==")) if query.cursor else None
        fields["after_rank" if look == "citations" else "after"] = position
        return Question(look=look, limit=query.limit, **fields)
    except ValueError:
        raise Refused(400, "cursor: must be the `next` of a page of this list") from None


def _reply_page(items: list[Json], position: object) -> web.Response:
    cursor = position and urlsafe_b64encode(orjson.dumps(position)).decode().rstrip("=")
    return reply({"items": items, "next": cursor})
