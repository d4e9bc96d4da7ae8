"""Every key and row that threads store.

**Facts** go to the changelog, and later releases must be able to read them. A key starts with the thread's
id. A value starts with the format's version and the log offset of the event.

    Rest of the key             Rest of the value
    "!"                         nothing: the thread's deletion, which overrides all else
    "D", which copy it is       a decision, less the names of erased authors
    "T", rank                   the fields that one update of the terms still holds
    "U", which entry and copy   an Entry of the record
    "c", comment id, rank       a Comment, or nothing for one that is deleted or erased
    "E"                         the time of an erasure: the id is not a thread's, but the author's hash

Two different events never share a key, so a worker that writes late can only repeat a fact, never undo one.

**Rows** are in the local store, and are built again from the facts when their layout changes. A row that
is a class below is stored as the JSON array of its `values()`, which are its constructor's arguments.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime, timedelta
from hashlib import blake2s
from operator import attrgetter
from struct import Struct
from typing import Any, Final, NamedTuple, TypedDict

import orjson

from ayes.core.state.encoding import FORMAT, UNFOLDED, length_prefixed, unwrap
from ayes.core.state.ordered import Ordered
from ayes.core.state.workspace import Workspace
from ayes_schemas.votes import Reason

# Kinds of fact, in the order in which they are restored.
DELETION: Final = b"!"
DECISION: Final = b"D"
ERASURE: Final = b"E"
TERMS: Final = b"T"
ENTRY: Final = b"U"
COMMENT: Final = b"c"

# Facts of the whole partition. Each is its own row, and is in force before any thread is restored.
TIMER: Final = UNFOLDED + b"d"  # then its time, the offset of the terms and the thread's id
ERASED: Final = UNFOLDED + b"e"  # then an author's hash

# Rows of the whole partition.
TOTALS: Final = b"N"  # Totals
CATALOG: Final = b"L"  # the lists of threads, which state/catalog.py lays out
HEAD: Final = b"H"  # then a thread's id: its Head. Lists read only these, so they are kept together.
DETAIL: Final = b"T"  # then a thread's id and one of the keys below

# A thread's rows. COMMENT, with a comment's id, holds the rank and content of its winning fact.
AUTHOR: Final = b"a"  # then an author's id: an Author
ASSENTS: Final = b"p"  # then a comment's id: the Assents to it
GROUP: Final = b"g"  # then a group's name: a Tally
SOURCE: Final = b"s"  # then a source: a Citation
CITER: Final = b"u"  # then an author's id and a source: MENTIONS
TERMS_ROW: Final = b"t"  # the Terms
VOTER: Final = b"v"  # then a voter's id in lower case: its spellings in the list of voters
DECISION_ROW: Final = b"d"  # then a vote's number: its decision, as JSON
CHANGE: Final = ENTRY + b"c"  # then a number: the Entry of one change of the terms
DECIDED_TERMS: Final = ENTRY + b"d"  # then a vote's number: the Entry of the terms that it was decided under
# A sorted set that outgrows its row has more rows, under "n" and "#", which state/tree.py lays out.
# A thread's indexes, which are built when they are first read.
SPAN: Final = b"h"  # then a sort key: a Span of the history
VOICES_BY_KIND: Final = b"i"  # then a stance and standing, and an author's id
VOICES_BY_GROUP: Final = b"j"  # the same, after a group's name
RANKINGS: Final = {None: b"r", "support": b"+", "oppose": b"-"}  # then two counts and a source

# Links, by which a thread is found from something that it holds. Each ends with the thread's DETAIL key.
COMMENTED: Final = b"A"  # then an author's hash, as for the next two. Kept from the first erasure on.
NAMED_IN_TERMS: Final = b"V"
NAMED_IN_ROW: Final = b"D"  # and after the thread's key, that of a decision, an entry or a note
CITED: Final = b"S"  # then a source

# How many of an author's comments cite a source: all, the supporting and the opposing.
MENTIONS: Final = Struct("<III")

# Ranks are compared as bytes, and the highest wins.
COMMENT_RANK: Final = Struct(">Q?QB8s")  # version, is a delete, time of the change, kind, the event's hash
TERMS_RANK: Final = Struct(">QQ8s")  # version, time of the change, the fields' hash
RANK_BYTES: Final = 26  # COMMENT_RANK's size, as a literal that the compiler can use
BEFORE_ALL_TIME: Final = 2**63  # is added to a rank's time, so that times before 1970 sort first
POST: Final = 2
EDIT: Final = 4
# Format 1 hashed what was read from an event, so its repeat cannot be told from a rival. The stored fact
# therefore wins: its kinds, 0 and 1 in the changelog, rank just above today's.
_KINDS_OF_FORMAT_1: Final = {0: POST + 1, 1: EDIT + 1}
_STORED_KINDS: Final = {ranked: stored for stored, ranked in _KINDS_OF_FORMAT_1.items()}

# Notes are stored as comments, under ids made from the comment's own. None counts as a comment.
REFUSED: Final = "\0refused"  # after the id: a version that could not be read
DEFERRED: Final = "\0deferred"  # before its time and the id: a version that waits for the decision
RULED: Final = "\0ruled"  # after the id: a chair's latest ruling
READ: Final = "\0read"  # after the id: a model's latest reading
ARCHIVED: Final = "\0vote"  # after the id, and before a vote's number: the version that was decided on
ABSENT: Final = COMMENT_RANK.pack(0, True, 0, 0, b"absent")  # is archived if there was no version yet
_note_in: Final = re.compile(r"(\0refused)?\0vote\d{4}\Z|\0(refused|ruled|read)\Z").search

ERASED_NAME: Final = "\0erased"  # and then an author's hash: stands in for them where a count needs someone

# How a stance was given. Format 1 has false and true for the first two.
FIELD: Final = 0
MARKER: Final = 1
OPINION: Final = 2
MODEL: Final = 3
RULING: Final = 4

END: Final = "g"  # above every sort key
_TIME_DIGITS: Final = 18
_BEFORE_YEAR_1 = 2**61  # microseconds before 1970, which give every time as many digits
_EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH: Final = datetime(1970, 1, 1)
_MICROSECOND: Final = timedelta(microseconds=1)
_HASHER: Final = blake2s(digest_size=16)  # A copy is quicker to make than a new one.


class Ruling(NamedTuple):
    """How a chair or a model has said that a comment counts."""

    stance: str  # or "none", or "" if it is lifted
    by: str | None
    reason: str | None
    model: str | None
    confidence: float | None
    made_us: int
    written_us: int  # It lapses if the comment is edited later than this,
    version: int | None  # or has another version than this.
    latest_rank: str  # the comment's in hex, if it had one when the ruling was logged


class Comment:
    """What a live comment adds to its thread. The body is never kept."""

    def __init__(
        self,
        author_id: str,
        created_us: int,
        stance: str | None,
        weight: int,  # in thousandths, so that the order of sums cannot matter
        group: str | None,
        basis: int,
        sources: dict[str, str | None],  # each with its link
        draft: str | None = None,
        advisory: bool = False,
        seconds: str | None = None,  # the parent, if the stance is only a bare +1 to it
        edited_us: int | None = None,
        ignore_case: bool = False,
        unverified: bool = False,
        reason: Reason | None = None,  # why a marker in it was set aside, or that it was refused
        sources_cut: bool = False,
        ruling: Sequence[Any] | None = None,
    ) -> None:
        self.author_id, self.created_us, self.sources = author_id, created_us, sources
        self.stance, self.weight, self.group, self.basis = stance, weight, group, basis
        self.draft, self.advisory, self.seconds, self.edited_us = draft, advisory, seconds, edited_us
        self.ignore_case, self.unverified = ignore_case, unverified
        self.reason, self.sources_cut = reason, sources_cut
        self.ruling = None if ruling is None else Ruling(*ruling)

    def values(self) -> list[object]:
        row: list[object] = [
            self.author_id, self.created_us, self.stance, self.weight, self.group, self.basis, self.sources
        ]  # fmt: skip
        is_noted = self.ignore_case or self.unverified or self.reason is not None or self.sources_cut
        is_noted = is_noted or self.ruling is not None
        if is_noted or self.draft or self.advisory or self.seconds or self.edited_us is not None:
            row += self.draft, self.advisory, self.seconds, self.edited_us
        if is_noted:
            row += self.ignore_case, self.unverified, self.reason, self.sources_cut
        if self.ruling is not None:
            row.append(self.ruling)
        return row

    def as_ruled(self) -> "Comment":
        """Gives the comment as it counts under its ruling, if it has one."""
        ruling = self.ruling
        if ruling is None:
            return self
        ruled = Comment(
            self.author_id, self.created_us, ruling.stance, self.weight, self.group, RULING, self.sources,
            self.draft, self.advisory, None, None, self.ignore_case, False, None, self.sources_cut, ruling,
        )  # fmt: skip
        ruled.unverified = self.unverified and not ruled.objects
        if ruling.stance == "none":
            ruled.stance, ruled.reason = None, "ruled_out"
        elif ruling.model:
            ruled.basis = MODEL
        elif ruling.stance == "block" or (ruled.objects and self.objects and not (self.basis or self.reason)):
            ruled.basis = FIELD  # so that text cannot lift it
        return ruled

    def names(self) -> list[str]:
        """Gives its author, and whoever has ruled on it. A ruling's own note has no author."""
        return [name for name in (self.author_id, self.ruling.by if self.ruling else None) if name]

    @property
    def objects(self) -> bool:
        return self.stance in ("oppose", "block")

    @property
    def is_clear(self) -> bool:
        return self.stance is not None and not self.is_doubtful

    @property
    def is_doubtful(self) -> bool:
        """Whether it speaks of the vote, but cannot be counted for either side."""
        return self.reason is not None and self.reason in ("conditional", "mixed", "refused")


