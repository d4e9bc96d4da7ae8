"""Sends a query to whichever worker owns its partition, and answers the queries that other workers send."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any, TypeVar

import aiohttp
import orjson
import structlog
from aiohttp import web
from pydantic import BaseModel, ValidationError

from ayes.kafka.partitioning import partition_of
from ayes.runtime.errors import Unavailable
from ayes.runtime.node import Node
from ayes.runtime.sibling import Sibling
from ayes.web.access import token_of
from ayes.web.queries import READ_SECONDS, AnyQuery, Query
from ayes.web.replies import Refused, reply
from ayes_schemas.decoding import explain

Answer = TypeVar("Answer")
log = structlog.get_logger()

# The routes by which workers, and the processes of one worker, call each other.
ANSWERS_PATH = "/internal/answers"
FIGURES_PATH = "/internal/figures"
VITALS_PATH = "/internal/vitals"
SAMPLES_PATH = "/internal/samples"


class RemoteQuery(BaseModel):
    """A query that one worker sends to another. The receiver never passes it on, so it cannot loop."""

    group: str  # A stale address may now be that of another installation, which knows none of our ids.
    partitions: list[int]
    query: AnyQuery


async def _remote_query(request: web.Request) -> RemoteQuery:
    """Parses the body of another worker's request. Raises Refused."""
    try:
        return RemoteQuery.model_validate_json(await request.read())
    except ValidationError as error:
        raise Refused(400, explain(error)) from None


class Owners:
    """Asks the owners of partitions.

    Every method raises Unavailable if a partition has no owner that answers.
    """

    def __init__(self, node: Node, sibling: Sibling | None = None) -> None:
        self._local_addresses = sibling.addresses if sibling else {}
        self._node = node
        self._settings = node.settings
        self._unreachable: set[str] = set()

    @property
    def partitions(self) -> int:
        return self._settings.partitions

    async def ask(self, query: Query[Answer], partition: int | None = None) -> Answer | None:
        """Asks one partition, which by default is that of the query's thread or gate."""
        if partition is None:
            partition = partition_of(str(query.subject), self._settings.partitions)
        return (await self._ask(query, [partition]))[0]

    async def ask_all(self, query: Query[Answer]) -> list[Answer]:
        """Asks every partition, and returns their answers."""
        return [page for page in await self._ask(query, range(self._settings.partitions)) if page]

    def by_worker(self, partitions: Iterable[int]) -> dict[str | None, list[int]]:
        """Groups partitions by the URL of their owner, with None for this worker."""
        owners, shares = self._node.owners(), defaultdict(list)
        for partition in partitions:
            if partition not in owners:
                raise Unavailable
            shares[owners[partition]].append(partition)
        return shares

    async def answer(self, remote: RemoteQuery) -> list[Any]:
        """Answers a query from this worker's own partitions."""
        if remote.group != self._settings.worker_group:
            raise Unavailable
        query = remote.query
        reads = (
            self._node.read(query.topic, partition, query.subject, query.answer, query.seconds)
            for partition in set(remote.partitions)
        )
        return await asyncio.gather(*reads)

    async def call(self, url: str, path: str, body: str | None = None, seconds: float = READ_SECONDS) -> Any:
        """Calls an internal route of another worker, with a POST if there is a body, and returns its JSON."""
        address = self._local_addresses.get(url, url).rstrip("/") + path
        try:
            async with self._session.request(
                "GET" if body is None else "POST",
                address,
                data=body,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(seconds + 2),
            ) as response:
                if response.status == 503:
                    raise Unavailable(orjson.loads(await response.read()).get("detail", ""))
                response.raise_for_status()
                answer = orjson.loads(await response.read())
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            if url not in self._unreachable:
                # The error's repr would show the token among the request's headers.
                reason = str(error) or type(error).__name__
                log.warning("Cannot read from a worker. Check its URL and token.", url=url, error=reason)
                self._unreachable.add(url)
            raise Unavailable(f"The worker at {url} did not answer.") from None
        self._unreachable.discard(url)
        return answer

    async def _ask(self, query: Query[Answer], partitions: Iterable[int]) -> list[Answer | None]:
        async def ask_worker(url: str | None, share: list[int]) -> list[Answer | None]:
            remote = RemoteQuery.model_validate(
                {"group": self._settings.worker_group, "partitions": share, "query": query}
            )
            if url is None:
                return await self.answer(remote)
            return list(await self.call(url, ANSWERS_PATH, remote.model_dump_json(), query.seconds))

        shares = await asyncio.gather(*(ask_worker(*share) for share in self.by_worker(partitions).items()))
        return [answer for share in shares for answer in share]

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        token = token_of(self._settings, "worker") or token_of(self._settings, "read")
        return aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {token}"} if token else None,
            # The limit is for each worker, so that a frozen one cannot use up the connections to the rest.
            connector=aiohttp.TCPConnector(limit=0, limit_per_host=64),
        )


class PeerRoutes:
    """Handles the routes on which workers query each other.

    The processes of a worker share one port, so any of them may accept a request. The relayed routes pass it
    on to the process that it names.
    """

    def __init__(self, owners: Owners, sibling: Sibling | None) -> None:
        self._owners = owners
        self._urls = {str(number): url for number, url in enumerate(sibling.addresses if sibling else ())}

    async def answers(self, request: web.Request) -> web.Response:
        return reply(await self._owners.answer(await _remote_query(request)))

    async def relayed_answers(self, request: web.Request) -> web.Response:
        url, remote = self._url(request), await _remote_query(request)
        body = remote.model_dump_json()
        return reply(await self._owners.call(url, ANSWERS_PATH, body, remote.query.seconds))

    async def relayed_figures(self, request: web.Request) -> web.Response:
        return reply(await self._owners.call(self._url(request), FIGURES_PATH))

    def _url(self, request: web.Request) -> str:
        if (url := self._urls.get(request.match_info["number"])) is None:
            raise Unavailable  # It has restarted with fewer processes, and the group has yet to hear.
        return url
