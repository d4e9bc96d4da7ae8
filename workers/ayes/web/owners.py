"""Puts a query to whichever worker owns the partition."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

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
from ayes.web.queries import READ_SECONDS, Json, Query
from ayes.web.replies import Refused
from ayes.web.routes import INTERNAL, Operation
from ayes_schemas.decoding import explain

log = structlog.get_logger()


class RemoteQuery(BaseModel):
    """One worker's query to another, which answers for itself or not at all, so none can loop."""

    group: str  # A stale address may now be that of another installation, which knows none of our ids.
    partitions: list[int]
    query: Query


async def remote_query(request: web.Request) -> RemoteQuery:
    """Raises Refused."""
    try:
        return RemoteQuery.model_validate_json(await request.read())
    except ValidationError as error:
        raise Refused(400, explain(error)) from None


class Owners:
    """Every method raises Unavailable if a partition has no owner that answers."""

    def __init__(self, node: Node, sibling: Sibling | None = None) -> None:
        self._shortcuts = sibling.addresses if sibling else {}
        self._node = node
        self._settings = node.settings
        self._unreachable: set[str] = set()

    @property
    def partitions(self) -> int:
        return self._settings.partitions

    async def ask(self, query: Query, partition: int | None = None) -> Json | None:
        """Asks one partition: by default, that of the query's subject."""
        if partition is None:
            partition = partition_of(str(query.subject), self._settings.partitions)
        return (await self._ask(query, [partition]))[0]

    async def ask_all(self, query: Query) -> list[Json]:
        return [page for page in await self._ask(query, range(self._settings.partitions)) if page]

    def by_worker(self, partitions: Iterable[int]) -> dict[str | None, list[int]]:
        """The partitions under their owners' URLs, with None for this worker."""
        owners, shares = self._node.owners(), defaultdict(list)
        for partition in partitions:
            if partition not in owners:
                raise Unavailable
            shares[owners[partition]].append(partition)
        return shares

    async def answer(self, remote: RemoteQuery) -> list[Json | None]:
        """From this worker's own partitions."""
        if remote.group != self._settings.worker_group:
            raise Unavailable
        query = remote.query
        reads = (
            self._node.read(query.topic, partition, query.subject, query.answer, query.seconds)
            for partition in set(remote.partitions)
        )
        return await asyncio.gather(*reads)

    async def call(
        self, url: str, operation: Operation, body: str | None = None, seconds: float = READ_SECONDS
    ) -> Any:
        """Another worker's answer."""
        address = self._shortcuts.get(url, url).rstrip("/") + operation.path
        try:
            async with self._session.request(
                operation.method,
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

    async def _ask(self, query: Query, partitions: Iterable[int]) -> list[Json | None]:
        async def ask_worker(url: str | None, share: list[int]) -> list[Json | None]:
            remote = RemoteQuery(group=self._settings.worker_group, partitions=share, query=query)
            if url is None:
                return await self.answer(remote)
            return list(await self.call(url, INTERNAL["answers"], remote.model_dump_json(), query.seconds))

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