class Ballot:
    """A comment that has a stance, with only the fields that a count needs."""

    def __init__(
        self,
        sort_key: str,
        stance: str,
        weight: int,
        group: str | None,
        basis: int,
        draft: str | None = None,
        advisory: bool = False,
        seconds: str | None = None,
        edited_us: int | None = None,
        ignore_case: bool = False,
        unverified: bool = False,
    ) -> None:
        self.sort_key, self.stance, self.weight, self.group = sort_key, stance, weight, group
        self.basis, self.draft, self.advisory, self.seconds = basis, draft, advisory, seconds
        self.edited_us, self.ignore_case, self.unverified = edited_us, ignore_case, unverified
        # Why a vote cannot count it. The stance is then the worst that it may have meant. Never stored.
        self.doubt: Reason | None = None

    def values(self) -> list[object]:
        row: list[object] = [self.sort_key, self.stance, self.weight, self.group, self.basis]
        is_noted = self.edited_us is not None or self.ignore_case or self.unverified
        if is_noted or self.draft or self.advisory or self.seconds:
            row += self.draft, self.advisory, self.seconds, self.edited_us, self.ignore_case, self.unverified
        return row


class Author:
    """One author's comments in a thread, by their sort keys."""

    def __init__(
        self,
        comments: int = 0,
        winner: Sequence[Any] | None = None,  # the Ballot that prevails if none is late or muted
        ballots: list[Ordered] | None = None,  # those with a stance for each basis, once there have been two
        remarks: Ordered | None = None,  # those that say nothing of the vote
        doubts: Ordered | None = None,  # those that are conditional, mixed or refused
        notes: int = 0,  # refused and deferred versions
        indexed: list[Any] | None = None,  # where the voice index has the author
    ) -> None:
        self.comments, self.ballots, self.notes, self.indexed = comments, ballots, notes, indexed
        self.winner = None if winner is None else Ballot(*winner)
        self.remarks, self.doubts = remarks or [], doubts or []

    def values(self) -> list[object]:
        winner = self.winner.values() if self.winner else None
        row: list[object] = [self.comments, winner, self.ballots, self.remarks]
        if self.doubts or self.notes or self.indexed:
            row += self.doubts, self.notes, self.indexed
        return row


