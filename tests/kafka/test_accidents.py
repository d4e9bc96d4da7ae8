"""After a damaged disk or an operator's accident, Ayes is right, or it stops and says why."""

import os
import resource

import pytest
from aiokafka.admin import NewTopic

from ayes.errors import SetupError
from tests.support import accidents
from tests.support.accidents import CHANGELOGS, TOPICS, refusal, why_stopped
from tests.support.cluster import until
from tests.support.gates import cancel, echoes, opening
from tests.support.http import call, read
from tests.support.releases import LAST_RELEASE, unpack_release
from tests.support.threads import comment

VOTES = [comment(n, stance="support" if n else "oppose") for n in range(4)]


async def used(cluster, **settings):
    """A worker that has scored a thread 3 to 1."""
    worker = await cluster.start_worker(**settings)
    await cluster.send(*VOTES)
    await cluster.caught_up()
    return worker


def stores(worker):
    return {path for path in worker.data_dir.rglob("*.db") if path.is_dir()}


@pytest.mark.long
@pytest.mark.parametrize("pattern", ["*.sst", "MANIFEST-*"])
async def test_a_flipped_byte_gives_no_second_verdict_and_the_store_is_rebuilt(cluster, pattern):
    cluster.settings["partitions"] = 1
    worker, names = await cluster.start_worker(), [f"g{number}" for number in range(500)]
    await cluster.send(*(event | {"gate_id": name} for name in names for event in (opening(), cancel())))
    await cluster.caught_up()
    await worker.stop()
    accidents.flip_a_byte(max(worker.data_dir.rglob(f"echoes*/{pattern}"), key=os.path.getsize))

    await worker.start()
    await cluster.send(*(event | {"gate_id": name} for name in names for event in (opening(), *echoes())))
    await cluster.caught_up()
    assert {event.get("route") for event in (await cluster.read("gates")).events} == {None, "cancelled"}
    assert await worker.metric("ayes_damaged_stores_total") == 1
    assert not list(worker.data_dir.rglob("*.damaged"))


@pytest.mark.long
async def test_a_changelog_made_anew_under_a_worker_stops_it_and_the_store_is_kept(cluster):
    worker = await used(cluster, cleanup_interval_seconds=1)
    held = stores(worker)
    await accidents.recreate(cluster, "threads-changelog")
    await cluster.send(comment(9, stance="oppose"))
    assert "threads-changelog was deleted" in await why_stopped(worker)
    assert await worker.stop() == 0

    # Neither a restart nor another worker makes do with the empty changelog. Gates go on.
    for successor in (worker, cluster.worker()):
        assert "threads-changelog was deleted and made anew" in await why_stopped(successor.spawn())
        answer = await call(successor, "/v1/threads/{id}", "t")
        assert (answer.status, "made anew" in answer.body["detail"]) == (503, True)
        await cluster.send(cancel() | {"gate_id": str(successor.port)})
        await read(successor, "/v1/gates/{id}", str(successor.port))
        await successor.stop()
    assert stores(worker) == held
    assert {score["voices"]["support"] for score in (await cluster.read("scores")).events[-1:]} == {3}


@pytest.mark.parametrize("lost", [CHANGELOGS, ["comments"], ["scores"]])
async def test_a_topic_that_was_in_use_is_not_replaced_by_an_empty_one(cluster, lost):
    await (await used(cluster)).stop()
    await accidents.delete(cluster, *lost)
    assert f"{min(lost)} is gone" in await refusal(cluster.worker())
    assert not await accidents.described(cluster, *lost)

    await accidents.create(cluster, *lost)
    assert lost[0] in await why_stopped(cluster.worker().spawn())


async def test_a_store_is_set_aside_when_all_topics_are_made_anew(cluster):
    worker = await used(cluster)
    await worker.stop()
    await accidents.recreate(cluster, *TOPICS)
    await cluster.send(
        *(comment(n, stance="oppose") for n in range(4)), *(comment(n, stance=None) for n in (5, 6))
    )
    await (await cluster.start_worker()).stop()  # The new changelog may be longer than the old.

    await worker.start()
    score = await read(worker, "/v1/threads/{id}", "t", when=lambda score: score["comments"] == 6)
    assert (score["voices"]["support"], score["voices"]["oppose"]) == (0, 4)
    assert len(list(worker.data_dir.rglob("*.foreign"))) == len(stores(worker))


async def test_new_inputs_and_changelogs_under_old_scores_are_refused(cluster):
    await (await used(cluster)).stop()
    await accidents.delete(cluster, "comments", "echoes", *CHANGELOGS)
    assert "results have been published" in await why_stopped(cluster.worker().spawn())


async def test_added_partitions_stop_a_running_worker_and_a_start_gives_one_advice(cluster):
    worker = await used(cluster)
    await accidents.add_partitions(cluster, 4, "comments")
    assert "ayes repair --partitions 4" in await why_stopped(worker)
    await worker.stop()
    for partitions in (2, 4):
        assert "ayes repair --partitions 4" in await refusal(cluster.worker(partitions=partitions))

    await accidents.add_partitions(cluster, 4, *TOPICS[1:])
    assert "is for 2 partitions, not 4" in await why_stopped(cluster.worker(partitions=4).spawn())


async def test_nothing_is_created_beside_a_topic_that_does_not_fit(cluster):
    await (await cluster.admin()).create_topics(
        [NewTopic(cluster.prefix + "comments", 1, 1, None, {"message.timestamp.type": "LogAppendTime"})]
    )
    await until(lambda: accidents.described(cluster, "comments"))
    with pytest.raises(SetupError, match="pass --partitions 1"):
        await cluster.create_topics()
    cluster.settings["partitions"] = 1
    await cluster.create_topics()


@pytest.mark.long
async def test_a_worker_with_other_rules_or_of_another_release_is_refused(cluster, tmp_path, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setenv("PYTHONPATH", unpack_release(LAST_RELEASE, tmp_path))
        released = await cluster.start_worker()
    first, other = cluster.worker(), cluster.worker(min_voices=5)
    assert "another release" in await refusal(first)
    released.kill()
    await first.start()  # The dead one's session ends first.
    assert "min_voices=3 there, min_voices=5 here" in await refusal(other)
    assert first.log.count("Working") == 1


async def test_offsets_that_were_reset_over_unread_events_are_not_obeyed(cluster):
    worker = await used(cluster)
    await worker.stop()
    await cluster.send(comment(4), comment(5))
    await accidents.reset_offsets_to_latest(cluster, "comments")

    await worker.start()
    await read(worker, "/v1/threads/{id}", "t", when=lambda score: score["comments"] == 6)
    assert await worker.metric("ayes_moved_offsets_total") == 1


async def test_a_deleted_output_is_named_as_the_cause_of_the_stop(cluster):
    worker = await used(cluster)
    await accidents.delete(cluster, "scores")
    await cluster.send(comment(9))
    assert f"Topic {cluster.prefix}scores was deleted" in await why_stopped(worker)
    assert "scores was deleted" in worker.log and await worker.stop() == 0


async def test_a_store_that_cannot_be_saved_at_a_stop_is_named_as_the_cause(cluster):
    worker = await cluster.start_worker()
    await cluster.send(*(comment(os.urandom(40).hex()) for _ in range(2000)))
    await cluster.caught_up()
    resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (100_000, 100_000))

    assert await worker.stop() == 1
    assert "File too large" in worker.log and "Kafka did not answer" not in worker.log
    await worker.start()
    assert (await read(worker, "/v1/threads/{id}", "t"))["comments"] == 2000
