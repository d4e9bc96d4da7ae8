"""The runtime's guards against the defaults of Faust and Kafka, on a real broker."""

import asyncio

import psutil
import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from ayes.core.state.encoding import UNFOLDED
from ayes.errors import SetupError
from ayes.kafka.partitioning import partition_of
from ayes.kafka.retry import retrying
from ayes.kafka.topics import ensure_topics
from ayes.settings import Settings
from tests.support.cluster import until
from tests.support.gates import echoes, opening, story
from tests.support.threads import comment


@pytest.fixture
def cluster(cluster):
    cluster.settings["partitions"] = 1
    return cluster


async def committed(cluster):
    admin = await cluster.admin()
    offsets = await admin.list_consumer_group_offsets(
        cluster.prefix + "workers", partitions=cluster.partitions("comments")
    )
    return max(0, *(position.offset for position in offsets.values()))


async def comments_counted(cluster):
    await cluster.caught_up()
    return (await cluster.read("scores")).events[-1]["comments"]


async def facts(cluster):
    records = (await cluster.read("threads-changelog")).records
    return [record for record in records if not record.key.startswith(UNFOLDED)]


async def limit_size(cluster, topic, size):
    """Returns once the broker has taken the new limit in."""
    admin, name = await cluster.admin(), cluster.prefix + topic
    configs = {"max.message.bytes": str(size), "cleanup.policy": "compact"}
    await admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, name, configs)])

    async def is_in_force():
        asked = ConfigResource(ConfigResourceType.TOPIC, name, {"max.message.bytes": None})
        return (await admin.describe_configs([asked]))[0].resources[0][4][0][1] == str(size)

    await until(is_in_force)


@pytest.mark.parametrize("topic", ["scores", "threads-changelog"])
async def test_a_send_that_fails_stops_the_worker_before_any_later_step(cluster, topic):
    worker = await cluster.start_worker()
    await cluster.send()  # connects while the topics still pass the check
    await limit_size(cluster, topic, 70)
    await cluster.send(comment(1))

    assert await worker.exited() == 1
    assert "MessageSizeTooLargeError" in worker.log
    await limit_size(cluster, topic, 2**22)
    assert (await committed(cluster), await facts(cluster)) == (0, [])

    await worker.start()
    assert await comments_counted(cluster) == 1
    assert len(await facts(cluster)) == 1


async def test_an_error_in_an_agent_stops_the_worker_without_a_commit(cluster):
    await cluster.send(b"\x7fa later format", topic="threads-changelog", key=b"\0\1t!")
    await cluster.send(comment(1))
    worker = cluster.worker().spawn()

    assert await worker.exited() == 1
    assert "upgrade Ayes" in worker.log
    assert await committed(cluster) == 0


async def test_rows_of_another_writer_are_recovered_and_the_outputs_said_again(cluster):
    worker = await cluster.start_worker()
    await cluster.send(comment(1))
    await cluster.caught_up()
    fact = (await facts(cluster))[0]
    await cluster.send(fact.value, topic="threads-changelog", key=fact.key.replace(b"c\0\x011", b"c\0\x012"))
    await cluster.send(comment(3, cites=["rfc:1"]))

    scores = await cluster.tail("scores")
    await scores.until(lambda tail: tail.events and tail.events[-1]["comments"] == 3)
    await cluster.caught_up()
    assert [row["source"] for row in (await cluster.read("citations")).events] == ["rfc:1", "rfc:1"]
    assert worker.log.count("another worker has written") == 1


async def test_a_gate_is_decided_while_a_slice_of_comments_is_unfinished(cluster, tmp_path):
    await cluster.start_worker("--hold-comments-until", tmp_path / "go")
    await cluster.send(comment(1))
    await (await cluster.tail("scores")).until(lambda tail: tail.events)
    await cluster.send(comment(2), opening(timeout_seconds=600), *echoes())

    await (await cluster.tail("gates")).until(lambda tail: story(tail.events) == [0, "pass"])
    assert (await committed(cluster), await facts(cluster)) == (0, [])
    (tmp_path / "go").touch()
    assert await comments_counted(cluster) == 2


