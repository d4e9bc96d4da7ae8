"""What the runtime needs of the stream engine beneath it. faust/ is the adapter that supplies it."""

from collections.abc import Collection, Iterable, Mapping
from typing import Protocol

from aiokafka import TopicPartition

from ayes.runtime.checks import Commit, Extent
from ayes.runtime.lane import Lane
from ayes.runtime.shard import Shards
from ayes_schemas import Topic


class GroupMember(Protocol):
    """This worker as a member of the workers' consumer group."""

    changelogs: Lane
    inputs: dict[str, Lane]  # by the topic's name

    def assignment(self) -> set[TopicPartition]: ...

    def read_inputs(self, offsets: Mapping[TopicPartition, int]) -> None: ...

    async def extents(self, partitions: Iterable[TopicPartition]) -> dict[TopicPartition, Extent]: ...

    async def commits(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, Commit]: ...

    async def commit(self) -> bool: ...

    def rejoin(self, reason: str) -> None: ...

    def quit(self) -> None: ...


class Engine(Protocol):
    """Joins the group, copies the changelogs into the stores, and hands out slices."""

    consumer_generation_id: int  # rises with every rebalance

    @property
    def consumer(self) -> GroupMember: ...

    def shards(self, topic: Topic) -> Shards: ...

    def has_recovered(self, changelog: TopicPartition) -> bool: ...

    def records_to_recover(self) -> int: ...

    def stopped_agent(self) -> str | None: ...

    def delete_outdated_rows(self) -> None: ...
