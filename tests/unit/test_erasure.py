import json
import random
from contextlib import suppress

import pytest

from ayes.core.rules import Rules
from ayes.core.simulation import Simulation
from ayes.core.state.rows import MemoryRows
from ayes.core.threads import erasure
from ayes_schemas import BadEvent, decode_event
from ayes_schemas.decoding import decode_comment
from tests.support.thread_driver import Crash, Mortal, ThreadDriver
from tests.support.threads import comment, deletion, final_results, random_events, recompute
from tests.support.votes import MIXED, closing, terms

ANN = "ann-q7Xv0"
FORGET_ANN = {"type": "author.deleted", "author_id": ANN}


def traces(rows, changelog):
    kept = [*rows.scan(b""), *((key, value) for key, value in dict(changelog).items() if value)]
    return [key for key, value in kept if ANN.encode() in key + value]


def with_ann(rng, count):
    events = random_events(rng, count, threads=4, authors=rng.choice([3, 60]))
    return [e | {"author_id": ANN} if "author_id" in e and rng.random() < 0.3 else e for e in events]


@pytest.mark.parametrize("seed", range(40))
def test_an_erasure_holds_through_any_slicing_crash_or_wipe(seed, monkeypatch):
    monkeypatch.setattr(erasure, "THREADS_AT_ONCE", 2)
    rng = random.Random(seed)
    events = with_ann(rng, 200)
    log = events + rng.choices(events, k=50)
    rng.shuffle(log)
    log.insert(rng.randrange(len(log)), FORGET_ANN)
    kafka, disks = ThreadDriver(), [(MemoryRows(), 0), (MemoryRows(), 0)]
    committed, sent, written = 0, 0, []
    while committed < len(written) or sent < len(log) or kafka.appended:
        rng.shuffle(disks)
        disk, checkpoint = disks[0] if rng.random() < 0.8 else (MemoryRows(), 0)
        worker = Mortal(rng, kafka, disk)
        with suppress(Crash):
            worker.recover(kafka.changelog[checkpoint:])
            worker.offset = committed
            while worker.offset < len(written) or sent < len(log) or kafka.appended:
                written += [*kafka.appended, *log[sent : (sent := sent + rng.choice([1, 5, 30]))]]
                kafka.appended.clear()
                # The runtime puts each key's events together, and those of the partition first.
                piece = sorted(
                    range(worker.offset, len(written)), key=lambda at: written[at].get("thread_id", "")
                )
                for worker.offset in piece:
                    worker.apply(written[worker.offset])
                worker.commit()
                worker.offset, checkpoint = len(written), len(kafka.changelog)
                committed = rng.choice([committed, len(written)])
            committed = len(written)
        disks[0] = disk, checkpoint

    assert final_results(kafka.outputs) == recompute(events, erased={ANN})
    assert traces(disk, kafka.changelog) == []
    payloads = {}
    for event in kafka.outputs:
        assert (
            payloads.setdefault((event["thread_id"], event.get("source"), event["revision"]), event) == event
        )


def test_a_store_that_was_away_erases_what_the_owner_had_not_yet_folded():
    former = ThreadDriver()
    former.feed(comment(1, ANN), comment(2, "bo"))
    heir = ThreadDriver()  # It has the thread's facts, and dies before it comes to them.
    heir.offset = 2
    heir.feed(FORGET_ANN)
    heir.settle()

    back = ThreadDriver(rows=former.rows)
    back.offset = heir.offset
    back.recover(heir.changelog)
    back.settle()
    assert (back.voices(), traces(back.rows, former.changelog + back.changelog)) == ({"bo": "support"}, [])


def test_a_store_that_was_away_erases_a_resumed_version_at_no_new_revision():
    former, heir = ThreadDriver(), ThreadDriver()
    former.now_ms = 1_500_000
    former.feed(terms(rule="lazy"), comment(2, "bo"), closing(), comment(1, ANN))
    heir.recover(former.changelog)
    heir.offset = former.offset
    heir.feed(*heir.ticks(1_500_000))
    heir.settle()
    heir.feed(deletion(1))

    back = ThreadDriver(rows=former.rows)
    back.recover(heir.changelog)
    back.offset = heir.offset
    back.feed(FORGET_ANN)
    back.settle()
    assert (back.outputs, back.score()) == ([], heir.score())
    assert traces(back.rows, former.changelog + heir.changelog + back.changelog) == []


def test_a_late_writer_cannot_bring_her_back():
    owner, frozen, heir = ThreadDriver(), ThreadDriver(), ThreadDriver()
    events = [terms(rule="lazy"), comment(1, ANN), comment(2, "bo"), closing()]
    frozen.feed(*events)
    owner.feed(*events, FORGET_ANN)
    owner.settle()
    heir.offset = owner.offset
    heir.recover(changelog := owner.changelog + frozen.changelog)
    heir.settle()
    assert (heir.score(), traces(heir.rows, changelog + heir.changelog)) == (owner.score(), [])


