"""ayes publish"""

import asyncio
import signal
import sys
from contextlib import suppress
from datetime import timedelta
from queue import Full, Queue
from threading import Thread
from typing import Annotated

from cyclopts import Parameter, validators

from ayes.cli.files import EventFiles, FileFlags, FilePaths
from ayes.cli.terms import TermFlags
from ayes.client import Unavailable
from ayes.client.encoding import encode
from ayes.client.kafka import KafkaLog
from ayes.ingest.check import check
from ayes.ingest.formats.options import FileOptions
from ayes.ingest.terms import DefaultTerms, Holds
from ayes.kafka.connection import Connection
from ayes.kafka.records import Outgoing
from ayes_schemas import BadEvent, decode_event
from ayes_schemas.decoding import destination

WAITING_EVENTS = 2000
POLL_SECONDS = 0.02
HOLD_MARGIN = timedelta(minutes=1)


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
    options: FileFlags = None,
    terms: TermFlags | None = None,
    connection: Annotated[Connection | None, Parameter(name="*")] = None,
) -> None:
    connection = connection or Connection()
    records = EventFiles(files, options or FileOptions())
    # A pipe may stay open for good, and must not hold a vote that is still running.
    holds = Holds(HOLD_MARGIN if records.are_regular else timedelta(0))
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that it can say what is held
    try:
        with records:
            defaults = (terms or TermFlags()).defaults(records)
            count = _send_all(records, defaults, holds, _Sender(connection, timeout))
        if holds.since:
            _lift(holds, _Sender(connection, timeout))
    except BaseException:
        if held := len(holds.since):
            advice = "Publish all of the input again to lift it."
            print(f"The deadline of {_counted(held, 'vote')} may be on hold. {advice}", file=sys.stderr)
        raise
    refused = f", and refused {records.refused:,}" if records.refused else ""
    print(f"Published {_counted(count, 'event')}{refused}.")
    if records.refused:
        sys.exit(1)


def _send_all(records: EventFiles, defaults: DefaultTerms, holds: Holds, sender: "_Sender") -> int:
    """Returns how many events the input had, once Kafka has them all."""
    sender.start()
    for place, raw in records:
        try:
            check(event := decode_event(raw))
        except BadEvent as fault:
            records.refuse(place, str(fault))
            continue
        added = defaults.before(event)
        for update in (*holds.before([*added, event]), *added):
            sender.add(encode(update))
        sender.send(Outgoing(*destination(event), raw))
    sender.finish()
    return sender.delivered


def _lift(holds: Holds, sender: "_Sender") -> None:
    sender.start()
    for update in holds.lifts():
        sender.add(encode(update))
    sender.finish()


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class _Sender(Thread):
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
        log = KafkaLog(self._connection, self._timeout)
        try:
            while not (self._finishing and self._waiting.empty()):
                if batch := [self._waiting.get() for _ in range(self._waiting.qsize())]:
                    await log.append(batch)
                    self._sent += len(batch)
                else:
                    await asyncio.sleep(POLL_SECONDS)
        finally:
            await log.close()

    def _raise_failure(self) -> None:
        if isinstance(self._failure, Unavailable):
            advice = f"It has at least {self.delivered:,} of the events, and publishing again is safe."
            hint = advice if self._sent else "Start Ayes with `ayes up`, or name your Kafka with --broker."
            raise Unavailable(f"{self._failure}. {hint}")
        if self._failure:
            raise self._failure
