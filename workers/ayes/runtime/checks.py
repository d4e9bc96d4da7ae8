"""Checks that a partition's store, changelog, input and offsets belong together, around every recovery.

After an accident, Ayes is either right, or stops the partition and says what to do. It never destroys a
store, which may be the last copy of the state.

    Found                                                    Then
    A store from replaced topics, or from before a repair    It is set aside, and a new one is built.
    A changelog that is new, or too short                    The partition stops.
    Another input or compacted output, or a shorter input    The partition stops.
    Another number of partitions                             The partition stops.
    A repair that has not finished                           The partition stops.
    Input that was deleted before it was read                The partition stops.
    An offset that no worker committed, or none              Work resumes at the changelog's position, or
                                                             at that offset if it is earlier.

There are two limits. A log that was cut short goes unnoticed if it has grown past its former length by the
next recovery. And before Kafka 2.8 topics have no ids, so a new one shows only by being too short.
"""

from typing import NamedTuple, Protocol

import structlog

from ayes.core.state.rows import Rows
from ayes.kafka.topics import Cluster, TopicSettings, bound_topics
from ayes.runtime import metrics
from ayes.runtime.identity import REPAIRING, CommitMetadata, Identity, Stopped, marked_position
from ayes_schemas import Topic

log = structlog.get_logger()


class Extent(NamedTuple):
    """The offsets that Kafka holds of a partition: from `start` up to, but not including, `end`."""

    start: int
    end: int


class Commit(NamedTuple):
    offset: int | None = None
    metadata: CommitMetadata | None = None


class Stored(Rows, Protocol):
    """What the checks read of a store. `ayes doctor` supplies it without opening a shard to write."""

    origin: list[str]
    checkpoint: int
    repairs: int


class PartitionChecks:
    """The checks for the partitions of one input topic. Each raises Stopped if it fails."""

    def __init__(self, settings: TopicSettings, cluster: Cluster, topic: Topic) -> None:
        self._topic, self._prefix = topic, settings.prefix
        self._input, self._changelog, *_ = bound_topics(settings, topic)
        self.changelog_id = cluster.topics[self._changelog].id
        self.origin = [cluster.topics[self._input].id, self.changelog_id]
        self._identity = Identity.of(settings, cluster, topic)

    def is_foreign(self, shard: Stored, commit: Commit) -> bool:
        """Tells whether a store is from topics that have all been replaced, or from before a repair."""
        if shard.origin and commit.metadata and commit.metadata.repairs > shard.repairs:
            return True
        if not shard.origin or shard.origin[1] == self.changelog_id:
            return False
        is_named_by_commit = commit.metadata is not None and commit.metadata.changelog_id == self.changelog_id
        return is_named_by_commit or shard.origin[0] != self.origin[0]

    def check_changelog(self, shard: Stored, commit: Commit, changelog: Extent) -> None:
        """Checks that the changelog is the one that the store and the commit name, and is whole."""
        known = [CommitMetadata(shard.origin[1], shard.checkpoint)] if shard.origin else []
        for changelog_id, checkpoint, *_ in filter(None, [*known, commit.metadata]):
            if changelog_id != self.changelog_id:
                raise Stopped(f"{self._changelog} was deleted and made anew, and so lacks the state")
            if checkpoint >= changelog.end:
                raise Stopped(f"{self._changelog} has lost its records from {changelog.end} to {checkpoint}")
        if changelog.start > shard.checkpoint + 1:
            raise Stopped(f"{self._changelog} has lost its records before {changelog.start}")

    def identity(self, shard: Stored, has_outputs: bool) -> Identity:
        """Gives a recovered partition's identity, after checking it against the topics as they are now."""
        if shard.get(REPAIRING):
            raise Stopped("A repair was begun and has not finished")
        if (stored := Identity.stored_in(shard)) is None:
            if has_outputs and shard.checkpoint < 0:
                raise Stopped(f"{self._changelog} is empty, though results have been published")
            return self._identity
        for name, topic_id in self._identity.topics.items():
            if stored.topics[name] != topic_id:
                raise Stopped(f"{self._prefix}{name} is not the topic that the state was made with")
        self.check_partitions(stored)
        return stored

    def check_partitions(self, stated: Identity | CommitMetadata | None) -> None:
        if stated and stated.partitions not in (0, count := self._identity.partitions):
            raise Stopped(f"The state is for {stated.partitions} partitions, not {count}")

    def check_input(self, read: int, held: Extent) -> None:
        """Checks that the input still holds the offset up to which it has been read."""
        if read > held.end:
            raise Stopped(f"{self._input} ends at {held.end}, though it has been read up to {read}")
        if read < held.start:
            raise Stopped(
                f"{self._input} has lost its records from {read} to {held.start - 1}, which were never read"
            )

    def start(self, shard: Stored, partition: int, commit: Commit, held: Extent) -> int:
        """Gives the offset at which to resume. Only a worker's own commit may skip records."""
        marked = marked_position(shard)
        where = {"topic": self._input, "partition": partition}
        start = (marked or 0) if commit.offset is None else commit.offset
        if marked is not None and commit.metadata is None and start > marked:
            metrics.MOVED_OFFSETS.labels(self._topic.value).inc()
            log.error(
                "The offset was moved over unread records. Reading them.", **where, to=start, read=marked
            )
            start = marked
        if (lost := held.start - (read := max(start, marked or 0))) > 0:
            metrics.LOST_RECORDS.labels(self._topic.value).inc(lost)
        self.check_input(read, held)
        return max(start, held.start)
