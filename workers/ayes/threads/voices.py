"""The totals of a thread's voices, one for each author who has one."""

from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from ayes.rules import Rules
from ayes.state import ordered
from ayes.state.ordered import Ordered
from ayes.state.workspace import Workspace
from ayes.threads.ballots import Ballot
from ayes.threads.score import Tally
from ayes.threads.sort_keys import comment_at

GROUP = b"g"
GROUPS_SHOWN = 16
BLOCKERS_SHOWN = 10


@dataclass
class Voices:
    tally: Tally = field(default_factory=Tally)
    inferred: int = 0
    blockers: Ordered = field(default_factory=list)  # of [sort_key, author_id]
    groups: Ordered = field(default_factory=list)  # of [-size, name]
    groups_total: int = 0

    def count(self, space: Workspace, author_id: str, voice: Ballot, step: int) -> None:
        """Adds a voice if `step` is 1, and takes it back if -1."""
        self.count_alike(space, voice.stance, voice.weight, voice.group, voice.basis, step)
        if voice.stance == "block":
            (ordered.add if step > 0 else ordered.remove)(space, self.blockers, [voice.sort_key, author_id])

    def count_alike(
        self, space: Workspace, stance: str, weight: int, group: str | None, basis: int, number: int
    ) -> None:
        self.tally.count(stance, weight, number)
        if basis:
            self.inferred += number
        if not group:
            return
        tally = space.edit(key := GROUP + group.encode(), Tally)
        if size := tally.size():
            ordered.remove(space, self.groups, [-size, group])
        else:
            self.groups_total += 1
        tally.count(stance, weight, number)
        if size := size + number:
            ordered.add(space, self.groups, [-size, group])
        else:
            self.groups_total -= 1
            space.drop(key)

    def largest_groups(self, space: Workspace, rules: Rules) -> dict[str, dict[str, Any]]:
        largest = islice(ordered.ascending(space, self.groups), GROUPS_SHOWN)
        return {name: space.view(GROUP + name.encode(), Tally).as_group(rules) for _, name in largest}

    def hot_rows(self) -> list[bytes]:
        """Every score needs the groups' rows, and most threads have only a few."""
        return [GROUP + name.encode() for _, name in ordered.at_hand(self.groups)]

    def earliest_blockers(self, space: Workspace) -> list[dict[str, str]]:
        earliest = islice(ordered.ascending(space, self.blockers), BLOCKERS_SHOWN)
        return [{"author_id": author_id, "comment_id": comment_at(key)} for key, author_id in earliest]
