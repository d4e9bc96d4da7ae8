"""Sorted sets of any size, as B+ trees in a thread's rows.

A delete can bring back an author's earlier stance or a source's second citer, so all of them are kept in
order. A small set is a plain list inside the row that owns it. A large one costs a logarithm.
"""

from bisect import bisect_right, insort
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ayes.workspace import Workspace

WIDTH = 16
NODE = b"n"
NODE_COUNT = b"#"

# Holds no None: a removed entry may stay on as a bound, so even two versions of one must compare.
Entry = list[Any]
# A short sorted list, or the number of a tree's root.
Ordered = list[Entry] | int


@dataclass
class Node:
    """A leaf holds entries. In any other node, each entry is the lowest that the next child may hold."""

    entries: list[Entry] = field(default_factory=list)
    children: list[int] = field(default_factory=list)


def add(space: Workspace, ordered: Ordered, entry: Entry) -> Ordered:
    """The set with one more entry. Like `remove`, it uses up the set that it is given."""
    if isinstance(ordered, list):
        insort(ordered, entry)
        return ordered if len(ordered) <= WIDTH else _plant(space, Node(ordered))
    if split := _insert(space, _node(space, ordered), entry):
        return _plant(space, Node([split[0]], [ordered, split[1]]))
    return ordered


def remove(space: Workspace, ordered: Ordered, entry: Entry) -> Ordered:
    """The set without an entry that it holds. An empty set is always the empty list."""
    if isinstance(ordered, list):
        ordered.remove(entry)
        return ordered
    return [] if _delete(space, ordered, entry) else ordered


def ascending(space: Workspace, ordered: Ordered) -> Iterator[Entry]:
    return iter(ordered) if isinstance(ordered, list) else _walk(space, ordered)


def highest(space: Workspace, ordered: Ordered) -> Entry | None:
    if isinstance(ordered, list):
        return ordered[-1] if ordered else None
    node = _node(space, ordered)
    return highest(space, node.children[-1] if node.children else node.entries)


def _key(number: int) -> bytes:
    return NODE + number.to_bytes(6)


def _node(space: Workspace, number: int) -> Node:
    return space.edit(_key(number), Node)


def _plant(space: Workspace, node: Node) -> int:
    number = int(space.get(NODE_COUNT) or 0) + 1
    space.put(NODE_COUNT, b"%d" % number)
    space.keep(_key(number), node)
    return number


def _insert(space: Workspace, node: Node, entry: Entry) -> tuple[Entry, int] | None:
    """If the node had to split, gives the bound between its halves, and the upper half."""
    at = bisect_right(node.entries, entry)
    if not node.children:
        node.entries.insert(at, entry)
    elif split := _insert(space, _node(space, node.children[at]), entry):
        node.entries.insert(at, split[0])
        node.children.insert(at + 1, split[1])
    if len(node.entries) <= WIDTH:
        return None
    half = WIDTH // 2
    bound = node.entries[half]
    upper = Node(node.entries[half + bool(node.children) :], node.children[half + 1 :])
    del node.entries[half:], node.children[half + 1 :]
    return bound, _plant(space, upper)


def _delete(space: Workspace, number: int, entry: Entry) -> bool:
    """Whether the node emptied and is gone. Thin nodes are left as they are: depth never grows by it."""
    node = _node(space, number)
    if not node.children:
        node.entries.remove(entry)
    elif _delete(space, node.children[at := bisect_right(node.entries, entry)], entry):
        del node.children[at]
        if node.entries:
            del node.entries[max(at - 1, 0)]
    if node.entries or node.children:
        return False
    space.drop(_key(number))
    return True


def _walk(space: Workspace, number: int) -> Iterator[Entry]:
    node = _node(space, number)
    if not node.children:
        yield from node.entries
    for child in node.children:
        yield from _walk(space, child)
