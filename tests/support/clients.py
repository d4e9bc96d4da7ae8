"""What the client's tests share: a world that is the same on Kafka and in memory."""

import asyncio
import secrets
from contextlib import aclosing

import pytest

from ayes.client import Client
from ayes.client.kafka.interface import Batch, Selection
from ayes.client.testing import MemoryClient
from ayes.kafka.records import Outgoing
from tests.support.cluster import WAIT_SECONDS

over_http_too = pytest.mark.parametrize("place", ["memory", "kafka", "http"], indirect=True)


def comment(thread, number, **fields):
    ids = {"thread_id": thread, "comment_id": f"c{number}", "author_id": f"a{number}"}
    return {**ids, "created_at": 1_800_000_000 + number, "stance": "support", **fields}


async def soon(awaitable):
    return await asyncio.wait_for(awaitable, WAIT_SECONDS)


async def score_with(client, thread, comments):
    """The thread's first score that counts this many comments."""
    async with asyncio.timeout(WAIT_SECONDS), aclosing(client.scores(thread)) as scores:
        return await anext(score async for score in scores if score.comments >= comments)


async def repeat_the_plan(request):
    return {"k": request.plan}


async def stop(task):
    task.cancel()
    await asyncio.wait([task])


class World:
    """Clients of one Ayes: over HTTP at `url`, on Kafka at `connection`, or else in memory."""

    def __init__(self, connection=None, url=None):
        self.connection, self.url = connection, url
        self.subscriber = Client(connection) if connection else MemoryClient()
        self.client = Client(url) if url else self.subscriber
        self._clients, self._tasks = [self.subscriber, self.client], []
        self._suffix = secrets.token_hex(4)

    def name(self, stem):
        """An id that no other test uses."""
        return f"{stem}-{self._suffix}"

    def another_client(self, **options):
        """As another process would have."""
        if self.connection:
            self._clients.append(Client(self.url or self.connection, **options))
        return self._clients[-1]

    def spawn(self, coroutine):
        self._tasks.append(asyncio.ensure_future(coroutine))
        return self._tasks[-1]

    async def let_pass(self, seconds):
        """Real time passes by itself, while the test waits for the result."""
        if not self.connection:
            await self.client.advance(seconds)

    async def forge(self, topic, key, *outputs):
        """Publishes as a worker would that has crashed or been frozen."""
        values = [out if isinstance(out, bytes) else out.model_dump_json().encode() for out in outputs]
        await self.subscriber._transport.log.append([Outgoing(topic, key, value) for value in values])

    async def logged(self, topic, key, count, containing=b""):
        """The first `count` such values of a key."""
        values = []
        reader = await self.subscriber._transport.log.read(Selection(topic, "earliest", keys=[key]))
        async with asyncio.timeout(WAIT_SECONDS), aclosing(reader):
            while len(values) < count:
                if isinstance(news := await reader.poll(), Batch):
                    values += [
                        r.value for r in news.records if r.key == key.encode() and containing in r.value
                    ]
        return values[:count]

    async def close(self):
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for client in set(self._clients):
            await client.close()
