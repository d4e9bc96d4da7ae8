"""The whole of Ayes on one partition in memory, with a clock that the caller moves."""

from collections import deque
from itertools import count
from math import inf

from ayes.core.gate.processor import GateProcessor
from ayes.core.rules import Rules
from ayes.core.state.changes import Changes
from ayes.core.state.job import PartlyRefused
from ayes.core.state.rows import MemoryRows
from ayes.core.threads.processor import ThreadProcessor
from ayes_schemas import BadEvent, Topic
from ayes_schemas.comments import AuthorDeleted, CommentEvent
from ayes_schemas.decoding import decode_comment, decode_echo
from ayes_schemas.echoes import EchoEvent
from ayes_schemas.refusals import notice_of

Outputs = list[tuple[Topic, bytes]]


class Simulation:
    """Runs the same processors as a worker. The clock never goes back."""

    def __init__(self, rules: Rules, now_ms: int = 0) -> None:
        self._thread_rows, self._gate_rows = MemoryRows(), MemoryRows()
        self._comment_offsets, self._echo_offsets = count(), count()
        self._threads = ThreadProcessor(self._thread_rows, rules)
        self.threads = self._threads.queries
        self.gates = GateProcessor(self._gate_rows, rules)
        self.now_ms = now_ms

    def feed(self, event: CommentEvent | EchoEvent, *, is_timed: bool = True) -> Outputs:
        """Logs an event now, or raises BadEvent. A thread's outputs wait for `flush`.

        A thread's event that is not timed is never late, and its own dates are taken as given.
        """
        if isinstance(event, CommentEvent):
            prepared, now_ms = self._threads.prepare(event)[0], self.now_ms if is_timed else 0
            try:
                deque(self._threads.apply(prepared, next(self._comment_offsets), now_ms) or (), 0)
            except PartlyRefused as fault:
                deque(fault.steps, 0)
                raise
            return self.flush() if isinstance(event, AuthorDeleted) else []
        self.gates.apply(event, next(self._echo_offsets), self.now_ms)
        changes = self.gates.drain()
        outputs = _carry_out(changes, self._gate_rows)
        return outputs + [output for _, start in changes.appends for output in self.feed(decode_echo(start))]

    def feed_refused(self, raw: bytes, fault: BadEvent, *, is_timed: bool = True) -> Outputs:
        """Logs the notice of an event that was refused on sight, as a worker does."""
        notice = None if fault.cause == "conflict" else notice_of(raw)
        return self.feed(notice, is_timed=is_timed) if notice else []

    def flush(self) -> Outputs:
        """The threads' outputs since the last flush, with scores merged, and any refusal of an opening.

        Reads of `threads` now see them.
        """
        outputs = _carry_out(self.gates.drain(), self._gate_rows)
        while True:
            outputs += _carry_out(changes := self._threads.drain(), self._thread_rows)
            if not (appended := changes.broadcasts + changes.appends):
                return outputs
            for _, value in appended:
                self.feed(decode_comment(value))

    def next_deadline(self) -> int | None:
        """Of any round or vote. Call `flush` first."""
        return _earliest(self.gates.next_due(purges=False), self._threads.next_due())

    def advance_to(self, time_ms: int, *, votes: bool = True) -> Outputs:
        """Moves the clock, through each deadline and purge on the way. Votes may be left for later."""
        outputs = self.flush() if votes else []
        while True:
            due = _earliest(self.gates.next_due(), self._threads.next_due() if votes else None)
            if due is None or due > max(time_ms, self.now_ms):
                break
            outputs += self._ring(due, purges=True, votes=votes)
        self.now_ms = max(self.now_ms, time_ms)
        return outputs

    def run_out(self, until_ms: float = inf) -> Outputs:
        """Moves the clock through the deadline of every gate and vote, but not past `until_ms`."""
        outputs = self.flush()
        while (due := self.next_deadline()) is not None and due <= until_ms:
            outputs += self._ring(due, purges=False, votes=True)
        return outputs

    def _ring(self, due_ms: int, *, purges: bool, votes: bool) -> Outputs:
        self.now_ms = max(self.now_ms, due_ms)
        ticks = self.gates.ring(self.now_ms, purges=purges)
        outputs = [output for _, tick in ticks for output in self.feed(decode_echo(tick))]
        if votes:
            for _, tick in self._threads.tick(self.now_ms).records:
                self.feed(decode_comment(tick))
            outputs += self.flush()
        return outputs


def _earliest(*times: int | None) -> int | None:
    return min((time for time in times if time is not None), default=None)


def _carry_out(changes: Changes, rows: MemoryRows) -> Outputs:
    rows.write(changes.rows)
    return [(topic, value) for topic, records in changes.outputs.items() for _, value in records]
