"""What each kind of target must do, and how it says that it could not."""

from typing import NamedTuple, Protocol

from ayes.kafka.records import Record
from ayes_schemas import Topic


class Notice(NamedTuple):
    """An event that a target is to hear of."""

    id: str  # the same for every try and repeat
    type: str
    subject: str  # the thread's or gate's id
    value: bytes


class Failure(Exception):
    """The message is logged and stored, so it holds no secret and nothing that a receiver wrote."""


class Refusal(Failure):
    """Trying again cannot help."""


class Receiver(Protocol):
    topics: set[Topic]
    # If set, only a subject's latest notice matters, and a burst has this long to end.
    merge_seconds: float | None

    def notice(self, topic: Topic, record: Record) -> Notice | None:
        """None if the target has no use for the record."""

    async def deliver(self, notice: Notice) -> None:
        """One try. Raises Failure."""
