"""The part of a catalog that is listed from memory: the ids that changed last."""

from bisect import bisect_left, bisect_right, insort
from collections import Counter, OrderedDict
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from operator import itemgetter

# A group, and then a sort value for each order, or None to be left out of it.
Listing = tuple[str | None, ...]
Place = tuple[str, str]  # a position in an order, and the id that has it

_POSITION = itemgetter(0)


def by_id(name: str) -> str:
    """The last part of every position: shorter ids first, and then in the ids' order."""
    return f"{len(name.encode()):03x}{name}"


class Recent:
    """A change is only noted. The next reader pays for it, and for nothing that has stayed as it was."""

    def __init__(self, describe: Callable[[str], Listing], names: Iterable[str]) -> None:
        self._describe = describe
        self.listings: OrderedDict[str, Listing] = OrderedDict.fromkeys(names, ())  # as last described
        self._changed = set(self.listings)
        self._sizes = Counter[str | None]()
        self._orders: dict[int, list[tuple[str, str, str | None]]] = {}  # places, each with its group

    def touch(self, name: str) -> None:
        self.listings.setdefault(name, ())
        self.listings.move_to_end(name)
        self._changed.add(name)

    def pop_oldest(self) -> tuple[str, Listing]:
        name, listing = self.listings.popitem(last=False)
        self._count(name, listing, -1)
        if name in self._changed:
            self._changed.remove(name)
            listing = self._describe(name)
        return name, listing

    def listing(self, name: str) -> Listing | None:
        self._catch_up()
        return self.listings.get(name)

    def sizes(self) -> Counter[str | None]:
        """By group."""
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
