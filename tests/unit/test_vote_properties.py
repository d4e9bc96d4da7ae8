import json
import random
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from ayes.core.state import rows
from ayes.core.threads import store
from ayes.core.threads.layout import TIMER
from ayes_schemas import BadEvent, ThreadChanged, ThreadDecided, ThreadScored
from ayes_schemas.votes import VoteView
from tests.support.thread_driver import Crash, Mortal, ThreadDriver, in_slices
from tests.support.threads import comment, deletion
from tests.support.votes import (
    MIXED,
    STANCES,
    ballots,
    closing,
    merged_terms,
    random_rule,
    random_vote,
    recount,
    standing,
    terms,
    voices,
)

CASES = [json.loads(line) for line in (Path(__file__).parent / "cases/voices.jsonl").read_text().splitlines()]


@pytest.fixture(autouse=True)
def short_pages(monkeypatch):
    monkeypatch.setattr(rows, "_PAGE_BYTES", 1000)


def shuffled_with_repeats(rng, events):
    log = events + rng.choices(events, k=len(events) // 2)
    rng.shuffle(log)
    return log


def named(roll_call):
    return {voice["author_id"]: (voice["stance"], voice["standing"]) for voice in roll_call["voices"]}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_voices_across_comments(case):
    for seed in range(10):
        driver = ThreadDriver()
        driver.feed(*shuffled_with_repeats(random.Random(seed), case["events"]))
        assert driver.voices() == case["voices"]


@pytest.mark.parametrize("seed", range(60))
def test_the_vote_equals_a_naive_recount_in_any_order_with_any_repeats(seed, monkeypatch):
    monkeypatch.setattr(store, "CACHED_THREADS", seed % 2)
    rng = random.Random(seed)
    count, authors = [(30, 4), (120, 8), (400, 2), (300, 60)][seed % 4]
    log, fed = shuffled_with_repeats(rng, random_vote(rng, count, authors, doubts=False)), []
    driver = ThreadDriver(interrupt=lambda: rng.random() < 0.1)
    for piece in in_slices(rng, log):
        driver.feed(*piece)
        fed += piece
        vote, standings = recount(fed)
        assert (driver.score() or {}).get("vote") == vote
        assert named(driver.queries.vote("t") or {"voices": []}) == standings

    heir = ThreadDriver(interrupt=driver.interrupt)
    heir.recover(driver.changelog)
    score, merged, spoken = driver.score(), merged_terms(log), voices(ballots(log))
    assert heir.score() == score == driver.outputs[-1] == ThreadScored(**score).model_dump(mode="json")
    assert score["title"] == merged.get("title")
    assert +Counter(score["voices"]) == Counter(voice["stance"] for voice in spoken.values())
    assert score["inferred"] == sum("inferred" in voice for voice in spoken.values())
    assert {name: sum(group["voices"].values()) for name, group in score["groups"].items()} == Counter(
        voice["group"] for voice in spoken.values() if voice["group"]
    )
    assert driver.voices(field="comment_id") == {name: voice["comment_id"] for name, voice in spoken.items()}
    if vote:
        assert driver.voices(field="standing") == {name: standing(v, merged) for name, v in spoken.items()}
        assert VoteView(**(view := driver.queries.vote("t"))).model_dump(mode="json") == view


def refusal(rng, number):
    return {
        "type": "comment.refused",
        "thread_id": "t",
        "comment_id": str(rng.randrange(25)),
        "author_id": f"a{rng.randrange(6)}",
        "created_at": rng.randrange(20),
        "updated_at": number,
        "version": rng.randrange(3),
        "edited": rng.random() < 0.5,
    }


def state_after(events, interrupt=lambda: False):
    driver = ThreadDriver(interrupt=interrupt)
    driver.feed(*events)
    return driver


def whole_state(driver):
    answers = [driver.score(), driver.queries.vote("t") or {}]
    people = [
        list(driver.queries.voices("t")),
        [entry for _, entry in driver.queries.uncounted("t") if entry],
    ]
    return [answer | {"revision": 0} for answer in answers], people


@pytest.mark.parametrize("seed", range(60))
def test_unclear_voices_are_the_same_in_any_order_and_after_a_recovery(seed):
    rng = random.Random(seed)
    events = random_vote(rng, *[(50, 6), (300, 60)][seed % 2]) + [refusal(rng, n) for n in range(1, 8)]
    one, other = (state_after(shuffled_with_repeats(rng, events), lambda: rng.random() < 0.1) for _ in "12")
    heir = ThreadDriver()
    heir.recover(one.changelog)
    assert whole_state(one) == whole_state(other) == whole_state(heir)


@pytest.mark.parametrize("seed", range(30))
def test_a_refused_comment_changes_no_score(seed):
    rng = random.Random(seed)
    events = [event | {"parent_id": None} if "body" in event else event for event in random_vote(rng, 50)]
    refused = shuffled_with_repeats(rng, events + [refusal(rng, n) for n in range(1, 8)])
    scores = [state_after(log).score() | {"revision": 0, "vote": 0, "needs": 0} for log in (events, refused)]
    assert scores[0] == scores[1]


def simple_vote(rng):
    """Terms with a list of voters, and one plain comment from each of some authors."""
    opening = terms(
        rule=random_rule(rng, early=rng.random() < 0.3),
        voters=rng.sample("abcdef", rng.randrange(1, 6)),
        binding_groups=rng.choice([[], ["g"]]),
        closes_at=2000,
    )
    stances = ["support"] * 4 + ["oppose", "block", "neutral"]
    return opening, [
        comment(
            name, None, rng.choice(stances), weight=rng.choice([0, 1, 1, 3]), group=rng.choice([None, "g"])
        )
        for name in rng.sample("abcdefgh", rng.randrange(8))
    ]


def result_of(*events):
    driver = state_after(events)
    driver.feed(*driver.ticks(10**9))
    return driver.score()["vote"]["result"]


def test_a_voice_that_cannot_bind_never_changes_a_result():
    for seed in range(300):
        opening, cast = simple_vote(rng := random.Random(seed))
        said = rng.choice([{"stance": "support"}, {"stance": "block"}, {"stance": None, "body": MIXED}])
        stranger = comment("stranger", weight=1000, binding=True, group="other", **said)
        assert result_of(opening, *cast) == result_of(opening, stranger, *cast), seed


def test_less_support_never_makes_a_vote_pass():
    results = Counter()
    for seed in range(300):
        opening, cast = simple_vote(random.Random(seed))
        results[before := result_of(opening, *cast)] += 1
        for at, ballot in enumerate(cast if before != "passed" else ()):
            for change in ({"stance": "oppose"}, {"weight": 0}) if ballot["stance"] == "support" else ():
                assert result_of(opening, *cast[:at], ballot | change, *cast[at + 1 :]) != "passed", seed
    assert min(results["passed"], results["failed"]) > 30


def test_a_vote_with_an_unclear_voice_ends_only_as_it_would_whatever_was_meant():
    results = Counter()
    for seed in range(300):
        opening, cast = simple_vote(random.Random(seed))
        if cast:
            results[result := result_of(opening, *cast[1:], cast[0] | {"stance": None, "body": MIXED})] += 1
            meant = {
                result_of(opening, *cast[1:], cast[0] | {"stance": side}) for side in ("support", "oppose")
            }
            assert result is None or meant == {result}, seed
    assert min(results.values()) > 10 and len(results) == 3


def test_nothing_that_is_logged_after_the_deadline_changes_a_result():
    for seed in range(200):
        opening, cast = simple_vote(rng := random.Random(seed))
        late = [
            *(deletion(ballot["comment_id"]) for ballot in cast),
            *(ballot | {"version": 1, "stance": rng.choice(STANCES)} for ballot in cast),
            *(comment(f"backdated-{name}", name, rng.choice(STANCES)) for name in "abc"),
            *({"type": "author.deleted", "author_id": ballot["author_id"]} for ballot in cast),
            terms(2, voters=["a"]), terms(3, closes_at=9000), terms(4, draft="x", draft_since=1500),
            terms(5, hold=True), terms(6, rule="lazy"), terms(1, closes_at=1), closing(cancelled=True),
            {"type": "terms.refused", "thread_id": "t"}, refusal(rng, 1) | {"author_id": "a"},
        ]  # fmt: skip
        opening["rule"] = (
            opening["rule"] | {"early": False} if isinstance(opening["rule"], dict) else "majority"
        )
        # Some of the votes were sent in time to another partition, and arrive after the late events.
        driver, forwarded = state_after([opening, *cast[::2]]), cast[1::2]
        driver.now_ms = 2_010_000
        for event in rng.sample(late, 6):
            with suppress(BadEvent):
                driver.feed(event)
            driver.settle()
        driver.now_ms = 1_500_000
        driver.feed(*forwarded)
        driver.feed(*driver.ticks(2_020_000))
        assert driver.score()["vote"]["result"] == result_of(opening, *cast), seed


def take(driver, log, offset):
    """A record of a log that has the broker's times."""
    driver.offset, (event, driver.now_ms) = offset, log[offset]
    with suppress(BadEvent):
        driver.apply(event)


def calm_run(rng, seed):
    """A worker that takes one event at a time, and the log with the records that it appended."""
    events = random_vote(rng, 50, early=seed % 3 == 0) + [refusal(rng, n) for n in range(1, seed % 4)]
    if seed % 5 == 0:
        events += {"type": "terms.refused", "thread_id": "t"}, terms(0, updated_at=1, rule="majority")
    events = shuffled_with_repeats(rng, events)
    if seed % 3 == 1:
        events.insert(rng.randrange(len(events)), closing(cancelled=seed % 2 == 0))
    if seed % 4 == 0:
        events.insert(rng.randrange(len(events)), {"type": "author.deleted", "author_id": "a1"})
    if seed % 7 == 0:
        events.insert(rng.randrange(40, len(events)), {"type": "thread.deleted", "thread_id": "t"})
    driver, log = ThreadDriver(), []
    for number, event in enumerate([*events, *[None] * 6], 1):
        now_ms = number * 400 if event else 10**6 + number
        own = []
        if not event or rng.random() < 0.15:  # A timer's record may be slow to arrive.
            own, driver.appended = driver.appended + driver.ticks(now_ms), []
        for record in own + ([event] if event else []):
            log.append((record, now_ms))
            take(driver, log, len(log) - 1)
            driver.commit()
    return driver, log


@pytest.mark.parametrize("seed", range(60))
def test_a_decision_is_final_and_each_change_is_announced(seed):
    driver, _ = calm_run(random.Random(seed), seed)
    decided = [event for event in driver.decisions if event["type"] == "thread.decided"]
    for decision in decided:
        assert decision["result"] != "passed" or decision["vote"]["unmet"] == []
        assert ThreadDecided(**decision).model_dump(mode="json") == decision
    assert [decision["erased"] for decision in decided] in ([], [0], [1], [0, 1])
    final = driver.score()
    if final["status"] != "deleted":
        assert all(decision["vote"] == final["vote"] for decision in decided)
        is_overdue = not decided and final["vote"] and final["vote"]["closes_at"]
        assert not is_overdue or {"unclear", "voters"} & {*final["vote"]["unmet"]}

    summary, expected = {"status": "insufficient", "passing": None}, []
    for score in (event for event in driver.outputs if event["type"] == "thread.scored"):
        new = {"status": score["status"], "passing": score["vote"] and score["vote"]["passing"]}
        expected += [(score["revision"], summary, new)] if new != summary else []
        summary = new
    changes = [event for event in driver.decisions if event["type"] == "thread.changed"]
    assert [(change["revision"], change["from"], change["to"]) for change in changes] == expected
    assert all(ThreadChanged(**change).model_dump() == change for change in changes)


@pytest.mark.parametrize("seed", range(120))
def test_slicing_and_crashes_only_repeat_decisions_and_never_lose_a_deadline(seed):
    rng = random.Random(seed)
    calm, log = calm_run(rng, seed)
    kafka, committed, disk = ThreadDriver(), 0, None
    while committed < len(log):
        worker = Mortal(rng, kafka, disk := rng.choice([disk, None]) or rows.MemoryRows())
        with suppress(Crash):
            worker.recover(kafka.changelog)
            for piece in in_slices(rng, range(committed, len(log))):
                for offset in piece:
                    take(worker, log, offset)
                worker.commit()
                if rng.random() < 0.5 or piece[-1] == len(log) - 1:
                    committed = piece[-1] + 1

    assert list({json.dumps(event): event for event in kafka.decisions}.values()) == calm.decisions
    assert all(score in calm.outputs for score in kafka.outputs)
    assert max(kafka.outputs, key=lambda score: score["revision"]) == calm.outputs[-1]
    assert timers_in(kafka.changelog) >= timers_in(calm.changelog)


def timers_in(changelog):
    return {key for key, value in dict(changelog).items() if value and key.startswith(TIMER)}
