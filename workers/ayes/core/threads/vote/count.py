"""Says whose voice binds in a vote and whose is unclear, and keeps the count."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, Final, Literal

from ayes.core.state import ordered
from ayes.core.state.workspace import Workspace
from ayes.core.threads import layout, voices
from ayes.core.threads.layout import (
    END,
    ERASED_NAME,
    MODEL,
    OPINION,
    Author,
    Ballot,
    Count,
    Terms,
    iso_time,
    sort_key_of,
    stand_in_for,
)
from ayes.core.threads.voices import Muting, VoiceChange
from ayes.core.threads.vote.rule import A_LIST_OF_VOTERS, Rule, has_share, shortfall_in_words, shortfalls
from ayes.core.threads.vote.terms import is_same_draft, owner_of, spellings_of
from ayes_schemas.scores import Requirement
from ayes_schemas.votes import Reason, Standing

State = Literal["open", "ready", "waiting", "closing"]

NAMES_IN_NEEDS: Final = 10


class Vote:
    """A vote under terms that have a rule."""

    def __init__(self, space: Workspace, terms: Terms, count: Count) -> None:
        self.space, self.terms, self.count = space, terms, count
        self.rule = Rule(*(terms.rule or ()))
        self.excluded = None if self.rule.proposer_counts else terms.proposer
        self.has_list = terms.voters is not None or terms.binding_groups is not None
        self.lacks_list = self.rule.needs_voters and not self.has_list and not owner_of(terms, "voters")
        # The ballots that were cast in time have sort keys from the first of these, and below the second.
        self.since = "" if terms.opens_at is None else sort_key_of(terms.opens_at, "")
        self.before = END if terms.deadline is None else sort_key_of(terms.deadline + 1, "")
        self.voters: Mapping[str, list[str]] | None = None  # stands in for the rows while they are replaced

    def counts_alike(self, other: "Vote") -> bool:
        """Says whether each ballot has the same standing in both votes, given the same voters."""
        mine, theirs = [
            (v.before, v.excluded, v.lacks_list, v.terms.draft, v.terms.draft_since, v.terms.binding_groups)
            for v in (self, other)
        ]
        return mine == theirs and self.since == other.since

    def is_listed(self, author_id: str, ballot: Ballot) -> bool:
        if not self.terms.voters:
            return False
        if self.voters is None:
            spellings = spellings_of(self.space, author_id)
        else:
            spellings = self.voters.get(author_id.lower(), [])
        return bool(spellings) if ballot.ignore_case else author_id in spellings

    def cast_by(self, author: Author, muting: Muting) -> Ballot | None:
        """Gives the author's latest word on the vote, which has a `doubt` if it is unclear."""
        word = self._latest_word(author, muting, self.before)
        if word and word.doubt and self.before != END:
            # Someone who is unclear may still say what they meant after the deadline.
            later = self._latest_word(author, muting, END)
            if later and not later.doubt and later.basis != MODEL and later.sort_key >= self.before:
                word = later
        return None if word is None or word.stance == "withdraw" else word

    def _latest_word(self, author: Author, muting: Muting, before: str) -> Ballot | None:
        space, word = self.space, author.winner
        if word and (word.seconds or not self.since <= word.sort_key < before):

            def by_objections(parent_id: str) -> Reason | None:
                return "under_an_objection" if muting(parent_id) == "under_an_objection" else None

            word = voices.prevailing(space, author, by_objections, before, self.since)
        if author.doubts and (key := next(ordered.descending(space, author.doubts, before), "")) > self.since:
            comment = layout.comment_at(space, key)
            doubtful = voices.ballot_of(key, comment)
            is_weak = not word or word.basis in (OPINION, MODEL)
            if is_weak or (word and key > word.sort_key and voices.replaces(word, doubtful)):
                return self._unclear(doubtful, comment.reason, word)
        if word is None or word.basis == MODEL:
            return word
        if word.seconds and (reason := muting(word.seconds)):
            return self._unclear(word, reason, voices.voice_of(space, author, muting, before, self.since))
        if word.stance in ("oppose", "block"):
            return self._unclear(word, "unverified", None) if word.unverified and not self.has_list else word
        closes_at = self.terms.deadline
        if (
            closes_at is not None
            and word.sort_key < self.before
            and (word.edited_us or closes_at) > closes_at
        ):
            return self._unclear(word, "edited_late", None)
        return word

    def _unclear(self, word: Ballot, reason: Reason | None, earlier: Ballot | None) -> Ballot:
        """Gives the worst that a word may have meant. It binds if the voice that it replaces would."""
        if not earlier or earlier.basis == MODEL:
            earlier = word
        unclear = Ballot(
            word.sort_key,
            "block" if "block" in (word.stance, earlier.stance) else "oppose",
            max(word.weight, earlier.weight),
            word.group if word.group in (self.terms.binding_groups or ()) else earlier.group,
            word.basis,
            advisory=word.advisory and earlier.advisory,
            ignore_case=word.ignore_case or earlier.ignore_case,
        )
        unclear.doubt = reason
        return unclear

    def _standing(self, author_id: str, word: Ballot, is_listed: bool) -> Standing | None:
        """Gives the standing of an author's word. An unclear word that could not bind has none."""
        terms = self.terms
        if word.basis == MODEL:
            return "advisory"
        if word.stance == "support" and self._is_stale(word):
            return "stale"
        if self.has_list:
            binds = is_listed or word.group in (terms.binding_groups or ())
        else:
            binds = not (word.advisory or word.unverified or self.lacks_list)
        if self.excluded is not None and _is_named(self.excluded, author_id, word.ignore_case):
            binds = False
        if word.doubt:
            return "unclear" if binds else None
        return "binding" if binds else "advisory"

    def standing_of(self, author_id: str, word: Ballot | None) -> Standing | None:
        return self._standing(author_id, word, self.is_listed(author_id, word)) if word else None

    def _is_stale(self, support: Ballot) -> bool:
        terms = self.terms
        if support.draft:
            return terms.draft is not None and not is_same_draft(support.draft, terms.draft)
        return terms.draft_since is not None and layout.time_in(support.sort_key) < terms.draft_since

    def standing_of_voice(self, author_id: str, author: Author, voice: Ballot, muting: Muting) -> Standing:
        """Gives the standing that a list of voices shows beside the author's present voice."""
        word = self.cast_by(author, muting)
        standing = self.standing_of(author_id, word)
        if standing != "unclear" and not (word and word.sort_key == voice.sort_key):
            if voice.sort_key >= self.before:
                return "late"
            if voice.sort_key < self.since:
                return "earlier"
        return standing or "advisory"

    def apply(self, change: VoiceChange) -> None:
        """Counts a change of what `cast_by` gives for an author."""
        if change.is_change():
            was_unclear = self.add(change.author_id, change.before, -1) == "unclear"
            if (self.add(change.author_id, change.after, 1) == "unclear") != was_unclear:
                ordered.change(self.space, self.count.unclear_ids, change.author_id, -1 if was_unclear else 1)

    def add(self, author_id: str, word: Ballot | None, step: int) -> Standing | None:
        """Counts a word if `step` is 1, and takes it back if it is -1. Gives its standing."""
        if word is None:
            return None
        count, is_listed = self.count, self.is_listed(author_id, word)
        standing = self._standing(author_id, word, is_listed)
        if standing == "stale":
            count.stale += step
        elif standing == "advisory":
            count.advisory.count(word.stance, word.weight, step)
        elif standing == "unclear":
            count.unclear.count(word.stance, word.weight, step)
            count.voters_heard += step * is_listed
            count.listed_unclear += step * (is_listed and word.weight > 0)
        elif standing == "binding":
            count.binding.count(word.stance, word.weight, step)
            count.voters_heard += step * is_listed
            if word.stance == "support" and word.weight:
                count.backers += step
                count.listed_backers += step * is_listed
        return standing

    def unmet(self) -> dict[Requirement, int]:
        """Gives all that keeps the vote from passing. It passes if there is nothing."""
        rule, count = self.rule, self.count
        unmet = shortfalls(rule, count)
        if count.unclear.size():
            passes_anyway = not unmet and not shortfalls(rule, self._with_unclear("oppose"))
            if not passes_anyway and not shortfalls(rule, self._with_unclear("support")):
                unmet["unclear"] = count.unclear.size()
        if self.terms.refused is not None:
            unmet.setdefault("unclear", 0)
        if self.lacks_list:
            unmet = {"voters": 1, **unmet}
        if self.terms.withdrawn:
            unmet["withdrawn"] = 1
        return unmet

    def _with_unclear(self, side: str) -> Count:
        """Gives the count as it would be if every unclear voice took this side."""
        count, unclear = Count(*self.count.values()), self.count.unclear
        if side == "support":
            count.binding.support += unclear.size()
            count.binding.weight_for += unclear.weight_against
            count.backers += unclear.deciding
            count.listed_backers += count.listed_unclear
        else:
            count.binding.oppose += unclear.oppose
            count.binding.block += unclear.block
            count.binding.weight_against += unclear.weight_against
        return count

    def is_in_doubt(self, unmet: Mapping[Requirement, int]) -> bool:
        return ("unclear" in unmet or "voters" in unmet) and "withdrawn" not in unmet

    def state(self) -> State:
        terms, unmet = self.terms, self.unmet()
        if terms.closed:
            return "closing"
        if self.is_in_doubt(unmet):
            return "waiting"
        if unmet or not self.rule.early or not self.count.backers or terms.hold or terms.work_in_progress:
            return "open"
        return "ready" if has_share(self.rule, self._with_unclear("oppose"), self.awaited() or 0) else "open"

    def awaited(self) -> int | None:
        """Gives how many listed voters have neither a binding nor an unclear voice."""
        return None if self.count.voters is None else max(0, self.count.voters - self.count.voters_heard)

    def summary(self, number: int) -> tuple[dict[str, Any], list[str]]:
        """Gives a score's `vote` and `needs`."""
        count, opens_at, closes_at, unmet = self.count, self.terms.opens_at, self.terms.deadline, self.unmet()
        vote = {
            "number": number,
            "passing": not unmet,
            "unmet": [*unmet],
            "result": None,
            "opens_at": None if opens_at is None else iso_time(opens_at),
            "closes_at": None if closes_at is None else iso_time(closes_at),
            "binding": count.binding.voices(),
            "advisory": count.advisory.voices(),
            "stale": count.stale,
            "unclear": count.unclear.size(),
            "awaited": self.awaited(),
            "everyone_binds": not (self.has_list or self.lacks_list),
        }
        return vote, [self._in_words(part, missing) for part, missing in unmet.items()]

    def _in_words(self, part: Requirement, number: int) -> str:
        if part == "voters":
            return A_LIST_OF_VOTERS
        if part == "withdrawn":
            return "a proposal that is not withdrawn"
        if part != "unclear":
            return shortfall_in_words(self.rule, self.count, part, number)
        if self.terms.refused is not None:
            return "an update of the terms in place of one that was refused"
        return clear_votes_in_words(
            ordered.lowest(self.space, self.count.unclear_ids, NAMES_IN_NEEDS), number
        )


def _is_named(name: str, author_id: str, ignore_case: bool) -> bool:
    if name.startswith(ERASED_NAME):  # An erasure takes the name off the terms before it takes the comments.
        return name == stand_in_for(author_id)
    return name.lower() == author_id.lower() if ignore_case else name == author_id


def clear_votes_in_words(names: list[str], total: int) -> str:
    shown = names[:NAMES_IN_NEEDS]
    rest = [f"{total - len(shown):,} {'more' if shown else 'not named here'}"] if total > len(shown) else []
    return f"a clear vote from {', '.join(shown + rest)}"


class Recount:
    """Changes a copy of a vote's count over many steps, and changes no row until `finish`."""

    def __init__(self, vote: Vote) -> None:
        self.vote = Vote(vote.space, vote.terms, Count(*vote.count.values()))
        self._unclear = Counter[str]()

    def add(self, author_id: str, word: Ballot | None, step: int) -> None:
        if self.vote.add(author_id, word, step) == "unclear":
            self._unclear[author_id] += step

    def finish(self) -> Vote:
        vote = self.vote
        for author_id, step in self._unclear.items():
            if step:
                ordered.change(vote.space, vote.count.unclear_ids, author_id, step)
        vote.voters = None
        return vote
