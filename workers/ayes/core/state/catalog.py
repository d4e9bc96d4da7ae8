"""Lists of a partition's threads or gates, in several orders, filtered by group.

    Key, after the catalog's prefix    Value
    order, group, NUL, position        the id
    "l", id                            the Listing from which those rows were made
    "r", id                            nothing: the id is recent
    "t"                                how many such listings each group has

A busy thread moves with every event, and each move would leave deleted keys for every page to step over. So
the ids that changed last are listed from memory, and their rows are brought up to date when they leave it.
"""

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice

import orjson

from ayes.core.state.encoding import to_json
from ayes.core.state.job import Steps
from ayes.core.state.recent import Listing, Place, Recent, by_id
from ayes.core.state.rows import Rows

RECENT = 1024
MOST_SORTED = 200

_MIDDLE = 2**63


class TooMany(Exception):
    """A search has found more than can be sorted."""


def rising(number: int) -> str:
    """A sort value for a number of 64 bits."""
    return f"{_MIDDLE + number:016x}"


def id_at(position: str) -> str:
    """Of a position that is only `by_id`."""
    return position[3:]


def by_text(text: str) -> str:
    """A sort value to search by, in any letter case."""
    return text.casefold() + "\0"


class Catalog:
    """Orders are numbered from 1, by their place in a Listing. `describe` makes a current one."""

    def __init__(
        self, rows: Rows, prefix: bytes, describe: Callable[[str], Listing], recent: int | None = None
    ) -> None:
        self._most_recent = recent or RECENT
        self._rows, self._prefix, self._describe = rows, prefix, describe
        self._loaded: Recent | None = None
        self._filed: dict[str, Listing] = {}  # what the rows say of each recent id, if anything
        self._filed_totals = Counter[str | None]()
        self._totals = Counter[str | None](orjson.loads(rows.get(prefix + b"t") or b"{}"))

    def update(self, changed: Collection[str], writes: dict[bytes, bytes | None]) -> Steps:
        """The writes must be stored before the catalog is used again."""
        # Many changes at once mean a backlog, in which most of these ids will soon move again.
        recent, room = self._recent, self._most_recent + min(len(changed), self._most_recent)
        for name in changed:
            if name not in recent.listings:
                self._recall(name)
                writes[self._key(b"r", name)] = b"1"
                yield
            recent.touch(name)
        if len(recent.listings) > room:
            while len(recent.listings) > room:
                self._file(*recent.pop_oldest(), writes)
                yield
            writes[self._prefix + b"t"] = to_json(+self._totals)

    def totals(self) -> Counter[str | None]:
        """By group."""
        return self._totals + self._recent.sizes() - self._filed_totals

    def scan(self, order: int, groups: Collection[str], after: str = "", prefix: str = "") -> Iterator[Place]:
        """The ids in these groups whose sort values start with `prefix`."""
        filed = [self._scan_group(order, group, after, prefix) for group in groups if self._totals[group]]
        return heapq.merge(self._recent.scan(order, groups, after, prefix), *filed)

    def sort(self, found: Iterable[Place], order: int, after: str = "") -> list[Place]:
        """Puts ids from one order into another. Raises TooMany."""
        names = [name for _, name in islice(found, MOST_SORTED + 1)]
        if len(names) > MOST_SORTED:
            raise TooMany
        values = [(name, (self._recent.listing(name) or self._stored(name))[order]) for name in names]
        places = [(value + by_id(name), name) for name, value in values if value is not None]
        return sorted(place for place in places if place[0] > after)

    @property
    def _recent(self) -> Recent:
        if self._loaded is None:
            tag = self._key(b"r", "")
            names = [key[len(tag) :].decode() for key, _ in self._rows.scan(tag)]
            for name in names:
                self._recall(name)
            self._loaded = Recent(self._describe, names)
        return self._loaded

    def _recall(self, name: str) -> None:
        if filed := self._stored(name):
            self._filed[name] = filed
            self._filed_totals[filed[0]] += 1

    def _stored(self, name: str) -> Listing:
        return tuple(orjson.loads(self._rows.get(self._key(b"l", name)) or b"[]"))

    def _file(self, name: str, listing: Listing, writes: dict[bytes, bytes | None]) -> None:
        filed, raw, suffix = self._filed.pop(name, ()), name.encode(), by_id(name)
        writes[self._key(b"r", name)] = None
        if filed:
            self._filed_totals[filed[0]] -= 1
        if filed == listing:
            return
        old, new = _entries(filed), _entries(listing)
        for entry in old ^ new:
            writes[self._prefix + (entry + suffix).encode()] = raw if entry in new else None
        writes[self._key(b"l", name)] = to_json(listing)
        self._totals[listing[0]] += 1
        if filed:
            self._totals[filed[0]] -= 1

    def _scan_group(self, order: int, group: str, after: str, prefix: str) -> Iterator[Place]:
        if after > prefix and not after.startswith(prefix):
            return
        head = self._prefix + _entry(order, group, "").encode()
        start = after[len(prefix) :] + "\0" if after > prefix else ""
        for key, value in self._rows.scan(head + prefix.encode(), start.encode()):
            if (name := value.decode()) not in self._recent.listings:
                yield key[len(head) :].decode(), name

    def _key(self, tag: bytes, name: str) -> bytes:
        return self._prefix + tag + name.encode()


def _entries(listing: Sequence[str | None]) -> set[str]:
    values = enumerate(listing[1:], 1)
    return {_entry(order, listing[0], value) for order, value in values if value is not None}


def _entry(order: int, group: str | None, value: str) -> str:
    return f"{order}{group}\0{value}"
