"""The changes that a processor hands back for the runtime to commit."""

from collections import Counter
from dataclasses import dataclass, field

from ayes.core.state.rows import KeyValue, Write
from ayes_schemas import Topic


@dataclass(slots=True)
class Changes:
    """Everything that some events have brought about, in the order in which it is committed."""

    outputs: dict[Topic, list[KeyValue]] = field(default_factory=dict)
    # The headers of each output, for the topics whose outputs have any.
    headers: dict[Topic, list[list[tuple[str, bytes]]]] = field(default_factory=dict)
    # Records for this partition of the input topic, appended once the outputs are delivered.
    appends: list[KeyValue] = field(default_factory=list)
    # The same, for every partition.
    broadcasts: list[KeyValue] = field(default_factory=list)
    # For the changelog, each key's in log order. None deletes.
    facts: list[Write] = field(default_factory=list)
    # For the local store, in one write. None deletes.
    rows: dict[bytes, bytes | None] = field(default_factory=dict)
    # For the metrics, by name and labels.
    counts: Counter[tuple[str, ...]] = field(default_factory=Counter)
    timings: list[tuple[tuple[str, ...], float]] = field(default_factory=list)
    # Whether a timer may now be due sooner than `tick` last said.
    timers_moved: bool = False

    def publish(self, topic: Topic, key: bytes, value: bytes) -> None:
        """Adds an output, to be sent when these changes are committed."""
        self.outputs.setdefault(topic, []).append((key, value))

    def write_through(self, key: bytes, value: bytes | None) -> None:
        """Adds a fact that is also its own row. Its key must start with UNFOLDED."""
        self.facts.append((key, value))
        self.rows[key] = value
