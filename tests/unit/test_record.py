"""Voting again, and the record from which every vote can be counted again."""

import random
from contextlib import suppress
from itertools import islice

import orjson
import pytest

from ayes_schemas import BadEvent, ThreadDecided, decode_event, limits
from tests.support.thread_driver import Crash, Mortal, ThreadDriver
from tests.support.threads import comment, deletion, iso
from tests.support.votes import MIXED, STANCES, closing, random_vote, reading, ruling, terms


def play(driver, events):
    for event in events:
        with suppress(BadEvent):
            driver.feed(event)
        driver.settle()
    return driver


def failed_vote():
    opening = terms(rule="apache-code", voters=["ann", "bo", "cy"], closes_at=1500, by="mira", reason="Ready")
    driver = play(ThreadDriver(), [opening, comment(1, "ann", "oppose"), comment(2, "bo")])
    driver.feed(*driver.ticks(1_600_000))
    assert driver.queries.decision("t")["result"] == "failed"
    return driver


def decisions(driver):
    return [decided for _, decided in driver.queries.decisions("t")]


def record(driver, page=None):
    """Reads the record a few groups at a time, as a route does."""
    events, after = [], None
    while groups := list(islice(driver.queries.record("t", after), page)):
        after = groups[-1][0]
        events += [event for _, group in groups for event in group]
    return events


def test_a_later_opens_at_starts_the_next_vote_without_the_earlier_voices():
    driver = failed_vote()
    first = driver.queries.decision("t")
    driver.feed(terms(2, opens_at=1550))
    vote = driver.score()["vote"]
    assert (
        vote | {"number": 2, "result": None, "opens_at": iso(1550), "closes_at": None, "awaited": 3} == vote
    )
    assert driver.voices(field="standing") == {"ann": "earlier", "bo": "earlier"}
    assert (driver.queries.decision("t"), driver.ticks(1_700_000)) == (None, [])

    # Her opposition in the first vote was a field, which text could not have lifted there.
    driver.feed(*[comment(name, name, None, body="+1", created_at=1560) for name in ("ann", "bo", "cy")])
    driver.feed(closing(number=1), terms(3, closes_at=1800))
    driver.feed(*driver.ticks(1_900_000))
    assert decisions(driver) == [first, second := driver.decisions[-1]]
    assert (second["id"], second["number"], second["result"]) == ("t/decided/2", 2, "passed")
    assert ThreadDecided(**second).model_dump(mode="json") == second


@pytest.mark.parametrize("fields", [{"rule": "majority"}, {"voters": ["bo"]}, {"closes_at": 1900}])
def test_any_other_change_to_a_decided_vote_says_how_to_vote_again(fields):
    driver = failed_vote()
    with pytest.raises(BadEvent, match=r"vote 1 is decided\. To vote again, send an opens_at"):
        driver.feed(terms(2, **fields))
    driver.feed(terms(2, title="Renamed", draft="rc2", rule="apache-code"), terms(3, routine=True, **fields))
    assert (driver.score()["title"], driver.score()["vote"]["result"]) == ("Renamed", "failed")


def test_the_next_vote_cannot_be_moved_back_into_the_last_and_does_not_inherit_its_closing():
    driver = ThreadDriver()
    driver.now_ms = 1_100_000
    driver.feed(terms(rule="majority", opens_at=900), comment(1), closing(by="mira", reason="All are in"))
    driver.feed(*driver.ticks(1_100_001))
    assert (driver.decisions[-1]["by"], driver.decisions[-1]["reason"]) == ("mira", "All are in")
    driver.feed(terms(2, opens_at=1050))
    for opens_at in (900, ""):
        with pytest.raises(BadEvent, match="opens_at: vote 1 is decided"):
            driver.feed(terms(3, opens_at=opens_at, routine=True))
    with pytest.raises(BadEvent, match="vote 3 has not been opened"):
        driver.feed(closing(number=3))
    assert (driver.ticks(1_200_000), driver.score()["vote"]["result"]) == ([], None)


