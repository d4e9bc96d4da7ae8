"""The thread agent: comments in, scores and citation rows out."""

from collections.abc import Iterable
from operator import attrgetter
from typing import ClassVar

import orjson

from ayes.consensus.book import Prepared, ThreadBook
from ayes.consensus.facts import Fact
from ayes.rules import Rules
from ayes.runtime import metrics
from ayes.state import Changes, Record, Rows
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
        self.book = ThreadBook(rows, rules)
        self._events = 0

    def prepare(self, event: CommentEvent) -> tuple[Prepared, int]:
        prepared = self.book.prepare(event)
        return prepared, len(prepared.content) if isinstance(prepared, Fact) else 0

    def likely_reads(self, events: Iterable[Prepared]) -> Iterable[list[bytes]]:
        return self.book.likely_reads(events)

    def apply(self, event: Prepared, offset: int, log_time_ms: int) -> None:
        self._events += 1
        self.book.apply_prepared(event, offset)

    def absorb(self, subject: str, facts: list[Record]) -> None:
        self.book.absorb(subject, facts)

    def is_full(self) -> bool:
        return self.book.mentions_counted > MENTIONS_PER_COMMIT

    def drain(self) -> Changes:
        if self._events:
            metrics.CACHE_MISSES.inc(self.book.cache_misses)
            metrics.CACHE_HITS.inc(self._events - self.book.cache_misses)
        self._events = self.book.cache_misses = 0
        return self.book.drain()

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
