"""The records that tie a partition's store, changelog, input and offsets together.

    The store names        the ids of the input and the changelog that it was built from
    The changelog names    the ids of the topics that it goes with, their partitions, and a finished offset
    A commit names         the changelog's id, a length that it has reached, and the partitions

If one part is lost or replaced, the others show it: checks.py compares them. All three also count the repairs
that have changed the partition's facts, since a store from before a repair is of no use.

Facts of format 1 come with none of these records, and are trusted.
"""

from typing import NamedTuple, Self

import orjson

from ayes.core.state.changes import Changes
from ayes.core.state.encoding import FORMAT, UNFOLDED, to_json, unwrap
from ayes.core.state.rows import Rows
from ayes.kafka.topics import REPAIR, Cluster, TopicSettings, bound_topics
from ayes_schemas import Topic

IDENTITY = UNFOLDED + b"i"
POSITION = UNFOLDED + b"p"  # a fact of its own, so that a late writer cannot put back an earlier identity
REPAIRING = UNFOLDED + b"r"  # from a repair's first write to its last


class Stopped(Exception):
    """A partition cannot be worked on without giving wrong results. The message says why, and what to do."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}. {REPAIR}")


class Identity(NamedTuple):
    """The fact in which a changelog names the topics that it goes with."""

    topics: dict[str, str]  # each one's id, by its name after the prefix
    partitions: int
    base: int = 0  # is added to every offset, so that revisions go on rising after a repair
    repairs: int = 0
    start: int = 0  # A repair has made up for the changelog's records before this offset.

    @classmethod
    def of(cls, settings: TopicSettings, cluster: Cluster, topic: Topic) -> Self:
        names = bound_topics(settings, topic)
        return cls(
            {name.removeprefix(settings.prefix): cluster.topics[name].id for name in names},
            settings.partitions,
        )

    @classmethod
    def stored_in(cls, rows: Rows) -> Self | None:
        value = rows.get(IDENTITY)
        return cls(*orjson.loads(unwrap(value))) if value else None

    def as_fact(self) -> bytes:
        return FORMAT + to_json(self)

    def commit_metadata(self, changelog_id: str, checkpoint: int) -> "CommitMetadata":
        return CommitMetadata(changelog_id, checkpoint, self.repairs, self.start, self.partitions)


class CommitMetadata(NamedTuple):
    """What a worker writes beside each offset that it commits. An offset without it is another tool's."""

    changelog_id: str
    checkpoint: int
    repairs: int = 0
    start: int = 0
    partitions: int = 0

    @classmethod
    def read(cls, metadata: str | None) -> Self | None:
        """Parses a commit's metadata. Gives None if no worker wrote it."""
        match (metadata or "").split():
            case ["ayes", changelog_id, length, *rest] if (
                len(rest) <= 3 and "".join([length, *rest]).isdecimal()
            ):
                return cls(changelog_id, int(length) - 1, *map(int, rest))
        return None

    def __str__(self) -> str:
        return f"ayes {self.changelog_id} {self.checkpoint + 1} {self.repairs} {self.start} {self.partitions}"


def marked_position(rows: Rows) -> int | None:
    """Gives the offset before which all input is known to be finished. It lags by a few seconds."""
    value = rows.get(POSITION)
    return int(unwrap(value)) if value else None


def position_fact(position: int) -> bytes:
    return FORMAT + b"%d" % position


def marks(rows: Rows, identity: Identity, position: int) -> Changes:
    """Gives the changes that bring the stored position and identity up to date."""
    changes = Changes()
    for key, value in ((POSITION, position_fact(position)), (IDENTITY, identity.as_fact())):
        if rows.get(key) != value:
            changes.write_through(key, value)
    return changes
