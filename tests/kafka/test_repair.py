"""The way back from each accident. A witness holds every revision, decision and verdict to account."""

import itertools
import shutil
from contextlib import suppress

import pytest

from ayes.admin.repair import repair as run_repair
from ayes.admin.repair.deployment import inspect_deployment
from ayes.errors import SetupError
from ayes.kafka.producer import Producer
from ayes.kafka.topics import TopicSettings
from tests.support import accidents
from tests.support.accidents import CHANGELOGS, TOPICS, refusal, why_stopped
from tests.support.commands import shell
from tests.support.gate_topics import decided, verdicts
from tests.support.gates import cancel, echoes, opening
from tests.support.http import read
from tests.support.pages import blocks
from tests.support.threads import comment
from tests.support.votes import closing, ruling, terms
from tests.support.witness import Witness

pytestmark = pytest.mark.long


def settings_of(cluster, **given):
    return TopicSettings(broker=cluster.address, prefix=cluster.prefix, **given)


async def repair(cluster, *workers, partitions=None, **flags):
    """Gives what it said."""
    said, settings = [], settings_of(cluster, **{"partitions": partitions} if partitions else {})
    await run_repair(settings, [worker.data_dir for worker in workers], said.append, **flags)
    return "\n".join(said)


async def follow(page, holding, cluster, worker, **changes):
    """Runs the page's commands that hold this text, with a copy of the worker's folder in `stores`."""
    [script] = [text for _, text in blocks(f"docs/{page}.md", "sh") if holding in text]
    folder = worker.data_dir.parent
    if "stores" in script:
        shutil.rmtree(folder / "stores", ignore_errors=True)
        shutil.copytree(worker.data_dir, folder / "stores/0")
    place = {"AYES_BROKER": cluster.address, "AYES_PREFIX": cluster.prefix, "AYES_DATA_DIR": worker.data_dir}
    return await shell(script.replace(holding, changes.get("instead", holding)), folder, **place)


class Killed(Exception):
    pass


async def killed_at(step, monkeypatch, repairing):
    """Whether the repair got as far as this many deliveries. It dies right after the last."""
    deliver, steps = Producer.deliver, itertools.count(1)

    async def mortal(self, *batches):
        offset = await deliver(self, *batches)
        if next(steps) == step:
            raise Killed
        return offset

    with monkeypatch.context() as patch, suppress(Killed):
        patch.setattr(Producer, "deliver", mortal)
        await repairing
        return False
    return True


async def test_the_runbook_brings_back_a_lost_changelog_from_a_store(cluster):
    witness = Witness(cluster)
    worker = await witness.begin()
    with pytest.raises(SetupError, match="is in the group"):
        await repair(cluster)
    await accidents.expire(cluster, "comments")  # The store is now the last copy.
    await accidents.recreate(cluster, *CHANGELOGS)
    await witness.comment()
    await why_stopped(worker)
    with pytest.raises(SetupError, match="Stop all workers"):  # It may have left the group, and still runs.
        await repair(cluster, worker)
    await worker.stop()

    before = await inspect_deployment(settings_of(cluster))
    with pytest.raises(SetupError, match="state would be lost"):
        await repair(cluster)
    assert "the state is in the store" in await repair(cluster, worker, dry_run=True)
    assert await inspect_deployment(settings_of(cluster)) == before

    done = await follow("runbook", "ayes repair", cluster, worker)
    assert (done.returncode, done.stderr) == (0, "")
    await witness.go_on(await worker.start())
    assert len(list(worker.data_dir.rglob("*.foreign"))) == 4
    assert (await follow("runbook", "foreign", cluster, worker)).returncode == 0
    assert not list(worker.data_dir.rglob("*.foreign"))
    await witness.go_on(worker)


async def test_state_is_rebuilt_from_the_input_and_outlives_the_loss_of_outputs_offsets_and_input(cluster):
    witness = Witness(cluster)
    worker = await witness.begin()
    await worker.stop()
    await accidents.delete(cluster, *CHANGELOGS)
    worker.wipe()
    assert "no copy of the state is left" in await repair(cluster)
    await witness.go_on(await worker.start())

    await worker.stop()
    await witness.comment()
    await accidents.reset_offsets_to_latest(cluster, "comments")
    await accidents.delete(cluster, "scores", "citations", "decisions", "gates")
    assert "Publish again 12 verdicts" in await repair(cluster)
    await witness.go_on(await worker.start())

    await worker.stop()
    await accidents.delete(cluster, "comments", "echoes")
    assert "Send again any event that had not been read" in await repair(cluster)
    await witness.go_on(await worker.start())


