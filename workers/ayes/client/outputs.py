"""Parses the records that the workers publish."""

import logging
from collections import OrderedDict
from typing import TYPE_CHECKING, Annotated, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from ayes_schemas import SourceCited, ThreadChanged, ThreadDecided, ThreadScored
from ayes_schemas.decoding import explain
from ayes_schemas.gates import GateEvent

if TYPE_CHECKING:
    from ayes.kafka.records import Record

T = TypeVar("T")
logger = logging.getLogger("ayes.client")

SCORE = TypeAdapter(ThreadScored)
CITATION = TypeAdapter(SourceCited)
GATE_EVENT: TypeAdapter[GateEvent] = TypeAdapter(Annotated[GateEvent, Field(discriminator="type")])
DECISION_EVENT: TypeAdapter[ThreadChanged | ThreadDecided] = TypeAdapter(
    Annotated[ThreadChanged | ThreadDecided, Field(discriminator="type")]
)


def parse(kind: TypeAdapter[T], record: "Record") -> T | None:
    """Returns a record's event, or None for a tombstone or for what this release cannot read.

    It never raises, since one bad record must not stop a reader for good.
    """
    if record.value is None:
        return None
    try:
        return kind.validate_json(record.value)
    except ValidationError as error:
        logger.warning("Skipped the record at offset %d: %r", record.offset, explain(error))
        return None


class RecentIds:
    """Remembers the last ids seen.

    That is enough to drop repeats, since they follow their originals closely.
    """

    SIZE = 50_000

    def __init__(self) -> None:
        self._ids: OrderedDict[str, None] = OrderedDict()

    def __contains__(self, name: str) -> bool:
        return name in self._ids

    def add(self, name: str) -> None:
        self._ids[name] = None
        if len(self._ids) > self.SIZE:
            self._ids.popitem(last=False)
