"""Lists a partition's threads or gates in several orders, by a group such as a status, and by words.

    Key, after the catalog's prefix    Value
    order, group, NUL, position        the id
    "l", id                            the Listing from which those rows were made
    "r", id                            nothing: the id is recent
    "t"                                how many such listings each group has
    "w", word, NUL, id                 the id

A busy thread moves with every event, and each move would leave deleted keys for every page to step over. So
the ids that changed last are listed from memory, by `Recent`. Their rows are written when they leave it.
The rows of an id's words say nothing of its group or its places, so they are written once, and again only if
its text changes.
"""

import heapq
from bisect import bisect_left, bisect_right, insort
from collections import Counter, OrderedDict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice
from operator import itemgetter

import orjson

from ayes.core.state.encoding import to_json
from ayes.core.state.job import Steps
from ayes.core.state.rows import Rows
from ayes.core.state.words import words_in

RECENT = 1024
MOST_SORTED = 400  # A search that finds more goes through the list in order instead.
MOST_LOOKED_UP = 3  # of a search's words

_MIDDLE = 2**63

# A group, a sort value for each order or None to be left out of it, and last any text to be found by.
Listing = tuple[str | None, ...]
Place = tuple[str, str]  # a position in an order, and the id that has it

# A place that a search has looked at. It has no id if that did not match.
Sifted = tuple[str, str | None]

_POSITION = itemgetter(0)


def rising(number: int) -> str:
    """Encodes a number of 64 bits as text that sorts in the same order."""
    return f"{_MIDDLE + number:016x}"


def id_at(position: str) -> str:
    """Gives the id back from a position that `by_id` made."""
    return position[3:]


def by_id(name: str) -> str:
    """Encodes an id as the last part of a position. Shorter ids sort first."""
    return f"{len(name.encode()):03x}{name}"


class Recent:
    """The ids that changed last, listed from memory.

    A change is only noted. The next reader describes and sorts the changed ids, so writes stay cheap.
    """

    def __init__(self, describe: Callable[[str], Listing], names: Iterable[str]) -> None:
        self._describe = describe
        self.listings: OrderedDict[str, Listing] = OrderedDict.fromkeys(names, ())  # as last described
        self._changed = set(self.listings)
        self._sizes = Counter[str | None]()
        # Each id's text, and the words that a search made of it.
        self.searched: dict[str, tuple[str | None, str]] = {}
        self._orders: dict[int, list[tuple[str, str, str | None]]] = {}  # places, each with its group

    def touch(self, name: str) -> None:
        self.listings.setdefault(name, ())
        self.listings.move_to_end(name)
        self._changed.add(name)

    def pop_oldest(self) -> tuple[str, Listing]:
        name, listing = self.listings.popitem(last=False)
        self._count(name, listing, -1)
        if self.searched:
            self.searched.pop(name, None)
        if name in self._changed:
            self._changed.remove(name)
            listing = self._describe(name)
        return name, listing

    def described(self) -> Collection[str]:
        """Brings the listings up to date, and gives their ids."""
        self._catch_up()
        return self.listings

    def sizes(self) -> Counter[str | None]:
        """Counts the recent ids in each group."""
        self._catch_up()
        return self._sizes

    def scan(self, order: int, groups: Collection[str], after: str, prefix: str) -> Iterator[Place]:
        self._catch_up()
        if (places := self._orders.get(order)) is None:
            values = [(name, listing[order], listing[0]) for name, listing in self.listings.items()]
            places = self._orders[order] = sorted(
                (value + by_id(name), name, group) for name, value, group in values if value is not None
            )
        start = max(bisect_right(places, after, key=_POSITION), bisect_left(places, prefix, key=_POSITION))
        for position, name, group in islice(places, start, None):
            if not position.startswith(prefix):
                return
            if group in groups:
                yield position, name

    def _catch_up(self) -> None:
        if 4 * len(self._changed) > len(self.listings):
            self._orders = {}  # Sorting anew is quicker than so many moves.
        for name in list(self._changed):
            listing = self._describe(name)
            self._count(name, self.listings[name], -1)
            self._count(name, listing, 1)
            self.listings[name] = listing
            self._changed.remove(name)

    def _count(self, name: str, listing: Listing, step: int) -> None:
        """Adds a listing if `step` is 1, and takes it back if -1."""
        if not listing:
            return
        self._sizes[listing[0]] += step
        for order, places in self._orders.items():
            if (value := listing[order]) is not None:
                place = value + by_id(name), name, listing[0]
                if step > 0:
                    insort(places, place)
                else:
                    del places[bisect_left(places, place)]


