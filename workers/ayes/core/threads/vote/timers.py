"""The timers of one partition's votes.

Each timer is a fact of its own, which recovery puts in force without restoring its thread. One that a crash
leaves behind rings once, decides nothing and is removed. Its key has the offset of the terms that set it, so
a worker that writes late cannot remove a later one.
"""

from ayes.core.state.changes import Changes
from ayes.core.state.encoding import FORMAT
from ayes.core.state.rows import KeyValue, Rows
from ayes.core.state.timers import OVERDUE_AFTER_MS, TICKS_AT_ONCE, Timers
from ayes.core.threads.layout import TIMER, Terms
from ayes_schemas.terms import ThreadTicked

# For votes that are on their way when the time is up, and for those sent along with terms that are past it.
GRACE_MS = 2000

_STAMP_BYTES = 16  # the time, and the offset of the terms


def deadline_ms(terms: Terms) -> int | None:
    """Gives the last moment at which an event is in time for the deadline, unless that is on hold."""
    if (deadline := terms.deadline) is None or terms.hold:
        return None
    return max(deadline // 1000, terms.timed_at_ms, 0) + GRACE_MS


def is_late(terms: Terms, log_time_ms: int) -> bool:
    """Says whether an event was logged after the vote ended, by its deadline or by thread.closed."""
    if terms.closed and log_time_ms >= terms.closed[0]:
        return True
    deadline = deadline_ms(terms)
    return deadline is not None and log_time_ms > deadline


def due_ms(terms: Terms) -> int | None:
    """Gives when an undecided vote's timer rings, if it has one."""
    if terms.state is None:
        return deadline_ms(terms)
    state, since_ms = terms.state
    return None if state == "waiting" else max(since_ms, GRACE_MS)


class VoteTimers:
    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self.timers = Timers(rows, TIMER, GRACE_MS)

    def key_of(self, thread_id: str, terms: Terms) -> bytes | None:
        """Gives the timer that an undecided vote has under these terms."""
        if not terms.rule or (due := due_ms(terms)) is None:
            return None
        return self.timers.key(due - GRACE_MS, terms.offset.to_bytes(8) + thread_id.encode())

    def key_behind(self, tick: ThreadTicked) -> bytes:
        return TIMER + bytes.fromhex(tick.timer) + tick.thread_id.encode()

    def replace(self, old: bytes | None, new: bytes | None, changes: Changes) -> None:
        if new and not self._exists(new, changes):
            changes.write_through(new, FORMAT)
            self.timers.added(new)
            changes.timers_moved = True
        if old and old != new and self._exists(old, changes):
            changes.write_through(old, None)
            self.timers.removed(old)

    def ring(self, now_ms: int) -> list[KeyValue]:
        """Gives a tick for each timer that has come due."""
        ticks = []
        for key in self.timers.ring(now_ms, TICKS_AT_ONCE):
            stamp, name = key[len(TIMER) :][:_STAMP_BYTES], key[len(TIMER) + _STAMP_BYTES :]
            tick = ThreadTicked(thread_id=name.decode(), timer=stamp.hex())
            ticks.append((name, tick.model_dump_json().encode()))
        return ticks

    def overdue(self, now_ms: int) -> int:
        return self.timers.count_before(now_ms - GRACE_MS - OVERDUE_AFTER_MS)

    def _exists(self, key: bytes, changes: Changes) -> bool:
        return (changes.rows[key] if key in changes.rows else self._rows.get(key)) is not None


def thread_in(key: bytes) -> str | None:
    """Gives the thread whose timer has this key, if it is a timer's."""
    return key[len(TIMER) + _STAMP_BYTES :].decode() if key.startswith(TIMER) else None
