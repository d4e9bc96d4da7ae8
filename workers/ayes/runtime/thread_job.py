"""The thread agent: comments in, scores and citation rows out."""

from collections.abc import Iterable
from operator import attrgetter
from typing import ClassVar

import orjson

from ayes.rules import Rules
from ayes.runtime import metrics
from ayes.state.changes import Changes
from ayes.state.rows import Record, Rows
from ayes.threads.facts import Fact
from ayes.threads.processor import Prepared, ThreadProcessor
from ayes_schemas import Topic
from ayes_schemas.comments import CommentEvent, ThreadRefresh
from ayes_schemas.decoding import decode_comment

MENTIONS_PER_COMMIT = 10_000  # each can bring two rows and an output
SOURCES_PER_REFRESH = 100  # of the longest sources, still well within an event's size


class ThreadJob:
    topic: ClassVar[Topic] = Topic.COMMENTS
    has_deadlines: ClassVar[bool] = False
    decode = staticmethod(decode_comment)
    subject_of = attrgetter("thread_id")

    def __init__(self, rows: Rows, rules: Rules) -> None:
        self.processor = ThreadProcessor(rows, rules)
        self._events = 0

    def prepare(self, event: CommentEvent) -> tuple[Prepared, int]:
        prepared = self.processor.prepare(event)
        return prepared, len(prepared.content) if isinstance(prepared, Fact) else 0

    def prefetch_keys(self, events: Iterable[Prepared]) -> Iterable[list[bytes]]:
        return self.processor.prefetch_keys(events)

    def apply(self, event: Prepared, offset: int, log_time_ms: int) -> None:
        self._events += 1
        self.processor.apply_prepared(event, offset)

    def restore(self, subject: str, facts: list[Record]) -> None:
        self.processor.restore(subject, facts)

    def is_full(self) -> bool:
        return self.processor.mentions_counted > MENTIONS_PER_COMMIT

    def drain(self) -> Changes:
        if self._events:
            metrics.CACHE_MISSES.inc(self.processor.cache_misses)
            metrics.CACHE_HITS.inc(self._events - self.processor.cache_misses)
        self._events = self.processor.cache_misses = 0
        return self.processor.drain()

    def refreshes(self, published: Changes) -> list[Record]:
        sources: dict[str, list[str]] = {
            key.decode(): [] for key, _ in published.outputs.get(Topic.SCORES, ())
        }
        for key, _ in published.outputs.get(Topic.CITATIONS, ()):
            thread_id, source = orjson.loads(key)
            sources[thread_id].append(source)
        refreshes = (
            ThreadRefresh(thread_id=thread_id, sources=names[at : at + SOURCES_PER_REFRESH])
            for thread_id, names in sources.items()
            for at in range(0, len(names) or 1, SOURCES_PER_REFRESH)
        )
        return [(refresh.thread_id.encode(), refresh.model_dump_json().encode()) for refresh in refreshes]

    def ring(self, now_ms: int) -> tuple[list[Record], int | None]:
        return [], None

    def census(self, now_ms: int) -> tuple[int, int]:
        return 0, 0
