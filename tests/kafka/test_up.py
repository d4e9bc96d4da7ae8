import json
import signal
import socket
import subprocess
from contextlib import contextmanager

import psutil
import pytest
from confluent_kafka import Consumer, Producer

from ayes.local.supervisor import worker_environment
from ayes.settings import Settings
from tests.support.broker import free_port
from tests.support.commands import AYES, alive, environment, run_ayes, wait_until


@contextmanager
def ayes_up(output, *arguments, **variables):
    """The command's process, once it has said that Ayes is up."""
    command = [*AYES, "up", "--port", str(free_port()), "--partitions", "1", *map(str, arguments)]
    with (
        output.open("w") as file,
        psutil.Popen(command, env=environment(**variables), stdout=file, stderr=subprocess.STDOUT) as up,
    ):
        try:
            wait_until(lambda: "Ayes is up" in output.read_text() or up.poll() is not None)
            assert up.poll() is None, output.read_text()
            yield up
        finally:
            if up.poll() is None:
                up.kill()


def child(up, argument):
    return next(process for process in alive(up.children()) if argument in process.cmdline())


def supporters_after_vote(address, author):
    """Supports a thread, and waits for the score that counts it."""
    comment = {"thread_id": "t", "comment_id": author, "author_id": author, "created_at": 1, "stance": "+1"}
    producer = Producer({"bootstrap.servers": address})
    offsets = []
    producer.produce(
        "ayes.comments", json.dumps(comment), "t", on_delivery=lambda _, sent: offsets.append(sent.offset())
    )
    assert producer.flush(60) == 0
    consumer = Consumer({"bootstrap.servers": address, "group.id": author, "auto.offset.reset": "earliest"})
    consumer.subscribe(["ayes.scores"])

    def its_score():
        record = consumer.poll(0.1)
        score = record is not None and not record.error() and json.loads(record.value())
        return score and score["revision"] >= offsets[0] and score

    try:
        return wait_until(its_score)["voices"]["support"]
    finally:
        consumer.close()


@pytest.mark.long
def test_up_restarts_what_is_killed_keeps_its_data_and_leaves_nothing(tmp_path):
    output, port = tmp_path / "output", free_port()
    address = f"127.0.0.1:{port}"
    flags = "--data-dir", tmp_path / "data", "--kafka-port", port, "--session-timeout-seconds", 3

    with ayes_up(output, *flags) as up:
        assert address in output.read_text()
        assert supporters_after_vote(address, "ann") == 1

        second = run_ayes(
            "up", "--data-dir", tmp_path / "data", "--port", free_port(), "--kafka-port", free_port()
        )
        assert (second.returncode, len(second.stderr.splitlines())) == (2, 1)
        assert "is in use by another Ayes" in second.stderr

        child(up, "worker").kill()
        assert supporters_after_vote(address, "bob") == 2
        assert "The worker stopped with signal 9" in output.read_text()

        family = up.children(recursive=True)
        up.terminate()
        assert up.wait(60) == 0
        assert not alive(family)

    with ayes_up(output, *flags) as up:
        assert supporters_after_vote(address, "cy") == 3

        child(up, "kafka.Kafka").kill()
        assert supporters_after_vote(address, "dee") == 4

        family = up.children(recursive=True)
        up.kill()
        wait_until(lambda: not alive(family))


def test_up_uses_a_given_broker_and_keeps_secrets_off_the_command_line(tmp_path, broker, prefix):
    flags = "--data-dir", tmp_path, "--prefix", prefix, "--publish-token", "a-long-enough-secret-token"
    with ayes_up(tmp_path / "output", *flags, AYES_BROKER=broker.address) as up:
        family = up.children(recursive=True)
        words = [word for process in family for word in process.cmdline()]
        assert "kafka.Kafka" not in words
        assert not any("secret-token" in word for word in words)
        assert child(up, "worker").environ()["AYES_PUBLISH_TOKEN"] == "a-long-enough-secret-token"

        refused = run_ayes("up", "--broker", broker.address, "--port", free_port(), *flags)
        assert refused.returncode == 2
        assert "Restarting" not in refused.stderr
        assert "Traceback" not in refused.stderr

        up.send_signal(signal.SIGINT)
        assert up.wait(60) == 0
        assert not alive(family)


def test_the_worker_gets_exactly_the_settings_of_up(monkeypatch):
    monkeypatch.setenv("AYES_REPLICATION", "2")
    settings = Settings(replication=None, gate_executors="a, b", stance_from_text=False, read_token="é $x")
    monkeypatch.setattr("os.environ", worker_environment(settings))
    assert Settings() == settings


@pytest.mark.parametrize("flag", ["--port", "--kafka-port"])
def test_a_busy_port_is_one_line(tmp_path, flag):
    ports = {"--port": free_port(), "--kafka-port": free_port()}
    with socket.create_server(("127.0.0.1", ports[flag])):
        result = run_ayes("up", "--data-dir", tmp_path, *(word for pair in ports.items() for word in pair))
    assert result.returncode == 2
    assert (
        result.stderr == f"ayes: Port {ports[flag]} is in use or not allowed. Choose another with {flag}.\n"
    )