class Catalog:
    """The lists of one partition.

    `describe` gives an id's current Listing. Orders are numbered from 1, by their place in a Listing.
    `split` gives the words in a Listing's text.
    """

    def __init__(
        self,
        rows: Rows,
        prefix: bytes,
        describe: Callable[[str], Listing],
        recent: int | None = None,
        split: Callable[[str], list[str]] = words_in,
    ) -> None:
        self._split = split
        self._most_recent = recent or RECENT
        self._rows, self._prefix, self._describe = rows, prefix, describe
        self._loaded: Recent | None = None
        self._filed: dict[str, Listing] = {}  # what the rows say of each recent id, if anything
        self._filed_totals = Counter[str | None]()
        self._totals = Counter[str | None](orjson.loads(rows.get(prefix + b"t") or b"{}"))
        # The last search's words, and what it made of each filed id. Its next page need not read those again.
        self._searched: list[str] = []
        self._matches: dict[str, Listing | None] = {}

    def update(self, changed: Collection[str], writes: dict[bytes, bytes | None]) -> Steps:
        """Notes that these ids have changed. Store what it adds to `writes` before the next use."""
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
        """Counts the ids in each group."""
        return self._totals + self._recent.sizes() - self._filed_totals

    def scan(self, order: int, groups: Collection[str], after: str = "", prefix: str = "") -> Iterator[Place]:
        """Gives in order the ids in these groups that come past `after`, and whose values have `prefix`."""
        filed = [self._scan_group(order, group, after, prefix) for group in groups if self._totals[group]]
        return heapq.merge(self._recent.scan(order, groups, after, prefix), *filed)

    def search(
        self, words: Collection[str], order: int, groups: Collection[str], after: str = "", prefix: str = ""
    ) -> tuple[Iterable[Sifted], Counter[str | None] | None]:
        """Gives what `scan` would, of the ids that have a word that starts with each of `words`.

        It also counts those in every group, unless they are too many.
        """
        wanted = [f" {word}" for word in words]
        if (names := self._candidates(words)) is None:
            return self._sift(self.scan(order, groups, after, prefix), wanted), None
        sizes = Counter[str | None]()
        places: list[Sifted] = []
        known = self._matches if wanted == self._searched else {}
        self._searched, self._matches = wanted, {}
        for name in names:
            listing = known[name] if name in known else self._match(name, wanted)
            if name not in self._recent.listings:
                self._matches[name] = listing
            if listing and (value := listing[order]) is not None and value.startswith(prefix):
                sizes[listing[0]] += 1
                if listing[0] in groups and (position := value + by_id(name)) > after:
                    places.append((position, name))
        return sorted(places), sizes

    def _candidates(self, words: Collection[str]) -> set[str] | None:
        """Gives the recent ids and the filed ones with one of the words, or None if each is too common."""
        for word in sorted(words, key=len, reverse=True)[:MOST_LOOKED_UP]:
            rows = list(islice(self._rows.scan(self._key(b"w", word)), MOST_SORTED + 1))
            if len(rows) <= MOST_SORTED:
                return {value.decode() for _, value in rows}.union(self._recent.described())
        return None if words else set()

    def _sift(self, places: Iterable[Place], wanted: list[str]) -> Iterator[Sifted]:
        for position, name in places:
            yield position, name if self._match(name, wanted) else None

    def _match(self, name: str, wanted: list[str]) -> Listing | None:
        """Gives an id's listing if it has all the wanted words, each of which starts with a space."""
        recent = self._recent
        listing = recent.listings.get(name) or self._stored(name)
        if (known := recent.searched.get(name)) is None or known[0] != listing[-1]:
            known = listing[-1], " " + " ".join(self._words(name, listing[-1]))
            if name in recent.listings:
                recent.searched[name] = known
        for word in wanted:
            if word not in known[1]:
                return None
        return listing

    def _words(self, name: str, text: str | None) -> set[str]:
        return set(words_in(name) + self._split(text) if text else words_in(name))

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
        """Reads what the rows say of an id that becomes recent, so that it is not counted twice."""
        self._matches.pop(name, None)
        if filed := self._stored(name):
            self._filed[name] = filed
            self._filed_totals[filed[0]] += 1

    def _stored(self, name: str) -> Listing:
        return tuple(orjson.loads(self._rows.get(self._key(b"l", name)) or b"[]"))

    def _file(self, name: str, listing: Listing, writes: dict[bytes, bytes | None]) -> None:
        """Brings the rows of an id up to date, as it leaves the recent ones."""
        filed, raw, suffix = self._filed.pop(name, ()), name.encode(), by_id(name)
        writes[self._key(b"r", name)] = None
        if filed:
            self._filed_totals[filed[0]] -= 1
        if filed == listing:
            return
        old, new = _entries(filed), _entries(listing)
        for entry in old ^ new:
            writes[self._prefix + (entry + suffix).encode()] = raw if entry in new else None
        if not filed or filed[-1] != listing[-1]:
            had, has = self._words(name, filed[-1]) if filed else set(), self._words(name, listing[-1])
            for word in had ^ has:
                writes[self._key(b"w", word + "\0") + raw] = raw if word in has else None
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
    values = enumerate(listing[1:-1], 1)
    return {_entry(order, listing[0], value) for order, value in values if value is not None}


def _entry(order: int, group: str | None, value: str) -> str:
    return f"{order}{group}\0{value}"