class Assents:
    """The replies to one comment that are only a bare +1."""

    def __init__(self, muted: Reason | None = None, replies: Ordered | None = None) -> None:
        self.muted = muted  # why they do not count, if they do not
        self.replies = replies or []  # of [author_id, sort_key]

    def values(self) -> list[object]:
        return [self.muted, self.replies]


class Tally:
    """A count of voices. Weights are in thousandths."""

    def __init__(
        self,
        support: int = 0,
        oppose: int = 0,
        block: int = 0,
        neutral: int = 0,
        weight_for: int = 0,
        weight_against: int = 0,
        deciding: int = 0,  # voices on either side whose weight is above 0
    ) -> None:
        self.support, self.oppose, self.block, self.neutral = support, oppose, block, neutral
        self.weight_for, self.weight_against, self.deciding = weight_for, weight_against, deciding

    def values(self) -> list[int]:
        voices = [self.support, self.oppose, self.block, self.neutral]
        return [*voices, self.weight_for, self.weight_against, self.deciding]

    def count(self, stance: str, weight: int, step: int) -> None:
        """Adds `step` voices like this one, or takes them back if `step` is below 0."""
        if stance == "neutral":
            self.neutral += step
            return
        if stance == "support":
            self.support += step
            self.weight_for += step * weight
        else:
            if stance == "block":
                self.block += step
            else:
                self.oppose += step
            self.weight_against += step * weight
        if weight:
            self.deciding += step

    def size(self) -> int:
        return self.support + self.oppose + self.block + self.neutral

    def voices(self) -> dict[str, int]:
        return {"support": self.support, "oppose": self.oppose, "block": self.block, "neutral": self.neutral}


