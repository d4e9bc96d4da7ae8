"""Collects what one partition's events have brought about, until the runtime commits it."""

from collections.abc import Callable

from ayes.core.rules import Rules
from ayes.core.state.changes import Changes
from ayes.core.state.encoding import to_json
from ayes.core.state.job import Steps
from ayes.core.state.rows import KeyValue, Rows
from ayes.core.threads import layout
from ayes.core.threads.erased import Erased
from ayes.core.threads.store import ThreadStore
from ayes.core.threads.thread import Summary, Thread
from ayes.core.threads.vote.timers import VoteTimers
from ayes_schemas import Topic
from ayes_schemas.comments import AuthorErased, CommentResumed

_ROW_BYTES = 256


class Effects:
    def __init__(self, rows: Rows, rules: Rules) -> None:
        self.rules = rules
        self.store = ThreadStore(rows, rules)
        self.timers = VoteTimers(rows)
        self.erased = Erased(rows)
        self.changes = Changes()
        # About how many rows wait to be committed, besides the few that any event brings.
        self.extra_rows = 0
        self._to_publish: dict[str, Thread] = {}
        self._to_append: dict[KeyValue, None] = {}

    def log_fact(self, key: bytes, offset: int, content: bytes = b"") -> None:
        self.changes.facts.append((key, layout.fact_value(offset, content)))

    def delete_fact(self, key: bytes) -> None:
        """Deletes a fact. The one that beats it must have been logged first."""
        self.changes.facts.append((key, None))

    def drop_note(self, thread: Thread, note: str, row: bytes) -> None:
        self.delete_fact(*thread.remove(note, row))
        self.save(thread)

    def save(self, thread: Thread) -> None:
        """Has the thread's rows stored by the next commit."""
        self.store.edited[thread.id] = thread

    def publish(self, thread: Thread) -> None:
        """Has the next commit store the thread's rows, and publish its score and changed citation rows."""
        self._to_publish[thread.id] = self.store.edited[thread.id] = thread

    def announce(self, thread: Thread, *, quietly: bool = False) -> None:
        """Sends thread.changed if the status or `passing` has changed.

        It is called after each event, so that how the log was sliced cannot show.
        """
        if (summary := thread.summary(self.rules)) != thread.announced:
            if not quietly:
                self.send(thread, _changed(thread, thread.announced, summary))
            thread.announced = summary

    def send(self, thread: Thread, message: bytes) -> None:
        """Adds a record for the decisions topic."""
        self.changes.publish(Topic.DECISIONS, thread.id.encode(), message)
        self.extra_rows += len(message) // _ROW_BYTES

    def append(self, event: AuthorErased | CommentResumed) -> None:
        """Has an event appended to this partition's input."""
        self._to_append[record_of(event)] = None
        self.extra_rows += 1

    def append_erasure(self, author_hash: bytes, **scope: str) -> None:
        self.append(AuthorErased.model_validate({"author_hash": author_hash.hex(), **scope}))

    def erase_if_erased(self, thread: Thread, author_id: str) -> None:
        """Starts an author's erasure in a thread again, if their name has entered it since."""
        if self.erased.since(author_id, self.changes) is not None:
            self.append_erasure(layout.hash_of(author_id), thread_id=thread.id)

    def shown_at(self, offset: int) -> Callable[[str], str]:
        """Gives a function that replaces the name of an author who was erased before this offset."""

        def shown(name: str) -> str:
            since = self.erased.since(name, self.changes)
            return layout.stand_in_for(name) if since and offset > since.offset else name

        return shown

    def relink(self, thread: Thread, old: set[str], new: set[str], row: bytes = b"") -> None:
        """Lets an erasure find the thread by the names that a row now holds, or by default its terms."""
        tag = layout.NAMED_IN_ROW if row else layout.NAMED_IN_TERMS
        for name in sorted(old ^ new):
            thread.space.link(tag + layout.hash_of(name), name in new, row)
            self.extra_rows += 2
            if name in new:
                self.erase_if_erased(thread, name)

    def put_named(self, thread: Thread, key: bytes, row: bytes | None, old: set[str], new: set[str]) -> None:
        """Writes a row that names people, or deletes it."""
        thread.space.put(key, row)
        self.relink(thread, old, new, key)
        self.save(thread)

    def build_outputs(self) -> Steps:
        changes = self.changes
        for thread in self._to_publish.values():
            if thread.is_known:
                changes.publish(Topic.SCORES, thread.id.encode(), to_json(thread.scored(self.rules)))
            for source in thread.touched:
                changes.publish(Topic.CITATIONS, to_json((thread.id, source)), to_json(thread.cited(source)))
                yield
            yield
        self._to_publish = {}
        yield from self.store.flush(self.changes.rows)

    def drain(self) -> Changes:
        for _ in self.build_outputs():
            pass
        changes, self.changes, self.extra_rows = self.changes, Changes(), 0
        changes.appends += self._to_append
        self._to_append = {}
        return changes


def record_of(event: AuthorErased | CommentResumed) -> KeyValue:
    key = event.thread_id or getattr(event, "author_hash", "")
    return key.encode(), event.model_dump_json(exclude_none=True).encode()


def _changed(thread: Thread, before: Summary, after: Summary) -> bytes:
    return to_json(
        {
            "type": "thread.changed",
            "id": f"{thread.id}/changed/{thread.head.revision}",
            "thread_id": thread.id,
            "revision": thread.head.revision,
            "from": {"status": before[0], "passing": before[1]},
            "to": {"status": after[0], "passing": after[1]},
            "title": thread.terms.title,
            "url": thread.terms.url,
        }
    )
