"""One thread: the winning fact of each comment, and all that is counted from those facts."""

from typing import Any

import orjson

from ayes.core.rules import Rules
from ayes.core.state import ordered
from ayes.core.state.encoding import length_prefixed, to_json
from ayes.core.state.rows import Rows
from ayes.core.state.workspace import Workspace
from ayes.core.threads import citations, layout, rulings, score, timeline, voices
from ayes.core.threads.comments import Fact
from ayes.core.threads.layout import (
    COMMENT,
    COMMENTED,
    DEFERRED,
    DETAIL,
    HEAD,
    NAMED_IN_ROW,
    NO_TERMS,
    RANK_BYTES,
    READ,
    REFUSED,
    RULED,
    TERMS_ROW,
    Assents,
    Author,
    Ballot,
    Comment,
    Count,
    Head,
    Terms,
    sort_key_of,
)
from ayes.core.threads.reads import voice_index
from ayes.core.threads.reads.history import History
from ayes.core.threads.voices import VoiceChange, voice_of
from ayes.core.threads.vote.count import Vote
from ayes_schemas.scores import Status
from ayes_schemas.votes import Reason, Standing

Summary = tuple[Status, bool | None]  # a thread's status, and whether its vote passes


class Thread:
    """Takes facts in any order and any number of times. Each costs a few rows, whatever the thread's size."""

    __slots__ = ("announced", "head", "id", "key", "links_authors", "space", "terms", "touched", "vote")

    def __init__(self, rows: Rows, thread_id: str) -> None:
        self.id, self.key = thread_id, length_prefixed(thread_id)
        stored = rows.get(HEAD + self.key)
        self.head = head = Head(*orjson.loads(stored)) if stored else Head()
        self.space = Workspace(rows, DETAIL + self.key, is_blank=stored is None)
        self.terms = self.space.peek(TERMS_ROW, Terms) if head.has_terms else NO_TERMS
        self.vote = Vote(self.space, self.terms, head.count) if head.count else None  # while it is open
        self.touched: dict[str, object] = {}  # Its keys are the sources whose rows have changed.
        self.announced: Summary = ("insufficient", None)  # by the last thread.changed
        self.links_authors = False  # for erasures, once the partition has had one

    @property
    def is_known(self) -> bool:
        """Whether it has had an event that was not refused. Only such a thread has a score."""
        head = self.head
        return bool(head.last_id or head.has_terms or head.deleted or head.decisions)

    def flush(self, rows: dict[bytes, bytes | None]) -> None:
        """Adds the rows that have changed to `rows`, which must be stored before the thread is used again."""
        for source in self.touched:
            row = citations.current_row(self.space, source)
            if row.comments and (self.head.has_rankings or row.ranked):  # A build may have been cut short.
                citations.rerank(self.space, source.encode(), row)
        self.space.flush(rows, score.group_rows(self.head.score))
        self.touched = {}
        rows[HEAD + self.key] = to_json(self.head.values())

    def set_vote(self, vote: Vote | None) -> None:
        self.vote, self.head.count = vote, vote.count if vote else None

    def is_surely_new(self, comment_id: str) -> bool:
        """Says whether an id is above all others. Most platforms' ids rise, so this spares most reads."""
        last_id = self.head.last_id
        longer = len(comment_id) - len(last_id)
        return (longer > 0 or (longer == 0 and comment_id > last_id)) and not layout.kind_of(comment_id)

    def stored(self, comment_id: str) -> bytes:
        """Gives the rank and content of a comment's winning fact, or nothing."""
        return b"" if self.is_surely_new(comment_id) else layout.comment_row(self.space, comment_id)

    def loses(self, fact: Fact, stored: bytes) -> bool:
        """Says whether a fact is outranked, or is a note that its comment has made void."""
        if fact.rank <= stored[:RANK_BYTES]:
            return True
        if "\0" not in (name := fact.comment_id):
            return False
        if name.endswith(REFUSED):
            return fact.rank <= self.stored(name.removesuffix(REFUSED))[:RANK_BYTES]
        return layout.kind_of(name) in (RULED, READ) and self._is_gone(layout.subject_of(name))

    def _is_gone(self, comment_id: str) -> bool:
        return rulings.is_gone(self.stored(comment_id) or self.stored(comment_id + REFUSED))

    def decision(self, number: int) -> dict[str, Any] | None:
        """Gives a vote's thread.decided, if it has one."""
        row = self.space.get(layout.decision_key(number)) if 0 < number <= self.head.decisions else None
        return orjson.loads(row) if row else None

    def provenance(self, voice: Ballot) -> dict[str, Any]:
        ruling = layout.comment_at(self.space, voice.sort_key).ruling if self.head.rulings else None
        return rulings.provenance(voice.basis, ruling)

    def muting(self, parent_id: str) -> Reason | None:
        return self.space.view(layout.assents_key(parent_id), Assents).muted

    def standing(self, author_id: str, author: Author, voice: Ballot | None) -> Standing | None:
        """Gives a voice's standing under the present terms, also after the decision."""
        vote = self.present_vote()
        return vote.standing_of_voice(author_id, author, voice, self.muting) if vote and voice else None

    def present_vote(self) -> Vote | None:
        """Gives the open vote or, once it is decided, an empty one that has the present terms."""
        return self.vote or (Vote(self.space, self.terms, Count()) if self.terms.rule else None)

    def put(self, fact: Fact, stored: bytes, offset: int) -> list[bytes]:
        """Puts a winning fact in the place of `stored`. Gives the changelog's keys of the facts it beats."""
        beaten = self.remove(fact.comment_id, stored) if stored else []
        head, name, comment = self.head, fact.comment_id, fact.comment
        refusal = self.stored(name + REFUSED) if head.refusals or head.deferred else b""
        if refusal and refusal[:RANK_BYTES] < fact.rank:
            beaten += self.remove(name + REFUSED, refusal)
        self.space.put(COMMENT + name.encode(), fact.row())
        if not stored and self.is_surely_new(name):
            head.last_id = name
        self._count(name, comment, 1)
        if head.rulings or (comment and comment.ruling):
            beaten += self._apply_rulings(name)
        if offset > head.revision:
            head.revision = offset
        return beaten

    def _apply_rulings(self, changed: str) -> list[bytes]:
        """Counts a comment again if a change to it, or to one of its notes, gives it another ruling."""
        subject, beaten = layout.subject_of(changed), []
        if layout.kind_of(changed) not in ("", REFUSED, RULED, READ):
            return []
        for name in (subject + RULED, subject + READ) if self._is_gone(subject) else ():
            if row := self.stored(name):
                beaten += self.remove(name, row)
        for name in (subject, subject + REFUSED):
            if (row := rulings.ruled_row(name, self.stored)) != (stored := self.stored(name)):
                self.remove(name, stored)
                self.space.put(COMMENT + name.encode(), row)
                self._count(name, layout.comment_in(row), 1)
        return beaten

    def remove(self, comment_id: str, stored: bytes) -> list[bytes]:
        """Takes a stored fact out of the thread. Gives its key in the changelog."""
        self._count(comment_id, layout.comment_in(stored), -1)
        self.space.put(COMMENT + comment_id.encode(), None)
        return [layout.comment_fact_key(self.key, comment_id, stored[:RANK_BYTES])]

    def _count(self, comment_id: str, comment: Comment | None, step: int) -> None:
        """Adds a version of a comment to every total if `step` is 1, and takes it back if it is -1."""
        head, space = self.head, self.space
        if note := layout.kind_of(comment_id):
            head.deferred += step * (note == DEFERRED)
            head.refusals += step * (note == REFUSED)
            head.rulings += step * (note in (RULED, READ))
        if comment is None:
            return
        if note and note != REFUSED:
            for name in comment.names():
                space.link(NAMED_IN_ROW + layout.hash_of(name), step > 0, COMMENT + comment_id.encode())
            return
        comment = comment.as_ruled()
        author_id, sort_key = comment.author_id, sort_key_of(comment.created_us, comment_id)
        author = space.edit(key := layout.author_key(author_id), Author)
        self._count_voice(author_id, author, sort_key, comment, step)
        if note:
            author.notes += step
        else:
            self._count_comment(author, sort_key, comment, step)
        if author.comments + author.notes == (1 if step > 0 else 0):  # their first, or their last
            if self.links_authors:
                space.link(COMMENTED + layout.hash_of(author_id), step > 0)
            if step < 0:
                space.drop(key)

    def _count_comment(self, author: Author, sort_key: str, comment: Comment, step: int) -> None:
        head, space = self.head, self.space
        timeline.change(space, head, sort_key, step)
        head.comments += step
        author.comments += step
        if author.comments == (1 if step > 0 else 0):
            head.participants += step
        if head.history and not History(space, head.history, self.muting).count_comment(sort_key, step):
            head.history = None
        if comment.sources:
            if step > 0:
                head.sources += citations.add_mentions(space, sort_key, comment)
            else:
                head.sources += citations.remove_mentions(space, sort_key, comment)
            head.cut_comments += step * comment.sources_cut
            self.touched.update(comment.sources)

    def _count_voice(
        self, author_id: str, author: Author, sort_key: str, comment: Comment, step: int
    ) -> None:
        """Changes the author's row, and hands the change of voice to all that count voices."""
        head, space, vote = self.head, self.space, self.vote
        if comment.stance is None and not comment.is_doubtful:
            return voices.count_comment(space, author, sort_key, comment, step)
        muting = self.muting
        history = History(space, head.history, muting) if head.history and not comment.is_doubtful else None
        spans = history.take_back(author, voices.ballot_of(sort_key, comment)) if history else []
        before = voice_of(space, author, muting)
        cast_before = vote.cast_by(author, muting) if vote else None

        voices.count_comment(space, author, sort_key, comment, step)
        if comment.seconds:
            self._count_assent(comment.seconds, [author_id, sort_key], step)

        change = VoiceChange(author_id, before, voice_of(space, author, muting))
        if change.is_change():
            score.apply(space, head.score, change)
        if vote:
            vote.apply(VoiceChange(author_id, cast_before, vote.cast_by(author, muting)))
        if history:
            history.apply(change, author, sort_key, spans)
        if head.has_voice_index or author.indexed:  # An index that was dropped must not outlast its authors.
            voice_index.apply(space, change, author, self.standing(author_id, author, change.after))
        return None

    def _count_assent(self, parent_id: str, entry: list[str], step: int) -> None:
        assents = self.space.edit(key := layout.assents_key(parent_id), Assents)
        if not assents.replies:
            assents.muted, above = self.muting_by(parent_id)
            if above:
                assents.muted = self.muting(above)
        ordered.change(self.space, assents.replies, entry, step)
        if not assents.replies:
            self.space.drop(key)
        self.head.assents += step

    def muting_by(self, comment_id: str, fact: Fact | None = None) -> tuple[Reason | None, str | None]:
        """Gives `voices.muting_by` for a comment, as it is or as it will be once this fact is in place."""
        refused = comment_id + REFUSED
        if fact is None:
            return voices.muting_by(
                self.stored(comment_id), self.stored(refused) if self.head.refusals else b""
            )
        notes = [comment_id + RULED, comment_id + READ] if self.head.rulings else []
        rows = {name: self.stored(name) for name in (comment_id, refused, *notes)}
        rows[fact.comment_id] = fact.row()
        # `put` drops a refusal that is outranked, and the rulings on a comment that is gone.
        if rows[refused][:RANK_BYTES] < rows[comment_id][:RANK_BYTES]:
            rows[refused] = b""
        if rulings.is_gone(rows[comment_id] or rows[refused]):
            rows = {name: rows[name] for name in (comment_id, refused)}
        ruled = [rulings.ruled_row(name, lambda each: rows.get(each, b"")) for name in (comment_id, refused)]
        return voices.muting_by(ruled[0], ruled[1])

    def status(self, rules: Rules) -> Status:
        return "deleted" if self.head.deleted else score.status(self.head.score.tally, rules)

    def summary(self, rules: Rules) -> Summary:
        if self.vote:
            return self.status(rules), not self.vote.unmet()
        return self.status(rules), self.head.decided[0]["passing"] if self.head.decided else None

    def scored(self, rules: Rules) -> dict[str, Any]:
        """Gives the fields of its thread.scored."""
        head, totals, tally = self.head, self.head.score, self.head.score.tally
        net = score.net(tally)
        vote, needs = self.vote.summary(head.decisions + 1) if self.vote else head.decided or (None, [])
        return {
            "type": "thread.scored",
            "thread_id": self.id,
            "revision": head.revision,
            "score": abs(net),
            "net": net,
            "status": self.status(rules),
            "support_share": score.support_share(tally),
            "voices": tally.voices(),
            "groups": score.largest_groups(self.space, totals, rules) if totals.groups else {},
            "blockers": score.earliest_blockers(self.space, totals) if totals.blockers else [],
            "comments": head.comments,
            "participants": head.participants,
            "inferred": totals.inferred,
            "modelled": totals.modelled,
            "sources": head.sources,
            "sources_truncated": head.cut_comments > 0,
            "title": self.terms.title,
            "url": self.terms.url,
            "proposal": self.terms.proposal,
            "last_comment_at": layout.iso_time(layout.time_in(head.timeline[-1])) if head.timeline else None,
            "groups_total": totals.groups_total,
            "bridging": score.bridging(totals),
            "vote": vote,
            "needs": needs,
        }

    def cited(self, source: str) -> dict[str, Any]:
        """Gives the fields of a source's source.cited."""
        row = layout.Citation() if self.head.deleted else citations.current_row(self.space, source)
        return citations.as_event(row, self.id, source, self.head.revision)
