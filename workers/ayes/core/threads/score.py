"""Keeps a thread's score as voices change, and turns a tally into a number and a status."""

import math
from functools import lru_cache
from typing import Any, Final

from ayes.core.rules import Rules
from ayes.core.state import ordered
from ayes.core.state.workspace import Workspace
from ayes.core.threads.layout import GROUP, MODEL, RULING, Ballot, Score, Tally, id_in, subject_of
from ayes.core.threads.voices import VoiceChange
from ayes_schemas.scores import Status

# As if one more person, of weight 1, stood on each side: 1-0 is not yet a consensus.
PRIOR_WEIGHT: Final = 2000
GROUPS_SHOWN: Final = 16
BLOCKERS_SHOWN: Final = 10

_LOG_UNIT: Final = 2**36  # Logarithms are summed as integers, so that the order of events cannot matter.


def apply(space: Workspace, score: Score, change: VoiceChange) -> None:
    if change.before:
        count(space, score, change.author_id, change.before, -1)
    if change.after:
        count(space, score, change.author_id, change.after, 1)


def count(space: Workspace, score: Score, author_id: str, voice: Ballot, step: int) -> None:
    """Adds `step` voices like this one, or takes them back if it is below 0. Blocks must go one by one."""
    score.tally.count(voice.stance, voice.weight, step)
    if voice.basis == MODEL:
        score.modelled += step
    elif voice.basis and voice.basis != RULING:
        score.inferred += step
    if voice.stance == "block":
        ordered.change(space, score.blockers, [voice.sort_key, author_id], step)
    if voice.group:
        _count_in_group(space, score, voice.group, voice.stance, voice.weight, step)


def _count_in_group(space: Workspace, score: Score, group: str, stance: str, weight: int, step: int) -> None:
    tally = space.edit(key := GROUP + group.encode(), Tally)
    if size := tally.size():
        ordered.remove(space, score.groups, [-size, group])
    else:
        score.groups_total += 1
    score.log_sizes += _log(size + step + 2) - _log(size + 2)
    if stance == "support":
        score.log_support += _log(tally.support + step + 1) - _log(tally.support + 1)
    elif stance != "neutral":
        against = tally.oppose + tally.block
        score.log_oppose += _log(against + step + 1) - _log(against + 1)
    tally.count(stance, weight, step)
    if size := size + step:
        ordered.add(space, score.groups, [-size, group])
    else:
        score.groups_total -= 1
        space.drop(key)


def _log(number: int) -> int:
    return int(math.log(float(number)) * _LOG_UNIT)


def net(tally: Tally) -> float:
    total = tally.weight_for + tally.weight_against + PRIOR_WEIGHT
    return _ratio(tally.weight_for - tally.weight_against, total)


def support_share(tally: Tally) -> float | None:
    total = tally.weight_for + tally.weight_against
    return _ratio(tally.weight_for, total) if total else None


@lru_cache(maxsize=4096)  # Rounding is slow, and most threads have the same few small counts.
def _ratio(part: int, whole: int) -> float:
    return round(part / whole, 6) or 0.0  # never -0.0


def status(tally: Tally, rules: Rules) -> Status:
    if tally.block:
        return "blocked"
    if tally.deciding < rules.min_voices:
        return "insufficient"
    in_favour = tally.weight_for > tally.weight_against
    share = max(tally.weight_for, tally.weight_against) / (tally.weight_for + tally.weight_against)
    if share >= rules.consensus_share:
        return "consensus_for" if in_favour else "consensus_against"
    if share >= rules.leaning_share:
        return "leaning_for" if in_favour else "leaning_against"
    return "divided"


def bridging(score: Score) -> dict[str, float] | None:
    """Gives the geometric mean, over the groups, of each side's share of the group."""
    if score.groups_total < 2:
        return None
    unit, sizes = _LOG_UNIT * score.groups_total, score.log_sizes
    return {
        "support": round(math.exp((score.log_support - sizes) / unit) / 2, 6),
        "oppose": round(math.exp((score.log_oppose - sizes) / unit) / 2, 6),
    }


def summary(tally: Tally, rules: Rules) -> dict[str, Any]:
    """Gives the fields of a GroupScore."""
    return {"net": net(tally), "status": status(tally, rules), "voices": tally.voices()}


def group_summary(space: Workspace, name: str, rules: Rules) -> dict[str, Any]:
    return summary(space.view(GROUP + name.encode(), Tally), rules)


def largest_groups(space: Workspace, score: Score, rules: Rules) -> dict[str, dict[str, Any]]:
    largest = ordered.lowest(space, score.groups, GROUPS_SHOWN)
    return {name: group_summary(space, name, rules) for _, name in largest}


def earliest_blockers(space: Workspace, score: Score) -> list[dict[str, str]]:
    return [blocker(*entry) for entry in ordered.lowest(space, score.blockers, BLOCKERS_SHOWN)]


def blocker(sort_key: str, author_id: str) -> dict[str, str]:
    return {"author_id": author_id, "comment_id": subject_of(id_in(sort_key))}


def group_rows(score: Score) -> list[bytes]:
    """Gives the keys of the rows worth keeping in memory: every score needs its groups, and most have few."""
    return [GROUP + name.encode() for _, name in ordered.at_hand(score.groups)]
