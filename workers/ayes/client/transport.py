"""How a client's roles reach Ayes: by a log, which is Kafka or memory, or by a worker's HTTP API."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Protocol, Unpack

from ayes.client.encoding import Event, encode_all
from ayes.client.errors import InvalidEvent
from ayes.client.executor import Executor
from ayes.client.kafka import KafkaLog
from ayes.client.log import Log
from ayes.client.planner import Planner
from ayes.client.readings import Read
from ayes.client.remote import HttpTransport, Session, Tokens
from ayes.errors import AyesError
from ayes.kafka.connection import Connection
from ayes.kafka.records import Outgoing
from ayes_schemas import GateDecided

NOTICE_SECONDS = 3  # that a refusal waits for its notices to be taken


class Transport(Protocol):
    @property
    def log(self) -> Log:
        """For subscribers. Raises SetupError if there is none."""

    async def append(self, records: Sequence[Outgoing]) -> None: ...

    async def open_gate(self, opening: Outgoing) -> GateDecided: ...

    async def serve(self, executor_id: str, read: Read, concurrency: int) -> None: ...

    async def close(self) -> None: ...


class LogTransport:
    def __init__(self, log: Log) -> None:
        self.log, self._planner = log, Planner(log)

    async def append(self, records: Sequence[Outgoing]) -> None:
        await self.log.append(records)

    async def open_gate(self, opening: Outgoing) -> GateDecided:
        return await self._planner.open_gate(opening)

    async def serve(self, executor_id: str, read: Read, concurrency: int) -> None:
        await Executor(self.log, executor_id, read, concurrency).run()

    async def close(self) -> None:
        await self._planner.close()
        await self.log.close()


async def publish(transport: Transport, events: Event | Iterable[Event]) -> None:
    """Sends the events. If any is invalid, it sends only the notices of those, and raises InvalidEvent."""
    try:
        records = encode_all(events)
    except InvalidEvent as refusal:
        await send_notices(transport, refusal.notices)
        raise
    if records:
        await transport.append(records)


async def send_notices(transport: Transport, notices: Sequence[Outgoing]) -> None:
    """Tells their votes of refused events, if it can. No outage or missing right may hide the refusal."""
    if notices:
        with suppress(AyesError, TimeoutError):
            async with asyncio.timeout(NOTICE_SECONDS):
                await transport.append(notices)


def transport_to(connection: Connection, timeout: float, **tokens: Unpack[Tokens]) -> Transport:
    if connection.is_http:
        return HttpTransport(Session(connection, timeout, **tokens))
    if given := [name for name, token in tokens.items() if token is not None]:
        raise ValueError(f"{given[0]} is for an http:// or https:// address: Kafka has its own login")
    return LogTransport(KafkaLog(connection, timeout))
