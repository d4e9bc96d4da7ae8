"""One partition's gates in the local rows, with the most recent ones folded in memory.

Key                         Value
f, a fact's key             the fact
s, status, gate id          the gate's summary
d, deadline, gate id        an alarm for a round that is running
p, time of verdict, gate id an alarm for a gate that is yet to be purged
n                           the number of open gates
"""

import heapq
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass

from ayes.gate import facts, views
from ayes.gate.alarms import Alarms
from ayes.gate.history import Gate
from ayes.state import Rows, length_prefixed

CACHE_BYTES = 16 * 1024 * 1024

_FACTS = b"f"
_OPEN_COUNT = b"n"
_SUMMARIES = {"open": b"so", "pass": b"sp", "replan": b"sr", "cancelled": b"sc"}


@dataclass(slots=True)
class Folder:
    """A gate, its facts, and the keys that list it as of the last drain."""

    gate: Gate
    facts: dict[bytes, bytes]
    summary_key: bytes | None = None
    alarm_key: bytes | None = None
    weight: int = 0


class Shelf:
    def __init__(self, rows: Rows, retention_ms: int) -> None:
        self.deadlines = Alarms(rows, b"d", delay_ms=1)  # An echo logged on the deadline is in time.
        self.purges = Alarms(rows, b"p", delay_ms=retention_ms)
        self.open_count = int(rows.get(_OPEN_COUNT) or 0)
        self._rows = rows
        self._cache: OrderedDict[str, Folder] = OrderedDict()
        self._cache_weight = 0
        self._changed: dict[str, Folder] = {}  # Never evicted: the rows do not have them yet.
        self._writes: dict[bytes, bytes | None] = {}

    def find(self, gate_id: str) -> Folder:
        """The folder of an unknown gate has no facts."""
        if folder := self._changed.get(gate_id):
            return folder
        if folder := self._cache.get(gate_id):
            self._cache.move_to_end(gate_id)
            return folder
        rows = self._rows.scan(_FACTS + length_prefixed(gate_id))
        stored = {key.removeprefix(_FACTS): value for key, value in rows}
        folder = Folder(facts.fold(gate_id, stored), stored)
        if stored:
            folder.summary_key, folder.alarm_key = self._listings(folder.gate)
            self._remember(folder)
        return folder

    def write(self, folder: Folder, key: bytes, value: bytes | None) -> None:
        """Stores a fact, or deletes it."""
        if self._cache.pop(folder.gate.id, None):
            self._cache_weight -= folder.weight
        self._changed[folder.gate.id] = folder
        self._writes[_FACTS + key] = value
        if value is None:
            del folder.facts[key]
        else:
            folder.facts[key] = value

    def drain(self) -> dict[bytes, bytes | None]:
        """The facts written since the last drain, with the rows derived from them."""
        open_before = self.open_count
        for folder in self._changed.values():
            summary_key, alarm_key = self._listings(folder.gate)
            self._move_summary(folder, summary_key)
            self._move_alarm(folder, alarm_key)
            self._remember(folder)
        if self.open_count != open_before:
            self._writes[_OPEN_COUNT] = b"%d" % self.open_count
        writes, self._writes, self._changed = self._writes, {}, {}
        return writes

    def snooze(self, folder: Folder, stamped_ms: int) -> None:
        """Makes sure that a tick which ended nothing is not the gate's last."""
        if folder.alarm_key:
            self._alarms(folder.alarm_key).snooze(folder.alarm_key, stamped_ms)

    def summaries(self, after: str | None, status: str | None) -> Iterator[bytes]:
        start = b"" if after is None else length_prefixed(after) + b"\x00"
        lists = [
            self._rows.scan(prefix, start) for name, prefix in _SUMMARIES.items() if status in (None, name)
        ]
        return (summary for _, summary in heapq.merge(*lists, key=lambda row: row[0][2:]))

    def _listings(self, gate: Gate) -> tuple[bytes, bytes | None]:
        alarm_key = None
        if gate.deadline is not None:
            alarm_key = self.deadlines.key(gate.deadline, gate.id)
        elif gate.verdict and not gate.purged:
            alarm_key = self.purges.key(gate.verdict.decided_at, gate.id)
        return _SUMMARIES[gate.status] + length_prefixed(gate.id), alarm_key

    def _move_summary(self, folder: Folder, key: bytes) -> None:
        if folder.summary_key:
            self._writes[folder.summary_key] = None
            self.open_count -= folder.summary_key.startswith(_SUMMARIES["open"])
        self._writes[key] = views.summary(folder.gate).model_dump_json().encode()
        self.open_count += key.startswith(_SUMMARIES["open"])
        folder.summary_key = key

    def _move_alarm(self, folder: Folder, key: bytes | None) -> None:
        if key == folder.alarm_key:
            return
        if folder.alarm_key:
            self._writes[folder.alarm_key] = None
            self._alarms(folder.alarm_key).removed(folder.alarm_key)
        if key:
            self._writes[key] = b"\x01"
            self._alarms(key).added(key)
        folder.alarm_key = key

    def _alarms(self, key: bytes) -> Alarms:
        return self.deadlines if key.startswith(self.deadlines.prefix) else self.purges

    def _remember(self, folder: Folder) -> None:
        # Roughly what a fact and the objects folded from it take in memory.
        folder.weight = sum(1024 + 4 * len(value) for value in folder.facts.values())
        self._cache[folder.gate.id] = folder
        self._cache_weight += folder.weight
        while self._cache_weight > CACHE_BYTES and len(self._cache) > 1:
            self._cache_weight -= self._cache.popitem(last=False)[1].weight
