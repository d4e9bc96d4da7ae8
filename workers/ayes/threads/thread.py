"""One thread: the winning fact of each comment, and all that is folded from them."""

from typing import Any

import orjson

from ayes.rules import Rules
from ayes.state.encoding import length_prefixed, to_json
from ayes.state.rows import Rows, Write
from ayes.state.workspace import Workspace
from ayes.threads import citations
from ayes.threads.facts import COMMENT, DELETION, RANK_BYTES, Claim, Fact, claim_in
from ayes.threads.score import Tally
from ayes.threads.sort_keys import sort_key_of
from ayes.threads.voices import Voices

HEAD = b"H"  # a thread's totals, apart from its other rows so that lists read nothing else
DETAIL = b"T"


class Thread:
    """Facts may come in any order and any number of times. Each costs a few rows, whatever the size."""

    __slots__ = ("deleted", "id", "key", "last_id", "revision", "sources", "space", "touched", "voices")

    def __init__(self, rows: Rows, thread_id: str) -> None:
        self.id = thread_id
        self.key = length_prefixed(thread_id)
        self.space = Workspace(rows, DETAIL + self.key)
        self.touched: dict[str, None] = {}  # the sources whose rows must be published
        self.revision = -1
        self.deleted = False
        self.sources = 0
        self.last_id = ""  # of all its comments' ids, ordered by length and then as text
        self.voices = Voices()
        if head := rows.get(HEAD + self.key):
            self.revision, self.deleted, self.sources, self.last_id, tally, *voices = orjson.loads(head)
            self.voices = Voices(Tally(*tally), *voices)

    def fact_key(self, comment_id: str, rank: bytes) -> bytes:
        return self.key + COMMENT + length_prefixed(comment_id) + rank

    @property
    def deletion_key(self) -> bytes:
        return self.key + DELETION

    def is_surely_new(self, comment_id: str) -> bool:
        """Most platforms' ids rise, so most new comments are known as such without a read."""
        return (len(comment_id), comment_id) > (len(self.last_id), self.last_id)

    def fold(self, fact: Fact, offset: int) -> tuple[bytes, int]:
        """Lets the fact count if it outranks its comment's last.

        Gives that one's rank, empty if there was none, and how many mentions of sources came or went.
        """
        _, comment_id, rank, content, claim = fact
        key = COMMENT + comment_id.encode()
        if self.is_surely_new(comment_id):
            self.last_id, held = comment_id, b""
        else:
            held = self.space.get(key) or b""
        held_rank, mentions = held[:RANK_BYTES], 0
        if rank > held_rank:
            if held and (old := claim_in(held[RANK_BYTES:])):
                mentions += self._count(comment_id, old, -1)
            if claim:
                mentions += self._count(comment_id, claim, 1)
            self.space.put(key, rank + content)
            if offset > self.revision:
                self.revision = offset
        return held_rank, mentions

    def _count(self, comment_id: str, claim: Claim, step: int) -> int:
        sort_key = sort_key_of(claim.created_us, comment_id)
        self.voices.count(self.space, sort_key, claim, step)
        if claim.sources:
            self.sources += (citations.add_mentions if step > 0 else citations.remove_mentions)(
                self.space, sort_key, claim
            )
            self.touched.update(dict.fromkeys(claim.sources))
        return len(claim.sources)

    def purge(self, offset: int) -> list[Write]:
        """Empties the thread for good. Gives the tombstones of its facts."""
        tombstones: list[Write] = []
        for key, value in self.space.clear():
            if key.startswith(COMMENT):
                tombstones.append((self.fact_key(key[1:].decode(), value[:RANK_BYTES]), None))
            elif key.startswith(citations.SOURCE):
                self.touched[key[1:].decode()] = None
        self.revision, self.deleted, self.sources, self.last_id, self.voices = offset, True, 0, "", Voices()
        return tombstones

    def score(self, rules: Rules) -> dict[str, Any]:
        voices, tally = self.voices, self.voices.tally
        net = tally.net()
        return {
            "type": "thread.scored",
            "thread_id": self.id,
            "revision": self.revision,
            "score": abs(net),
            "net": net,
            "status": "deleted" if self.deleted else tally.status(rules),
            "support_share": tally.support_share(),
            "voices": tally.voices(),
            "groups": voices.largest_groups(self.space, rules) if voices.groups else {},
            "blockers": voices.earliest_blockers(self.space) if voices.blockers else [],
            "comments": voices.comments,
            "participants": voices.participants,
            "inferred": voices.inferred,
            "sources": self.sources,
        }

    def citation(self, source: str) -> dict[str, Any]:
        return citations.current_row(self.space, source).as_event(self.id, source, self.revision)

    def flush(self, rows: dict[bytes, bytes | None]) -> None:
        """Hands over the slice's changes to the local rows."""
        self.space.flush(rows, retain=self.voices.hot_rows())
        self.touched = {}
        tally, *voices = self.voices.__dict__.values()
        head = (self.revision, self.deleted, self.sources, self.last_id, (*tally.__dict__.values(),), *voices)
        rows[HEAD + self.key] = to_json(head)
