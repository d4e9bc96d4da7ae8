"""All that the client needs of Kafka, so that the same roles run on it and in memory."""

from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import Literal, Protocol

from ayes.kafka.records import Outgoing, Position, Record
from ayes_schemas import Topic


@dataclass(frozen=True)
class Selection:
    """What to read."""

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
    """The reader starts afresh with these partitions. Each has the offset at which to begin."""

    offsets: dict[int, int]


@dataclass(frozen=True)
class Batch:
    """Records of one partition. Each assigned partition soon has a batch, if need be an empty one."""

    partition: int
    records: Sequence[Record]
    # Whether all that the partition held when it was assigned has now been read.
    caught_up: bool


class Reader(Protocol):
    async def poll(self) -> Assigned | Batch:
        """Waits for news, through any outage. The first is an Assigned."""

    def mark(self, partition: int, offset: int) -> None:
        """Lets the group resume from this offset."""

    async def aclose(self) -> None: ...


class Log(Protocol):
    # How long an answer may take before it counts as an outage. None where there are no outages.
    timeout: float | None

    async def append(self, records: Sequence[Outgoing]) -> None:
        """Returns once all are stored, those of one key in order."""

    async def append_one(self, record: Outgoing) -> Position: ...

    async def read(self, selection: Selection, *, await_topic: bool = False) -> Reader:
        """With `await_topic`, a topic that does not exist yet is no outage."""

    async def handled(self, position: Position) -> bool:
        """Whether the workers have dealt with this record of the echoes topic."""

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
