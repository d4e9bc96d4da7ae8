"""Lists across partitions, against a sort of all the scores."""

import random
import re
from collections import Counter
from fractions import Fraction
from itertools import product

import pytest

from ayes.core.rules import Rules
from ayes.core.state import catalog
from ayes.core.threads.layout import CATALOG
from ayes.web import queries
from ayes.web.paging import merged_page, to_cursor
from ayes.web.queries import CitingQuery, ThreadsQuery
from ayes.web.replies import Refused
from tests.support.lists import pages_across
from tests.support.thread_driver import ThreadDriver, in_slices
from tests.support.threads import comment, deletion
from tests.support.votes import closing, terms

IDS = [f"{start}{number}" for start in ("a", "Ab", "ß", "a\0") for number in range(12)]


class Site:
    def __init__(self, partitions=3):
        self.partitions = [ThreadDriver() for _ in range(partitions)]

    def restart(self, rules=None):
        for number, old in enumerate(self.partitions):
            self.partitions[number] = new = ThreadDriver(rules, rows=old.rows)
            new.offset = old.offset

    def feed(self, events):
        for number, driver in enumerate(self.partitions):
            driver.feed(*(e for e in events if sum(e["thread_id"].encode()) % len(self.partitions) == number))

    def scores(self):
        return [score for driver in self.partitions for score in driver.queries.scores()]

    async def pages(self, limit, kind=ThreadsQuery, cursor=None, **filters):
        async def ask_all(query):
            return [driver.ask(query.answer, driver.processor) for driver in self.partitions]

        return await pages_across(kind(limit=limit, **filters), ask_all, len(self.partitions), cursor)

    async def items(self, limit=200, **query):
        return [item for page in await self.pages(limit, **query) for item in page["items"]]


def random_events(rng):
    for number in range(500):
        name, kind = rng.choice(IDS), rng.random()
        if kind < 0.1:
            title = rng.choice(["", "About a", "SS Great Britain", "abc", "The great-est"])
            yield terms(
                number, name, routine=True, title=title, rule="lazy", closes_at=rng.choice(["", 5000, 6000])
            )
            yield from [closing(name)] * (rng.random() < 0.3)
        elif kind < 0.11:
            yield {"type": "thread.deleted", "thread_id": name}
        elif kind < 0.25:
            yield deletion(rng.randrange(8), name)
        else:
            stance = rng.choice(["support", "support", "oppose", None] * 5 + ["block"])
            fields = {"created_at": rng.randrange(1, 9), "cites": [f"rfc:{rng.randrange(1, 12)}"]}
            yield comment(rng.randrange(8), None, stance, name, version=number, **fields)


def vote_state(score):
    return "none" if not score["vote"] else "decided" if score["vote"]["result"] else "open"


def matches(score, search):
    text = f"{score['thread_id']} {score['title'] or ''}".casefold()
    return all(re.search(rf"\b{word}", text) for word in re.findall(r"\w+", search.casefold()))


def expected(scores, sort=None, status=None, vote=None, search=None):
    def key(score):
        ayes, noes = score["voices"]["support"], score["voices"]["oppose"] + score["voices"]["block"]
        deadline = vote_state(score) == "open" and score["vote"]["closes_at"]
        return {
            None: 0,
            "id": 0,
            "activity": -int((score["last_comment_at"] or "00Z")[-3:-1]),
            "size": -score["comments"],
            "split": (Fraction(abs(ayes - noes), ayes + noes) if ayes + noes else 2, -ayes - noes),
            "deadline": deadline or "never",
        }[sort], by_id(score)

    kept = [s for s in scores if status in (None, s["status"]) and vote in (None, vote_state(s))]
    return sorted((score for score in kept if not search or matches(score, search)), key=key)


def by_id(row):
    return len(row["thread_id"].encode()), row["thread_id"]


@pytest.mark.parametrize("seed", range(12))
async def test_every_order_and_filter_lists_each_thread_once_in_full_pages(seed, monkeypatch):
    monkeypatch.setattr(catalog, "RECENT", [0, 5, 100][seed % 3])
    rng, site = random.Random(seed), Site()
    sorts = [None, "id", "activity", "size", "split", "deadline"]
    for piece in in_slices(rng, list(random_events(rng))):
        if rng.random() < 0.2:
            site.restart(Rules(min_voices=rng.choice([1, 3, 3])))
        site.feed(piece)
        if rng.random() < 0.5:
            continue
        scores = site.scores()
        for sort, search in product(
            sorts, [None, rng.choice(["a", "AB", "ss", "a\0", "a1", "z", "GREAT", "brit a"])]
        ):
            status = rng.choice([None, None, rng.choice(scores)["status"]])
            vote = rng.choice([None, None, "open", "decided", "none"])
            filters = {"sort": sort, "status": status, "vote": vote, "search": search}
            pages = await site.pages(rng.choice([3, 10, 200]), **filters)
            assert [item for page in pages for item in page["items"]] == expected(scores, **filters)
            counted = expected(scores, vote=vote, search=search)
            assert +pages[0]["totals"] == Counter(score["status"] for score in counted)

    rows = [row for driver in site.partitions for name in IDS for row in driver.queries.citations(name)]
    citing = await site.items(2, kind=CitingQuery, source="rfc:1")
    assert citing
    for found, row in zip(
        citing, sorted((r for r in rows if r["source"] == "rfc:1"), key=by_id), strict=True
    ):
        assert row.items() < found.items()


