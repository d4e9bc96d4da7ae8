"""Keeps one partition's gates in the local rows, and caches the most recent ones in memory.

Key                    Value
f, a fact's key        the fact
s, gate id             the gate's summary
L                      the catalog of gates
d, deadline, gate id   a timer for a round that is running, or for the wait before the next
p, time, gate id       a timer for a gate that is yet to be purged
n                      the number of open gates
t, day                 the statistics of the gates decided on that day
"""

from collections import OrderedDict
from dataclasses import dataclass
from datetime import date

from ayes.core.gate import facts, views
from ayes.core.gate.history import Gate
from ayes.core.gate.lists import GateLists
from ayes.core.gate.outcomes import stats_of
from ayes.core.gate.stats import GateStats
from ayes.core.state.encoding import length_prefixed
from ayes.core.state.rows import Rows
from ayes.core.state.timers import Timers
from ayes_schemas.gate_views import GateStatus

CACHE_BYTES = 16 * 1024 * 1024

FACTS = b"f"
_OPEN_COUNT = b"n"
_STATS = b"t"
_EPOCH = date(1970, 1, 1)
_DAY_MS = 24 * 60 * 60 * 1000

Share = tuple[bytes, GateStats]  # a day's key, and what one gate adds to that day


@dataclass(slots=True)
class Entry:
    """A gate, its facts, and its status, timer and share of the statistics as of the last drain."""

    gate: Gate
    facts: dict[bytes, bytes]
    status: GateStatus | None = None
    timer_key: bytes | None = None
    share: Share | None = None
    weight: int = 0


class GateStore:
    def __init__(self, rows: Rows, retention_ms: int) -> None:
        self.deadlines = Timers(rows, b"d", delay_ms=1)  # An echo logged on the deadline is in time.
        self.purges = Timers(rows, b"p", delay_ms=retention_ms)
        self.open_count = int(rows.get(_OPEN_COUNT) or 0)
        self.lists = GateLists(rows)
        self._rows = rows
        self._cache: OrderedDict[str, Entry] = OrderedDict()
        self._cache_weight = 0
        self._changed: dict[str, Entry] = {}  # Never evicted: the rows do not have them yet.
        self._writes: dict[bytes, bytes | None] = {}

    def find(self, gate_id: str) -> Entry:
        """Gives a gate's entry. That of an unknown gate has no facts."""
        if entry := self._changed.get(gate_id):
            return entry
        if entry := self._cache.get(gate_id):
            self._cache.move_to_end(gate_id)
            return entry
        rows = self._rows.scan(FACTS + length_prefixed(gate_id))
        stored = {key.removeprefix(FACTS): value for key, value in rows}
        entry = Entry(facts.fold(gate_id, stored), stored)
        if stored:
            entry.status, entry.timer_key = entry.gate.status, self._timer_key(entry.gate)
            entry.share = _share_of(entry.gate)
            self._remember(entry)
        return entry

    def write(self, entry: Entry, key: bytes, value: bytes | None) -> None:
        """Stores a fact, or deletes it."""
        if self._cache.pop(entry.gate.id, None):
            self._cache_weight -= entry.weight
        self._changed[entry.gate.id] = entry
        self._writes[FACTS + key] = value
        if value is None:
            del entry.facts[key]
        else:
            entry.facts[key] = value

    def drain(self) -> dict[bytes, bytes | None]:
        """Gives the rows to write: the facts since the last drain, and the rows derived from them."""
        open_before = self.open_count
        self._add_to_stats()
        self.lists.update([views.summary(entry.gate) for entry in self._changed.values()], self._writes)
        for entry in self._changed.values():
            self.open_count += (entry.gate.status == "open") - (entry.status == "open")
            entry.status = entry.gate.status
            self._move_timer(entry, self._timer_key(entry.gate))
            self._remember(entry)
        if self.open_count != open_before:
            self._writes[_OPEN_COUNT] = b"%d" % self.open_count
        writes, self._writes, self._changed = self._writes, {}, {}
        return writes

    def snooze(self, entry: Entry, stamped_ms: int) -> None:
        """Has the gate's timer ring again, after a tick that came too early to end anything."""
        if entry.timer_key:
            self._timers(entry.timer_key).snooze(entry.timer_key, stamped_ms)

    def has_outlived_retention(self, gate: Gate, time_ms: int) -> bool:
        return gate.retained_since is not None and time_ms >= gate.retained_since + self.purges.delay_ms

    def stats(self, since: date | None) -> GateStats:
        """Adds up the gates decided on that day or later, and notes how many are open now."""
        total = GateStats()
        total.statuses["open"] = self.open_count
        for _, stored in self._rows.scan(_STATS, _day(((since or _EPOCH) - _EPOCH).days * _DAY_MS)):
            total.add(GateStats.model_validate_json(stored))
        return total

    def _add_to_stats(self) -> None:
        """Adds each decided gate to its day's statistics, in place of what it had added before a review."""
        days: dict[bytes, GateStats] = {}
        for entry in self._changed.values():
            before, entry.share = entry.share, _share_of(entry.gate)
            for share, sign in ((before, -1), (entry.share, 1)):
                if share and before != entry.share:
                    key, stats = share
                    if key not in days:
                        days[key] = GateStats.model_validate_json(self._rows.get(key) or b"{}")
                    days[key].add(stats, sign)
        self._writes |= {key: day.model_dump_json().encode() for key, day in days.items()}

    def _timer_key(self, gate: Gate) -> bytes | None:
        if gate.due is not None:
            return self.deadlines.key(gate.due, gate.id.encode())
        return None if gate.retained_since is None else self.purges.key(gate.retained_since, gate.id.encode())

    def _move_timer(self, entry: Entry, key: bytes | None) -> None:
        if key == entry.timer_key:
            return
        if entry.timer_key:
            self._writes[entry.timer_key] = None
            self._timers(entry.timer_key).removed(entry.timer_key)
        if key:
            self._writes[key] = b"\x01"
            self._timers(key).added(key)
        entry.timer_key = key

    def _timers(self, key: bytes) -> Timers:
        return self.deadlines if key.startswith(self.deadlines.prefix) else self.purges

    def _remember(self, entry: Entry) -> None:
        # Roughly what a fact and the objects folded from it take in memory.
        entry.weight = sum(1024 + 4 * len(value) for value in entry.facts.values())
        self._cache[entry.gate.id] = entry
        self._cache_weight += entry.weight
        while self._cache_weight > CACHE_BYTES and len(self._cache) > 1:
            self._cache_weight -= self._cache.popitem(last=False)[1].weight


def _share_of(gate: Gate) -> Share | None:
    return (_STATS + _day(gate.verdict.decided_at), stats_of(gate)) if gate.verdict else None


def _day(time_ms: int) -> bytes:
    return (max(time_ms, 0) // _DAY_MS).to_bytes(8)
