"""An author's ballots, which are their live comments that have a stance, and the one that is their voice."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson

from ayes.state import ordered
from ayes.state.ordered import Ordered
from ayes.state.workspace import Workspace
from ayes.threads.facts import Basis, Claim
from ayes.threads.sort_keys import END, claim_at

AUTHOR = b"a"

# Whether a bare assent to this comment is kept from counting.
IsMuted = Callable[[str], bool]


class Ballot(NamedTuple):
    sort_key: str
    stance: str
    weight: int
    group: str | None
    basis: int
    draft: str | None
    advisory: bool
    seconds: str | None


def ballot_of(sort_key: str, claim: Claim) -> Ballot:
    return Ballot._make((sort_key, *claim[2:6], *claim[7:]))


def replaces(earlier: Ballot, later: Ballot) -> bool:
    """Text never lifts a block, and an opinion never replaces a voice that was given more firmly."""
    if later.basis == Basis.FIELD:
        return True
    if earlier.stance == "block":
        return False
    return later.basis == Basis.MARKER or earlier.basis == Basis.OPINION or earlier.stance == "withdraw"


@dataclass
class Author:
    """The row depends on their own comments alone, so neither terms nor others' comments rewrite it."""

    comments: int = 0
    ballots: list[Ordered] = field(default_factory=list)  # their sort keys, for each Basis
    winner: Sequence[Any] | None = None  # the Ballot that prevails if none is late or muted

    def voice(self, space: Workspace, is_muted: IsMuted, before: str = END) -> Ballot | None:
        """Of the ballots whose sort keys are below `before`."""
        if self.winner is None:
            return None
        voice: Ballot | None = Ballot._make(self.winner)
        if voice and (voice.sort_key >= before or (voice.seconds and is_muted(voice.seconds))):
            voice = self._find_winner(space, is_muted, before)
        return None if voice is None or voice.stance == "withdraw" else voice

    def add(self, space: Workspace, ballot: Ballot) -> None:
        """Its comment must be stored already."""
        self.ballots = self.ballots or [[], [], []]
        is_latest = True
        for keys in self.ballots:
            if keys and keys[-1] > ballot.sort_key:
                is_latest = False
        ordered.add(space, self.ballots[ballot.basis], ballot.sort_key)
        if not is_latest:
            self._reconsider(space, ballot)
        elif self.winner is None or replaces(Ballot._make(self.winner), ballot):
            self.winner = ballot

    def remove(self, space: Workspace, ballot: Ballot) -> None:
        ordered.remove(space, self.ballots[ballot.basis], ballot.sort_key)
        self._reconsider(space, ballot)

    def _reconsider(self, space: Workspace, changed: Ballot) -> None:
        winner = Ballot._make(self.winner) if self.winner else None
        # Nothing before a field's stance can matter.
        if not winner or winner.basis != Basis.FIELD or changed.sort_key >= winner.sort_key:
            self.winner = self._find_winner(space, lambda parent: False, END)

    def _find_winner(self, space: Workspace, is_muted: IsMuted, before: str) -> Ballot | None:
        """Only the latest ballot of each basis can prevail."""
        latest = []
        for keys in self.ballots:
            for key in ordered.descending(space, keys, before):
                ballot = ballot_of(key, claim_at(space, key))
                if not (ballot.seconds and is_muted(ballot.seconds)):
                    latest.append(ballot)
                    break
        winner = None
        for ballot in sorted(latest):
            if winner is None or replaces(winner, ballot):
                winner = ballot
        return winner


def author_key(author_id: str) -> bytes:
    return AUTHOR + author_id.encode()


def all_authors(space: Workspace) -> Iterator[tuple[str, Author]]:
    """In no order."""
    return ((name.decode(), Author(*orjson.loads(row))) for name, row in space.each(AUTHOR))
