"""A slice is one partition's fetched records, which travel through Faust as one event."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

import faust
from aiokafka import ConsumerRecord
from faust.types import TP, Message


@dataclass(slots=True)
class Slice:
    """All that the log holds from `start` up to `end`. Transaction markers make it sparse, or empty."""

    tp: TP
    start: int
    end: int
    records: list[ConsumerRecord]
    # Set by whoever handles the slice, or cancelled by a rebalance.
    outcome: asyncio.Future[None] = field(default_factory=asyncio.Future)

    @property
    def abandoned(self) -> bool:
        return self.outcome.cancelled()

    def finish(self) -> None:
        if not self.abandoned:
            self.outcome.set_result(None)

    def as_message(self, generation: int) -> Message:
        value: Any = self
        return Message(
            *self.tp, self.end - 1, 0, 0, None, None, value, None, 0, 0, self.tp, generation_id=generation
        )


class SliceSchema(faust.Schema[None, Slice]):
    """Lets a slice through as it is."""

    def loads_key(self, app: Any, message: Message, **_: Any) -> None:
        return None

    def loads_value(self, app: Any, message: Message, **_: Any) -> Any:
        return message.value