async def test_a_worker_does_not_read_back_its_own_changelog(cluster):
    worker = await cluster.start_worker()
    for number in range(30):
        await cluster.send(comment(number))

    assert await comments_counted(cluster) == 30
    assert "Rejoining" not in worker.log
    assert worker.running


async def test_the_worker_writes_idempotently_listens_on_loopback_and_hides_fausts_pages(
    cluster, monkeypatch
):
    others = {
        "APP_VERSION": "1.4.2",
        "BROKER_URL": "redis://127.0.0.1",
        "WEB_BIND": "127.0.0.2",
        "WEB_PORT": "1",
    }
    fausts = {
        "F_WEB_PORT": "x",
        "FAUST_LOOP": "gevent",
        "FAUST_STRICT": "1",
        "DJANGO_SETTINGS_MODULE": "site",
    }
    for name, value in (others | fausts).items():  # none of which is ours to obey
        monkeypatch.setenv(name, value)
    cluster.forked = False  # Faust reads them as it is imported.
    worker = await cluster.start_worker()
    await cluster.send(comment(1))
    await cluster.caught_up()

    async with AIOKafkaConsumer(bootstrap_servers=cluster.address, auto_offset_reset="earliest") as consumer:
        consumer.assign([partition := cluster.partitions("scores")[0]])
        fetched = await until(lambda: consumer._fetcher._records.get(partition))
        assert fetched._partition_records._records.next_batch().producer_id >= 0
    sockets = psutil.Process(worker.process.pid).net_connections()
    assert [tuple(s.laddr) for s in sockets if s.status == "LISTEN"] == [("127.0.0.1", worker.port)]
    assert {(await worker.get(path))[0] for path in ("/table", "/table/", "/router/", "/graph/")} == {404}


async def test_a_second_worker_on_one_folder_is_refused_in_one_line(cluster):
    first, second = await cluster.start_worker(), cluster.worker()
    second.settings["data_dir"] = first.data_dir

    assert await second.spawn().exited() == 2
    assert "in use" in second.log and second.log.count("\n") == 1


@pytest.mark.parametrize(
    ("topic", "partitions", "config", "fix"),
    [
        ("comments", 3, {}, "--partitions 3"),
        ("comments", 1, {"cleanup.policy": "compact"}, "cleanup.policy=delete"),
        ("echoes", 1, {}, "message.timestamp.type=LogAppendTime"),
        ("scores", 1, {}, "cleanup.policy=compact"),
        ("gates-changelog", 1, {"cleanup.policy": "compact,delete"}, "cleanup.policy=compact"),
        ("dead-letters", 1, {}, "max.message.bytes=4194304"),
    ],
)
async def test_a_wrong_topic_is_refused_with_its_fix(cluster, topic, partitions, config, fix):
    admin = await cluster.admin()
    await admin.create_topics([NewTopic(cluster.prefix + topic, partitions, 1, topic_configs=config)])

    with pytest.raises(SetupError, match=f"{cluster.prefix}{topic} .*{fix}"):
        await cluster.create_topics()


async def test_workers_that_start_together_agree_on_the_topics(cluster):
    settings = Settings(**cluster.settings)
    first, second = await asyncio.gather(*(retrying(lambda: ensure_topics(settings)) for _ in range(2)))
    assert first == second and len(first.max_message_bytes) == 9


async def test_an_event_too_large_to_forward_on_a_platforms_own_topic_is_a_dead_letter(cluster):
    cluster.settings["partitions"] = 2
    await (await cluster.admin()).create_topics(
        [NewTopic(cluster.prefix + "comments", 2, 1, None, {"message.timestamp.type": "LogAppendTime"})]
    )
    await cluster.start_worker()
    value = b'{"thread_id":"t","comment_id":1,"author_id":1,"created_at":1}'.ljust(2**20)
    async with AIOKafkaProducer(
        bootstrap_servers=cluster.address, compression_type="gzip", max_request_size=2**22
    ) as producer:
        await producer.send_and_wait(cluster.prefix + "comments", value, partition=1 - partition_of("t", 2))

    await cluster.caught_up()
    [letter] = (await cluster.read("dead-letters")).records
    assert letter.value == value and b"max.message.bytes" in dict(letter.headers)["reason"]
