"""Keeps the deadlines of gates or votes as rows in time order, with only the nearest in memory."""

from itertools import islice

from sortedcontainers import SortedSet

from ayes.core.state.rows import Rows

WINDOW = 1024
TICKS_AT_ONCE = 1000
OVERDUE_AFTER_MS = 5000

_END = b"\xff"


class Timers:
    """A set of timers. Each is a row, and is due `delay_ms` after the time in its key.

    The window holds the next timers in memory. Every timer below the horizon has rung or is in the window.
    The horizon moves back only when the window overflows, so that scans do not step over the same deleted
    keys again and again.
    """

    def __init__(self, rows: Rows, prefix: bytes, delay_ms: int) -> None:
        self.prefix = prefix
        self.delay_ms = delay_ms
        self._rows = rows
        self._window: SortedSet[bytes] = SortedSet()
        self._horizon = prefix
        self._counted, self._counted_below = 0, prefix
        self._first_uncounted = prefix  # A lower bound, which spares most counts a scan.
        self._snoozed: dict[bytes, int] = {}
        self._snoozed_in_order: SortedSet[tuple[int, bytes]] = SortedSet()
        self._last_rung_at = 0

    def key(self, time_ms: int, name: bytes) -> bytes:
        return self.prefix + time_ms.to_bytes(8) + name

    def name_in(self, key: bytes) -> bytes:
        return key[len(self.prefix) + 8 :]

    def added(self, key: bytes) -> None:
        """Notes a new timer. Its row must be in the store before any other call reads from it."""
        if key < self._counted_below:
            self._counted += 1
        else:
            self._first_uncounted = min(self._first_uncounted, key)
        if key < self._horizon:
            self._window.add(key)
            if len(self._window) > 2 * WINDOW:
                self._horizon = self._window[WINDOW]
                del self._window[WINDOW:]

    def removed(self, key: bytes) -> None:
        self._counted -= key < self._counted_below
        self._silence(key)

    def next_due(self) -> int | None:
        times = [until for until, _ in self._snoozed_in_order[:1]]
        if first := self._first():
            times.append(self._due(first))
        return min(times, default=None)

    def ring(self, now_ms: int, most: int) -> list[bytes]:
        """Gives the keys of up to `most` timers that are due. A timer rings once, unless it is snoozed."""
        self._last_rung_at = now_ms
        keys: list[bytes] = []
        while len(keys) < most:
            if self._snoozed and self._snoozed_in_order[0][0] <= now_ms:
                key = self._snoozed_in_order[0][1]
            elif (key := self._first()) == b"" or self._due(key) > now_ms:
                break
            self._silence(key)
            keys.append(key)
        return keys

    def snooze(self, key: bytes, stamped_ms: int) -> None:
        """Has a timer ring again, since the broker's clock is behind and stamped its tick too early."""
        if key < self._horizon and key not in self._window and key not in self._snoozed:
            until = max(self._last_rung_at, stamped_ms) + self._due(key) - stamped_ms
            self._snoozed[key] = until
            self._snoozed_in_order.add((until, key))

    def count_before(self, time_ms: int) -> int:
        """Counts the timers, rung or not, that are earlier than the latest time ever asked about."""
        self._counted_below = limit = max(self._counted_below, self.key(max(time_ms, 0), b""))
        if self._first_uncounted < limit:
            start, self._first_uncounted = self._first_uncounted, _END
            for key, _ in self._rows.scan(self.prefix, start.removeprefix(self.prefix)):
                if key >= limit:
                    self._first_uncounted = key
                    break
                self._counted += 1
        return self._counted

    def _silence(self, key: bytes) -> None:
        self._window.discard(key)
        if key in self._snoozed:
            self._snoozed_in_order.remove((self._snoozed.pop(key), key))

    def _due(self, key: bytes) -> int:
        return int.from_bytes(key.removeprefix(self.prefix)[:8]) + self.delay_ms

    def _first(self) -> bytes:
        """Gives the key of the earliest timer that has not rung, or b"" if there is none."""
        if not self._window and self._horizon != _END:
            rows = self._rows.scan(self.prefix, self._horizon.removeprefix(self.prefix))
            self._window.update(key for key, _ in islice(rows, WINDOW))
            self._horizon = self._window[-1] + b"\x00" if len(self._window) == WINDOW else _END
        return self._window[0] if self._window else b""
