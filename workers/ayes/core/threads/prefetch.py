"""Guesses which rows some facts will need, so that they are read together. A wrong guess does no harm."""

from collections.abc import Iterator

from ayes.core.state.encoding import length_prefixed
from ayes.core.state.workspace import Workspace
from ayes.core.threads import layout
from ayes.core.threads.comments import Fact
from ayes.core.threads.layout import COMMENT, ERASED, HEAD, READ, REFUSED, RULED, SOURCE, Comment
from ayes.core.threads.store import ThreadStore


def prefetch_keys(store: ThreadStore, facts: list[Fact], has_erased: bool) -> Iterator[list[bytes]]:
    """Gives the keys in waves: the threads' heads, the rows that the facts name, and those that these do."""
    thread_ids = dict.fromkeys([fact.thread_id for fact in facts])
    yield sorted([HEAD + length_prefixed(name) for name in thread_ids if name not in store.cache])

    threads = {name: store.find(name) for name in thread_ids}
    keys: list[bytes] = []
    versions: list[bytes] = []  # the rows of comments that may have an earlier version
    spaces: list[Workspace] = []  # one for each of those
    citers: list[tuple[bytes, bytes]] = []  # each after its source's key
    for fact in facts:
        thread, comment = threads[fact.thread_id], fact.comment
        if comment and has_erased:
            keys.append(ERASED + layout.hash_of(comment.author_id))
        if thread.head.revision < 0:
            continue
        space, prefix = thread.space, thread.space.prefix
        if not thread.is_surely_new(fact.comment_id):
            versions.append(prefix + COMMENT + fact.comment_id.encode())
            spaces.append(space)
        if comment:
            _add_rows_of(comment, space, keys, citers)
            if comment.stance and thread.terms.voters:
                keys.append(prefix + layout.voter_key(comment.author_id))
        if thread.head.rulings:
            keys += [prefix + COMMENT + (fact.comment_id + kind).encode() for kind in (RULED, READ, REFUSED)]
        if thread.head.assents:
            keys.append(prefix + layout.assents_key(fact.comment_id))
    yield versions  # Few of them exist, so their order does not matter.

    for at, key in enumerate(versions):
        if earlier := layout.comment_in(store.rows.get(key) or b""):
            _add_rows_of(earlier, spaces[at], keys, citers)
    yield sorted(dict.fromkeys(keys))
    yield sorted({citer for source, citer in citers if store.rows.get(source)})


def _add_rows_of(
    comment: Comment, space: Workspace, keys: list[bytes], citers: list[tuple[bytes, bytes]]
) -> None:
    prefix = space.prefix
    if not space.has_loaded(key := prefix + layout.author_key(comment.author_id)):
        keys.append(key)
    for source in comment.sources:
        name = source.encode()
        keys.append(key := prefix + SOURCE + name)
        citers.append((key, prefix + layout.citer_key(comment.author_id, name)))
