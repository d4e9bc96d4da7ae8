"""Picks the comments that a model should read, and turns its answers into events."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from ayes.connectors.models.stances import Question, StanceModel
from ayes.core.text.comment import read_comment
from ayes.core.text.prose import marks
from ayes.core.text.prose.body import to_prose
from ayes.core.threads.layout import hash_of
from ayes_schemas import AuthorDeleted, CommentDeleted, CommentRuled, ThreadDeleted
from ayes_schemas.comments import AuthorErased, Comment

BATCH = 32
LONGEST_TEXT = 8000  # A longer text is not cut but left unread, since its end may turn it round.

_UNSAID = re.compile(
    f"{marks.STRUCK}[^{marks.END_STRUCK}]*+|{marks.LINK}[^{marks.END_LINK}]*+|[\x00-\x08\x0e-\x1f]"
)


def text_to_read(comment: Comment) -> str:
    """Gives the author's own words, or "" if the comment is not for a model to read.

    A reply is not, since it answers its parent and not the proposal.
    """
    if comment.stance or comment.parent_id or not comment.body:
        return ""
    prose = to_prose(comment.body, comment.format)
    text = " ".join(_UNSAID.sub("", prose).split())
    if len(text) > LONGEST_TEXT or marks.CUT in prose:
        return ""
    marker, _ = read_comment(vars(comment) | {"cites": None}, stance_from_text=True)
    return "" if marker else text


class LiveComments:
    """Keeps the latest version of each comment among some events, less those that were deleted or erased."""

    def __init__(self) -> None:
        self._latest: dict[tuple[str, str], Comment] = {}
        self._deleted: dict[tuple[str, str], float] = {}  # up to this version
        self._gone_threads: set[str] = set()
        self._gone_authors: set[bytes] = set()

    def note(self, event: object) -> None:
        match event:
            case Comment():
                key = event.thread_id, event.comment_id
                self._latest[key] = max(self._latest.get(key, event), event, key=_stamp)
            case CommentDeleted():
                key = event.thread_id, event.comment_id
                version = float("inf") if event.version is None else event.version
                self._deleted[key] = max(version, self._deleted.get(key, 0))
            case ThreadDeleted():
                self._gone_threads.add(event.thread_id)
            case AuthorDeleted():
                self._gone_authors.add(hash_of(event.author_id))
            case AuthorErased():
                self._gone_authors.add(bytes.fromhex(event.author_hash))

    def is_live(self, comment: Comment) -> bool:
        """Tells whether this is the very event that is its comment's latest, and is not taken back."""
        key = comment.thread_id, comment.comment_id
        return (
            self._latest.get(key) is comment
            and (comment.version or 0) > self._deleted.get(key, -1)
            and comment.thread_id not in self._gone_threads
            and hash_of(comment.author_id) not in self._gone_authors
        )

    def all(self) -> list[Comment]:
        return list(filter(self.is_live, self._latest.values()))


async def read_comments(
    model: StanceModel, comments: Sequence[Comment], proposals: Mapping[str, str], *, again: bool = False
) -> list[CommentRuled]:
    """Gives an event for each comment that takes a side on its thread's proposal. Raises ModelUnavailable.

    If they are read `again`, each of the others gets an event that lifts any earlier reading.
    """
    asked = [(each, Question(proposals.get(each.thread_id, ""), text_to_read(each))) for each in comments]
    questions = [question for _, question in asked if question.proposal and question.text]
    sides = dict(zip(questions, await model.sides(questions), strict=True))
    return [
        CommentRuled(
            thread_id=comment.thread_id,
            comment_id=comment.comment_id,
            stance=side.stance if side else "",
            model=model.name,
            confidence=round(side.confidence, 3) if side else None,
            updated_at=datetime.now(UTC),
            version=comment.version,
            written_at=_stamp(comment)[1],
        )
        for comment, question in asked
        if (side := sides.get(question)) or (again and question.text)
    ]


def _stamp(comment: Comment) -> tuple[int, datetime]:
    return comment.version or 0, comment.updated_at or comment.created_at
