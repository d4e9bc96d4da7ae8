"""Calls that can be answered without Kafka, and must not hang or leak another library's error."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme

from ayes.client import AyesError, BlockingClient, Client, Connection, GateAsked, InvalidEvent, SetupError
from ayes.client.readings import echo_of
from ayes.client.testing import MemoryClient
from tests.support.broker import free_port
from tests.support.clients import comment, soon
from tests.support.commands import run_ayes, wait_until


@pytest.fixture
def absent():
    return f"127.0.0.1:{free_port()}"


@pytest.mark.parametrize("follow", ["scores", "citations", "gates"])
async def test_following_no_ids_ends_at_once(follow, absent):
    for client in (Client(absent, timeout=1), MemoryClient()):
        async with client:
            assert await soon(anext(getattr(client, follow)([]), "ended")) == "ended"


@pytest.mark.parametrize("call", [lambda c: c.publish(comment("t", 1)), lambda c: c.open_gate("g")])
def test_closing_a_blocking_client_fails_its_waiting_calls_with_its_own_error(call, absent):
    client = BlockingClient(absent, timeout=3600)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(call, client)
        wait_until(lambda: client._running)
        client.close()
    assert isinstance(waiting.exception(), AyesError)
    assert "closed" in str(waiting.exception())


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"tls_ca": "absent"}, r"tls_ca \(.*absent\): No such file"),
        ({"tls_ca": "."}, "tls_ca .*: Is a directory"),
        ({"tls_ca": "junk"}, "tls_ca .*junk.* must be PEM"),
        ({"tls_cert": "absent", "tls_key": "key"}, r"load tls_cert \(.*absent\): No such file"),
        ({"tls_cert": "cert", "tls_key": "absent"}, r"load tls_key \(.*absent\): No such file"),
        ({"tls_cert": "cert", "tls_key": "key"}, "tls_cert .* with tls_key .* its certificate's own"),
    ],
)
def test_a_tls_file_that_cannot_be_loaded_is_named(files, message, tmp_path):
    (tmp_path / "junk").write_text("junk")
    trustme.CA().cert_pem.write_to_path(tmp_path / "cert")
    trustme.CA().private_key_pem.write_to_path(tmp_path / "key")
    with pytest.raises(SetupError, match=message):
        Connection(**{name: tmp_path / file for name, file in files.items()}).client_options()


@pytest.mark.parametrize("command", ["worker", "up", "demo", "repair"])
def test_a_missing_tls_file_ends_a_command_in_one_line(command, absent, tmp_path):
    variables = {"AYES_DATA_DIR": str(tmp_path), "AYES_PORT": str(free_port())}
    result = run_ayes(command, "--broker", absent, "--tls-ca", tmp_path / "absent", **variables)
    [line] = result.stderr.splitlines()
    assert (result.returncode, "cannot load tls_ca" in line) == (2, True)


async def test_serve_backs_off_further_each_round_but_only_when_read_raises():
    async def echo(reading, round=0, **terms):
        async def read(_):
            return dict(reading)

        fields = {
            "id": "",
            "gate_id": "g",
            "thread_id": None,
            "executors": ["a"],
            "keys": ["k"],
            "plan": None,
        }
        request = GateAsked(
            round=round, timeout_seconds=30, disagreeing_keys=[], missing=[], **fields, **terms
        )
        return json.loads((await echo_of(read, request, "a")).value)

    assert [(await echo(None, round))["retry_after_seconds"] for round in range(5)] == [2, 4, 8, 16, 16]
    mistyped = await echo({"k": False}, compare={"k": "text"})
    assert (mistyped["k"], "error" in mistyped, "retry_after_seconds" in mistyped) == (False, True, False)
    assert "error" not in await echo({"k": False}, compare={"k": "json"})


async def test_a_planner_in_memory_compares_as_asked_and_is_told_of_a_way_that_is_none():
    async def read(request):
        return {"k": {"drop": False}}

    async with MemoryClient() as ayes:
        executor = asyncio.create_task(ayes.serve("a", read))
        terms = {"executors": ["a"], "keys": ["k"], "expected": {"k": {"drop": False}}}
        assert (await ayes.open_gate("g", compare={"k": "json"}, **terms)).agreed == terms["expected"]
        with pytest.raises(InvalidEvent, match=r"compare\.k: Input should be .exact"):
            await ayes.open_gate("h", keys=["k"], compare={"k": "fuzzy"})
        executor.cancel()
