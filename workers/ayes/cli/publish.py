"""ayes publish"""

import asyncio
import sys
from contextlib import suppress
from queue import Full, Queue
from threading import Thread
from typing import Annotated

from cyclopts import Parameter, validators

from ayes.cli.files import EventFiles
from ayes.client import Unavailable
from ayes.client.kafka import KafkaLog
from ayes.ingest.check import checked_record
from ayes.ingest.formats.options import FileOptions, FilePaths
from ayes.kafka.connection import Connection
from ayes.kafka.records import Outgoing
from ayes_schemas import BadEvent

WAITING_EVENTS = 2000
POLL_SECONDS = 0.02


def publish(
    files: FilePaths,
    /,
    *,
    timeout: Annotated[
        float,
        Parameter(
            help="Seconds to wait for a Kafka that does not answer.", validator=validators.Number(gt=0)
        ),
    ] = 15,
    options: FileOptions | None = None,
    connection: Annotated[Connection | None, Parameter(name="*")] = None,
) -> None:
    sender = _Sender(connection or Connection(), timeout)
    with EventFiles(files, options or FileOptions()) as records:
        sender.start()
        for place, raw in records:
            try:
                sender.send(checked_record(raw))
            except BadEvent as fault:
                records.refuse(place, str(fault))
        sender.finish()
    refused = f", and refused {records.refused:,}" if records.refused else ""
    print(f"Published {sender.sent:,} event{'' if sender.sent == 1 else 's'}{refused}.")
    if records.refused:
        sys.exit(1)


class _Sender(Thread):
    """Sends whatever has been read so far. In its own thread, so that a quiet pipe holds nothing back."""

    def __init__(self, connection: Connection, timeout: float) -> None:
        super().__init__(daemon=True)
        self.sent = 0
        self._connection, self._timeout = connection, timeout
        self._waiting: Queue[Outgoing] = Queue(WAITING_EVENTS)
        self._finishing = False
        self._failure: Exception | None = None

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
        log = KafkaLog(self._connection, self._timeout)
        try:
            while not (self._finishing and self._waiting.empty()):
                if batch := [self._waiting.get() for _ in range(self._waiting.qsize())]:
                    await log.append(batch)
                    self.sent += len(batch)
                else:
                    await asyncio.sleep(POLL_SECONDS)
        finally:
            await log.close()

    def _raise_failure(self) -> None:
        if isinstance(self._failure, Unavailable):
            advice = f"It has at least {self.sent:,} of the events, and publishing again is safe."
            hint = advice if self.sent else "Start Ayes with `ayes up`, or name your Kafka with --broker."
            raise Unavailable(f"{self._failure}. {hint}")
        if self._failure:
            raise self._failure
