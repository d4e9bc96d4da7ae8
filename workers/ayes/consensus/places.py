"""A comment's place in its thread: one short string that sorts by time of creation, and then by id.

Rows name comments by their places, so a row that lists many is still quick to read and to write.
"""

import orjson

from ayes.consensus.facts import COMMENT, RANK_BYTES, Claim
from ayes.workspace import Workspace

_TIME_DIGITS = 15
_BEFORE_YEAR_1 = 2**56  # microseconds before 1970


def place_of(created_us: int, comment_id: str) -> str:
    return f"{created_us + _BEFORE_YEAR_1:015x}{comment_id}"


def comment_at(place: str) -> str:
    return place[_TIME_DIGITS:]


def claim_at(space: Workspace, place: str) -> Claim:
    """The comment must be live."""
    row = space.get(COMMENT + comment_at(place).encode()) or b""
    return Claim._make(orjson.loads(row[RANK_BYTES:]))