class Score:
    """The totals of a thread's voices, one for each author who has one."""

    def __init__(
        self,
        tally: Sequence[int] = (),
        inferred: int = 0,
        blockers: Ordered | None = None,  # of [sort_key, author_id]
        groups: Ordered | None = None,  # of [-size, name]
        groups_total: int = 0,
        # For `bridging`: the sums over the groups of log(voices + 1) on each side, and of log(size + 2).
        log_support: int = 0,
        log_oppose: int = 0,
        log_sizes: int = 0,
        modelled: int = 0,
    ) -> None:
        self.tally, self.inferred, self.modelled = Tally(*tally), inferred, modelled
        self.blockers, self.groups, self.groups_total = blockers or [], groups or [], groups_total
        self.log_support, self.log_oppose, self.log_sizes = log_support, log_oppose, log_sizes

    def values(self) -> list[object]:
        return [
            self.tally.values(), self.inferred, self.blockers, self.groups, self.groups_total,
            self.log_support, self.log_oppose, self.log_sizes, self.modelled,
        ]  # fmt: skip


class Count:
    """The voices in a vote, by their standing."""

    def __init__(
        self,
        binding: Sequence[int] = (),
        advisory: Sequence[int] = (),
        unclear: Sequence[int] = (),  # each as the worst that it may have meant
        stale: int = 0,
        backers: int = 0,  # binding supporters whose weight is above 0
        listed_backers: int = 0,  # those of them who are in the list of voters
        listed_unclear: int = 0,  # unclear voices that would be such backers, if they supported
        voters: int | None = None,  # how many of the list could bind
        voters_heard: int = 0,  # how many of those are binding or unclear
        unclear_ids: Ordered | None = None,
    ) -> None:
        self.binding, self.advisory, self.unclear = Tally(*binding), Tally(*advisory), Tally(*unclear)
        self.stale, self.backers, self.listed_backers = stale, backers, listed_backers
        self.listed_unclear, self.voters, self.voters_heard = listed_unclear, voters, voters_heard
        self.unclear_ids = unclear_ids or []

    def values(self) -> list[Any]:
        return [
            self.binding.values(), self.advisory.values(), self.unclear.values(), self.stale, self.backers,
            self.listed_backers, self.listed_unclear, self.voters, self.voters_heard, self.unclear_ids,
        ]  # fmt: skip


