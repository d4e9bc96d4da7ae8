import random

import orjson
import pytest

from ayes.core.state import ordered, tree
from ayes.core.state.rows import MemoryRows
from ayes.core.state.workspace import Workspace
from ayes.core.threads import store
from ayes_schemas import SourceCited, ThreadScored
from tests.support.thread_driver import ThreadDriver, in_slices
from tests.support.threads import comment, deletion, final_results, random_events, recompute

SHAPES = [
    {"count": 40},
    {"count": 400, "threads": 1, "authors": 2, "sources": 2},  # long histories of one author and source
    {"count": 600, "threads": 1, "authors": 150, "groups": 60},  # more groups and blockers than are shown
]


@pytest.mark.parametrize("seed", range(45))
def test_any_order_and_repetition_gives_the_recomputed_scores_and_citation_rows(seed, monkeypatch):
    monkeypatch.setattr(store, "CACHED_THREADS", seed % 2)
    rng = random.Random(seed)
    events = random_events(rng, **SHAPES[seed % 3])
    log = events + rng.choices(events, k=len(events) // 2)
    rng.shuffle(log)
    driver = ThreadDriver()
    for piece in in_slices(rng, log):
        driver.feed(*piece)

    assert final_results(driver.outputs) == recompute(events)
    stored = [
        *driver.queries.scores(),
        *driver.queries.citations("t0"),
        *driver.queries.citations("t1"),
    ]
    assert final_results(stored) == recompute(events)
    ranks = [(-row["authors"], -row["comments"], row["source"]) for row in driver.queries.citations("t0")]
    assert ranks == sorted(set(ranks))
    for at, rank in enumerate(ranks):
        assert [later for later, _ in driver.ask(driver.queries.ranked_citations, "t0", rank)] == ranks[
            at + 1 :
        ]
    for side, field in (("support", "supporting"), ("oppose", "opposing")):
        rows = [row for row in driver.queries.citations("t0") if row[field]]
        rows.sort(key=lambda row: (-row[f"{field}_authors"], -row[field], row["source"]))
        assert [row for _, row in driver.ask(driver.queries.ranked_citations, "t0", None, side)] == rows
    for event in stored:
        assert (SourceCited if "source" in event else ThreadScored)(**event).model_dump(mode="json") == event


@pytest.mark.parametrize(
    "change", [{"group": "human"}, {"weight": 2}, {"stance": "block"}, {"cites": []}, {"author_id": "b"}]
)
def test_an_edit_of_one_field_replaces_any_entry_of_a_long_history(change):
    usual = {"type": "comment.posted", "version": 0, "updated_at": 0, "weight": 1, "group": None, "body": ""}
    posts = [comment(n, "a", created_at=n, cites=["https://example.org/1"], **usual) for n in range(80)]
    edits = [post | change | {"version": 1} for post in posts]
    driver = ThreadDriver()
    for log in (posts, edits, [post | {"version": 2} for post in posts]):
        driver.feed(*log)
        assert final_results(driver.outputs) == recompute(log)


def test_comments_are_ordered_by_time_over_the_whole_calendar():
    times = ["0001-01-01T00:00:00+23:59", "1969-12-31T23:59:59.999999Z", 0, "9999-12-31T23:59:59-23:59"]
    driver = ThreadDriver()
    driver.feed(*(comment(9 - n, "a", created_at=time) for n, time in enumerate(times)))
    for latest in "6789":
        assert [voice["comment_id"] for voice in driver.queries.voices("t")] == [latest]
        driver.feed(deletion(latest))


@pytest.mark.parametrize("seed", range(20))
def test_events_that_differ_only_in_content_have_one_winner_in_any_order(seed):
    rng = random.Random(seed)
    events = [comment("c", rng.randrange(5), rng.choice(["support", "oppose"])) for _ in range(6)]
    results = []
    for _ in range(2):
        rng.shuffle(events)
        results.append(final_results(ThreadDriver().feed(*events)))
    assert results[0] == results[1]


@pytest.mark.parametrize("seed", range(40))
def test_crashes_at_any_fact_repeat_outputs_but_never_contradict_or_lose_one(seed):
    rng = random.Random(seed)
    log = random_events(rng, 120)
    if seed % 2:
        log.insert(rng.randrange(60, 120), {"type": "thread.deleted", "thread_id": "t1"})
    calm = ThreadDriver()
    calm.feed(*log)

    outputs, changelog, committed = [], [], 0
    while committed < len(log):
        worker = ThreadDriver()
        worker.recover(changelog)
        changelog += worker.changelog
        worker.offset = committed
        for piece in in_slices(rng, log[committed:]):
            worker.changelog = []
            outputs += worker.feed(*piece)
            if rng.random() < 0.3:
                changelog += worker.changelog[: rng.randint(0, len(worker.changelog))]
                break
            changelog += worker.changelog
            if rng.random() < 0.5 or worker.offset == len(log):
                committed = worker.offset

    assert final_results(outputs) == final_results(calm.outputs)
    payloads = {}
    for event in outputs:
        assert (
            payloads.setdefault((event["thread_id"], event.get("source"), event["revision"]), event) == event
        )
    compacted = [
        {key: value for key, value in dict(writes).items() if value} for writes in (changelog, calm.changelog)
    ]
    assert compacted[0] == compacted[1]


@pytest.mark.parametrize("seed", range(20))
def test_slicing_chooses_which_revisions_are_published_and_never_what_one_says(seed):
    rng = random.Random(seed)
    log = random_events(rng, 150, sources=12)
    log.insert(rng.randrange(100, 150), {"type": "thread.deleted", "thread_id": "t1"})
    # The whole truth: after each event, its thread's score and its row of every source.
    oracle, truth = ThreadDriver(), set()
    sources = [f"url:https://example.org/{page}" for page in range(12)]
    for offset, event in enumerate(log):
        oracle.offset = offset
        refresh = {"type": "thread.refresh", "thread_id": event["thread_id"], "sources": sources}
        truth.update(map(orjson.dumps, oracle.feed(event, refresh)))

    sliced = ThreadDriver(interrupt=lambda: rng.random() < 0.2)
    for piece in in_slices(rng, log):
        sliced.feed(*piece)

    assert set(map(orjson.dumps, sliced.outputs)) <= truth
    assert final_results(sliced.outputs) == final_results(oracle.outputs)
    assert [sliced.score(name) for name in ("t0", "t1")] == [oracle.score(name) for name in ("t0", "t1")]
    assert sliced.decisions == oracle.decisions


@pytest.mark.parametrize("seed", range(10))
def test_a_late_writers_facts_change_nothing(seed):
    log = [*random_events(random.Random(seed), 90), {"type": "thread.deleted", "thread_id": "t1"}]
    owner, frozen, heir = ThreadDriver(), ThreadDriver(), ThreadDriver()
    owner.feed(*log)
    frozen.feed(*log[:50])
    heir.recover(owner.changelog + frozen.changelog)
    assert list(heir.queries.scores()) == list(owner.queries.scores())
    assert list(heir.queries.citations("t0")) == list(owner.queries.citations("t0"))


@pytest.mark.parametrize("seed", range(5))
def test_an_ordered_set_matches_a_sorted_list_and_leaves_no_node_behind(seed):
    rng = random.Random(seed)
    rows = MemoryRows()
    space, members, entries = Workspace(rows, b"T"), [], []
    for step in range(3000):
        if step < 1000 or (step < 2000 and rng.random() < 0.5):
            entries.append([rng.randrange(100) if seed % 2 else step, step])
            ordered.add(space, members, list(entries[-1]))
        elif entries:
            ordered.remove(space, members, entries.pop(rng.randrange(len(entries))))
        if step % 50 == 0:
            space.flush(changed := {})
            rows.write(changed)
            assert list(ordered.ascending(space, members)) == sorted(entries)
            bound = [rng.randrange(100 if seed % 2 else step + 1), step]
            below = sorted((entry for entry in entries if entry < bound), reverse=True)
            assert list(ordered.descending(space, members, bound)) == below
            assert list(ordered.ascending(space, members, bound)) == sorted(entries)[len(below) :]
            bounds = (entry for _, node in rows.scan(b"T" + tree.NODE) for entry in orjson.loads(node)[0])
            assert {*map(tuple, bounds)} <= {*map(tuple, entries)}
            assert members[-1:] == sorted(entries)[-1:]
    for entry in sorted(entries, reverse=seed < 3):
        ordered.remove(space, members, entry)
    space.flush(changed := {})
    rows.write(changed)
    assert (members, list(rows.scan(b"T" + tree.NODE))) == ([], [])
