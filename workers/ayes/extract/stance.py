"""Reads one stance from all the markers in a body's prose. A wrong voice is worse than none."""

import re
from itertools import pairwise
from typing import NamedTuple

from ayes.extract import wording
from ayes.extract.markers import markers_in, side_of
from ayes.extract.prose.clues import clue
from ayes.extract.prose.marks import CUT, END_STRUCK, HIDDEN, SPACE, STRUCK, STYLE
from ayes.extract.votes import Vote, Withdrawal, judge
from ayes_schemas.fields import Stance
from ayes_schemas.votes import Reason

_STRUCK_TEXT = re.compile(f"{STRUCK}[^{END_STRUCK}]*+{END_STRUCK}?")
_BLANK = re.compile(rf"(?:\n|{SPACE})*+")
_QUOTE_ABOVE = re.compile(rf"(?:^|\n){HIDDEN}\n++\Z")
_ALONE = re.compile(r"\W*[01]\W*(?:(?:non\W?)?binding\W*)?", re.IGNORECASE)
_turns = clue(wording.TURN)
_denies = clue(wording.NOT_AFTER_ALL)
_reports_a_result = clue(*wording.RESULT)


class Marker(NamedTuple):
    """What a comment's text says of its author's stance."""

    stance: Stance | None
    opinion: bool = False  # "I agree", or a +1 to a remark, which never replaces a firmer voice
    bare: bool = False  # a plain +1 or thumb, which in a reply may only second its parent
    draft: str | None = None
    binding: bool | None = None
    reason: Reason | None = None  # why there is no stance: conditional, mixed or on_a_remark


def marker_in_prose(prose: str, *, is_reply: bool) -> Marker | None:
    """The stance that the markers clearly give, if no other puts it in doubt."""
    if STRUCK in prose:
        prose = _STRUCK_TEXT.sub(STYLE, prose)
    found = markers_in(prose)
    if not found or prose.endswith(CUT):
        return None
    marker = _read(found, is_reply)
    if marker and marker.bare and not is_reply and all(map(_takes_up_a_remark, found)):
        return marker._replace(opinion=True)
    return marker


def _takes_up_a_remark(assent: re.Match[str]) -> bool:
    """Where comments have no parents, a quote above a +1, or the words after it, show what it answers."""
    prose, start, end = assent.string, assent.start(), assent.end()
    if start and _QUOTE_ABOVE.search(prose, max(0, start - 10), start):
        return True
    return bool(wording.ON_A_POINT.match(prose, end))


def _read(found: list[re.Match[str]], is_reply: bool) -> Marker | None:
    if len(found) == 1 and not found[0].start():  # the usual comment, which opens with its one marker
        if found[0].lastgroup == "opinion":
            return None if is_reply else _opinion(found, [])
        if isinstance(vote := judge(found[0]), Vote):
            return _marker(vote.side, vote.bare, vote.draft, vote.advisory) if vote.cast else None
    votes, has_withdrawn = _standing_votes(found)
    if any(vote.cast for vote in votes):
        return _weigh(votes)
    if has_withdrawn:
        return Marker("withdraw")
    return None if is_reply else _opinion(found, votes)


def _standing_votes(found: list[re.Match[str]]) -> tuple[list[Vote], bool]:
    """The votes that the comment does not take back, and whether it takes any back."""
    votes: list[Vote] = []
    has_withdrawn = False
    listed = _listed(found)
    is_tally = _reports_a_result(found[0].string)
    for marker in found:
        if marker.lastgroup == "opinion" or not (vote := judge(marker)):
            continue
        if isinstance(vote, Withdrawal):
            votes = [earlier for earlier in votes if vote.side not in (None, earlier.side)]
            has_withdrawn = True
            continue
        if not vote.own and marker.lastgroup in ("number", "ack"):
            vote.cast = vote.cast and not is_tally and marker.start() not in listed
        votes.append(vote)
    return votes, has_withdrawn


def _listed(found: list[re.Match[str]]) -> set[int]:
    """The starts of the numbers in a tally or a ballot's key: on adjacent lines, each with other words."""
    prose = found[0].string
    rows: set[int] = set()
    for above, below in pairwise(marker for marker in found if marker["number"]):
        if prose.count("\n", above.end(), below.start()) == 1:
            rows.update(number.start() for number in (above, below) if not _ALONE.fullmatch(_line(number)))
    return rows


def _line(marker: re.Match[str]) -> str:
    before = marker.string[max(0, marker.start() - 40) : marker.start()].rpartition("\n")[2]
    return before + marker.string[marker.start() : marker.end() + 40].partition("\n")[0]


def _weigh(votes: list[Vote]) -> Marker | None:
    """The one side that the votes take, if they take only one."""
    if any(vote.cast and vote.review and vote.draft for vote in votes):
        # Beside the review of a commit, a plain -1 is about a detail.
        votes = [vote for vote in votes if vote.firm]
    if any(vote.cast and vote.firm for vote in votes):
        # A ballot's only rivals are other ballots, clear objections and whatever may be a NACK.
        votes = [
            vote for vote in votes if _is_nack(vote) or (vote.cast and (vote.firm or vote.side == "oppose"))
        ]
    if any(vote.cast and _is_nack(vote) for vote in votes):
        # "Concept ACK, approach NACK" likes the aim, and is against the proposal.
        votes = [vote for vote in votes if vote.side == "oppose" or vote.draft or not vote.review]
    if len({vote.side for vote in votes}) > 1:
        return None
    cast = [vote for vote in votes if vote.cast]
    draft = next((vote.draft for vote in cast if vote.draft), None)
    return _marker(cast[0].side, all(vote.bare for vote in cast), draft, any(vote.advisory for vote in cast))


def _marker(side: Stance, bare: bool, draft: str | None, advisory: bool) -> Marker:
    return Marker(side, False, bare and side == "support", draft, False if advisory else None)


def _is_nack(vote: Vote) -> bool:
    return vote.review and vote.side == "oppose"


def _opinion(found: list[re.Match[str]], doubts: list[Vote]) -> Marker | None:
    """The side of "I agree" or "I disagree", if it opens the comment and nothing turns it."""
    first = found[0]
    if not first["opinion"] or not _BLANK.fullmatch(first.string, 0, first.start()):
        return None
    side = side_of(first[0])
    sides = {vote.side for vote in doubts} | {side_of(other[0]) for other in found if other["opinion"]}
    rest = first.string[first.end() : first.end() + 1000].partition("\n\n")[0]
    if sides != {side} or wording.QUALIFIES_AN_OPINION.match(rest):
        return None
    turns = _turns(rest) or (side == "support" and _denies(rest))
    return None if turns else Marker(side, opinion=True)