class Citation:
    """One source's row in a thread's citation table."""

    def __init__(
        self,
        counts: Sequence[int] = (0, 0, 0, 0, 0, 0),
        mentions: Ordered | None = None,  # the sort keys of the comments that cite it
        first: str | None = None,  # the earliest of them
        url: str | None = None,  # as that comment has it
        ranked: Sequence[int] | None = None,  # its `counts` as the rankings have them, if they do
    ) -> None:
        self.authors, self.comments = counts[0], counts[1]
        self.supporting_authors, self.supporting = counts[2], counts[3]
        self.opposing_authors, self.opposing = counts[4], counts[5]
        self.mentions, self.first, self.url, self.ranked = mentions or [], first, url, ranked

    def values(self) -> list[object]:
        return [self.counts(), self.mentions, self.first, self.url, self.ranked]

    def counts(self) -> list[int]:
        """Gives the authors and the comments for each of the RANKINGS in turn."""
        return [
            self.authors, self.comments,
            self.supporting_authors, self.supporting,
            self.opposing_authors, self.opposing,
        ]  # fmt: skip


class Span:
    """What the comments of one span of time add to the score."""

    def __init__(self, comments: int = 0, *voices: int) -> None:
        self.comments, self.tally = comments, Tally(*voices)

    def values(self) -> list[int]:
        return [self.comments, *self.tally.values()]


@dataclass(frozen=True)
class Terms:
    """A thread's terms, merged from its updates. Times are in microseconds, unless a name says otherwise."""

    title: str | None = None
    url: str | None = None
    proposal: str | None = None
    proposer: str | None = None
    draft: str | None = None
    draft_since: int | None = None
    voters: int | None = None  # how many, if there is a list. The VOTER rows have their names.
    binding_groups: list[str] | None = None
    opens_at: int | None = None
    closes_at: int | None = None  # as it was sent. `deadline` is the one that counts.
    rule: Sequence[Any] | None = None  # a Rule
    hold: bool | None = None
    work_in_progress: bool | None = None
    withdrawn: bool | None = None
    # Ayes sets these four itself, in updates whose version is a log offset.
    refused: list[str] | None = None  # the fields of a refused update, until a later one is taken
    closed: Sequence[Any] | None = (
        None  # when thread.closed was logged, in ms, whether it cancels, and its entry
    )
    state: Sequence[Any] | None = None  # the vote's State unless it is open, and since when, in ms
    erasing: list[str] | None = None  # the hashes of authors whose erasure waits for the decision

    owners: dict[str, list[str]] = field(default_factory=dict)  # each update's rank in hex, and its fields
    offset: int = -1  # of the last update that won a field
    timed_at_ms: int = 0  # when the deadline was last set, or its hold lifted

    def values(self) -> list[object]:
        return list(_values_of_terms(self))

    @property
    def deadline(self) -> int | None:
        """When the vote ends. A time before it opens is left over from an earlier vote."""
        if self.closes_at is not None and self.opens_at is not None and self.closes_at < self.opens_at:
            return None
        return self.closes_at


_values_of_terms: Final = attrgetter(*[each.name for each in fields(Terms)])
NO_TERMS: Final = Terms()


class Entry(TypedDict):
    """One change of the terms, a closing, or all the terms of a decided vote."""

    vote: int  # the number of the vote that was open, or came next
    offset: int
    updates: list[list[Any]]  # each with its version, its time and its fields
    by: str | None
    reason: str | None
    refused: list[str] | None  # as in the Terms
    erased: int  # how often names have been taken off it


class Head:
    """A thread's totals."""

    def __init__(
        self,
        revision: int = -1,
        deleted: bool = False,
        comments: int = 0,
        participants: int = 0,
        sources: int = 0,
        last_id: str = "",  # the highest of its comments' ids, by length and then as text
        timeline: Ordered | None = None,  # the sort keys of its latest comments, or of all
        score: Sequence[Any] = (),
        assents: int = 0,
        refusals: int = 0,
        deferred: int = 0,
        cut_comments: int = 0,  # with more sources than are kept
        has_rankings: bool = False,
        has_voice_index: bool = False,
        history: list[int] | None = None,  # the width of its spans, as a power of 2, and how many there are
        has_terms: bool = False,
        count: Sequence[Any] | None = None,  # while its vote is open
        decided: Sequence[Any] | None = None,  # the score's `vote` and `needs`, once it is decided
        decisions: int = 0,
        changes: int = 0,  # of its terms, and closings
        rulings: int = 0,
        has_whole_timeline: bool = False,
    ) -> None:
        self.revision, self.deleted, self.last_id, self.timeline = revision, deleted, last_id, timeline or []
        self.comments, self.participants, self.sources = comments, participants, sources
        self.score, self.count = Score(*score), None if count is None else Count(*count)
        self.assents, self.refusals, self.deferred = assents, refusals, deferred
        self.cut_comments, self.has_terms, self.decided = cut_comments, has_terms, decided
        self.has_rankings, self.has_voice_index, self.history = has_rankings, has_voice_index, history
        self.decisions, self.changes, self.rulings = decisions, changes, rulings
        self.has_whole_timeline = has_whole_timeline

    def values(self) -> list[object]:
        return [
            self.revision, self.deleted, self.comments, self.participants, self.sources, self.last_id,
            self.timeline, self.score.values(), self.assents, self.refusals, self.deferred, self.cut_comments,
            self.has_rankings, self.has_voice_index, self.history, self.has_terms,
            self.count.values() if self.count else None, self.decided, self.decisions, self.changes,
            self.rulings, self.has_whole_timeline,
        ]  # fmt: skip


