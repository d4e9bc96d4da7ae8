"""The time of a page among a million threads and in a thread of 200,000 comments, and at a tenth of each."""

import random
import time
from collections import defaultdict
from itertools import chain, islice
from statistics import quantiles

import aiohttp

from ayes.core.state.encoding import to_json
from benchmarks.contender import running
from benchmarks.workload import terms

THREADS, COMMENTS = 1_000_000, 200_000
BATCH = 200_000
PAGES, TURNS = 40, 10  # of each list, in a turn
START = 1_780_000_000
WORDS = ["Budget", "Cycle lanes", "Library hours", "Release", "School meals", "Tree planting"]

HUGE = "/v1/threads/huge"
LISTS = [
    *(f"/v1/threads?sort={order}" for order in ("id", "activity", "size", "split", "deadline")),
    "/v1/threads?sort=activity&status=blocked",
    "/v1/threads?sort=deadline&vote=open",
    "/v1/threads?search=release",
    "/v1/citations?source=rfc:9110",
    f"{HUGE}/history",
    f"{HUGE}/voices",
    f"{HUGE}/voices?stance=block",
    f"{HUGE}/voices?standing=stale",
    f"{HUGE}/voices?group=team-7",
    f"{HUGE}/groups",
    f"{HUGE}/blockers",
    f"{HUGE}/citations",
    f"{HUGE}/citations?side=oppose",
]


def comment(rng, thread_id, number, **fields):
    stance = rng.choices(["support", "oppose", "neutral", "block", None], [50, 30, 9, 1, 10])[0]
    ids = {"thread_id": thread_id, "comment_id": f"c{number}", "author_id": f"a{rng.randrange(COMMENTS)}"}
    return thread_id, to_json(ids | {"created_at": START + rng.randrange(10**7), "stance": stance} | fields)


def site(threads, comments):
    """A tenth of the threads have a title, a vote and a second comment, and all the rest one comment."""
    rng = random.Random(1)
    for number in range(threads):
        name = f"{rng.getrandbits(48):012x}"
        yield comment(rng, name, 0)
        if number % 10 == 0:
            closes_at = time.time() + 86_400 + rng.randrange(10**6)
            yield terms(name, title=f"{rng.choice(WORDS)} {number}", rule="majority", closes_at=closes_at)
            yield comment(rng, name, 1, cites=["rfc:9110"])
    yield terms("huge", rule="majority", draft="rc2")
    for number in range(comments):
        fields = {"group": f"team-{rng.randrange(100)}", "draft": rng.choice(["rc1", "rc2"])}
        yield comment(rng, "huge", number, cites=[f"https://example.org/{rng.randrange(comments)}"], **fields)


class Reader:
    """Goes on through each list from where it stopped, and starts again at its end."""

    def __init__(self, session, url):
        self._session, self._url = session, url
        self._cursors = {}
        self.seconds = defaultdict(list)

    async def page(self, route):
        query = {"cursor": cursor} if (cursor := self._cursors.get(route)) else {}
        began = time.perf_counter()
        async with self._session.get(self._url + route, params=query, raise_for_status=True) as response:
            page = await response.json()
        assert page.get("items") or page.get("points") or page["passed"], route
        self._cursors[route] = page.get("next")
        return time.perf_counter() - began

    async def take_turn(self, routes=LISTS):
        for route in routes:
            self.seconds[route] += [await self.page(route) for _ in range(PAGES)]

    def p99(self, route):
        return quantiles(self.seconds[route], n=100)[-1]


async def measure(address, folder):
    async with (
        running("ayes", address, folder) as large,
        running("ayes", address, folder) as small,
        aiohttp.ClientSession() as session,
    ):
        for contender, part in ((large, 1), (small, 10)):
            events = site(THREADS // part, COMMENTS // part)
            for first in events:
                await contender.work_through(chain([first], islice(events, BATCH - 1)), BATCH)
        readers = [Reader(session, contender.worker.url) for contender in (large, small)]
        firsts, _ = [
            [await reader.page(route) for route in LISTS] for reader in readers
        ]  # These build indexes.
        for _ in range(TURNS):
            for reader in readers:
                await reader.take_turn()
        print(f"{large.peak_megabytes():.0f} MB")
    ratios = []
    for route, first in zip(LISTS, firsts, strict=True):
        whole, tenth = (reader.p99(route) for reader in readers)
        print(
            f"{route:45} p99 {whole * 1000:5.1f} ms, {tenth * 1000:5.1f} at a tenth; the first {first:.2f} s"
        )
        ratios.append(whole / tenth)
    return {
        "page_p99_ms": max(map(readers[0].p99, LISTS)) * 1000,
        "page_vs_tenth": max(ratios),
        "first_page_seconds": max(firsts),
    }
