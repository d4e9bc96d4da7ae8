"""Gives a repair the threads' facts: from a store's rows, from published results, and by their owner."""

from collections.abc import Iterator, Mapping, Set
from contextlib import suppress

import orjson

from ayes.core.state.encoding import UNFOLDED, length_prefixed, split_prefixed, to_json
from ayes.core.state.rows import KeyValue, Rows
from ayes.core.threads import comments, erased, erasure, layout
from ayes.core.threads.layout import (
    COMMENT,
    DECISION,
    DELETION,
    ENTRY,
    ERASURE,
    HEAD,
    RANK_BYTES,
    TERMS,
    fact_value,
    split_fact_value,
)
from ayes.core.threads.record import archive
from ayes.core.threads.thread import Thread
from ayes.core.threads.vote import decision, terms, timers
from ayes_schemas import BadEvent, ThreadUpdated
from ayes_schemas.decoding import decode_comment

Facts = Mapping[bytes, bytes]


def facts_in(rows: Rows) -> Iterator[KeyValue]:
    """Gives the facts of these rows. A comment's offset is not kept, so each has its thread's revision."""
    yield from erased.facts_in(rows)
    for key, _ in rows.scan(HEAD):
        thread = Thread(rows, split_prefixed(key.removeprefix(HEAD))[0])
        if thread.head.deleted:
            yield deletion(thread.id, thread.head.revision)
        elif thread.head.revision >= 0:
            yield from _facts_of(thread)


def _facts_of(thread: Thread) -> Iterator[KeyValue]:
    for name, row in thread.space.scan(COMMENT):
        fact = comments.Fact(thread.id, name.decode(), row[:RANK_BYTES], comment := layout.comment_in(row))
        if comment and comment.ruling and layout.kind_of(fact.comment_id) in ("", layout.REFUSED):
            comment.ruling = None  # Only its row has a copy.
            row = comments.Fact(thread.id, fact.comment_id, fact.rank, comment).row()
        key = layout.comment_fact_key(thread.key, fact.comment_id, fact.rank)
        yield key, fact_value(thread.head.revision, row[RANK_BYTES:])
    for rank in thread.terms.owners:
        content = terms.fact_content(thread.space, thread.terms, rank)
        yield layout.terms_fact_key(thread.key, rank), fact_value(thread.terms.offset, content)
    for row_key, entry in archive.entries(thread):
        yield layout.entry_fact_key(thread.key, row_key, entry), fact_value(0, to_json(entry))
    for _, message in thread.space.scan(layout.DECISION_ROW):
        key, value = fact_of_result(message)
        yield key, fact_value(thread.head.revision, message) if orjson.loads(message).get("erased") else value


def owner_of(key: bytes) -> str | None:
    """Gives the thread that a fact goes with, or None for a fact of the whole partition."""
    if key.startswith(UNFOLDED):
        return timers.thread_in(key)
    thread_id, rest = split_prefixed(key)
    return None if rest == ERASURE else thread_id


def revision_of(stored: Facts) -> int:
    """Gives the highest offset in these facts."""
    offsets = (split_fact_value(value)[0] for key, value in stored.items() if not key.startswith(UNFOLDED))
    return max(offsets, default=-1)


def results_in(thread_id: str, stored: Facts) -> dict[int, bytes]:
    """Gives the thread's decisions by number. Of two copies, it is the one that names fewer authors."""
    keys = [] if _of_kind(DELETION, thread_id, stored) else _of_kind(DECISION, thread_id, stored)
    copies = [split_fact_value(stored[key])[1] for key in keys]
    copies.sort(key=lambda message: (_number_of(message), decision.precedence(orjson.loads(message))))
    return {_number_of(message): message for message in copies}


def _number_of(message: bytes) -> int:
    return int(orjson.loads(message).get("number", 1))


def has_open_vote(thread_id: str, stored: Facts) -> bool:
    keys = sorted(_of_kind(TERMS, thread_id, stored))
    updates = [orjson.loads(split_fact_value(stored[key])[1])[1] for key in keys]
    opens_at = [None, *(fields["opens_at"] for fields in updates if "opens_at" in fields)][-1]
    decisions = map(orjson.loads, results_in(thread_id, stored).values())
    has_rule = any(fields.get("rule") for fields in updates)
    return has_rule and all(decision.opens_after(opens_at, decided) for decided in decisions)


