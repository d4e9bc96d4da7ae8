import asyncio
import hashlib
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from ayes.errors import AyesError, SetupError
from ayes.local.broker import LocalBroker, jars, server
from ayes.local.ports import is_free
from tests.support.broker import free_port
from tests.support.commands import alive, wait_until

CONTENT = b"the bytes of a jar"
JAR = jars.Jar(hashlib.sha256(CONTENT).hexdigest(), len(CONTENT), "org/example/a/1/a-1.jar")


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A repository that holds the only pinned jar, and an empty cache."""
    monkeypatch.setattr(jars, "pinned_jars", lambda: [JAR])
    monkeypatch.setattr(jars, "user_cache_path", lambda name: tmp_path / "cache")
    folder = tmp_path / "mirror"
    (folder / JAR.path).parent.mkdir(parents=True)
    (folder / JAR.path).write_bytes(CONTENT)
    return folder


def test_a_jar_is_downloaded_once_however_many_ask(mirror, capsys):
    with ThreadPoolExecutor() as pool:
        class_paths = list(pool.map(jars.fetch_jars, [mirror.as_uri()] * 4))
    assert [file.read_bytes() for [file] in class_paths] == [CONTENT] * 4
    assert capsys.readouterr().err.count("Downloading") == 1


def test_a_damaged_jar_is_downloaded_again(mirror, monkeypatch):
    monkeypatch.setenv("AYES_MAVEN_MIRROR", mirror.as_uri() + "/")
    [file] = jars.fetch_jars()
    file.write_bytes(CONTENT[:5])
    assert jars.fetch_jars() == [file]
    assert file.read_bytes() == CONTENT


def test_a_jar_with_the_wrong_sum_is_refused(mirror, tmp_path):
    (mirror / JAR.path).write_bytes(CONTENT.upper())
    with pytest.raises(AyesError, match=r"a-1\.jar does not have its pinned SHA-256"):
        jars.fetch_jars(mirror.as_uri())
    assert not list((tmp_path / "cache").rglob("*.jar"))


@pytest.mark.usefixtures("mirror")
@pytest.mark.parametrize("address", ["http://127.0.0.1:{port}", "not a URL"])
def test_a_failed_download_names_both_ways_out(address):
    with pytest.raises(AyesError, match=r"Cannot get Kafka's jars.*--broker.*AYES_MAVEN_MIRROR"):
        jars.fetch_jars(address.format(port=free_port()))


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(server, "find_spec", lambda name: None)
    with pytest.raises(SetupError, match=r"`local` extra.*--broker"):
        LocalBroker(tmp_path, free_port()).start()


def test_a_busy_port_is_named(tmp_path):
    port = free_port()
    with socket.create_server(("127.0.0.1", port)), pytest.raises(SetupError, match=f"{port}.*--kafka-port"):
        LocalBroker(tmp_path, port).start()


def test_a_file_is_no_data_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SetupError, match=r"Cannot write to .*--data-dir"):
        LocalBroker(tmp_path / "file", free_port()).start()


def test_a_broker_that_cannot_start_points_to_its_log(tmp_path):
    broker = LocalBroker(tmp_path, free_port(), {"num.io.threads": "many"})
    with pytest.raises(AyesError, match=r"kafka\.log"):
        broker.start()
    assert "num.io.threads" in broker.log_file.read_text()
    assert not broker.running


async def first_committed_value(address):
    async with AIOKafkaConsumer(
        bootstrap_servers=address, auto_offset_reset="earliest", isolation_level="read_committed"
    ) as consumer:
        consumer.assign([TopicPartition("kept", 0)])
        return (await asyncio.wait_for(consumer.getone(), 60)).value


@pytest.mark.long
async def test_a_transaction_survives_a_crash_and_a_stop_leaves_nothing(tmp_path):
    second_listener = f"127.0.0.1:{free_port()}"
    properties = {
        "listeners": f"SECOND://{second_listener}",
        "listener.security.protocol.map": "SECOND:PLAINTEXT,PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
    }
    broker = LocalBroker(tmp_path / "données, 2", free_port(), properties)
    before = set(psutil.Process().children(recursive=True))
    try:
        await asyncio.to_thread(broker.start)
        with pytest.raises(SetupError, match="is in use by another Ayes"):
            LocalBroker(broker.data_dir, free_port()).start()
        assert not server.is_ready(broker.port, "another-cluster")

        admin = AIOKafkaAdminClient(bootstrap_servers=broker.address)
        await admin.start()
        await admin.create_topics([NewTopic("kept", 1, 1)])
        await admin.close()
        producer = AIOKafkaProducer(bootstrap_servers=broker.address, transactional_id="writer")
        async with producer, producer.transaction():
            await producer.send("kept", b"value")

        # Kafka answers a commit before it writes the marker, so the crash waits until that is in the log.
        assert await first_committed_value(broker.address) == b"value"
        broker.kill()
        await asyncio.to_thread(broker.start)
        assert await first_committed_value(second_listener) == b"value"
    finally:
        broker.stop()
    assert set(psutil.Process().children(recursive=True)) <= before
    assert is_free(broker.port)


def test_a_child_dies_with_a_parent_that_is_killed():
    script = (
        "from ayes.local.child import Child; child = Child(['sleep', '600']); print(flush=True); child.wait()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        family = psutil.Process(parent.pid).children(recursive=True)
        assert "sleep" in [process.name() for process in alive(family)]
        parent.kill()
    wait_until(lambda: not alive(family))
