"""The interface between the runtime and a processor, which is the code that gives an input topic its meaning.

For each slice, the runtime calls `prepare` and then `apply` on every event, and `drain` to collect the
changes. A processor does no I/O: it reads rows, and the runtime writes whatever `drain` gives.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from ayes.core.rules import Rules
from ayes.core.state.changes import Changes
from ayes.core.state.rows import KeyValue, Rows
from ayes_schemas import BadEvent, Topic
from ayes_schemas.decoding import Cause

E = TypeVar("E")  # an event
E_contra = TypeVar("E_contra", contravariant=True)
P = TypeVar("P")  # the same, prepared

# Work that grows with its thread. Between two steps the caller may drain, and may apply events of other keys.
Steps = Iterator[None]


# The key of an event that concerns the whole partition that it is on. No id is empty.
NO_KEY = ""


class NotReady(Exception):
    """A query needs an index that has not been built. It can be run again once these steps are taken."""

    def __init__(self, steps: Steps) -> None:
        self.steps = steps


class PartlyRefused(BadEvent):
    """An event is refused as a dead letter, but still changes the state by these steps."""

    def __init__(self, cause: Cause, reason: str, steps: Steps) -> None:
        super().__init__(cause, reason)
        self.steps = steps


class Ticks(NamedTuple):
    """What a processor's timers need now, and how many of its gates or votes are open and overdue."""

    records: list[KeyValue]  # to append to the input now
    next_due_ms: int | None
    open: int  # gates or votes
    overdue: int
    # The records wait until every event logged before this time has been forwarded to its own partition.
    after_ms: int | None = None


class Processor(Protocol[E_contra, P]):
    """Processes the events of one partition. The rows of each `drain` must be stored before the next call."""

    def prepare(self, event: E_contra) -> tuple[P, int]:
        """Does the work that needs no row. Gives the result and its size in bytes. Raises BadEvent."""

    def prefetch_keys(self, events: Iterable[P]) -> Iterable[list[bytes]]:
        """Gives lists of the rows that these events may need. Each list is read before the next is made."""

    def apply(self, event: P, offset: int, log_time_ms: int) -> Steps | None:
        """Applies an event. Any steps that it gives must be taken before the key's next event.

        `log_time_ms` is when a broker first logged it, or 0 if none did. Raises BadEvent, having changed
        no state, or PartlyRefused.
        """

    def restore(self, key: str, facts: Iterable[KeyValue]) -> Steps:
        """Takes in one key's facts from the changelog, in key order. They may repeat what is known."""

    def is_full(self) -> bool:
        """Tells whether so many changes have gathered that they should be drained now."""

    def build_outputs(self) -> Steps:
        """Does most of the work of `drain` ahead of it, in steps. No other call may come between the two."""

    def drain(self) -> Changes:
        """Gives all that has changed since the last drain."""

    def tick(self, now_ms: int) -> Ticks:
        """Gives the ticks that are due. They change nothing until they come back through `apply`."""


@dataclass(frozen=True)
class Job(Generic[E, P]):
    """Tells the runtime how to run one input topic: how to decode an event, find its key and process it."""

    topic: Topic
    decode: Callable[[bytes | None], E]  # raises BadEvent
    key_of: Callable[[E], str]
    processor: Callable[[Rows, Rules], Processor[E, P]]
    # Gives the input records that make the partition's owner publish a late writer's outputs again.
    refreshes: Callable[[Changes], list[KeyValue]] = lambda changes: []
    # Adds to an event what its record's headers say, for a topic whose headers matter.
    with_headers: Callable[[P, Iterable[tuple[str, bytes | None]]], P] | None = None
    # Gives the event that tells the state of a refused record, if there is one.
    notice_of: Callable[[bytes | None], Any] = lambda value: None
