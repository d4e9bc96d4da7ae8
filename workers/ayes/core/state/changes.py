"""What a processor hands back. It does not say where anything is kept."""

from collections import Counter
from dataclasses import dataclass, field

from ayes.core.state.rows import Record, Write
from ayes_schemas import Topic


@dataclass(slots=True)
class Changes:
    """Everything that a slice of the log brings about, in the order in which it is carried out."""

    outputs: dict[Topic, list[Record]] = field(default_factory=dict)
    # For a topic whose outputs have headers, each one's.
    headers: dict[Topic, list[list[tuple[str, bytes]]]] = field(default_factory=dict)
    # Records for this partition of the input topic, appended once the outputs are delivered.
    appends: list[Record] = field(default_factory=list)
    # The same, for every partition.
    broadcasts: list[Record] = field(default_factory=list)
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
        self.outputs.setdefault(topic, []).append((key, value))

    def write_through(self, key: bytes, value: bytes | None) -> None:
        """A fact whose key starts with UNFOLDED, and which is thus its own row."""
        self.facts.append((key, value))
        self.rows[key] = value
