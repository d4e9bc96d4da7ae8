"""Reads one stance from all the markers in a body's prose. A wrong voice is worse than none."""

import re
from itertools import pairwise
from typing import NamedTuple

from ayes.core.text import wording
from ayes.core.text.markers import markers_in, side_of
from ayes.core.text.prose.clues import clue
from ayes.core.text.prose.marks import CUT, END_STRUCK, HIDDEN, STRUCK, STYLE
from ayes.core.text.votes import REACH, JudgedMarker, Setting, judge
from ayes_schemas.fields import Stance
from ayes_schemas.votes import Reason

MAX_JUDGED = 500  # Each marker costs tens of microseconds, and a body can hold 300,000.

_STRUCK_TEXT = re.compile(f"{STRUCK}[^{END_STRUCK}]*+{END_STRUCK}?")
_FENCED_CODE = re.compile(r"^```[^`\n]*+\n.*?(?:^```|\Z)", re.MULTILINE | re.DOTALL)
_ALONE = re.compile(r"\W*[01]\W*(?:(?:non\W?)?binding\W*)?", re.IGNORECASE)
_SPOKEN = ("cast", "conditional", "on_a_remark")
_DECISIVE = (*_SPOKEN, "withdrawal")
_POSSIBLE = (*_SPOKEN, "doubtful")
_reports_a_result = clue(*wording.RESULT)
_calls_for_votes = clue(*wording.CALL_FOR_VOTES)


class Marker(NamedTuple):
    """What a comment's text says of its author's stance."""

    stance: Stance | None
    opinion: bool = False  # "I agree", or a +1 that may be on a detail, which never replaces a firmer voice
    bare: bool = False  # a plain +1, thumb or ACK, which in a reply may only second its parent
    draft: str | None = None
    binding: bool | None = None
    reason: Reason | None = None  # why there is no stance: conditional, mixed or on_a_remark


class Reading(NamedTuple):
    """A comment's stance, with the part that each marker played in it."""

    marker: Marker | None
    votes: list[JudgedMarker]
    is_too_much: bool = False  # markers that could not be judged might change the stance


def read_prose(prose: str, setting: Setting) -> Reading:
    """Finds the markers, judges each, and weighs them."""
    if STRUCK in prose:
        prose = _STRUCK_TEXT.sub(STYLE, prose)
    if "```" in prose:  # People fence code in plain text too.
        prose = _FENCED_CODE.sub(HIDDEN, prose)
    found, skipped = _within_budget(markers_in(prose))
    votes = [judge(marker, setting) for marker in found]
    is_too_much = CUT in prose and _has_vote_after(prose.index(CUT), votes)
    marker = _weigh(votes)
    if is_too_much or (skipped and not (marker and skipped == {marker.stance})):
        return Reading(Marker(None, binding=marker.binding if marker else None, reason="mixed"), votes, True)
    return Reading(marker, votes)


def _within_budget(found: list[re.Match[str]]) -> tuple[list[re.Match[str]], set[Stance]]:
    """Picks the markers to judge, and gives the sides that the others could take."""
    if len(found) <= MAX_JUDGED:
        return found, set()
    padded = " " * REACH + found[0].string
    # Markers among the very same words mean the same.
    distinct = {padded[each.start() : each.end() + 2 * REACH]: each for each in found}
    found = sorted(filter(_could_be_a_vote, distinct.values()), key=re.Match.start)
    half = MAX_JUDGED // 2
    skipped = {marker[0] for marker in found[half:-half]}
    return found[:half] + found[half:][-half:], set(map(side_of, skipped))


def _could_be_a_vote(marker: re.Match[str]) -> bool:
    """Rules out at a glance the numbers that fill logs and tables."""
    return not (marker["number"] and wording.AS_DATA.match(marker.string, marker.start()))


def _has_vote_after(position: int, votes: list[JudgedMarker]) -> bool:
    return any(vote.marker.start() > position and vote.role in _DECISIVE for vote in votes)


def _weigh(votes: list[JudgedMarker]) -> Marker | None:
    """Gives the one side that the votes take, or the reason why they take none."""
    if not votes:
        return None
    if len(votes) == 1 and votes[0].role == "cast" and not votes[0].marker.start():  # the usual comment
        return _marker(votes, votes[0].side)
    _set_lists_aside(votes)
    standing = _not_withdrawn(votes)
    opinions = [vote for vote in votes if vote.marker["opinion"]]
    if not any(vote.role in ("cast", "conditional") and not vote.marker["opinion"] for vote in standing):
        if any(vote.role == "withdrawal" for vote in votes):
            return Marker("withdraw")
        if opinions and opinions[0].role in ("cast", "conditional"):
            if opinions[0].role == "cast" and len({vote.side for vote in standing + opinions}) == 1:
                return _marker(opinions[:1], opinions[0].side)
            opinions[0].role = "doubtful"
        remarks = [vote for vote in standing if vote.role == "on_a_remark"]
        return _marker(remarks, None, "on_a_remark") if remarks else None

    rivals = _strongest([vote for vote in standing if not vote.marker["opinion"]])
    kept = set(map(id, rivals))
    for vote in votes:
        if vote.role == "cast" and id(vote) not in kept:
            vote.role = "outranked"
    spoken = [vote for vote in rivals if vote.role in ("cast", "conditional")]
    if len({vote.side for vote in rivals}) > 1:
        return _marker(spoken, None, "mixed")
    if any(vote.role == "conditional" for vote in spoken):
        return _marker(spoken, None, "conditional")
    return _marker(spoken, spoken[0].side)


