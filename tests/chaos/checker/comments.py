"""Which version of each of a thread's comments stands, and which were refused."""

import math
from datetime import UTC, datetime

from tests.chaos.checker.scoring import AGAINST, comment_of

# As the workers' own records name a refused version, and one that waits for the decision.
REFUSED, DEFERRED = "\0refused", "\0deferred"
NEVER = datetime.min.replace(tzinfo=UTC)


class Comments:
    """A version is a name, a rank, and a Comment or None."""

    def __init__(self):
        self.held = {}  # by name: the rank, and the Comment or None

    def version_in(self, event):
        name, number = event["comment_id"], event.get("version")
        if event["type"] == "comment.deleted":
            return name, (math.inf if number is None else number, True, NEVER, False, True, 0), None
        changed_at = datetime.fromisoformat(event.get("updated_at") or event["created_at"])
        if event["type"] != "comment.refused":
            is_edit = event["type"] == "comment.edited"
            return name, (number or 0, False, changed_at, is_edit, True, 0), comment_of(event)
        rank = number or 0, False, changed_at, event["edited"], False, 0
        if event["edited"] and self.get(name):  # The load's refused edits have no stamp.
            rank = above(above(self.rank_of(name)))
        said = {field: value for field, value in event.items() if value is not None}
        stance = "block" if said.get("stance") == "block" else "oppose"
        return name + REFUSED, rank, comment_of(said | {"stance": stance, "body": "", "doubt": "refused"})

    def get(self, name):
        return self.held.get(name, ((), None))[1]

    def rank_of(self, name):
        return self.held.get(name, ((), None))[0]

    def would_take(self, name, rank):
        return rank > max(self.rank_of(name), self.rank_of(name.removesuffix(REFUSED)))

    def take(self, name, rank, comment):
        if is_taken := self.would_take(name, rank):
            self.held[name] = rank, comment
            if self.rank_of(name + REFUSED) < rank:
                self.held.pop(name + REFUSED, None)
        return is_taken

    def words(self):
        """The live comments and the refused ones, sorted."""
        live = (self.get(name) for name in self.held if not name.startswith(DEFERRED))
        return sorted(
            (
                word._replace(muted=self._muting(word.seconds)) if word.seconds else word
                for word in live
                if word
            ),
            key=lambda word: (word.created_at, word.comment_id, word.doubt == "refused"),
        )

    def live(self):
        return [word for word in self.words() if word.doubt != "refused"]

    def _muting(self, name, below=()):
        parent = self.get(name)
        if parent and parent.stance in AGAINST:
            return "under_an_objection"
        is_unclear = name + REFUSED in self.held or (parent.doubt if parent else name in self.held)
        if is_unclear:
            return "under_an_unclear_comment"
        return (
            self._muting(parent.seconds, (*below, name))
            if parent and parent.seconds and name not in below
            else None
        )


def above(rank):
    return *rank[:-1], rank[-1] + 1
