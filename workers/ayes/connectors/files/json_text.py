"""JSON Lines, and JSON arrays."""

from collections.abc import Iterable, Iterator

from ayes.connectors.files.records import Place, Problem, Record, record_of, refusal
from ayes.connectors.files.splitter import split_json


def read_json(lines: Iterable[str], file: str | None = None) -> Iterator[Record | Problem]:
    """A record for each value, as soon as its last line is read."""
    for line, item, text, fault in split_json(line.rstrip("\r\n") + "\n" for line in lines):
        record = record_of(Place(line, item, file), text)
        yield refusal(record.place, str(fault), text) if fault and isinstance(record, Record) else record
