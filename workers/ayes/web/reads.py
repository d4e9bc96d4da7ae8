"""The routes that read threads and gates. Each turns its parameters into a query, and asks the owner."""

from typing import Any, TypeVar

from aiohttp import web

from ayes.core.gate.stats import GateStats
from ayes.core.text.sources.search import sources_in_cite
from ayes.core.threads.vote.rule import Rule, rule_in_words
from ayes.web import models, queries
from ayes.web.owners import Owners
from ayes.web.paging import MergedPage, from_cursor, merged_page, to_cursor
from ayes.web.replies import Refused, parameters_of, reply
from ayes_schemas import Topic

Answer = TypeVar("Answer")


class Reads:
    """Handles the routes that read. ayes.web.routes says what each one answers."""

    def __init__(self, owners: Owners) -> None:
        self._owners = owners

    async def threads(self, request: web.Request) -> web.Response:
        return reply(await self._list(queries.ThreadsQuery, parameters_of(request, models.ThreadsParameters)))

    async def citing(self, request: web.Request) -> web.Response:
        parameters = parameters_of(request, models.CitingParameters)
        sources = {source for source, _ in sources_in_cite(parameters.source)}
        if len(sources) != 1:
            raise Refused(
                400, "source: must name one source, by a URL or an identifier such as doi:10.1000/182"
            )
        parameters.source = sources.pop()
        return reply({"source": parameters.source, **await self._list(queries.CitingQuery, parameters)})

    async def thread(self, request: web.Request) -> web.Response:
        return reply(await self._find(queries.ScoreQuery(subject=_id_in(request))))

    async def citations(self, request: web.Request) -> web.Response:
        return await self._rows(queries.CitationsQuery, parameters_of(request, models.CitationsParameters))

    async def voices(self, request: web.Request) -> web.Response:
        return await self._rows(queries.VoicesQuery, parameters_of(request, models.VoicesParameters))

    async def uncounted(self, request: web.Request) -> web.Response:
        return await self._rows(queries.UncountedQuery, parameters_of(request, models.AuthorsParameters))

    async def groups(self, request: web.Request) -> web.Response:
        return await self._rows(queries.GroupsQuery, parameters_of(request, models.RowsParameters))

    async def blockers(self, request: web.Request) -> web.Response:
        return await self._rows(queries.BlockersQuery, parameters_of(request, models.RowsParameters))

    async def decisions(self, request: web.Request) -> web.Response:
        page = await self._page(queries.DecisionsQuery, parameters_of(request, models.RowsParameters))
        for decision in page["items"]:
            decision["rule_in_words"] = rule_in_words(Rule(**decision["rule"]))
        return reply(page)

    async def history(self, request: web.Request) -> web.Response:
        return reply(await self._find(queries.HistoryQuery(subject=_id_in(request))))

    async def vote(self, request: web.Request) -> web.Response:
        thread_id = _id_in(request)
        if view := await self._owners.ask(queries.VoteQuery(subject=thread_id)):
            return reply(view)
        score = await self._find(queries.ScoreQuery(subject=thread_id))
        if score["status"] == "deleted":
            raise Refused(404, f"Thread {thread_id} is deleted, and so has no vote.")
        raise Refused(404, f"Thread {thread_id} has no rule, and so no vote. Set one with thread.updated.")

    async def gates(self, request: web.Request) -> web.Response:
        return reply(await self._list(queries.GatesQuery, parameters_of(request, models.GatesParameters)))

    async def gate(self, request: web.Request) -> web.Response:
        return reply(await self._find(queries.GateQuery(subject=_id_in(request))))

    async def gate_report(self, request: web.Request) -> web.Response:
        since, total = parameters_of(request, models.GateReportParameters).since, GateStats()
        for part in await self._owners.ask_all(queries.GateStatsQuery(since=since)):
            total.add(GateStats.model_validate(part))
        return reply(total.report())

    async def _find(self, query: queries.Query[Answer]) -> Answer:
        """Asks about one thread or gate, and refuses with 404 if it is unknown."""
        if (answer := await self._owners.ask(query)) is None:
            kind = "gate" if query.topic is Topic.ECHOES else "thread"
            raise Refused(404, f"No {kind} has the id {query.subject}.")
        return answer

    async def _rows(
        self, kind: type[queries.RowsQuery[Any, Any]], parameters: models.RowsParameters
    ) -> web.Response:
        return reply(await self._page(kind, parameters))

    async def _page(
        self, kind: type[queries.RowsQuery[Any, Any]], parameters: models.RowsParameters
    ) -> queries.Json:
        """Returns a page of one thread's rows."""
        query = kind.model_validate(dict(parameters, subject=parameters.id))
        page = await self._find(from_cursor(query, parameters.cursor))
        return {"items": page["items"], "next": to_cursor(query, page["next"])}

    async def _list(self, kind: type[queries.ListQuery], parameters: models.PageParameters) -> MergedPage:
        """Returns a page of a list that spans all partitions."""
        query = from_cursor(kind.model_validate(dict(parameters)), parameters.cursor)
        page = await merged_page(query, self._owners.ask_all, self._owners.partitions)
        page["next"] = to_cursor(query, page["next"])
        return page


def _id_in(request: web.Request) -> str:
    return parameters_of(request, models.SubjectParameters).id
