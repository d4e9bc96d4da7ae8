"""The whole of Ayes on one partition in memory, with a clock that the caller moves."""

from itertools import count

from ayes.gate.processor import GateProcessor
from ayes.rules import Rules
from ayes.state.changes import Changes
from ayes.state.rows import MemoryRows, Record
from ayes.threads.processor import ThreadProcessor
from ayes_schemas import Topic
from ayes_schemas.comments import CommentEvent
from ayes_schemas.decoding import decode_echo
from ayes_schemas.echoes import EchoEvent

Outputs = list[tuple[Topic, bytes]]


class Simulation:
    """Runs the same processors as a worker. The clock starts at 0 and never goes back."""

    def __init__(self, rules: Rules) -> None:
        self._thread_rows, self._gate_rows = MemoryRows(), MemoryRows()
        self._comment_offsets, self._echo_offsets = count(), count()
        self.threads = ThreadProcessor(self._thread_rows, rules)
        self.gates = GateProcessor(self._gate_rows, rules)
        self.now_ms = 0

    def feed(self, event: CommentEvent | EchoEvent) -> Outputs:
        """Logs an event now, or raises BadEvent. A comment's outputs wait for `flush`."""
        if isinstance(event, CommentEvent):
            self.threads.apply(event, next(self._comment_offsets))
            return []
        self.gates.apply(event, next(self._echo_offsets), self.now_ms)
        changes = self.gates.drain()
        return _carry_out(changes, self._gate_rows) + self._append(changes.appends)

    def flush(self) -> Outputs:
        """The scores and citation rows, merged since the last flush. Reads of `threads` now see them."""
        return _carry_out(self.threads.drain(), self._thread_rows)

    def advance_to(self, time_ms: int) -> Outputs:
        """Moves the clock, through each deadline and purge on the way."""
        outputs: Outputs = []
        while (due := self.gates.next_due()) is not None and due <= max(time_ms, self.now_ms):
            self.now_ms = max(self.now_ms, due)
            outputs += self._append(self.gates.ring(self.now_ms))
        self.now_ms = max(self.now_ms, time_ms)
        return outputs

    def run_out(self) -> Outputs:
        """Moves the clock until every gate that has terms is decided, and purges none."""
        outputs: Outputs = []
        while (due := self.gates.next_due(purges=False)) is not None:
            self.now_ms = max(self.now_ms, due)
            outputs += self._append(self.gates.ring(self.now_ms, purges=False))
        return outputs

    def _append(self, clock_records: list[Record]) -> Outputs:
        return [output for _, value in clock_records for output in self.feed(decode_echo(value))]


def _carry_out(changes: Changes, rows: MemoryRows) -> Outputs:
    rows.write(changes.rows)
    return [(topic, value) for topic, records in changes.outputs.items() for _, value in records]
