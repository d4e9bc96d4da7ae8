"""Says who stands where in a vote, for its decision and for readers while it is open."""

from collections.abc import Iterator, Set
from copy import deepcopy
from itertools import chain
from typing import Any

from ayes.core.state import ordered
from ayes.core.state.job import Steps
from ayes.core.threads import layout, rulings, voices
from ayes.core.threads.layout import ERASED_NAME, MODEL, Author, Ballot, Entry, hash_of, id_in, subject_of
from ayes.core.threads.thread import Thread
from ayes.core.threads.vote.count import Vote, clear_votes_in_words
from ayes.core.threads.vote.terms import stored_voters
from ayes_schemas.limits import NAMES_IN_A_DECISION, UNCOUNTED_IN_A_DECISION
from ayes_schemas.scores import Result
from ayes_schemas.votes import Ending, Reason

Json = dict[str, Any]

# Who comes first, where not all can be named.
_STANDINGS = ("binding", "stale", "advisory")
_STANCES = ("block", "oppose", "support", "neutral")


def uncounted(thread: Thread, vote: Vote | None, author_id: str, author: Author) -> Json | None:
    """Gives the author's latest comment and the reason, if it is not counted as their voice."""
    space, key = thread.space, voices.last_comment(author)
    word = vote.cast_by(author, thread.muting) if vote else voices.voice_of(space, author, thread.muting)
    reason: Reason | None
    if word and word.doubt:
        key = word.sort_key
    elif not key or (word and word.sort_key == key):
        return None
    comment = layout.comment_at(space, key)
    if word and word.doubt:
        reason = word.doubt
    elif vote and key < vote.since:
        reason = "earlier"
    elif comment.reason or comment.stance is None or comment.basis == MODEL:
        reason = comment.reason or "no_marker"
    elif vote and key >= vote.before:
        reason = "late"
    elif not (comment.seconds and (reason := thread.muting(comment.seconds))):
        reason = "withdrawn" if comment.stance == "withdraw" and not word else "outranked"
    ruling = rulings.provenance(comment.basis, comment.ruling) if comment.ruling else None
    return {"author_id": author_id, "comment_id": subject_of(id_in(key)), "reason": reason, "ruling": ruling}


class RollCall:
    """Goes through an open vote's authors: the listed voters first, and then everyone else."""

    def __init__(self, thread: Thread, vote: Vote) -> None:
        self._thread, self._vote = thread, vote
        self._voters = stored_voters(thread.space) if vote.terms.voters else set()
        self._lower_case = {name.lower() for name in self._voters}
        self._voices: list[tuple[int, int, str, Ballot]] = []
        self._uncounted: list[tuple[int, str, Json]] = []
        self._more_uncounted = False
        self._awaited: dict[str, list[str]] = {}  # by their ids in lower case

    def steps(self) -> Steps:
        """Takes one author a step. Those who are named are named rightly, however few steps are taken."""
        thread, vote = self._thread, self._vote
        for author_id, author in self._authors():
            word = vote.cast_by(author, thread.muting)
            standing = vote.standing_of(author_id, word)
            if word and standing in _STANDINGS:
                order = _STANDINGS.index(standing), _STANCES.index(word.stance)
                self._voices.append((*order, author_id, word))
            if standing not in ("binding", "unclear"):
                if author_id in self._voters and author_id != vote.excluded:
                    self._awaited.setdefault(author_id.lower(), []).append(author_id)
            elif word and word.ignore_case:
                self._awaited.pop(author_id.lower(), None)
            if standing != "binding" and (latest := uncounted(thread, vote, author_id, author)):
                is_voter = author_id.lower() in self._lower_case
                is_silent = latest["reason"] == "no_marker" and (standing or not is_voter)
                if not is_silent and latest["reason"] != "earlier":
                    first = 0 if standing == "unclear" else 1 if is_voter else 2
                    self._uncounted.append((first, author_id, latest))
            if len(self._voices) + len(self._uncounted) > 4 * NAMES_IN_A_DECISION:
                self._keep_the_first()
            yield

    def _keep_the_first(self) -> None:
        self._more_uncounted |= len(self._uncounted) > UNCOUNTED_IN_A_DECISION
        self._voices = sorted(self._voices)[:NAMES_IN_A_DECISION]
        self._uncounted = sorted(self._uncounted)[:UNCOUNTED_IN_A_DECISION]

    def as_json(self) -> Json:
        """Gives the fields of a RollCall."""
        self._keep_the_first()
        thread, terms, count = self._thread, self._vote.terms, self._vote.count
        vote, needs = self._vote.summary(thread.head.decisions + 1)
        awaited = sorted(name for name in chain(*self._awaited.values()) if not name.startswith(ERASED_NAME))
        rule = self._vote.rule._asdict()
        del rule["needs_voters"]
        return {
            "thread_id": thread.id,
            "revision": thread.head.revision,
            "number": vote["number"],
            "title": terms.title,
            "url": terms.url,
            "draft": terms.draft,
            "rule": rule,
            "vote": vote,
            "needs": needs,
            "voices": [
                {
                    "author_id": name,
                    "stance": word.stance,
                    "standing": _STANDINGS[at],
                    "comment_id": subject_of(id_in(word.sort_key)),
                    "weight": word.weight / 1000,
                    **thread.provenance(word),
                }
                for at, _, name, word in self._voices
            ],
            "voices_truncated": len(self._voices)
            < count.binding.size() + count.advisory.size() + count.stale,
            "awaited": awaited[:NAMES_IN_A_DECISION],
            "awaited_truncated": len(awaited[:NAMES_IN_A_DECISION]) < (vote["awaited"] or 0),
            "unclear": ordered.lowest(thread.space, count.unclear_ids, UNCOUNTED_IN_A_DECISION),
            "uncounted": [latest for *_, latest in self._uncounted],
            "uncounted_truncated": self._more_uncounted,
            "erased": 0,
        }

    def _authors(self) -> Iterator[tuple[str, Author]]:
        space = self._thread.space
        listed = ((name, space.peek(layout.author_key(name), Author)) for name in sorted(self._voters))
        return chain(listed, (entry for entry in voices.all_authors(space) if entry[0] not in self._voters))


