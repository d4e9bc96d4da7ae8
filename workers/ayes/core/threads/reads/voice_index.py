"""Keeps a thread's authors by the stance, standing and group of their voices."""

import heapq
from collections.abc import Iterator
from itertools import product
from typing import Any, get_args

from ayes.core.state.encoding import length_prefixed
from ayes.core.state.workspace import Workspace
from ayes.core.threads.layout import VOICES_BY_GROUP, VOICES_BY_KIND, Author
from ayes.core.threads.voices import VoiceChange
from ayes_schemas.votes import Stance, Standing

_STANCES = get_args(Stance)
_STANDINGS = (*get_args(Standing), None)


def apply(space: Workspace, change: VoiceChange, author: Author, standing: Standing | None) -> bool:
    """Moves the author to where their new voice belongs. Says whether that has changed their row."""
    voice = change.after
    new: list[Any] | None = [_kind(voice.stance, standing), voice.group] if voice else None
    if new == author.indexed:
        return False
    for place, value in ((author.indexed, None), (new, b"1")):
        if place:
            for group in {None, place[1]}:
                space.put(_prefix(group, place[0]) + change.author_id.encode(), value)
    author.indexed = new
    return True


def authors(
    space: Workspace, stance: str | None, standing: Standing | None, group: str | None, after: str | None
) -> Iterator[str]:
    """Gives the authors whose voices fit, in the order of their ids. A filter that is None takes all."""
    kinds = product([stance] if stance else _STANCES, [standing] if standing else _STANDINGS)
    start = b"" if after is None else after.encode() + b"\0"
    scans = [space.scan(_prefix(group, _kind(*kind)), start) for kind in kinds]
    for name, _ in heapq.merge(*scans):
        yield name.decode()


def _kind(stance: str, standing: str | None) -> int:
    return _STANCES.index(stance) * len(_STANDINGS) + _STANDINGS.index(standing)


def _prefix(group: str | None, kind: int) -> bytes:
    return (VOICES_BY_GROUP + length_prefixed(group) if group else VOICES_BY_KIND) + kind.to_bytes()
