"""ayes publish"""

import signal
import sys
from datetime import timedelta
from typing import Annotated

from cyclopts import Parameter

from ayes.cli.files import EventFiles, FileFlags, FilePaths
from ayes.cli.flags import Timeout
from ayes.cli.terms import TermFlags
from ayes.client.encoding import encode
from ayes.client.sender import Sender
from ayes.ingest.check import check
from ayes.ingest.formats.options import FileOptions
from ayes.ingest.terms import DefaultTerms, Holds
from ayes.kafka.connection import Connection
from ayes.kafka.records import Outgoing
from ayes_schemas import BadEvent, decode_event
from ayes_schemas.decoding import destination

HOLD_MARGIN = timedelta(minutes=1)


def publish(
    files: FilePaths,
    /,
    *,
    timeout: Timeout = 15,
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
            count = _send_all(records, defaults, holds, Sender(connection, timeout))
        if holds.since:
            _lift(holds, Sender(connection, timeout))
    except BaseException:
        if held := len(holds.since):
            advice = "Publish all of the input again to lift it."
            print(f"The deadline of {_counted(held, 'vote')} may be on hold. {advice}", file=sys.stderr)
        raise
    refused = f", and refused {records.refused:,}" if records.refused else ""
    print(f"Published {_counted(count, 'event')}{refused}.")
    if records.refused:
        sys.exit(1)


def _send_all(records: EventFiles, defaults: DefaultTerms, holds: Holds, sender: Sender) -> int:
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


def _lift(holds: Holds, sender: Sender) -> None:
    sender.start()
    for update in holds.lifts():
        sender.add(encode(update))
    sender.finish()


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