async def test_state_moves_to_added_partitions_though_the_repair_is_killed_at_every_step(
    cluster, monkeypatch
):
    witness = Witness(cluster)
    worker = await witness.begin()
    await worker.stop()
    await witness.comment()
    await accidents.add_partitions(cluster, 3, "comments")
    assert "ayes repair --partitions 3" in await refusal(worker)
    with pytest.raises(SetupError, match="Pass --partitions 3"):
        await repair(cluster, partitions=2)

    cluster.settings["partitions"] = worker.settings["partitions"] = 3
    assert await killed_at(1, monkeypatch, repair(cluster, partitions=3))
    await why_stopped(worker.spawn())
    assert await worker.metric("ayes_owned_partitions") == 0  # Not even the new one, which has no mark yet.
    await worker.stop()
    for step in itertools.count(2):
        if not await killed_at(step, monkeypatch, repair(cluster, partitions=3)):
            break
    assert step > 20
    await witness.go_on(await worker.start())

    await worker.stop()
    done = await follow("repair", "repair --partitions 16", cluster, worker, instead="repair --partitions 4")
    assert (done.returncode, done.stdout.splitlines()[-1][-15:]) == (0, "--partitions 4.")
    cluster.settings["partitions"] = worker.settings["partitions"] = 4
    await witness.go_on(await worker.start())
    scores = (await cluster.read("scores")).records
    standing = [key for (_, key), value in {(r.partition, r.key): r.value for r in scores}.items() if value]
    assert len(standing) == len(set(standing))


async def test_a_store_brings_back_all_topics_before_or_after_a_worker_has_used_the_new_ones(
    cluster, monkeypatch
):
    witness = Witness(cluster)
    worker = await witness.begin()
    await worker.stop()
    await accidents.delete(cluster, *TOPICS)
    with pytest.raises(SetupError, match="give --partitions"):
        await repair(cluster, worker)
    with pytest.raises(SetupError, match="No state was found"):
        await repair(cluster, partitions=2)
    assert await killed_at(3, monkeypatch, repair(cluster, worker, partitions=2))
    with pytest.raises(SetupError, match="state would be lost"):  # Half a changelog is not taken for a whole.
        await repair(cluster)
    await repair(cluster, worker)
    await witness.go_on(await worker.start())

    await worker.stop()
    await accidents.recreate(cluster, *TOPICS)
    await worker.start()
    await witness.comment()
    await cluster.send(opening("cancelled0-0", timeout_seconds=3000))
    await cluster.caught_up()
    await worker.stop()
    assert "Only --merge would use" in await repair(cluster, worker, dry_run=True)
    await repair(cluster, worker, merge=True)
    await witness.go_on(await worker.start())


async def test_what_is_left_is_used_only_when_the_loss_is_accepted(cluster):
    worker = await cluster.start_worker()
    await cluster.send(*(comment(number) for number in range(9)), opening(), cancel())
    await cluster.caught_up()
    await worker.stop()
    await accidents.expire(cluster, "comments")
    await accidents.delete(cluster, "echoes", *CHANGELOGS)
    for path in worker.data_dir.rglob("*.sst"):
        accidents.flip_a_byte(path, 0.01)
    done = await follow("runbook", "ayes repair", cluster, worker)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert (
        "is damaged" in done.stdout
        and "INCOMPLETE: Kafka no longer has the input before offset 9" in done.stdout
    )

    await repair(cluster, worker, accept_loss=True)
    await worker.start()
    await cluster.send(comment(9), opening(), *echoes())
    score = await read(worker, "/v1/threads/{id}", "t")
    assert score["comments"] == 1 and (await cluster.read("scores")).latest()["t"] == score
    await cluster.caught_up()
    assert verdicts(await decided(cluster, "g"))["g"]["route"] == "cancelled"


async def test_two_decided_votes_and_a_ruling_come_back_from_a_store_in_small_batches(cluster, monkeypatch):
    async def standing():
        await cluster.caught_up()
        decisions = await read(worker, "/v1/threads/{id}/decisions", "t")
        return decisions["items"], (await read(worker, "/v1/threads/{id}/voices", "t"))["items"]

    def outcomes(tail):
        return [event for event in tail.events if event["type"] == "thread.decided"]

    worker, tail = await cluster.start_worker(), await cluster.tail("decisions")
    await cluster.send(terms(1, rule="majority"), comment(1, "ann", "oppose"), closing())
    await tail.until(outcomes)
    again = comment(2, "ann", "oppose", created_at=3000)
    await cluster.send(terms(2, opens_at=2000), again, ruling(2, "support", 3001), closing())
    await tail.until(lambda tail: len(outcomes(tail)) == 2)
    results = [(event["number"], event["vote"]["result"]) for event in outcomes(tail)]
    assert results == [(1, "failed"), (2, "passed")]
    before = await standing()
    assert [(voice["stance"], voice["by"]) for voice in before[1]] == [("support", "mira")]

    await worker.stop()
    await accidents.delete(cluster, *TOPICS)
    monkeypatch.setattr("ayes.admin.repair.writes.RECORDS_AT_ONCE", 2)
    assert "citation row, and 2 decisions" in await repair(cluster, worker, partitions=2)
    worker.wipe()
    await worker.start()
    await cluster.send(closing())
    assert await standing() == before
    assert outcomes(await cluster.read("decisions")) == outcomes(tail)
