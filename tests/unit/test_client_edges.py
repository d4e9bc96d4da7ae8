"""Calls that can be answered without Kafka, and must not hang or leak another library's error."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme

from ayes.client import AyesError, BlockingClient, Client, Connection, SetupError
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


@pytest.mark.parametrize("command", ["worker", "up", "demo"])
def test_a_missing_tls_file_ends_a_command_in_one_line(command, absent, tmp_path):
    variables = {"AYES_DATA_DIR": str(tmp_path), "AYES_PORT": str(free_port())}
    result = run_ayes(command, "--broker", absent, "--tls-ca", tmp_path / "absent", **variables)
    [line] = result.stderr.splitlines()
    assert (result.returncode, "cannot load tls_ca" in line) == (2, True)