@dataclass
class Totals:
    """A partition's totals."""

    open_votes: int = 0
    purges: int = 0  # rises whenever rows of a deleted thread may have been published
    last_purged: str | None = None
    erasures: int = 0  # rises with each one
    has_author_links: bool = False  # whether every comment's author has a COMMENTED link
    linked_up_to: list[str] | None = None  # the last thread and author, while those links are being made
    listed_under: str | None = None  # the thresholds of every status in the catalog, or "" if they differ


def comment_fact_key(thread_key: bytes, comment_id: str, rank: bytes) -> bytes:
    return b"%b%b%b%b" % (thread_key, COMMENT, length_prefixed(comment_id), _with_kind(rank, _STORED_KINDS))


def stored_rank(rank: bytes) -> bytes:
    """Gives the rank that a comment's fact has, from the end of its key."""
    return _with_kind(rank, _KINDS_OF_FORMAT_1)


def _with_kind(rank: bytes, kinds: dict[int, int]) -> bytes:
    if rank[17] not in kinds or rank[8]:  # the kind, and whether it is a delete
        return rank
    return b"%b%c%b" % (rank[:17], kinds[rank[17]], rank[18:])


def changed_at(rank: bytes) -> int:
    """Gives the time of the change in a comment's rank."""
    return int(COMMENT_RANK.unpack(rank[:RANK_BYTES])[2]) - BEFORE_ALL_TIME


def next_rank(rank: bytes) -> bytes:
    """Gives the rank that beats this one, and loses to all that it loses to."""
    return (int.from_bytes(rank) + 1).to_bytes(len(rank))


def terms_fact_key(thread_key: bytes, rank: str) -> bytes:
    return thread_key + TERMS + bytes.fromhex(rank)


def decision_fact_key(thread_key: bytes, decision: dict[str, Any]) -> bytes:
    erased: bytes = decision["erased"].to_bytes(2) if decision.get("erased") else b""
    if (number := decision.get("number", 1)) > 1:
        erased = decision["erased"].to_bytes(2) + number.to_bytes(2)
    return thread_key + DECISION + len(decision["voices"]).to_bytes(2) + erased


def entry_fact_key(thread_key: bytes, row_key: bytes, entry: Entry) -> bytes:
    return thread_key + row_key + entry["erased"].to_bytes(4)


def entry_key_in(fact_key: bytes, thread_key: bytes) -> bytes:
    return fact_key[len(thread_key) : -4]


def erasure_fact_key(author_hash: bytes) -> bytes:
    return length_prefixed(author_hash.hex()) + ERASURE


def fact_value(offset: int, content: bytes = b"") -> bytes:
    return b"%b%b%b" % (FORMAT, offset.to_bytes(8, "big"), content)


def split_fact_value(value: bytes) -> tuple[int, bytes]:
    """Gives a stored fact's log offset and its content."""
    body = unwrap(value)
    return int.from_bytes(body[:8]), body[8:]


def decision_key(number: int) -> bytes:
    return DECISION_ROW + number.to_bytes(2)


def change_key(number: int) -> bytes:
    return CHANGE + number.to_bytes(4)


def decided_terms_key(number: int) -> bytes:
    return DECIDED_TERMS + number.to_bytes(4)