def given_a_rule(value: bytes | None) -> str | None:
    """Gives the thread to which this input record gives a rule, if it does."""
    if value and b"rule" in value:
        with suppress(BadEvent):
            if isinstance(event := decode_comment(value), ThreadUpdated) and event.rule:
                return event.thread_id
    return None


def fact_of_result(message: bytes) -> KeyValue:
    """Gives the fact that makes a published decision stand."""
    decided = orjson.loads(message)
    key = layout.decision_fact_key(length_prefixed(decided["thread_id"]), decided)
    return key, fact_value(decided["revision"], message)


def deletion(thread_id: str, revision: int) -> KeyValue:
    return length_prefixed(thread_id) + DELETION, fact_value(revision)


def raised(thread_id: str, stored: Facts, revision: int) -> KeyValue:
    """Gives a fact that sets the thread's revision and changes nothing else: no comment has an empty id."""
    if _of_kind(DELETION, thread_id, stored):
        return deletion(thread_id, revision)
    return layout.comment_fact_key(length_prefixed(thread_id), "", bytes(RANK_BYTES)), fact_value(revision)


def without(thread_id: str, stored: Facts, author_hashes: Set[bytes]) -> dict[bytes, bytes]:
    """Gives the facts as the erasure of these authors leaves them."""
    left, key, shown = dict(stored), length_prefixed(thread_id), erasure.shown_without(author_hashes)
    for name, fact in _comments(thread_id, stored):
        if (heir := comments.without_erased(fact, shown)) is not fact:
            value = fact_value(split_fact_value(left.pop(name))[0], heir.content)
            left.setdefault(layout.comment_fact_key(key, fact.comment_id, heir.rank), value)
    for name in _of_kind(ENTRY, thread_id, stored):
        offset, content = split_fact_value(stored[name])
        if (copy := archive.renamed(entry := orjson.loads(content), shown)) is not entry:
            del left[name]
            left[layout.entry_fact_key(key, layout.entry_key_in(name, key), copy)] = fact_value(
                offset, to_json(copy)
            )
    for name in _of_kind(TERMS, thread_id, stored):
        offset, content = split_fact_value(stored[name])
        timed_at_ms, fields = orjson.loads(content)
        if (nameless := terms.renamed(fields, shown)) != fields:
            left[name] = fact_value(offset, to_json((timed_at_ms, nameless)))
    for name in _of_kind(DECISION, thread_id, stored):
        decided = orjson.loads(split_fact_value(stored[name])[1])
        if (shorter := decision.without(decided, author_hashes)) != decided:
            del left[name]
            left.update([fact_of_result(to_json(shorter))])
    return left


def merged(thread_id: str, stored: Facts, other: Facts) -> dict[bytes, bytes]:
    """Adds the facts of another history, less its decisions of the votes that this one has decided."""
    decided, decisions = results_in(thread_id, stored), _of_kind(DECISION, thread_id, other)
    rivals = {key for key in decisions if _number_of(split_fact_value(other[key])[1]) in decided}
    return {key: value for key, value in other.items() if key not in rivals} | dict(stored)


def sources_in(thread_id: str, stored: Facts) -> set[str]:
    cited = (fact.comment.sources for _, fact in _comments(thread_id, stored) if fact.comment)
    return {source for sources in cited for source in sources}


def _comments(thread_id: str, stored: Facts) -> Iterator[tuple[bytes, comments.Fact]]:
    start = len(length_prefixed(thread_id) + COMMENT)
    for key in _of_kind(COMMENT, thread_id, stored):
        yield key, comments.stored_fact(thread_id, key[start:], split_fact_value(stored[key])[1])


def _of_kind(kind: bytes, thread_id: str, stored: Facts) -> list[bytes]:
    prefix = length_prefixed(thread_id) + kind
    return [key for key in stored if key.startswith(prefix)]
