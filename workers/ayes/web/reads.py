"""The routes that read threads and gates."""

from typing import Any

from aiohttp import web

from ayes.core.text.sources.search import sources_in_cite
from ayes.web.models import (
    CitationsParameters,
    CitingParameters,
    GatesParameters,
    PageParameters,
    RowsParameters,
    SubjectParameters,
    ThreadsParameters,
    VoicesParameters,
)
from ayes.web.owners import Owners, remote_query
from ayes.web.paging import from_cursor, merged_page, to_cursor
from ayes.web.queries import Json, Kind, Query
from ayes.web.replies import Refused, parameters_of, reply
from ayes_schemas import Topic


class Reads:
    def __init__(self, owners: Owners) -> None:
        self._owners = owners

    async def threads(self, request: web.Request) -> web.Response:
        return reply(await self._list(_query_of("threads", parameters_of(request, ThreadsParameters))))

    async def citing(self, request: web.Request) -> web.Response:
        parameters = parameters_of(request, CitingParameters)
        sources = {source for source, _ in sources_in_cite(parameters.source)}
        if len(sources) != 1:
            raise Refused(
                400, "source: must name one source, by a URL or an identifier such as doi:10.1000/182"
            )
        source = sources.pop()
        return reply({"source": source} | await self._list(_query_of("citing", parameters, source=source)))

    async def gates(self, request: web.Request) -> web.Response:
        return reply(await self._list(_query_of("gates", parameters_of(request, GatesParameters))))

    async def thread(self, request: web.Request) -> web.Response:
        return reply(
            await self._find(Query(kind="score", subject=parameters_of(request, SubjectParameters).id))
        )

    async def gate(self, request: web.Request) -> web.Response:
        view = await self._find(Query(kind="gate", subject=parameters_of(request, SubjectParameters).id))
        return reply(view)

    async def citations(self, request: web.Request) -> web.Response:
        return await self._rows("citations", parameters_of(request, CitationsParameters))

    async def voices(self, request: web.Request) -> web.Response:
        return await self._rows("voices", parameters_of(request, VoicesParameters))

    async def uncounted(self, request: web.Request) -> web.Response:
        return await self._rows("uncounted", parameters_of(request, RowsParameters))

    async def groups(self, request: web.Request) -> web.Response:
        return await self._rows("groups", parameters_of(request, RowsParameters))

    async def blockers(self, request: web.Request) -> web.Response:
        return await self._rows("blockers", parameters_of(request, RowsParameters))

    async def history(self, request: web.Request) -> web.Response:
        return reply(
            await self._find(Query(kind="history", subject=parameters_of(request, SubjectParameters).id))
        )

    async def vote(self, request: web.Request) -> web.Response:
        thread_id = parameters_of(request, SubjectParameters).id
        if view := await self._owners.ask(Query(kind="vote", subject=thread_id)):
            return reply(view)
        score = await self._find(Query(kind="score", subject=thread_id))
        if score["status"] == "deleted":
            raise Refused(404, f"Thread {thread_id} is deleted, and so has no vote.")
        raise Refused(404, f"Thread {thread_id} has no rule, and so no vote. Set one with thread.updated.")

    async def answers(self, request: web.Request) -> web.Response:
        return reply(await self._owners.answer(await remote_query(request)))

    async def _find(self, query: Query) -> Json:
        if (answer := await self._owners.ask(query)) is None:
            kind = "gate" if query.topic is Topic.ECHOES else "thread"
            raise Refused(404, f"No {kind} has the id {query.subject}.")
        return answer

    async def _rows(self, kind: Kind, parameters: RowsParameters) -> web.Response:
        query = _query_of(kind, parameters, subject=parameters.id)
        page = await self._find(query)
        return reply({"items": page["items"], "next": to_cursor(query, page["next"])})

    async def _list(self, query: Query) -> Json:
        page = await merged_page(query, self._owners.ask_all, self._owners.partitions)
        return page | {"next": to_cursor(query, page["next"])}


def _query_of(kind: Kind, parameters: PageParameters, **fields: Any) -> Query:
    return from_cursor(Query.model_validate(dict(parameters) | fields | {"kind": kind}), parameters.cursor)
