"""One voice per author: their latest live comment that has a stance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import orjson

from ayes.rules import Rules
from ayes.state import ordered
from ayes.state.ordered import Ordered
from ayes.state.workspace import Workspace
from ayes.threads.facts import Claim
from ayes.threads.score import Tally
from ayes.threads.sort_keys import claim_at, comment_at

AUTHOR = b"a"
GROUP = b"g"
GROUPS_SHOWN = 16
BLOCKERS_SHOWN = 10

Voice = Sequence[Any]  # stance, weight, group, inferred


@dataclass
class Author:
    comments: int = 0
    ballots: Ordered = field(default_factory=list)  # the sort keys of their comments that have a stance
    voice: Voice | None = None  # of the latest of them


@dataclass
class Voices:
    """Who stands where in one thread."""

    tally: Tally = field(default_factory=Tally)
    comments: int = 0
    participants: int = 0
    inferred: int = 0
    blockers: Ordered = field(default_factory=list)  # of [sort_key, author_id]
    groups: Ordered = field(default_factory=list)  # of [-size, name]

    def count(self, space: Workspace, sort_key: str, claim: Claim, step: int) -> None:
        """Adds a comment if `step` is 1, and takes it back if -1."""
        key = AUTHOR + claim.author_id.encode()
        author = space.edit(key, Author)
        if claim.stance is not None:
            before = ordered.highest(author.ballots)
            (ordered.add if step > 0 else ordered.remove)(space, author.ballots, sort_key)
            after = ordered.highest(author.ballots)
            if after != before:
                if author.voice:
                    self._count_voice(space, claim.author_id, before, author.voice, -1)
                    author.voice = None
                if after:
                    latest = claim if step > 0 else claim_at(space, after)
                    author.voice = (latest.stance, latest.weight, latest.group, latest.inferred)
                    self._count_voice(space, claim.author_id, after, author.voice, 1)
        self.comments += step
        if not author.comments:
            self.participants += 1
        author.comments += step
        if not author.comments:
            self.participants -= 1
            space.drop(key)

    def _count_voice(self, space: Workspace, author_id: str, sort_key: str, voice: Voice, step: int) -> None:
        stance, weight, group, inferred = voice
        if stance == "withdraw":
            return
        self.tally.count(stance, weight, step)
        if inferred:
            self.inferred += step
        if stance == "block":
            change = ordered.add if step > 0 else ordered.remove
            change(space, self.blockers, [sort_key, author_id])
        if group:
            self._count_in_group(space, group, stance, weight, step)

    def _count_in_group(self, space: Workspace, name: str, stance: str, weight: int, step: int) -> None:
        key = GROUP + name.encode()
        tally = space.edit(key, Tally)
        if size := tally.size():
            ordered.remove(space, self.groups, [-size, name])
        tally.count(stance, weight, step)
        if size := size + step:
            ordered.add(space, self.groups, [-size, name])
        else:
            space.drop(key)

    def largest_groups(self, space: Workspace, rules: Rules) -> dict[str, dict[str, Any]]:
        largest = islice(ordered.ascending(space, self.groups), GROUPS_SHOWN)
        return {name: space.view(GROUP + name.encode(), Tally).as_group(rules) for _, name in largest}

    def hot_rows(self) -> list[bytes]:
        """Every score needs the groups' rows, and most threads have only a few."""
        return [GROUP + name.encode() for _, name in ordered.at_hand(self.groups)]

    def earliest_blockers(self, space: Workspace) -> list[dict[str, str]]:
        earliest = islice(ordered.ascending(space, self.blockers), BLOCKERS_SHOWN)
        return [
            {"author_id": author_id, "comment_id": comment_at(sort_key)} for sort_key, author_id in earliest
        ]


def stored_voices(space: Workspace, after: str | None) -> Iterator[dict[str, Any]]:
    """Every author's voice, in the order of their ids."""
    for author_id, row in space.scan(AUTHOR, b"" if after is None else after.encode() + b"\0"):
        author = Author(*orjson.loads(row))
        if author.voice is None:
            continue
        stance, weight, group, inferred = author.voice
        if stance != "withdraw":
            yield {
                "author_id": author_id.decode(),
                "stance": stance,
                "comment_id": comment_at(ordered.highest(author.ballots)),
                "weight": weight / 1000,
                "group": group,
                "inferred": inferred,
            }
