"""Publishes a file's events, and keeps its votes from being decided before they are all in Kafka."""

import asyncio
from contextlib import suppress
from queue import Full, Queue
from threading import Thread

from ayes.client.check import check, notices_of
from ayes.client.client import transport_to
from ayes.client.encoding import encode
from ayes.client.errors import Unavailable
from ayes.connectors.terms import DefaultTerms, Holds
from ayes.kafka.connection import Connection
from ayes.kafka.records import Outgoing
from ayes_schemas import BadEvent, decode_event
from ayes_schemas.decoding import destination
from ayes_schemas.refusals import CommentRefused, TermsRefused

WAITING_EVENTS = 2000
POLL_SECONDS = 0.02


class Importer:
    """Publishes events one by one, with the default terms and the holds that must go before them."""

    def __init__(self, connection: Connection, timeout: float, defaults: DefaultTerms) -> None:
        self._connection, self._timeout, self._defaults = connection, timeout, defaults
        self._holds = Holds()
        self._publisher = self._start_publisher()

    @property
    def held(self) -> int:
        """Returns how many votes it has put on hold."""
        return len(self._holds.since)

    def send(self, raw: bytes, *, is_finite: bool) -> None:
        """Sends an event. If that is bad, it sends the notice for its vote instead, and raises BadEvent."""
        try:
            check(event := decode_event(raw))
        except BadEvent:
            for notice in notices_of(raw):
                self._publisher.add(notice)
            raise
        added = self._defaults.before(event)
        for update in (*self._holds.before([*added, event], is_finite=is_finite), *added):
            self._publisher.add(encode(update))
        send = (
            self._publisher.add if isinstance(event, CommentRefused | TermsRefused) else self._publisher.send
        )
        send(Outgoing(*destination(event), raw))

    def finish(self, *, lift: bool) -> int:
        """Waits until Kafka has the input, and may then lift the holds. Returns how many events it had."""
        self._publisher.finish()
        if self.held and lift:
            lifting = self._start_publisher()
            for update in self._holds.lifts():
                lifting.add(encode(update))
            lifting.finish()
        return self._publisher.delivered

    def _start_publisher(self) -> "_BackgroundPublisher":
        publisher = _BackgroundPublisher(self._connection, self._timeout)
        publisher.start()
        return publisher


class _BackgroundPublisher(Thread):
    """Sends whatever has been read so far. It has its own thread, so that a quiet pipe holds nothing back."""

    def __init__(self, connection: Connection, timeout: float) -> None:
        super().__init__(daemon=True)
        self._sent = self._added = 0
        self._connection, self._timeout = connection, timeout
        self._waiting: Queue[Outgoing] = Queue(WAITING_EVENTS)
        self._finishing = False
        self._failure: Exception | None = None

    @property
    def delivered(self) -> int:
        """Returns how many of the input's events Kafka is sure to have."""
        return max(0, self._sent - self._added)

    def add(self, record: Outgoing) -> None:
        """Sends an event that Ayes has added, and that so does not count as one of the input's."""
        self._added += 1
        self.send(record)

    def send(self, record: Outgoing) -> None:
        """Queues one of the input's events. It waits while the queue is full."""
        while True:
            self._raise_failure()
            with suppress(Full):
                return self._waiting.put(record, timeout=POLL_SECONDS)

    def finish(self) -> None:
        """Returns once Kafka has everything."""
        self._finishing = True
        self.join()
        self._raise_failure()

    def run(self) -> None:
        try:
            asyncio.run(self._deliver())
        except Exception as error:
            self._failure = error

    async def _deliver(self) -> None:
        transport = transport_to(self._connection, self._timeout)
        try:
            while not (self._finishing and self._waiting.empty()):
                if batch := [self._waiting.get() for _ in range(self._waiting.qsize())]:
                    await transport.append(batch)
                    self._sent += len(batch)
                else:
                    await asyncio.sleep(POLL_SECONDS)
        finally:
            await transport.close()

    def _raise_failure(self) -> None:
        if isinstance(self._failure, Unavailable):
            advice = f"It has at least {self.delivered:,} of the events, and publishing again is safe."
            hint = (
                advice
                if self._sent
                else "Start Ayes with `ayes up`, or name your Kafka or worker with --broker."
            )
            raise Unavailable(f"{self._failure}. {hint}")
        if self._failure:
            raise self._failure
