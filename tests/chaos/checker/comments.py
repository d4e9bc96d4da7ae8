"""Which version of each of a thread's comments stands, and which were refused."""

import math
from datetime import UTC, datetime
from typing import NamedTuple

from tests.chaos.checker.scoring import AGAINST, comment_of

# As the workers' own records name a refused version, a ruling, and either while it waits for the decision.
REFUSED, RULED, DEFERRED = "\0refused", "\0ruled", "\0deferred"
NEVER = datetime.min.replace(tzinfo=UTC)


class Ruling(NamedTuple):
    author_id: str
    reason: str
    stance: str
    made_at: datetime
    latest: tuple  # the rank of its comment, when it was logged


class Comments:
    """A version is a name, a rank, and a Comment, a Ruling or None."""

    def __init__(self):
        self.held = {}  # by name: the rank, and the Comment or None

    def version_in(self, event):
        name, number = event["comment_id"], event.get("version")
        if event["type"] == "comment.deleted":
            return name, (math.inf if number is None else number, True, NEVER, False, True, 0), None
        changed_at = datetime.fromisoformat(event.get("updated_at") or event["created_at"])
        if event["type"] == "comment.ruled":
            latest = max(self.rank_of(name), self.rank_of(name + REFUSED))
            ruling = Ruling(event["by"], event["reason"], event["stance"], changed_at, latest)
            return name + RULED, (0, False, changed_at, False, True, 0), ruling
        if event["type"] != "comment.refused":
            is_edit = event["type"] == "comment.edited"
            return name, (number or 0, False, changed_at, is_edit, True, 0), comment_of(event)
        rank = number or 0, False, changed_at, event["edited"], False, 0
        if event["edited"] and self.get(name):  # The load's refused edits have no stamp.
            rank = above(above(self.rank_of(name)))
        said = {field: value for field, value in event.items() if value is not None}
        stance = "block" if said.get("stance") == "block" else "oppose"
        refusal = comment_of(said | {"stance": stance, "body": "", "doubt": "refused"})
        return name + REFUSED, rank, refusal._replace(is_refusal=True)

    def get(self, name):
        return self.held.get(name, ((), None))[1]

    def rank_of(self, name):
        return self.held.get(name, ((), None))[0]

    def would_take(self, name, rank):
        if name.endswith(RULED) and not name.startswith(DEFERRED) and self._is_gone(name.removesuffix(RULED)):
            return False
        return rank > max(self.rank_of(name), self.rank_of(name.removesuffix(REFUSED)))

    def take(self, name, rank, comment):
        if is_taken := self.would_take(name, rank):
            self.held[name] = rank, comment
            if self.rank_of(name + REFUSED) < rank:
                self.held.pop(name + REFUSED, None)
            if not name.startswith(DEFERRED) and self._is_gone(subject := name.removesuffix(REFUSED)):
                self.held.pop(subject + RULED, None)
        return is_taken

    def _is_gone(self, name):
        """Whether it is erased, or deleted for good."""
        rank, comment = self.held.get(name) or self.held.get(name + REFUSED) or ((), True)
        return not comment and (rank[0] == math.inf or not rank[1])

    def _as_ruled(self, name):
        word, ruling = self.get(name), self.get((subject := name.removesuffix(REFUSED)) + RULED)
        if not (word and ruling and any(self._stands(ruling, each) for each in (name, subject + REFUSED))):
            return word
        is_firm = word.stance in AGAINST and not (word.inferred or word.doubt)
        return word._replace(
            stance=None if ruling.stance == "none" else ruling.stance,
            may_be_lifted=ruling.stance != "block" and not is_firm,
            ruling={"by": ruling.author_id, "reason": ruling.reason},
            inferred=False,
            seconds=None,
            doubt=None,
            edited_at=word.created_at,
        )

    def _stands(self, ruling, name):
        if not (ruling.stance and (word := self.get(name))):
            return False
        version, _, changed_at, is_edit, *_ = self.rank_of(name)
        if ruling.latest and self.rank_of(name) > ruling.latest and changed_at <= ruling.latest[2]:
            return False
        if changed_at > word.created_at:
            return changed_at <= ruling.made_at
        return not is_edit or version <= (ruling.latest or (0,))[0]

    def words(self):
        """The live comments and the refused ones, sorted."""
        live = (self._as_ruled(n) for n in self.held if not n.startswith(DEFERRED) and not n.endswith(RULED))
        return sorted(
            (
                word._replace(muted=self._muting(word.seconds)) if word.seconds else word
                for word in live
                if word
            ),
            key=lambda word: (word.created_at, word.comment_id, word.is_refusal),
        )

    def live(self):
        return [word for word in self.words() if not word.is_refusal]

    def _muting(self, name, below=()):
        parent, is_refused = self._as_ruled(name), name + REFUSED in self.held
        if (refusal := self._as_ruled(name + REFUSED)) and refusal.ruling:
            parent, is_refused, name = refusal, False, name + REFUSED
        if (
            parent
            and parent.ruling
            and not parent.stance
            and (self.get(name).stance in AGAINST or self.get(name).doubt)
        ):
            return "under_an_unclear_comment"
        if parent and parent.stance in AGAINST:
            return "under_an_objection"
        is_unclear = is_refused or (parent.doubt if parent else name in self.held)
        if is_unclear:
            return "under_an_unclear_comment"
        return (
            self._muting(parent.seconds, (*below, name))
            if parent and parent.seconds and name not in below
            else None
        )


def above(rank):
    return *rank[:-1], rank[-1] + 1