def test_the_record_says_who_changed_the_terms_and_says_when_it_is_cut(monkeypatch):
    monkeypatch.setattr(limits, "CHANGES_OF_TERMS", 2)
    driver = failed_vote()
    driver.feed(terms(2, opens_at=1550, by="mira"), terms(3, title="Renamed"))
    assert [(e.get("by"), e.get("reason")) for e in record(driver) if "voters" in e] == [("mira", "Ready")]
    driver.feed(terms(4, voters=["bo"], by="tom", reason="Ann has left"))
    events = record(driver)
    assert [(e.get("by"), e["voters"]) for e in events if "voters" in e] == [
        (None, ["ann", "bo", "cy"]),
        ("tom", ["bo"]),
    ]
    assert events[0]["x_changes_left_out"] == 1


def test_a_vote_is_counted_again_from_the_record_whatever_has_changed_since():
    driver = failed_vote()
    edit = comment(2, "bo", "block", type="comment.edited", version=1)
    play(driver, [edit, comment(3, "cy"), {"type": "author.deleted", "author_id": "ann"}])
    events = record(driver)
    assert b"ann" not in orjson.dumps(events)
    (again,) = decisions(play(ThreadDriver(), events))
    assert (again["result"], again["cause"], again["awaited"]) == ("failed", "deadline", ["cy"])
    assert again["vote"] == decisions(driver)[0]["vote"]
    assert [(v["author_id"][:7], v["stance"]) for v in again["voices"]] == [
        ("erased-", "oppose"),
        ("bo", "support"),
    ]


def test_the_next_vote_does_not_inherit_a_deadline_that_has_passed():
    with pytest.raises(BadEvent, match="Give the next its own"):
        failed_vote().feed(terms(2, opens_at=1400))


def test_a_record_that_was_tampered_with_is_found_out():
    events = [
        event | {"stance": "support"} if "stance" in event else event for event in record(failed_vote())
    ]
    events[-2:-2] = [comment(3, "cy")]
    with pytest.raises(BadEvent, match="the record says failed, but its events give passed"):
        ThreadDriver().feed(*events)


FORGET = {"type": "author.deleted", "author_id": "Mira"}
VETOED = [
    terms(rule="apache-code", voters=["Mira", "a", "b", "c"]),
    comment(1, "mira", "oppose", ignore_case=True),
    *map(comment, "abc"),
    closing(),
]


@pytest.mark.parametrize(
    "events",
    [
        [terms(2, rule="majority", draft="rc2"), terms(1, draft_since=1500), comment(1), closing()],
        [
            terms(2, rule="majority", draft="rc2", updated_at=1500),
            terms(1, draft="rc1"),
            comment(1),
            closing(),
        ],
        [*VETOED, FORGET],
        [*VETOED, FORGET | {"author_id": "mira"}],
    ],
)
def test_a_failed_vote_fails_again(events):
    copy = ThreadDriver()
    copy.feed(*(events := record(play(ThreadDriver(), events))))
    assert [decided["result"] for decided in decisions(copy)] == ["failed"]
    assert b"mira" not in orjson.dumps(events).lower()


def test_a_record_is_right_at_every_step_of_an_erasure_and_its_edition_shows_one():
    driver = failed_vote()
    edition = driver.queries.record_edition("t")
    driver.feed(FORGET | {"author_id": "ann"})
    while driver.appended:
        driver.feed(driver.appended.pop(0))
        assert decisions(play(ThreadDriver(), record(driver)))[0]["vote"] == decisions(driver)[0]["vote"]
        assert driver.queries.record_edition("t") != edition


