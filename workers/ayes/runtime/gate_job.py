"""The gate agent: openings and echoes in, requests and verdicts out."""

from collections.abc import Iterable
from operator import attrgetter
from typing import ClassVar, get_args

import orjson

from ayes.gate.processor import GateProcessor
from ayes.rules import Rules
from ayes.runtime import metrics
from ayes.state.changes import Changes
from ayes.state.rows import Record, Rows
from ayes_schemas import Topic, limits
from ayes_schemas.decoding import decode_echo
from ayes_schemas.echoes import EchoEvent
from ayes_schemas.gates import Route

BYTES_PER_COMMIT = 4 * limits.MIB  # a tick of a few bytes can bring a request with the whole plan


class GateJob:
    topic: ClassVar[Topic] = Topic.ECHOES
    has_deadlines: ClassVar[bool] = True
    decode = staticmethod(decode_echo)
    subject_of = attrgetter("gate_id")

    def __init__(self, rows: Rows, rules: Rules) -> None:
        self.processor = GateProcessor(rows, rules)
        # Made now, so that a series starts at 0 and its first increase shows.
        self._verdicts = {route: metrics.VERDICTS.labels(route) for route in get_args(Route)}
        self._silences = {name: metrics.SILENCES.labels(name) for name in (*rules.gate_executors, "other")}

    def prepare(self, event: EchoEvent) -> tuple[EchoEvent, int]:
        return event, 0

    def prefetch_keys(self, events: Iterable[EchoEvent]) -> Iterable[list[bytes]]:
        return ()  # open gates are cached

    def apply(self, event: EchoEvent, offset: int, log_time_ms: int) -> None:
        self.processor.apply(event, offset, log_time_ms)

    def restore(self, subject: str, facts: list[Record]) -> None:
        self.processor.restore(subject, facts)

    def is_full(self) -> bool:
        return self.processor.published_bytes > BYTES_PER_COMMIT

    def drain(self) -> Changes:
        changes = self.processor.drain()
        for _, value in changes.outputs.get(Topic.GATES, ()):
            message = orjson.loads(value)
            if "route" in message:
                self._verdicts[message["route"]].inc()
            if message.get("route") != "cancelled":
                for name in message["missing"]:
                    self._silences.get(name, self._silences["other"]).inc()
        return changes

    def refreshes(self, published: Changes) -> list[Record]:
        return []  # the gates topic is not compacted, and a repeat is the same bytes

    def ring(self, now_ms: int) -> tuple[list[Record], int | None]:
        return self.processor.ring(now_ms), self.processor.next_due()

    def census(self, now_ms: int) -> tuple[int, int]:
        return self.processor.census(now_ms)
