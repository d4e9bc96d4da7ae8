"""What a processor hands back. It does not say where anything is kept."""

from dataclasses import dataclass, field

from ayes.state.rows import Record, Write
from ayes_schemas import Topic


@dataclass(slots=True)
class Changes:
    """Everything that a slice of the log brings about, in the order in which it is carried out."""

    outputs: dict[Topic, list[Record]] = field(default_factory=dict)
    # Records for this partition of the input topic, appended once the outputs are delivered.
    appends: list[Record] = field(default_factory=list)
    # For the changelog, in log order. None deletes.
    facts: list[Write] = field(default_factory=list)
    # For the local store, in one write. None deletes.
    rows: dict[bytes, bytes | None] = field(default_factory=dict)

    def publish(self, topic: Topic, key: bytes, value: bytes) -> None:
        self.outputs.setdefault(topic, []).append((key, value))
