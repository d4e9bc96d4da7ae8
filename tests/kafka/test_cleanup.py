"""A deleted thread's sources, and a purged gate's plan, go from everywhere although nothing else happens."""

import asyncio

import pytest
from aiokafka.admin import NewTopic

from ayes.kafka.consumer import scan
from ayes.kafka.partitioning import partition_of
from ayes.settings import Settings
from ayes_schemas import limits
from tests.support.cluster import until
from tests.support.gates import cancel, opening
from tests.support.http import items, post, read, share_partitions
from tests.support.threads import comment, deletion
from tests.support.votes import closing, terms

SECRET = b"q7Xv0ZpLw9"  # which compression cannot hide
COMPACTED = ("scores", "citations", "threads-changelog", "gates-changelog")
QUICK_COMPACTION = {
    "cleanup.policy": "compact",
    "max.message.bytes": str(limits.RECORD_BYTES),
    "max.compaction.lag.ms": "100",
    "delete.retention.ms": "100",
}


def files_with_the_secret(folder):
    def has_it(path):
        try:
            return SECRET in path.read_bytes()
        except OSError:  # a folder, or a file that has just gone
            return False

    return [path for path in folder.rglob("*") if has_it(path)]


async def topics_with_the_secret(cluster):
    connection = Settings(**cluster.settings)
    return {
        topic
        for topic in COMPACTED
        async for records in scan(connection, cluster.prefix + topic, 0, 1)
        if any(SECRET in record.key + (record.value or b"") for record in records)
    }


@pytest.mark.long
async def test_what_was_deleted_leaves_the_topics_and_every_folder(cluster):
    admin = await cluster.admin()
    await admin.create_topics(
        [NewTopic(cluster.prefix + name, 2, 1, None, QUICK_COMPACTION) for name in COMPACTED]
    )
    threads = {partition_of(f"t{n}", 2): f"t{n}" for n in range(9)}.values()
    link = f"https://example.org/{SECRET.decode()}"
    cluster.settings |= {"cleanup_interval_seconds": 1, "gate_retention_seconds": 0.1}
    first = await cluster.start_worker()
    for name in threads:
        await cluster.send(*(comment(n, thread_id=name, cites=[f"{link}/{n}"]) for n in (1, 2)))
        await cluster.send(
            deletion(1, name), terms(1, name, title=SECRET.decode())
        )  # One row is zero already.
    await cluster.send(comment(1, thread_id="kept", cites=["rfc:1"]), opening(plan=SECRET.decode()))
    await cluster.caught_up()
    await until(lambda: len({path.parent for path in files_with_the_secret(first.data_dir)}) == 3)
    assert await topics_with_the_secret(cluster) == set(COMPACTED)

    second = await cluster.start_worker()
    await share_partitions(first, second)
    await cluster.send(*({"type": "thread.deleted", "thread_id": name} for name in threads), cancel())

    async def is_gone():
        return not await topics_with_the_secret(cluster)

    await until(is_gone)
    await until(lambda: not files_with_the_secret(first.data_dir) + files_with_the_secret(second.data_dir))
    assert [row["source"] for row in (await cluster.read("citations")).events] == ["rfc:1"]
    assert "Rejoining" not in first.log + second.log


@pytest.mark.long
async def test_an_erased_author_leaves_every_thread_changelog_and_folder_through_a_wipe(cluster):
    admin = await cluster.admin()
    await admin.create_topics([NewTopic(cluster.prefix + "threads-changelog", 2, 1, None, QUICK_COMPACTION)])
    author, threads = SECRET.decode(), [f"t{n}" for n in range(6)]
    cluster.settings |= {"cleanup_interval_seconds": 1}
    first = await cluster.start_worker()
    for name in threads:
        await cluster.send(
            comment(1, author, "block", name, cites=["rfc:1"]), comment(2, "bo", thread_id=name)
        )
    await cluster.send(terms(1, "t0", rule="lazy"), closing("t0"))
    await cluster.caught_up()
    await until(lambda: len({path.parent for path in files_with_the_secret(first.data_dir)}) == 2)

    second = await cluster.start_worker()
    await share_partitions(first, second)
    await post(first, {"type": "author.deleted", "author_id": author})
    await read(first, "/v1/threads", when=lambda page: page["totals"]["insufficient"] == len(threads))
    await until(lambda: not files_with_the_secret(first.data_dir) + files_with_the_secret(second.data_dir))

    await asyncio.gather(first.stop(), second.stop())
    fresh = await cluster.start_worker()
    await cluster.send(*(comment(3, author, thread_id=name) for name in threads))
    await cluster.caught_up()
    assert [score["participants"] for score in await items(fresh, "/v1/threads")] == [1] * len(threads)
    assert await items(fresh, "/v1/citations", source="rfc:1") == []
    vote = await read(fresh, "/v1/threads/{id}/vote", "t0")
    assert ([voice["author_id"] for voice in vote["voices"]], vote["vote"]["binding"]["block"]) == (["bo"], 1)

    async def is_gone():
        return "threads-changelog" not in await topics_with_the_secret(cluster)

    await until(is_gone)


async def test_tombstones_follow_the_rows_of_zeros_at_once(cluster):
    await cluster.start_worker()
    await cluster.send(comment(1, cites=["rfc:1"]), {"type": "thread.deleted", "thread_id": "t"})
    await (await cluster.tail("citations")).until(lambda tail: tail.records and not tail.records[-1].value)

    tail = await cluster.read("citations")
    assert (tail.events[-1]["comments"], len(tail.records) - len(tail.events)) == (0, 1)
