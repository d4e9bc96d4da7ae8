"""The part of Kafka that the client uses, as an interface, so that the same code runs on a broker and in
memory.
"""

from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import Literal, Protocol

from ayes.kafka.records import Outgoing, Position, Record
from ayes_schemas import Topic


@dataclass(frozen=True)
class Selection:
    """Says which records a reader wants."""

    topic: Topic
    # Where to begin on a partition for which the group, if there is one, has no position.
    start: Literal["earliest", "now"]
    # Readers of one group share the partitions, and resume where it marked them.
    group: str | None = None
    # Read each partition from its first record, even what lies before the place to begin.
    rewind: bool = False
    # Only the partitions of these keys are needed.
    keys: Collection[str] | None = None
    # Skip what is older than this time.
    since_ms: int | None = None

    @property
    def wants_nothing(self) -> bool:
        return self.keys is not None and not self.keys


@dataclass(frozen=True)
class Assigned:
    """Tells that the reader starts afresh with these partitions, each at the given offset."""

    offsets: dict[int, int]


@dataclass(frozen=True)
class Batch:
    """Holds records of one partition. Each assigned partition soon gets a batch, if need be an empty one."""

    partition: int
    records: Sequence[Record]
    # Whether all that the partition held when it was assigned has now been read.
    caught_up: bool


class Reader(Protocol):
    """Reads one topic."""

    async def poll(self) -> Assigned | Batch:
        """Waits, through any outage, for an assignment or a batch.

        The first result is always an assignment.
        """

    def mark(self, partition: int, offset: int) -> None:
        """Lets the group resume from this offset."""

    async def aclose(self) -> None: ...


class Log(Protocol):
    """Writes and reads Ayes's topics."""

    # How long an answer may take before it counts as an outage. None where there are no outages.
    timeout: float | None

    async def append(self, records: Sequence[Outgoing]) -> None:
        """Returns once all the records are stored. Those with the same key keep their order."""

    async def append_one(self, record: Outgoing) -> Position: ...

    async def read(self, selection: Selection, *, await_topic: bool = False) -> Reader:
        """Starts a reader. With `await_topic`, it waits for a topic that does not exist yet."""

    async def handled(self, position: Position) -> bool:
        """Tells whether the workers have processed this record of the echoes topic."""

    async def close(self) -> None: ...


async def read_to_end(log: Log, selection: Selection, *, await_topic: bool = False) -> AsyncGenerator[Record]:
    """Yields the selected records that the log holds now, and then ends."""
    async with aclosing(await log.read(selection, await_topic=await_topic)) as reader:
        unread: set[int] | None = None
        while unread is None or unread:
            if isinstance(polled := await reader.poll(), Assigned):
                unread = set(polled.offsets)
                continue
            for record in polled.records:
                yield record
            if polled.caught_up and unread:
                unread.discard(polled.partition)
