"""Reads single threads of one partition. A read sees only the stored rows, and leaves the cache as it is."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypedDict

import orjson

from ayes.core.state import ordered
from ayes.core.state.encoding import split_prefixed
from ayes.core.state.job import NotReady
from ayes.core.threads import citations, layout, score
from ayes.core.threads.citations import Rank, Side, all_rows, ranked_rows
from ayes.core.threads.effects import Effects
from ayes.core.threads.layout import AUTHOR, HEAD, Author, Totals, author_key, id_in, iso_time
from ayes.core.threads.reads import indexing, voice_index
from ayes.core.threads.reads.history import History
from ayes.core.threads.record.events import Position, Record
from ayes.core.threads.store import stored_totals
from ayes.core.threads.thread import Thread
from ayes.core.threads.voices import voice_of
from ayes.core.threads.vote.decision import RollCall, uncounted
from ayes.core.threads.vote.rule import Rule, rule_in_words
from ayes.core.threads.vote.terms import stamps
from ayes_schemas.votes import ReadFrom, Standing

Json = dict[str, Any]

_END_OF_LOG = 2**63


class VoiceRow(TypedDict):
    """Where one author stands, and the comment that says so."""

    author_id: str
    stance: str
    comment_id: str
    weight: float
    group: str | None
    inferred: bool
    read_from: ReadFrom
    by: str | None
    reason: str | None
    model: str | None
    confidence: float | None
    draft: str | None
    standing: Standing | None


class ThreadQueries:
    """Builds the JSON of each view of a thread.

    A read that needs an index raises NotReady if that is missing. The error carries the steps that build it,
    and the caller runs them and asks again.
    """

    def __init__(self, effects: Effects) -> None:
        self._effects, self._rows, self._rules = effects, effects.store.rows, effects.rules

    def score(self, thread_id: str) -> Json | None:
        """Returns the thread's ThreadScored, or None if no event has named it."""
        thread = Thread(self._rows, thread_id)
        return thread.scored(self._rules) if thread.is_known else None

    def scores(self) -> Iterator[Json]:
        """Yields every thread's score, with shorter ids first and then in the ids' order."""
        for key, _ in self._rows.scan(HEAD):
            if scored := self.score(split_prefixed(key[len(HEAD) :])[0]):
                yield scored

    def citations(self, thread_id: str) -> list[Json]:
        """Returns the thread's whole citation table, in the order of `ranked_citations`."""
        thread = Thread(self._rows, thread_id)
        rows = () if thread.head.deleted else all_rows(thread.space)
        table = [
            citations.as_event(row, thread_id, name.decode(), thread.head.revision) for name, row in rows
        ]
        return sorted(table, key=lambda row: (-row["authors"], -row["comments"], row["source"]))

    def ranked_citations(
        self, thread_id: str, after: Rank | None = None, side: Side | None = None
    ) -> Iterator[tuple[Rank, Json]]:
        """Yields the sources that anybody cites, or anybody on one side: most authors first, then most
        comments.

        May raise NotReady.
        """
        thread = Thread(self._rows, thread_id)
        if not thread.head.sources:
            return iter(())
        if not thread.head.has_rankings:
            raise NotReady(indexing.index_citations(self._effects, thread_id))
        rows = ranked_rows(thread.space, after, side)
        return (
            (rank, citations.as_event(row, thread_id, rank[2], thread.head.revision)) for rank, row in rows
        )

    def groups(self, thread_id: str, after: Rank | None = None) -> Iterator[tuple[Rank, Json]]:
        """Yields each group's score after its rank, with the groups that have most voices first."""
        thread = Thread(self._rows, thread_id)
        start = after and [after[0], after[2] + "\0"]
        for size, name in ordered.ascending(thread.space, thread.head.score.groups, start):
            yield (size, 0, name), {"group": name, **score.group_summary(thread.space, name, self._rules)}

    def blockers(self, thread_id: str, after: str | None = None) -> Iterator[tuple[str, Json]]:
        """Yields each blocker after their position in the list, earliest first."""
        thread = Thread(self._rows, thread_id)
        start = [after + "\0"] if after else None
        for sort_key, author_id in ordered.ascending(thread.space, thread.head.score.blockers, start):
            yield sort_key, score.blocker(sort_key, author_id)

    def history(self, thread_id: str) -> list[Json]:
        """Returns the score over time, oldest first. May raise NotReady."""
        thread = Thread(self._rows, thread_id)
        if not thread.head.comments:
            return []
        history = thread.head.history and History(thread.space, thread.head.history, thread.muting)
        if not (history and history.is_fine_enough()):
            raise NotReady(indexing.index_history(self._effects, thread_id))
        return [*history.points(thread.head.timeline, self._rules)]

    def voices(self, thread_id: str) -> Iterator[VoiceRow]:
        """Yields every voice, in the order of the authors' ids."""
        return (voice for _, voice in self.authors(thread_id) if voice)

    def authors(self, thread_id: str, after: str | None = None) -> Iterator[tuple[str, VoiceRow | None]]:
        """Yields each author in the order of their ids, with their voice or None.

        It may stop after the last voice.
        """
        thread = Thread(self._rows, thread_id)
        unseen = thread.head.score.tally.size()
        start = b"" if after is None else after.encode() + b"\0"
        for name, row in () if thread.head.deleted else thread.space.scan(AUTHOR, start):
            if not unseen:
                return
            yield name.decode(), (voice := _voice(thread, name.decode(), Author(*orjson.loads(row))))
            unseen -= bool(voice)

    def uncounted(self, thread_id: str, after: str | None = None) -> Iterator[tuple[str, Json | None]]:
        """Yields each author in the order of their ids, with their latest comment if that does not count."""
        thread = Thread(self._rows, thread_id)
        vote, start = thread.present_vote(), b"" if after is None else after.encode() + b"\0"
        for name, row in () if thread.head.deleted else thread.space.scan(AUTHOR, start):
            yield name.decode(), uncounted(thread, vote, name.decode(), Author(*orjson.loads(row)))

    def voices_of(self, thread_id: str, author_ids: Iterable[str]) -> Iterator[VoiceRow]:
        """Yields the voices of these authors."""
        thread = Thread(self._rows, thread_id)
        return _voices_of(thread, () if thread.head.deleted else author_ids)

    def voices_with(
        self,
        thread_id: str,
        stance: str | None,
        standing: Standing | None,
        group: str | None,
        after: str | None,
    ) -> Iterator[VoiceRow]:
        """Yields the voices that pass the filters, in the order of the authors' ids. May raise NotReady."""
        thread = Thread(self._rows, thread_id)
        if not thread.head.comments:
            return iter(())
        if not thread.head.has_voice_index:
            raise NotReady(indexing.index_voices(self._effects, thread_id))
        return _voices_of(thread, voice_index.authors(thread.space, stance, standing, group, after))

    def vote(self, thread_id: str, most_authors: int | None = None) -> Json | None:
        """Returns the thread's VoteView, or None if it has no vote.

        It names none but the first `most_authors`.
        """
        thread = Thread(self._rows, thread_id)
        if thread.vote:
            roll_call = RollCall(thread, thread.vote)
            for _ in islice(roll_call.steps(), most_authors):
                pass
            view: Json = roll_call.as_json() | {"cause": None, "by": None, "reason": None}
        elif view := self.decision(thread_id) or {}:
            del view["type"], view["id"], view["result"]
        else:
            return None
        terms = thread.terms
        return view | {
            "rule_in_words": rule_in_words(Rule(**view["rule"])),
            "proposer": layout.unless_stand_in(terms.proposer),
            "binding_groups": terms.binding_groups or [],
            "hold": bool(terms.hold),
            "draft_since": None if terms.draft_since is None else iso_time(terms.draft_since),
            "stamps": stamps(terms),
        }

    def decision(self, thread_id: str) -> Json | None:
        """Returns the ThreadDecided of the thread's present vote, or None if that has not ended."""
        thread = Thread(self._rows, thread_id)
        return thread.decision(thread.head.decisions) if thread.head.decided else None

    def decisions(self, thread_id: str, after: int | None = None) -> Iterator[tuple[int, Json | None]]:
        """Yields each vote's ThreadDecided after its number, earliest first."""
        thread = Thread(self._rows, thread_id)
        for number in range(max(after or 0, 0) + 1, thread.head.decisions + 1):
            yield number, thread.decision(number)

    def record(self, thread_id: str, after: Position | None = None) -> Iterator[tuple[Position, list[Json]]]:
        """Yields the thread's record: groups of input events, each after its position."""
        return Record(Thread(self._rows, thread_id), self._effects.shown_at(_END_OF_LOG)).events(after)

    def record_edition(self, thread_id: str) -> dict[str, int]:
        """Returns counts that must not change between two pages of one record."""
        return {"decisions": Thread(self._rows, thread_id).head.decisions, "erasures": self.totals().erasures}

    def is_known(self, thread_id: str) -> bool:
        """Tells whether any event has named the thread."""
        return Thread(self._rows, thread_id).is_known

    def is_deleted(self, thread_id: str) -> bool:
        return Thread(self._rows, thread_id).head.deleted

    def totals(self) -> Totals:
        return stored_totals(self._rows)


def _voice(thread: Thread, author_id: str, author: Author) -> VoiceRow | None:
    if not (voice := voice_of(thread.space, author, thread.muting)):
        return None
    source = thread.provenance(voice)
    return {
        "author_id": author_id,
        "stance": voice.stance,
        "comment_id": layout.subject_of(id_in(voice.sort_key)),
        "weight": voice.weight / 1000,
        "group": voice.group,
        "inferred": source["read_from"] == "text",
        "read_from": source["read_from"],
        "by": source["by"],
        "reason": source["reason"],
        "model": source["model"],
        "confidence": source["confidence"],
        "draft": voice.draft,
        "standing": thread.standing(author_id, author, voice),
    }


def _voices_of(thread: Thread, author_ids: Iterable[str]) -> Iterator[VoiceRow]:
    authors = ((name, thread.space.peek(author_key(name), Author)) for name in author_ids)
    return filter(None, (_voice(thread, *author) for author in authors))