def author_key(author_id: str) -> bytes:
    return AUTHOR + author_id.encode()


def assents_key(parent_id: str) -> bytes:
    return ASSENTS + parent_id.encode()


def voter_key(author_id: str) -> bytes:
    return VOTER + author_id.lower().encode()


def citer_key(author_id: str, source: bytes) -> bytes:
    return CITER + length_prefixed(author_id) + source


def cited_link(source: bytes) -> bytes:
    return CITED + len(source).to_bytes(2, "big") + source


def hash_of(author_id: str) -> bytes:
    """Gives an author's hash, which is all that stays of them once they are erased."""
    hasher = _HASHER.copy()
    hasher.update(author_id.encode())
    return hasher.digest()


def stand_in_for(author_id: str) -> str:
    return ERASED_NAME + hash_of(author_id).hex()


def unless_stand_in(name: str | None) -> str | None:
    return None if name is None or name.startswith(ERASED_NAME) else name


def kind_of(comment_id: str) -> str:
    """Gives the kind of note that an id is of, or "" for a comment."""
    if "\0" not in comment_id:
        return ""
    if comment_id.startswith(DEFERRED):
        return DEFERRED
    found = _note_in(comment_id)
    return "" if not found else found[0] if found[2] else ARCHIVED


def subject_of(comment_id: str) -> str:
    """Gives the id of the comment that a note is about. A comment's own id is left as it is."""
    found = _note_in(comment_id) if "\0" in comment_id else None
    return comment_id[: found.start()] if found else comment_id


def archived_id(comment_id: str, vote: int) -> str:
    return f"{comment_id}{ARCHIVED}{vote:04}"


def deferred_id(comment_id: str, logged_ms: int) -> str:
    """Gives the id of a deferred version. It keeps its time, since the vote's end may yet move past that."""
    return f"{DEFERRED}{logged_ms}:{comment_id}"


def split_deferred(note: str) -> tuple[str, int]:
    logged_ms, _, comment_id = note.removeprefix(DEFERRED).partition(":")
    return comment_id, int(logged_ms)


def stored_id(comment_id: str) -> str:
    """Gives the id under which a sender's comment is stored, which is never that of a note."""
    return comment_id.replace("\0", "\ufffd") if kind_of(comment_id) else comment_id


def comment_row(space: Workspace, comment_id: str) -> bytes:
    """Gives the rank and content of a comment's winning fact, or nothing if it has none."""
    return space.get(COMMENT + comment_id.encode()) or b""


def comment_in(row: bytes) -> Comment | None:
    return Comment(*orjson.loads(row[RANK_BYTES:])) if len(row) > RANK_BYTES else None


def comment_at(space: Workspace, sort_key: str) -> Comment:
    """Gives a comment as it counts."""
    comment = comment_in(comment_row(space, id_in(sort_key)))
    assert comment, "rows hold the sort keys of live comments alone"
    return comment.as_ruled()


def sort_key_of(created_us: int, comment_id: str) -> str:
    """Gives the short string by which rows name a comment. It sorts by time of creation, and then by id."""
    return hex(created_us + _BEFORE_YEAR_1) + comment_id


def id_in(sort_key: str) -> str:
    return sort_key[_TIME_DIGITS:]


def time_in(sort_key: str) -> int:
    return int(sort_key[:_TIME_DIGITS], 16) - _BEFORE_YEAR_1


def microseconds(time: datetime | int) -> int:
    """Gives a time as it is stored: in microseconds since 1970. A number is taken as Unix milliseconds."""
    if isinstance(time, int):
        return time * 1000
    since = time - _EPOCH  # whose own division is slow
    return (since.days * 86_400 + since.seconds) * 1_000_000 + since.microseconds


def time_from(iso: str | None) -> int | None:
    return None if iso is None else microseconds(datetime.fromisoformat(iso))


def iso_time(time_us: int) -> str:
    try:
        return (_NAIVE_EPOCH + time_us * _MICROSECOND).isoformat() + "Z"
    except OverflowError:  # A zone can take the calendar's first or last day outside it.
        return (datetime.min if time_us < 0 else datetime.max).isoformat() + "Z"
