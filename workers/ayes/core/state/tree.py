"""B+ trees whose nodes are numbered rows of a thread. A tree is named by its root's number."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import Any, Final

from ayes.core.state.workspace import Workspace

WIDTH: Final = 32
NODE: Final = b"n"
NODE_COUNT: Final = b"#"

# A string, or a list with no None.
Entry = Any


class Node:
    """A node of a tree. A leaf holds entries. Any other node holds the lowest entry of each child but the
    first.
    """

    def __init__(self, entries: list[Entry] | None = None, children: list[int] | None = None) -> None:
        self.entries, self.children = entries or [], children or []

    def values(self) -> list[object]:
        return [self.entries, self.children]


def plant(space: Workspace, node: Node | None = None) -> int:
    """Stores a node under a new number, and gives that number. With no node, it starts an empty tree."""
    number = int(space.get(NODE_COUNT) or 0) + 1
    space.put(NODE_COUNT, b"%d" % number)
    space.keep(_key(number), node or Node())
    return number


def insert(space: Workspace, root: int, run: list[Entry]) -> int:
    """Inserts one entry, or up to WIDTH sorted ones that lie above all others.

    Gives the root, which is new if the old one had to split.
    """
    split = _insert(space, root, run)
    return plant(space, Node([split[0]], [root, split[1]])) if split else root


def _insert(space: Workspace, number: int, run: list[Entry]) -> tuple[Entry, int] | None:
    """Inserts below a node. If that splits it, gives the bound between the halves and the upper half."""
    node = space.view(key := _key(number), Node)
    at = bisect_right(node.entries, run[0])
    if node.children:
        if not (split := _insert(space, node.children[at], run)):
            return None
        run = [split[0]]
        node.children.insert(at + 1, split[1])
    node.entries[at:at] = run
    space.keep(key, node)
    if len(node.entries) <= WIDTH:
        return None
    half = len(node.entries) // 2
    bound = node.entries[half]
    upper = Node(node.entries[half + bool(node.children) :], node.children[half + 1 :])
    del node.entries[half:], node.children[half + 1 :]
    return bound, plant(space, upper)


def delete(space: Workspace, number: int, entry: Entry) -> bool:
    """Deletes an entry, and tells whether that emptied the node, which is then gone.

    Nodes with few entries are not merged, since a deletion never makes the tree deeper.
    """
    node = space.view(key := _key(number), Node)
    if node.children:
        at = bisect_right(node.entries, entry)
        if delete(space, node.children[at], entry):
            del node.children[at]
            if node.entries:
                del node.entries[max(at - 1, 0)]
        elif at and node.entries[at - 1] == entry:  # It may name an author, so it must not stay as a bound.
            node.entries[at - 1] = next(walk(space, node.children[at]))
        else:
            return False
    else:
        node.entries.remove(entry)
    if node.entries or node.children:
        space.keep(key, node)
        return False
    space.drop(key)
    return True


def walk(space: Workspace, number: int, start: Entry = None) -> Iterator[Entry]:
    """Gives the entries from `start` on in ascending order. It reads no node before it is needed."""
    node = space.view(_key(number), Node)
    at = 0 if start is None else bisect_left(node.entries, start)
    if not node.children:
        yield from node.entries[at:]
    for child in node.children[at:]:
        yield from walk(space, child, start)


def walk_down(space: Workspace, number: int, below: Entry) -> Iterator[Entry]:
    """Gives the entries below a bound, in descending order."""
    node = space.view(_key(number), Node)
    at = bisect_left(node.entries, below)
    if not node.children:
        yield from reversed(node.entries[:at])
    for child in reversed(node.children[: at + 1]):
        yield from walk_down(space, child, below)


def highest(space: Workspace, number: int) -> Entry:
    node = space.view(_key(number), Node)
    return highest(space, node.children[-1]) if node.children else node.entries[-1]


def _key(number: int) -> bytes:
    return NODE + number.to_bytes(6, "big")
