"""Which rows some facts will need, so that they can be read together. A wrong guess changes no result."""

from collections.abc import Iterable, Iterator, Mapping

from ayes.state.encoding import length_prefixed
from ayes.state.rows import Rows
from ayes.threads.assents import assents_key
from ayes.threads.ballots import AUTHOR
from ayes.threads.citations import SOURCE, citer_key
from ayes.threads.facts import COMMENT, RANK_BYTES, Claim, Fact, claim_in
from ayes.threads.terms import voter_key
from ayes.threads.thread import DETAIL, HEAD, Thread


def prefetch_keys(rows: Rows, cached: Mapping[str, Thread], facts: Iterable[Fact]) -> Iterator[list[bytes]]:
    """Two waves of keys: the rows that the facts name, then those named by the facts that they replace."""
    keys: list[bytes] = []
    maybe_held = []
    for thread_id, comment_id, _, _, claim in facts:
        thread = cached.get(thread_id)
        thread_key = thread.key if thread else length_prefixed(thread_id)
        prefix = DETAIL + thread_key
        if not thread:
            keys.append(HEAD + thread_key)
        if not thread or not thread.is_surely_new(comment_id):
            keys.append(key := prefix + COMMENT + comment_id.encode())
            maybe_held.append((prefix, key))
        if claim:
            keys += _counted_in(prefix, claim)
            if thread and thread.terms.voters and claim.stance:
                keys.append(prefix + voter_key(claim.author_id))
        if thread and thread.assents:
            keys.append(prefix + assents_key(comment_id))
    yield keys

    keys = []
    for prefix, key in maybe_held:
        if (held := rows.get(key)) and (claim := claim_in(held[RANK_BYTES:])):
            keys += _counted_in(prefix, claim)
    yield keys


def _counted_in(prefix: bytes, claim: Claim) -> list[bytes]:
    keys = [prefix + AUTHOR + claim.author_id.encode()]
    for source in claim.sources:
        name = source.encode()
        keys += prefix + SOURCE + name, prefix + citer_key(claim.author_id, name)
    return keys