@pytest.mark.parametrize("deleted_first", [False, True])
def test_a_decision_keeps_its_counts_and_loses_her_name(deleted_first):
    driver = ThreadDriver()
    driver.feed(
        terms(rule="lazy"), comment(1, ANN), comment(2, "bo"), closing(), *[deletion(1)] * deleted_first
    )
    before = driver.queries.decision("t")
    driver.feed(FORGET_ANN)
    driver.settle()
    after = before | {"voices": before["voices"][1:], "voices_truncated": True, "erased": 1}
    assert driver.queries.decision("t") == driver.decisions[-1] == after
    assert driver.score()["vote"]["binding"]["support"] == 2
    assert traces(driver.rows, driver.changelog) == []


@pytest.mark.parametrize("ending", [[], [closing()]])
@pytest.mark.parametrize(
    "said", [[], [comment(1, ANN, None, body=MIXED)], [comment(1, ANN, None, body="Why?")]]
)
def test_neither_the_terms_nor_those_who_are_awaited_or_unclear_name_her(said, ending):
    driver = ThreadDriver()
    opening = terms(rule={"share": ">1/2", "of": "voters"}, voters=[ANN, "bo"], proposer=ANN)
    driver.feed(terms(0, title="T", voters=[ANN]), opening, *said, comment(2, "bo"), *ending, FORGET_ANN)
    driver.settle()
    driver.feed(opening)
    view = driver.queries.vote("t")
    assert ANN not in json.dumps([view, driver.score(), driver.queries.decision("t")])
    assert (view["proposer"], view["awaited"], view["vote"]["passing"]) == (None, [], False)
    assert traces(driver.rows, driver.changelog) == []


def test_an_earlier_stance_of_hers_does_not_come_back_to_decide():
    driver = ThreadDriver()
    votes = [comment(1, ANN, "block"), comment(2, ANN, None, body="+1"), comment(0, ANN, created_at=1)]
    driver.feed(*votes, terms(rule={"early": True}), FORGET_ANN)
    driver.settle()
    assert (driver.score()["comments"], driver.queries.decision("t")) == (0, None)


def test_no_index_keeps_her_name():
    driver = ThreadDriver()
    crowd = [*(f"a{n}" for n in range(40)), *(f"b{n}" for n in range(40))]
    for at in range(len(crowd)):  # so that in some thread she is the bound between two nodes of a tree
        names = [*crowd[:at], ANN, *crowd[at:]]
        driver.feed(
            *(comment(n, name, "block", f"t{at}", created_at=n, group="g") for n, name in enumerate(names))
        )
        driver.ask(driver.queries.voices_with, f"t{at}", "block", None, None, None)
        driver.feed(terms(1, f"t{at}", draft="drops the index" * (at % 2)))
    driver.feed(FORGET_ANN)
    driver.settle()
    assert traces(driver.rows, driver.changelog) == []


def test_only_the_threads_that_have_her_are_visited():
    driver = ThreadDriver()
    driver.feed(*(comment(1, ANN if n == 7 else "bo", thread_id=f"t{n}") for n in range(50)))
    driver.feed(FORGET_ANN)
    driver.feed(driver.appended.pop())  # The partition's first erasure links the authors to their threads.
    driver.feed(driver.appended.pop())
    assert [record["thread_id"] for record in driver.appended] == ["t7"]


def test_the_first_erasure_links_authors_in_parts_and_holds_up_no_other(monkeypatch):
    monkeypatch.setattr(erasure, "LINKS_AT_ONCE", 3)
    driver = ThreadDriver()
    driver.feed(*(comment(len(a), a, thread_id=f"t{n}") for n in range(9) for a in ("a", ANN, "bo", "zed")))
    driver.feed(FORGET_ANN)
    step, _ = driver.processor.prepare(decode_comment(json.dumps(driver.appended.pop()).encode()))
    assert driver.processor.apply(step, driver.offset, 0) is None
    driver.commit()
    driver.settle()
    assert [sorted(driver.voices(f"t{n}")) for n in range(9)] == [["a", "bo", "zed"]] * 9
    assert traces(driver.rows, driver.changelog) == []


def test_an_erasure_in_the_same_slice_as_the_first_finds_its_threads():
    driver = ThreadDriver()
    driver.feed(comment(1, ANN), comment(2, "bo"), comment(3, "cy"))
    driver.feed(FORGET_ANN | {"author_id": "bo"}, FORGET_ANN)
    driver.settle()
    assert driver.voices() == {"cy": "support"}
    assert traces(driver.rows, driver.changelog) == []


def test_a_simulation_erases_at_once_and_a_thread_id_is_refused():
    simulation = Simulation(Rules())
    for event in (comment(1, ANN), comment(2, "bo"), FORGET_ANN, comment(3, ANN)):
        simulation.feed(decode_event(json.dumps(event).encode()))
    simulation.flush()
    assert [voice["author_id"] for voice in simulation.threads.voices("t")] == ["bo"]
    with pytest.raises(BadEvent, match="acts in every thread"):
        decode_event(json.dumps(FORGET_ANN | {"thread_id": "t"}).encode())
