"""The checker can fail: each scenario is clean with its guard, and trips it without."""

import os

import pytest

from ayes.admin.repair import repair
from ayes.kafka.topics import TopicSettings
from tests.chaos.checker import check
from tests.chaos.checker.log import read_log
from tests.chaos.checker.rounds import ROSTER
from tests.chaos.events import READING
from tests.chaos.sample import CLOSES_AT, comment
from tests.support import accidents
from tests.support.cluster import until
from tests.support.votes import closing, terms

WRONG_SCORE = {"payload", "highest revision", "last record"}


def with_and_without(guard, broken):
    cases = [([], set()), ([("without", guard)], broken)]
    return pytest.mark.parametrize(("orders", "broken"), cases, ids=[f"with the {guard}", "without it"])


def broken_rules(cluster):
    return {violation.rule for violation in check(read_log(cluster.address, cluster.prefix, 1))}


async def until_decided(cluster, thread_id):
    await (await cluster.tail("decisions")).until(
        lambda tail: any(event["id"] == f"{thread_id}/decided" for event in tail.events)
    )
    await cluster.caught_up()


@pytest.mark.parametrize(
    ("orders", "broken"),
    [([], set()), ([("without", "commit-order")], {"highest revision", "last record"})],
    ids=["outputs first", "changelog first"],
)
async def test_a_crash_after_the_changelog_write(cluster, workers, orders, broken):
    worker = workers[0].spawn(*orders, ("die-after", "changelog", 1, "comments", "fact"))
    await cluster.send(comment("ann"))
    await cluster.caught_up()
    await cluster.send(comment("bob"))
    await worker.exited()

    worker.spawn(*orders)
    await cluster.caught_up()

    assert broken_rules(cluster) == broken


@with_and_without("checkpoint-guard", {"change", *WRONG_SCORE})
async def test_a_frozen_worker_whose_partition_returns(cluster, workers, orders, broken):
    sleeper, heir = workers
    await cluster.send(comment("ann"))
    sleeper.spawn(*orders, ("freeze-before", "publish", "comments"))
    await until(lambda: sleeper.frozen)
    await cluster.send(comment("bob"))
    heir.spawn(*orders)
    await cluster.caught_up()

    sleeper.forget()
    sleeper.thaw()  # it writes Ann's fact again, after Bob's, which it has never seen
    await until(lambda: sleeper.said("Working"))
    await heir.stop()
    await cluster.send(comment("cy"))
    await cluster.caught_up()

    assert broken_rules(cluster) == broken


@pytest.mark.parametrize(
    ("orders", "broken"),
    [([], set()), ([("without", "logged-timers")], {"deadline"})],
    ids=["timers in the changelog", "timers in the store alone"],
)
async def test_a_deadline_whose_folder_is_wiped(cluster, workers, orders, broken):
    # The comment goes last, or reading the terms again would set their timer again.
    await cluster.send(terms(rule="majority", closes_at=CLOSES_AT), comment("ann"))
    await workers[0].spawn(*orders, ("die-after", "store", 0, "comments", "timer")).exited()

    workers[1].spawn()
    await cluster.send(terms(thread_id="due later", rule="lazy", closes_at=CLOSES_AT))
    await until_decided(cluster, "due later")

    assert broken_rules(cluster) == broken


@pytest.mark.parametrize(
    ("orders", "broken"),
    [([], set()), ([("without", "logged-decisions")], WRONG_SCORE)],
    ids=["decisions in the changelog", "decisions in the store alone"],
)
async def test_a_decided_vote_that_moves_to_another_worker(cluster, workers, orders, broken):
    await cluster.send(comment("ann"), terms(rule="majority"), closing())
    workers[0].spawn(*orders)
    await until_decided(cluster, "t")
    await workers[0].stop()

    later = terms(thread_id="due later", rule="lazy", closes_at=CLOSES_AT)
    await cluster.send(comment("bob", "oppose"), closing(), later)
    workers[1].spawn()
    await until_decided(cluster, "due later")

    assert broken_rules(cluster) == broken


