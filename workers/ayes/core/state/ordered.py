"""Sorted sets of any size, kept inside a thread's rows.

Deleting a comment can bring back an author's earlier stance or a source's second citer, so all of those are
kept in order. A set is a short sorted list in the row that owns it. When it outgrows that, its lower entries
move to a tree, and the tree's number becomes the list's first item. A new entry is usually the highest, so
few of them touch the tree.
"""

from bisect import bisect_left, insort
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, Final

from ayes.core.state import tree
from ayes.core.state.tree import Entry
from ayes.core.state.workspace import Workspace

LONGEST_LIST: Final = 16
KEPT_IN_LIST: Final = 2

Ordered = list[Any]


def add(space: Workspace, ordered: Ordered, entry: Entry) -> None:
    if len(ordered) < LONGEST_LIST and (not ordered or entry > ordered[-1]):
        ordered.append(entry)
        return
    has_tree = type(ordered[0]) is int
    if has_tree and entry < ordered[1]:
        ordered[0] = tree.insert(space, ordered[0], [entry])
        return
    insort(ordered, entry, has_tree)
    if len(ordered) > LONGEST_LIST:
        root = ordered[0] if has_tree else tree.plant(space)
        ordered[:-KEPT_IN_LIST] = [tree.insert(space, root, ordered[has_tree:-KEPT_IN_LIST])]


def remove(space: Workspace, ordered: Ordered, entry: Entry) -> None:
    """Removes an entry, which the set must hold."""
    has_tree = type(ordered[0]) is int
    if not has_tree or entry >= ordered[1]:
        ordered.remove(entry)
        if not has_tree or len(ordered) > 1:
            return
        entry = tree.highest(space, ordered[0])  # the list always holds the highest, so this one moves up
        ordered.append(entry)
    if tree.delete(space, ordered[0], entry):
        del ordered[0]


def ascending(space: Workspace, ordered: Ordered, start: Entry = None) -> Iterator[Entry]:
    has_tree = _has_tree(ordered)
    at = has_tree if start is None else bisect_left(ordered, start, has_tree)
    return (
        chain(tree.walk(space, ordered[0], start), ordered[at:])
        if has_tree and at == 1
        else iter(ordered[at:])
    )


def lowest(space: Workspace, ordered: Ordered, count: int) -> list[Entry]:
    return list(islice(ascending(space, ordered), count)) if _has_tree(ordered) else ordered[:count]


def descending(space: Workspace, ordered: Ordered, below: Entry) -> Iterator[Entry]:
    yield from [entry for entry in reversed(at_hand(ordered)) if entry < below]
    if _has_tree(ordered):
        yield from tree.walk_down(space, ordered[0], below)


def at_hand(ordered: Ordered) -> list[Entry]:
    """Gives the entries that need no read of the tree. In a small set, that is all of them."""
    return ordered[_has_tree(ordered) :]


def _has_tree(ordered: Ordered) -> bool:
    return bool(ordered) and type(ordered[0]) is int


def change(space: Workspace, ordered: Ordered, entry: Entry, step: int) -> None:
    """Adds an entry if `step` is above 0, and removes it otherwise."""
    if step > 0:
        add(space, ordered, entry)
    else:
        remove(space, ordered, entry)
