"""Answers the requests on an executor's HTTP stream with a user's function."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from ayes.client.errors import Unavailable
from ayes.client.outputs import RecentIds
from ayes.client.readings import Read, echo_of
from ayes.client.retry import retry_forever
from ayes_schemas import GateAsked
from ayes_schemas.topics import Outgoing

Events = AsyncIterator[dict[str, Any]]
Follow = Callable[[Callable[[Events], Awaitable[None]]], Awaitable[None]]
Send = Callable[[Sequence[Outgoing]], Awaitable[None]]

POSTS_AT_ONCE = 16  # A burst of gates would otherwise open a connection for each echo.


class HttpExecutor:
    """Reads each open request once. `follow` runs a function on the stream, and `send` publishes an echo."""

    def __init__(self, executor_id: str, read: Read, concurrency: int, follow: Follow, send: Send) -> None:
        self._id, self._read, self._follow, self._send = executor_id, read, follow, send
        self._free_calls = asyncio.Semaphore(concurrency)
        self._free_posts = asyncio.Semaphore(POSTS_AT_ONCE)
        self._reading: dict[str, asyncio.Task[None]] = {}  # by the request's id
        # A request stays open until the gate has read its echo, and a second reading could contradict that.
        self._answered = RecentIds()
        self._has_connected = False
        self._tasks = asyncio.TaskGroup()

    async def run(self) -> None:
        """Serves until it is cancelled. It gives up on an outage only if it has never reached the worker."""
        follow = partial(self._follow, self._consume)
        try:
            async with self._tasks:
                try:
                    await follow()
                except Unavailable:
                    if not self._has_connected:
                        raise
                    await retry_forever(follow)
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _consume(self, events: Events) -> None:
        """Follows one connection: starts a reading for each request, and stops it when that closes."""
        unconfirmed = set(self._reading)  # Their rounds may have ended while there was no connection.
        async for event in events:
            self._has_connected = True
            match event:
                case {"type": "gate.asked", "id": name}:
                    unconfirmed.discard(name)
                    if name not in self._reading and name not in self._answered:
                        request = GateAsked.model_validate(event)
                        self._reading[name] = self._tasks.create_task(self._answer(request))
                case {"type": "request.closed", "id": name}:
                    self._stop_reading(name)
                case {"type": "stream.ready"}:
                    self._stop_reading(*unconfirmed)

    def _stop_reading(self, *names: str) -> None:
        for name in names:
            if task := self._reading.pop(name, None):
                task.cancel()

    async def _answer(self, request: GateAsked) -> None:
        async with self._free_calls:
            echo = await echo_of(self._read, request, self._id)
        if self._reading.get(request.id) is asyncio.current_task():  # `read` may have swallowed a cancel.
            del self._reading[request.id]
            self._answered.add(request.id)
            async with self._free_posts:
                await retry_forever(partial(self._send, [echo]))