@pytest.mark.parametrize(
    ("orders", "broken"),
    [
        ([], set()),
        ([("without", "logged-erasures")], {"erased id", "payload", "highest revision", "last record"}),
    ],
    ids=["erasures in the changelog", "erasures in the store alone"],
)
async def test_an_erased_author_who_writes_to_another_worker(cluster, workers, orders, broken):
    await cluster.send(comment("bob") | {"comment_id": "c1"}, {"type": "author.deleted", "author_id": "bob"})
    workers[0].spawn(*orders)
    await (await cluster.tail("scores")).until(lambda tail: tail.events and not tail.events[-1]["comments"])
    await cluster.caught_up()
    await workers[0].stop()

    await cluster.send(comment("bob") | {"comment_id": "c2", "thread_id": "another"})
    workers[1].spawn()
    await cluster.caught_up()

    assert broken_rules(cluster) == broken


@with_and_without("checksum-guard", {"one verdict"})
async def test_gates_that_are_opened_again_after_a_flipped_byte(cluster, workers, orders, broken):
    gates = [{"gate_id": f"g{number}"} for number in range(200)]
    opening = {"type": "gate.opened", "plan": "Test H1.", "timeout_seconds": 600}
    echoes = [READING | {"executor_id": name} for name in ROSTER]
    await cluster.send(*(gate | event for gate in gates for event in (opening, {"type": "gate.cancelled"})))
    worker = workers[0].spawn(*orders)
    await cluster.caught_up()
    await worker.stop()
    accidents.flip_a_byte(max(worker.data_dir.rglob("echoes*/*.sst"), key=os.path.getsize))

    await cluster.send(*(gate | event for gate in gates for event in (opening, *echoes)))
    worker.spawn(*orders)
    await cluster.caught_up()

    assert broken_rules(cluster) == broken


@with_and_without("offset-guard", WRONG_SCORE)
async def test_offsets_that_are_reset_over_an_unread_comment(cluster, workers, orders, broken):
    await cluster.send(comment("ann"))
    worker = workers[0].spawn(*orders)
    await cluster.caught_up()
    await worker.stop()
    await cluster.send(comment("bob", "neutral"))
    await accidents.reset_offsets_to_latest(cluster, "comments")

    await cluster.send(comment("cy"))
    worker.spawn(*orders)
    await cluster.caught_up()

    assert broken_rules(cluster) == broken


@with_and_without("rules-guard", {"change", *WRONG_SCORE})
async def test_a_worker_with_other_rules_that_would_take_over(cluster, workers, orders, broken):
    usual, other = workers
    other.settings["min_voices"] = 1
    usual.spawn(*orders)
    await until(lambda: usual.said("Working"))
    other.spawn(*orders)
    await until(lambda: other.said("Working") or not other.running)
    await usual.stop()

    await cluster.send(comment("ann"))
    if not other.running:
        usual.spawn(*orders)
    await cluster.caught_up()

    assert broken_rules(cluster) == broken


@with_and_without("identity-guard", WRONG_SCORE)
async def test_a_changelog_that_is_made_anew(cluster, workers, orders, broken):
    await cluster.send(comment("ann"))
    worker = workers[0].spawn(*orders)
    await cluster.caught_up()
    await worker.stop()
    await accidents.recreate(cluster, "threads-changelog")

    await cluster.send(comment("bob"))
    worker.spawn(*orders)
    await until(lambda: worker.said("Working"))
    if worker.said("A partition is stopped"):
        await worker.stop()
        await repair(TopicSettings(broker=cluster.address, prefix=cluster.prefix), [worker.data_dir], print)
        worker.spawn(*orders)
    await cluster.caught_up()

    assert broken_rules(cluster) == broken
