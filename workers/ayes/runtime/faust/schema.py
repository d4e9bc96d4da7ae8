"""A slice travels through Faust as one event."""

from typing import Any

import faust
from faust.types import Message

from ayes.runtime.slices import Slice


def as_message(piece: Slice, generation: int) -> Message:
    value: Any = piece
    topic, partition = tp = piece.tp
    return Message(
        topic, partition, piece.end - 1, 0, 0, None, None, value, None, 0, 0, tp, generation_id=generation
    )


class SliceSchema(faust.Schema[None, Slice]):
    """Lets a slice through as it is."""

    def loads_key(self, app: Any, message: Message, **_: Any) -> None:
        return None

    def loads_value(self, app: Any, message: Message, **_: Any) -> Any:
        return message.value
