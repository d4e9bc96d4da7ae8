"""The interface between Client and the two ways to reach Ayes.

Client checks its arguments and encodes events, and a transport does the rest. ayes.client.kafka has the one
for Kafka, and ayes.client.http the one for a worker's HTTP API.
"""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple, Protocol

from ayes.client.decisions import ThreadEvents
from ayes.client.encoding import Event, encode_all
from ayes.client.errors import InvalidEvent
from ayes.client.readings import Read
from ayes.errors import AyesError
from ayes_schemas import GateDecided, Topic
from ayes_schemas.topics import Outgoing

Part = Literal["score", "vote", "voices", "citations", "decisions"]

NOTICE_SECONDS = 3  # how long a refused call waits for its notices to be published


class Subscription(NamedTuple):
    """Says which outputs a subscriber wants."""

    topic: Topic
    ids: frozenset[str] | None  # of threads or gates. None stands for all.
    only_new: bool  # leaves out what was published before now
    group: str | None  # Subscribers of one group share the work, and resume where the group stopped.


class Reads(Protocol):
    """Reads the present state of a thread."""

    async def read(self, part: Part, thread_id: str) -> Any:
        """Returns the JSON of one part of a thread, or None if there is no such thread or vote."""

    async def meter_ticket(self, thread_id: str, days: int) -> str:
        """Returns a ticket for the thread's meter."""

    async def close(self) -> None:
        """Disconnects. Calls that are still waiting raise AyesError."""


class Transport(Reads, Protocol):
    """Carries a client's calls. Each raises Unavailable if an outage lasts longer than the timeout."""

    async def append(self, records: Sequence[Outgoing]) -> None:
        """Publishes encoded events, and returns once Kafka has them all."""

    async def open_gate(self, opening: Outgoing) -> GateDecided:
        """Publishes an encoded gate.opened, and waits for the gate's verdict."""

    async def serve(self, executor_id: str, read: Read, concurrency: int) -> None:
        """Answers an executor's requests with `read`, until it is cancelled."""

    def follow(self, subscription: Subscription) -> AsyncGenerator[Any]:
        """Yields a topic's events as models, without repeats."""

    def thread_events(self, thread_id: str) -> ThreadEvents:
        """Yields a thread's score and decisions as they are now, and then each change and decision."""


class Lifetime:
    """Ties a connection to the event loop that first uses it, and refuses any use once it is closed."""

    closed = False
    _loop: asyncio.AbstractEventLoop | None = None

    def check_open(self) -> None:
        if self.closed:
            raise AyesError("the client is closed")
        self._loop = self._loop or asyncio.get_running_loop()
        if self._loop is not asyncio.get_running_loop():
            raise RuntimeError("a Client belongs to one event loop: make one for each, or use BlockingClient")


async def publish(transport: Transport, events: Event | Iterable[Event]) -> None:
    """Sends the events. If any is invalid, it sends only notices for them, and raises InvalidEvent."""
    try:
        records = encode_all(events)
    except InvalidEvent as refusal:
        await send_notices(transport, refusal.notices)
        raise
    if records:
        await transport.append(records)


async def send_notices(transport: Transport, notices: Sequence[Outgoing]) -> None:
    """Tries to publish the notices of refused events.

    It ignores failures, which would hide the refusal itself.
    """
    if notices:
        with suppress(AyesError, TimeoutError):
            async with asyncio.timeout(NOTICE_SECONDS):
                await transport.append(notices)