def result_of(vote: Vote, cancelled: bool) -> Result:
    return "cancelled" if cancelled or vote.terms.withdrawn else "failed" if vote.unmet() else "passed"


def decided(roll_call: RollCall, offset: int, cause: Ending, result: Result, closing: Entry | None) -> Json:
    """Gives the fields of thread.decided. They depend on the log alone, so a repeat has the same bytes."""
    fields = roll_call.as_json()
    fields["revision"], fields["vote"]["result"] = offset, result
    return {
        "type": "thread.decided",
        "id": f"{fields['thread_id']}/decided" + (f"/{fields['number']}" if fields["number"] > 1 else ""),
        "result": result,
        "cause": cause,
        "by": layout.unless_stand_in(closing["by"]) if closing else None,
        "reason": closing["reason"] if closing else None,
        **fields,
    }


def summary(decision: Json) -> tuple[Json, list[str]]:
    """Gives the score's `vote` and `needs`, for as long as this decision is the present vote's."""
    return {"number": 1, "opens_at": None} | decision["vote"], decision["needs"]


def opens_after(opens_at: int | None, decision: Json) -> bool:
    """Says whether a vote that opens at this time is a later one than the decision's."""
    opened = layout.time_from(decision["vote"].get("opens_at"))
    return opens_at is not None and (opened is None or opens_at > opened)


def names_in(decision: Json) -> set[str]:
    entries = decision["voices"] + decision.get("uncounted", [])
    chairs = [part["by"] for part in _with_a_chair(decision)]
    return {
        *(entry["author_id"] for entry in entries),
        *decision["awaited"],
        *decision.get("unclear", ()),
        *chairs,
    }


def _with_a_chair(decision: Json) -> list[Json]:
    """Gives the parts of a decision that name whoever closed it, or made a ruling."""
    parts = decision, *decision["voices"], *(entry.get("ruling") for entry in decision.get("uncounted", ()))
    return [part for part in parts if part and part.get("by")]


def without(decision: Json, author_hashes: Set[bytes]) -> Json:
    """Gives a copy of a decision that does not name these authors. Its counts stay as they were."""
    if not (gone := {name for name in names_in(decision) if hash_of(name) in author_hashes}):
        return decision
    decision = deepcopy(decision)
    for named in _with_a_chair(decision):
        if named["by"] in gone:
            named["by"] = None
    copy = decision | {"erased": decision.get("erased", 0) + len(gone)}
    for part in decision.keys() & {"voices", "awaited", "unclear", "uncounted"}:
        names = [entry if isinstance(entry, str) else entry["author_id"] for entry in decision[part]]
        copy[part] = [entry for entry, name in zip(decision[part], names, strict=True) if name not in gone]
        if part != "unclear" and copy[part] != decision[part]:
            copy[f"{part}_truncated"] = True
    if copy.get("unclear") != decision.get("unclear"):
        was, now = (clear_votes_in_words(d["unclear"], d["vote"]["unclear"]) for d in (decision, copy))
        copy["needs"] = [now if need == was else need for need in decision["needs"]]
    return copy


def precedence(decision: Json) -> tuple[int, int]:
    """Orders the copies of one decision. The highest names the fewest authors, and is the one to keep."""
    return -len(decision["voices"]), decision.get("erased", 0)
