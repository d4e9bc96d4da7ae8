"""All the threads of one partition."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import Any

from ayes.rules import Rules
from ayes.state.changes import Changes
from ayes.state.encoding import length_prefixed, split_prefixed, to_json
from ayes.state.rows import Record, Rows
from ayes.threads import facts, prefetch
from ayes.threads.citations import stored_rows
from ayes.threads.facts import Fact
from ayes.threads.thread import HEAD, Thread
from ayes.threads.voices import stored_voices
from ayes_schemas import BadEvent, ThreadDeleted, Topic
from ayes_schemas.comments import CommentEvent, ThreadRefresh

CACHED_THREADS = 4096

Prepared = Fact | ThreadDeleted | ThreadRefresh


class ThreadProcessor:
    """Takes a slice's events with `apply`, then says with `drain` what they bring about.

    The rows that `drain` gives must be stored before the processor is used again.
    """

    def __init__(self, rows: Rows, rules: Rules) -> None:
        self._rows = rows
        self._rules = rules
        self._changes = Changes()
        self._cache: OrderedDict[str, Thread] = OrderedDict()
        self._changed: dict[str, Thread] = {}
        self._restored: dict[str, Thread] = {}
        self.cache_misses = 0
        self.mentions_counted = 0  # since the last drain

    def apply(self, event: CommentEvent, offset: int) -> None:
        """Raises BadEvent, having changed nothing, for a comment with bad or too many sources."""
        self.apply_prepared(self.prepare(event), offset)

    def prepare(self, event: CommentEvent) -> Prepared:
        """The half of `apply` that needs no row, and the one that can raise."""
        if event.type == "comment.posted" or event.type == "comment.edited":
            return facts.fact_of_comment(event, self._rules.stance_from_text)
        if event.type == "thread.updated" or event.type == "thread.closed" or event.type == "thread.ticked":
            raise BadEvent("unknown_type", f"type: this worker does not take {event.type}")
        return facts.fact_of_delete(event) if event.type == "comment.deleted" else event

    def prefetch_keys(self, events: Iterable[Prepared]) -> Iterator[list[bytes]]:
        return prefetch.prefetch_keys(self._rows, self._cache, (e for e in events if isinstance(e, Fact)))

    def apply_prepared(self, event: Prepared, offset: int) -> None:
        thread = self._changed.get(event.thread_id) or self._thread(event.thread_id)
        if isinstance(event, Fact):
            self._record(thread, event, offset)
        elif isinstance(event, ThreadRefresh):
            if thread.revision >= 0:
                thread.touched.update(dict.fromkeys(event.sources))
                self._changed[thread.id] = thread
        elif not thread.deleted:
            # The marker goes first: once it is stored, it overrides whatever a crash leaves of the rest.
            self._changes.facts += [(thread.deletion_key, facts.to_value(offset)), *thread.purge(offset)]
            self.mentions_counted += len(thread.touched)
            self._changed[thread.id] = thread

    def _record(self, thread: Thread, fact: Fact, offset: int) -> None:
        if thread.deleted:
            return
        beaten, mentions = thread.fold(fact, offset)
        if fact.rank <= beaten:
            return
        self.mentions_counted += mentions
        self._changed[thread.id] = thread
        log = self._changes.facts
        log.append((thread.fact_key(fact.comment_id, fact.rank), facts.to_value(offset, fact.content)))
        if beaten:
            log.append((thread.fact_key(fact.comment_id, beaten), None))

    def restore(self, thread_id: str, stored: list[Record]) -> None:
        """Folds in facts from the changelog. Publishes nothing, and deletes the facts that have lost."""
        thread = self._restored[thread_id] = self._restored.get(thread_id) or self._thread(thread_id)
        log = self._changes.facts
        for key, value in stored:
            offset, content = facts.from_value(value)
            if key == thread.deletion_key:
                log += [] if thread.deleted else thread.purge(offset)
            elif thread.deleted:
                log.append((key, None))
            else:
                comment_id, rank = split_prefixed(key[len(thread.key) + len(facts.COMMENT) :])
                fact = Fact(thread_id, comment_id, rank, content, facts.claim_in(content))
                held, mentions = thread.fold(fact, offset)
                self.mentions_counted += mentions
                if held and held != rank:
                    log.append((thread.fact_key(comment_id, min(held, rank)), None))

    def drain(self) -> Changes:
        """One score for each thread that changed, and every citation row that was touched."""
        changes, self._changes = self._changes, Changes()
        for thread in self._changed.values():
            changes.publish(Topic.SCORES, thread.id.encode(), to_json(thread.score(self._rules)))
            for source in thread.touched:
                key = to_json((thread.id, source))
                changes.publish(Topic.CITATIONS, key, to_json(thread.citation(source)))
        for thread in (self._restored | self._changed).values():
            thread.flush(changes.rows)
        self._changed, self._restored, self.mentions_counted = {}, {}, 0
        while len(self._cache) > CACHED_THREADS:
            self._cache.popitem(last=False)
        return changes

    def _thread(self, thread_id: str) -> Thread:
        thread = self._cache.get(thread_id)
        if thread is None:
            self.cache_misses += 1
            thread = self._cache[thread_id] = Thread(self._rows, thread_id)
        else:
            self._cache.move_to_end(thread_id)
        return thread

    # Reads see the stored rows alone, and leave the cache as it is.

    def score(self, thread_id: str) -> dict[str, Any] | None:
        thread = Thread(self._rows, thread_id)
        return thread.score(self._rules) if thread.revision >= 0 else None

    def page(self, after: str | None, status: str | None) -> Iterator[dict[str, Any]]:
        """Scores, with shorter thread ids first and then in the ids' order."""
        for key, _ in self._rows.scan(HEAD, b"" if after is None else length_prefixed(after) + b"\0"):
            score = Thread(self._rows, split_prefixed(key[len(HEAD) :])[0]).score(self._rules)
            if status in (None, score["status"]):
                yield score

    def citations(self, thread_id: str) -> Iterator[dict[str, Any]]:
        """The rows that somebody cites, in the order of their sources."""
        thread = Thread(self._rows, thread_id)
        for source, row in stored_rows(thread.space):
            yield row.as_event(thread_id, source, thread.revision)

    def voices(self, thread_id: str, after: str | None = None) -> Iterator[dict[str, Any]]:
        return stored_voices(Thread(self._rows, thread_id).space, after)
