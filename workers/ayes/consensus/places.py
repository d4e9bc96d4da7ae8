"""A comment's place in its thread: one short string that sorts by time of creation, and then by id.

Rows name comments by their places, so a row that lists many is still quick to read and to write.
"""

from ayes.consensus.facts import COMMENT, RANK_BYTES, Claim, claim_in
from ayes.workspace import Workspace

_TIME_DIGITS = 15
_BEFORE_YEAR_1 = 2**56  # microseconds before 1970


def place_of(created_us: int, comment_id: str) -> str:
    return f"{created_us + _BEFORE_YEAR_1:015x}{comment_id}"


def comment_at(place: str) -> str:
    return place[_TIME_DIGITS:]


def claim_at(space: Workspace, place: str) -> Claim:
    row = space.get(COMMENT + comment_at(place).encode()) or b""
    claim = claim_in(row[RANK_BYTES:])
    assert claim, "rows hold the places of live comments alone"
    return claim