def random_history(rng, erasures):
    """Several votes on one thread, with edits, refusals, rulings and readings between them."""
    events = random_vote(rng, 90)
    for number in range(30):
        about, at = rng.randrange(45), rng.choice([0, 300, 700]) + number
        events.append(
            rng.choice(
                [
                    ruling(about, rng.choice([*STANCES, "none", ""]), at, by=f"a{rng.randrange(6)}"),
                    reading(about, rng.choice(["support", "oppose", ""]), at, version=rng.choice([None, 1])),
                    comment(
                        about, f"a{number % 6}", None, created_at=at % 20, type="comment.refused", version=1
                    ),
                    comment(
                        about, f"a{number % 6}", None, created_at=at % 20, body=f"{MIXED} RFC {at % 3 + 1}"
                    ),
                    comment(
                        about,
                        f"a{number % 6}",
                        None,
                        created_at=at % 20,
                        body=f"https://example.org/{at % 3}",
                    ),
                    deletion(about),
                    {"type": "terms.refused", "thread_id": "t", "fields": ["voters"]},
                ]
            )
        )
    events += [{"type": "author.deleted", "author_id": f"a{number}"} for number in range(erasures)]
    rest = rng.sample(events[1:], len(events) - 1)
    log = events[:1]
    for number in range(3):
        log += [*rest[number::4], closing(cancelled=rng.random() < 0.1, by="a1", reason="Time")]
        log += rest[3::4][number::3] + [terms(3 + number, opens_at=2 * number + 1, by="a2")] * (
            rng.random() < 0.8
        )
    return log


def results(driver):
    timeless = [
        driver.score(),
        *driver.queries.citations("t"),
        *decisions(driver),
        driver.queries.vote("t") or {},
    ]
    return [each | {"revision": 0, "stamps": 0} for each in timeless], list(driver.queries.voices("t"))


@pytest.mark.parametrize("seed", range(60))
def test_export_and_then_replay_give_the_same_scores_citations_and_decisions(seed):
    rng = random.Random(seed)
    driver, copy = play(ThreadDriver(), random_history(rng, erasures=0)), ThreadDriver()
    events = record(driver, page=rng.choice([1, 7, None]))
    assert events == record(driver)
    copy.now_ms = seed % 2 * 10**12  # published elsewhere, or replayed
    for event in events:
        decode_event(orjson.dumps(event))
        copy.feed(event)
    assert results(copy) == results(driver)
    assert results(play(copy, events)) == results(driver)


@pytest.mark.parametrize("seed", range(30))
def test_erasures_change_no_recount_and_leave_no_name(seed):
    driver = play(ThreadDriver(), random_history(random.Random(seed), erasures=3))
    copy = play(ThreadDriver(), record(driver))
    assert [decided["vote"] for decided in decisions(copy)] == [
        decided["vote"] for decided in decisions(driver)
    ]
    assert copy.score()["voices"] == driver.score()["voices"]
    stored = [value for _, value in [*dict(driver.changelog).items(), *driver.rows.scan(b"")] if value]
    assert not [value for value in stored for name in (b'"a0"', b'"a1"', b'"a2"') if name in value]

    play(driver, [{"type": "thread.deleted", "thread_id": "t"}])
    assert [key for key, _ in driver.rows.scan(b"") if b"T\0\1t" in key and key[:1] != b"L"] == []
    assert [key for key, value in dict(driver.changelog).items() if value and key[:3] == b"\0\1t"] == [
        b"\0\1t!"
    ]


@pytest.mark.parametrize("seed", range(20))
def test_crashes_change_neither_the_results_nor_the_record(seed):
    rng = random.Random(seed)
    log, kafka, offset = random_history(rng, erasures=0), ThreadDriver(), 0
    worker = Mortal(rng, kafka, None)
    while offset < len(log):
        try:
            worker.offset = offset
            with suppress(BadEvent):
                worker.apply(log[offset])
            worker.commit()
            offset += 1
        except Crash:
            heir = ThreadDriver(rows=rng.choice([None, worker.rows]))
            heir.recover(kafka.changelog)
            worker = Mortal(rng, kafka, heir.rows)
    calm = play(ThreadDriver(), log)
    assert (results(worker), record(worker)) == (results(calm), record(calm))
    assert {orjson.dumps(e) for e in kafka.decisions if "result" in e} == set(
        map(orjson.dumps, decisions(calm))
    )
