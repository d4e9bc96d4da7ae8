"""Lists of gates across partitions, against a sort of all their views."""

import random
from collections import Counter
from datetime import datetime
from itertools import product

import pytest

from ayes.core.gate import lists
from ayes.core.gate.processor import GateProcessor
from ayes.core.rules import Rules
from ayes.core.state.rows import MemoryRows
from ayes.web.queries import GatesQuery
from tests.support.gates import cancel, decoded, opening, reply
from tests.support.lists import pages_across

IDS = [f"{start}{number}" for start in ("a", "Ab", "ß", "a\0") for number in range(12)]
THREADS = [None, "t", "t1", "T"]


def partitions_after(rng):
    """Three of them, each restarted now and then."""
    stores = [MemoryRows() for _ in range(3)]
    processors = [GateProcessor(rows, Rules()) for rows in stores]
    terms = {"executors": ["a"], "keys": ["k"], "max_clarify_iterations": 0}
    for offset in range(250):
        place = IDS.index(name := rng.choice(IDS))
        events = (
            opening(name, thread_id=THREADS[place % 4], **terms),
            reply("a", 0, name, k=rng.choice("x ")),
            cancel(name),
        )
        if rng.random() < 0.1:
            processors[place % 3] = GateProcessor(stores[place % 3], Rules())
        processors[place % 3].apply(decoded(*rng.choices(events, (12, 4, 1))), offset, offset // 5)
        stores[place % 3].write(processors[place % 3].drain().rows)
    return processors


@pytest.mark.parametrize("recent", [1, 5, 1000])
async def test_every_order_and_filter_gives_full_pages_of_the_right_gates(recent, monkeypatch):
    monkeypatch.setattr(lists, "RECENT", recent)
    processors = partitions_after(random.Random(recent))
    views = [view for name in IDS for processor in processors if (view := processor.view(name))]
    views.sort(key=lambda view: (len(view["gate_id"].encode()), view["gate_id"]))
    totals = Counter(view["status"] for view in views)
    assert len(totals) == 4
    orders = {
        "id": views,
        "newest": sorted(views, key=lambda view: datetime.fromisoformat(view["opened_at"]), reverse=True),
    }

    async def ask_all(query):
        return [query.answer(processor) for processor in processors]

    for sort, status, thread_id, search in product(
        [None, "id", "newest"], [None, "open", "pass"], THREADS, [None, "A", "ss1"]
    ):
        query = GatesQuery(limit=4, sort=sort, status=status, thread_id=thread_id, search=search)
        pages = await pages_across(query, ask_all, len(processors))
        assert [gate["gate_id"] for page in pages for gate in page["items"]] == [
            view["gate_id"]
            for view in orders[sort or "id"]
            if status in (None, view["status"])
            and thread_id in (None, view["thread_id"])
            and view["gate_id"].casefold().startswith((search or "").casefold())
        ], query
        assert search or pages[0]["totals"] == totals


@pytest.mark.parametrize("recent", [1, 1000])
def test_gates_are_listed_by_executor_and_by_misread_key(recent, monkeypatch):
    monkeypatch.setattr(lists, "RECENT", recent)
    processor = GateProcessor(rows := MemoryRows(), Rules())
    terms = {"keys": ["k"], "expected": {"k": "x"}, "max_clarify_iterations": 0}
    gates = {"right": ("a b", "x"), "wrong": ("a b", "y"), "other": ("a", "x"), "last": ("A", "x")}
    for offset, (name, (executor, value)) in enumerate(gates.items()):
        processor.apply(decoded(opening(name, executors=[executor], **terms)), 2 * offset, 0)
        processor.apply(decoded(reply(executor, 0, name, k=value)), 2 * offset + 1, 0)
        rows.write(processor.drain().rows)

    def listed(**filters):
        return [gate["gate_id"] for gate in GatesQuery(**filters).answer(processor)["items"]]

    assert (listed(executor_id="a b"), listed(executor_id="a")) == (["right", "wrong"], ["other"])
    assert (listed(key="k"), listed(key="k", executor_id="a"), listed(search="a")) == (["wrong"], [], [])
