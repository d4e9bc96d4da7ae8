"""The command ayes publish, which sends files of events to Ayes."""

import signal
import sys

from ayes.cli.files import EventFiles, FileFlags, FilePaths, TermFlags
from ayes.cli.flags import Kafka, Timeout
from ayes.connectors.files.formats import FileOptions
from ayes.connectors.files.importer import Importer
from ayes.connectors.mail.published import PublishedThreads
from ayes.kafka.connection import Connection
from ayes_schemas import BadEvent


def publish(
    files: FilePaths,
    /,
    *,
    timeout: Timeout = 15,
    options: FileFlags = None,
    terms: TermFlags | None = None,
    connection: Kafka = None,
) -> None:
    connection = connection or Connection()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that it can say what is held
    published = PublishedThreads(connection, timeout).with_topic
    with EventFiles(files, options or FileOptions(), published) as records:
        defaults = (terms or TermFlags()).defaults(records, is_final=True)
        importer = Importer(connection, timeout, defaults)
        try:
            for place, raw in records:
                try:
                    importer.send(raw, is_finite=records.is_finite)
                except BadEvent as fault:
                    records.refuse(place, str(fault), raw)
            count = importer.finish(lift=not records.unplaced)
        except BaseException:
            if importer.held:
                warning = f"{_counted(importer.held, 'vote')} may be on hold."
                print(warning, "Publish all of the input again to lift it.", file=sys.stderr)
            raise
    for note in defaults.notes():
        print(note, file=sys.stderr)
    if importer.held and records.unplaced:
        warning = (
            f"What was refused may be anyone's vote, so the hold stays on {_counted(importer.held, 'vote')}."
        )
        print(warning, "Mend or remove it, and publish again.", file=sys.stderr)
    refused = f", and refused {records.refused:,}" if records.refused else ""
    print(f"Published {_counted(count, 'event')}{refused}.")
    if records.refused:
        sys.exit(1)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
