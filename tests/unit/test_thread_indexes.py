"""A thread's history and its voices by kind, built when asked for and then kept up."""

import random
from collections import Counter
from itertools import product

import pytest

from ayes.core.state.job import NotReady
from ayes.core.threads.reads import history
from ayes.web.models import History
from ayes.web.queries import BlockersQuery, GroupsQuery, VoicesQuery
from tests.support.thread_driver import ThreadDriver, in_slices
from tests.support.threads import comment, deletion, iso, random_events
from tests.support.votes import STANCES, ballots, random_vote, terms, voices

SHAPES = [(40, 3), (400, 2), (300, 40)]


def points(driver):
    return driver.ask(driver.queries.history, "t")


def listed(driver, kind, limit=200, **filters):
    query, items = kind(subject="t", limit=limit, **filters), []
    while True:
        page = driver.ask(query.answer, driver.processor)
        items += page["items"]
        if not page["next"]:
            return items
        assert len(page["items"]) == limit
        query = query.model_copy(update={"after": page["next"]})


@pytest.mark.parametrize("seed", range(45))
def test_each_point_is_the_score_up_to_its_time_in_any_order_of_arrival(seed, monkeypatch):
    monkeypatch.setattr(history, "POINTS", most := [200, 3, 6][seed // 3 % 3])
    monkeypatch.setattr(history, "SPANS_BUILT", 4 * most)
    rng = random.Random(seed)
    log, fed = random_vote(rng, *SHAPES[seed % 3]), []
    for event in log:
        if "created_at" in event and seed % 2:
            event |= {"created_at": rng.randrange(1, 10) ** 3 + rng.randrange(9), "parent_id": None}
    driver = ThreadDriver(interrupt=lambda: rng.random() < 0.1)
    for piece in in_slices(rng, log):
        driver.feed(*piece)
        fed += piece
        cast, score = ballots(fed), driver.score()
        shown = points(driver)
        assert len(shown) <= most
        for point in shown:
            held = voices(ballot for ballot in cast if iso(ballot["created_at"]) <= point["at"])
            assert +Counter(point["voices"]) == Counter(voice["stance"] for voice in held.values())
        if score["comments"]:
            last = {"at": score["last_comment_at"]} | score
            assert shown[-1] == {name: last[name] for name in shown[-1]}

    at_once = ThreadDriver()
    at_once.feed(*rng.sample(log, len(log)))
    assert (
        points(at_once) == points(driver) == History(points=points(driver)).model_dump(mode="json")["points"]
    )


def test_a_stray_date_does_not_flatten_a_history_and_deletes_bring_back_its_detail():
    driver = ThreadDriver()
    driver.feed(*(comment(n, created_at=10**9 + 60 * n) for n in range(2000)), comment("old", created_at=0))
    assert 100 <= len(points(driver)) <= 200
    driver.feed(*map(deletion, range(150, 2000)))
    assert [point["comments"] for point in points(driver)] == list(range(1, 152))


def test_indexes_that_exist_are_kept_up_with_no_rebuilding():
    driver = ThreadDriver()
    driver.feed(*map(comment, range(5)))
    points(driver), listed(driver, VoicesQuery, stance="oppose")
    driver.feed(comment(9, 1, "oppose", created_at=2000), deletion(2), terms(title="T"))
    assert [point["voices"]["support"] for point in driver.queries.history("t")] == [4, 3]
    assert [v["author_id"] for v in driver.queries.voices_with("t", "oppose", None, None, None)] == ["1"]


@pytest.mark.parametrize("seed", range(15))
def test_filtered_voices_are_those_of_the_whole_list(seed):
    rng = random.Random(seed)
    driver = ThreadDriver(interrupt=lambda: rng.random() < 0.1)
    standings = [None, "binding", "advisory", "stale", "late"]
    kinds = list(product([None, *STANCES], standings, [None, "g"], [[], ["a1", "a0", "a7", "nobody"]]))
    for piece in in_slices(rng, random_vote(rng, *SHAPES[seed % 3])):
        driver.feed(*piece)
        everyone = list(driver.queries.voices("t"))
        for stance, standing, group, names in rng.sample(kinds, rng.choice([0, 20])):
            filters = {"stance": stance, "standing": standing, "group": group}
            assert listed(driver, VoicesQuery, 3, author_id=names, **filters) == [
                voice
                for voice in everyone
                if all(wanted in (None, voice[name]) for name, wanted in filters.items())
                and (not names or voice["author_id"] in names)
            ]


@pytest.mark.parametrize("seed", range(10))
def test_rankings_are_right_whenever_they_are_built_and_however_often_that_is_cut_short(seed):
    rng, driver = random.Random(seed), ThreadDriver()
    log = [event for event in random_events(rng, 400, threads=1) if event["type"] != "thread.deleted"]
    for number, piece in enumerate(in_slices(rng, log)):
        driver.feed(*piece)
        table = driver.queries.citations("t0")
        if number > seed:
            assert [row for _, row in driver.ask(driver.queries.ranked_citations, "t0")] == table
        elif table:
            with pytest.raises(NotReady) as missing:
                driver.queries.ranked_citations("t0")
            next(missing.value.steps)
            driver.commit()
    assert table and [row for _, row in driver.queries.ranked_citations("t0")] == table


def test_all_groups_and_blockers_are_listed():
    driver = ThreadDriver()
    driver.feed(*(comment(n, None, "block", group=f"g{n % 70}", created_at=-n) for n in range(100)))
    groups, blockers = listed(driver, GroupsQuery, 7), listed(driver, BlockersQuery, 7)
    names = [f"g{n}" for n in range(70)]
    assert [group["group"] for group in groups] == sorted(names[:30]) + sorted(names[30:])
    assert {group.pop("group"): group for group in groups[:16]} == driver.score()["groups"]
    assert [blocker["author_id"] for blocker in blockers] == [str(n) for n in reversed(range(100))]