async def test_a_page_is_full_when_one_partition_has_all_of_it():
    site = Site(partitions=8)
    site.partitions[0].feed(*(comment(1, thread_id=f"t{n}") for n in range(130)))
    assert [len(page["items"]) for page in await site.pages(50, sort="size")] == [50, 50, 30]


async def test_a_page_reads_no_more_rows_among_ten_times_the_threads(monkeypatch):
    monkeypatch.setattr(catalog, "RECENT", 5)

    async def rows_read(count):
        site, keys = Site(partitions=1), []
        rows, scan = site.partitions[0].rows, site.partitions[0].rows.scan
        site.feed(
            [comment(1, None, "block" if n % (count // 5) == 0 else None, f"t{n}") for n in range(count)]
        )
        rows.scan = lambda *bounds: (keys.append(row) or row for row in scan(*bounds))
        assert len(await site.items(sort="activity", status="blocked")) == 5
        return len(keys)

    assert await rows_read(100) == await rows_read(1000)


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("Zookeeper", ["kip/500"]),
        ("quorum zoo", ["kip/500"]),
        ("500", ["kip/500"]),
        ("keeper", []),
        ("CAFE", ["b"]),
        ("発表", ["c"]),
        ("#", []),
        (" ", ["b", "c", "kip/500"]),
    ],
)
async def test_a_search_finds_any_word_of_a_title_or_an_id(search, found):
    site, titles = (
        Site(),
        {"kip/500": "Replace the old Zookeeper quorum", "b": "Le cafe\u0301", "c": "新製品の発表会"},
    )
    site.feed([terms(1, name, title=title) for name, title in titles.items()])
    assert [score["thread_id"] for score in await site.items(search=search)] == found


async def test_a_search_of_any_width_keeps_the_order_and_reads_a_bounded_number_of_rows(monkeypatch):
    monkeypatch.setattr(catalog, "RECENT", 5)
    monkeypatch.setattr(catalog, "MOST_SORTED", 20)
    monkeypatch.setattr(queries, "MOST_SORTED", 20)

    async def rows_read(count):
        site, reads = Site(partitions=1), []
        site.feed([terms(1, f"t{n}", title="odd all" if n % 2 else "even all") for n in range(count)])
        site.feed([comment(1, thread_id="t7"), terms(2, "t8", title="rare")])
        assert await site.items(7, search="odd", sort="size") == expected(site.scores(), "size", search="odd")
        [driver] = site.partitions
        scan, get = driver.rows.scan, driver.rows.get
        driver.rows.scan = lambda *bounds: (reads.append(row) or row for row in scan(*bounds))
        driver.rows.get = lambda key: reads.append(key) or get(key)

        async def ask_all(query):
            return [driver.ask(query.answer, driver.processor)]

        wide, rare, never = [
            await merged_page(ThreadsQuery(limit=5, search=words, sort="size"), ask_all, 1)
            for words in ("all", "rare", "odd even")
        ]
        assert (len(wide["items"]), "totals" in wide, rare["totals"].total()) == (5, False, 1)
        assert (never["items"], bool(never["next"])) == ([], True)
        return len(reads)

    assert await rows_read(100) == await rows_read(1000)


def test_a_comment_writes_no_row_of_words(monkeypatch):
    monkeypatch.setattr(catalog, "RECENT", 1)
    driver, names = ThreadDriver(), [f"acme/plans#{n}" for n in range(9)]
    driver.feed(*(terms(1, name, title="Some words") for name in names[:4]))
    for number, name in product(range(2), names):
        driver.feed(comment(number, thread_id=name))
    written, write = [], driver.rows.write
    driver.rows.write = lambda rows: written.extend(rows) or write(rows)
    for name in names:
        driver.feed(comment(2, None, "block", name))
    assert any(key.startswith(CATALOG + b"l") for key in written)
    assert not any(key.startswith(CATALOG + b"w") for key in written)


async def test_a_cursor_keeps_to_its_order():
    site = Site(partitions=1)
    site.feed([comment(1, thread_id=f"t{n}") for n in range(201)])
    with pytest.raises(Refused, match="cursor"):
        await site.items(sort="size", cursor=to_cursor(ThreadsQuery(sort="activity"), "z002t1"))
    released_cursor = "InQxOTki"  # "t199"
    assert [score["thread_id"] for score in await site.items(cursor=released_cursor)] == ["t200"]


async def test_a_search_that_is_asked_again_reads_only_what_has_changed(monkeypatch):
    monkeypatch.setattr(catalog, "RECENT", 1)
    site, reads = Site(partitions=1), []
    for number in range(30):
        site.feed([terms(1, f"t{number}", title="odd" if number % 2 else "even")])
    assert len(await site.items(search="odd")) == 15
    for event in (comment(1, None, "block", "t3"), terms(2, "t5", title="even"), terms(2, "t6", title="odd")):
        site.feed([event])
    for name in ("t0", "t2", "t4"):  # These take the others' places among the recent ones.
        site.feed([comment(1, thread_id=name)])
    [driver] = site.partitions
    get, driver.rows.get = driver.rows.get, lambda key: reads.append(key) or get(key)

    found = await site.items(search="odd", sort="size")
    changed = {CATALOG + b"l" + name for name in (b"t3", b"t6", b"t29")}  # The last was recent before.
    assert {key for key in reads if key.startswith(CATALOG)} == changed
    assert found == expected(site.scores(), "size", search="odd")
    assert [row["thread_id"] for row in await site.items(search="odd", status="blocked")] == ["t3"]
