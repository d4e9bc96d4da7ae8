"""Publishing from a source that blocks, such as a file or a pipe."""

import asyncio
from contextlib import suppress
from queue import Full, Queue
from threading import Thread

from ayes.client.errors import Unavailable
from ayes.client.transport import transport_to
from ayes.kafka.connection import Connection
from ayes.kafka.records import Outgoing

WAITING_EVENTS = 2000
POLL_SECONDS = 0.02


class Sender(Thread):
    """Sends whatever has been read so far. In its own thread, so that a quiet pipe holds nothing back."""

    def __init__(self, connection: Connection, timeout: float) -> None:
        super().__init__(daemon=True)
        self._sent = self._added = 0
        self._connection, self._timeout = connection, timeout
        self._waiting: Queue[Outgoing] = Queue(WAITING_EVENTS)
        self._finishing = False
        self._failure: Exception | None = None

    @property
    def delivered(self) -> int:
        """How many of the input's events Kafka is sure to have."""
        return max(0, self._sent - self._added)

    def add(self, record: Outgoing) -> None:
        """Sends an event that is not one of the input's."""
        self._added += 1
        self.send(record)

    def send(self, record: Outgoing) -> None:
        """Waits while Kafka is behind."""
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