def _marker(votes: list[JudgedMarker], stance: Stance | None, reason: Reason | None = None) -> Marker:
    weak, bare, draft, binding = stance is not None, stance == "support", None, None
    for vote in votes:
        weak, bare, draft = weak and vote.weak, bare and vote.bare, draft or vote.draft
        if vote.advisory:
            binding = False
    return Marker(stance, weak, bare, draft, binding, reason)


def _set_lists_aside(votes: list[JudgedMarker]) -> None:
    """Marks the votes that only report a tally, or show the choices in a call for votes."""
    prose = votes[0].marker.string
    plain = [
        vote
        for vote in votes
        if vote.role in _POSSIBLE and not vote.own and vote.marker.lastgroup in ("number", "ack", "answer")
    ]
    if not plain:
        return
    shows_choices = len({vote.side for vote in plain}) > 1 and _calls_for_votes(prose)
    is_a_list = shows_choices or _reports_a_result(prose)
    rows = _rows([vote.marker for vote in votes if vote.marker["number"]])
    for vote in plain:
        if is_a_list or vote.marker.start() in rows:
            vote.role = "listed" if is_a_list else "doubtful"


def _rows(numbers: list[re.Match[str]]) -> set[int]:
    """Gives the starts of the numbers on adjacent lines, each with a name or a label beside it."""
    return {
        number.start()
        for above, below in pairwise(numbers)
        if above.string.count("\n", above.end(), below.start()) == 1
        for number in (above, below)
        if not _ALONE.fullmatch(_line(number)) and not wording.ON_A_PART.match(number.string, number.end())
    }


def _line(marker: re.Match[str]) -> str:
    before = marker.string[max(0, marker.start() - 40) : marker.start()].rpartition("\n")[2]
    return before + marker.string[marker.start() : marker.end() + 40].partition("\n")[0]


def _not_withdrawn(votes: list[JudgedMarker]) -> list[JudgedMarker]:
    """Gives the votes, cast or possible, that the comment does not go on to take back."""
    standing = []
    withdrawn: set[str] = set()
    for vote in reversed(votes):
        if vote.role == "withdrawal":
            is_any = vote.marker[0].lower().endswith("vote")
            withdrawn.update(("support", "oppose", "neutral") if is_any else (vote.side,))
        elif vote.role in _POSSIBLE:
            if vote.side in withdrawn:
                vote.role = "outranked"
            else:
                standing.append(vote)
    return standing[::-1]


def _strongest(votes: list[JudgedMarker]) -> list[JudgedMarker]:
    """Drops the votes that a firmer one outranks. At least one that is cast or conditional is left."""
    spoken = [vote for vote in votes if vote.role in ("cast", "conditional")]
    if not all(vote.aimed and not vote.firm for vote in spoken):
        # Beside a vote on the whole, one on a remark is no rival. Beside one on a part, it may be.
        votes = [vote for vote in votes if vote.role != "on_a_remark"]
    if any(vote.review and vote.draft for vote in spoken):
        # Beside the review of a commit, a plain -1 is about a detail.
        votes = [vote for vote in votes if vote.firm]
    if any(vote.role == "cast" and vote.side == "oppose" for vote in votes):
        # "-1 for now, +1 once it is fixed" is against the proposal as it stands.
        votes = [vote for vote in votes if vote.role != "conditional"]
    if any(vote.role == "cast" and vote.firm for vote in votes):
        # A ballot's only rivals are other ballots, conditions, clear objections and whatever may be a NACK.
        votes = [
            vote
            for vote in votes
            if _is_nack(vote)
            or vote.role == "conditional"
            or (vote.role == "cast" and (vote.firm or vote.side == "oppose"))
        ]
    if any(vote.role == "cast" and _is_nack(vote) for vote in votes):
        # "Concept ACK, approach NACK" likes the aim, and is against the proposal.
        votes = [vote for vote in votes if vote.side == "oppose" or not _is_loose_review(vote)]
    return votes


def _is_nack(vote: JudgedMarker) -> bool:
    return vote.review and vote.side == "oppose"


def _is_loose_review(vote: JudgedMarker) -> bool:
    return vote.review and not vote.draft and not vote.marker["trailer"]
