import asyncio
import base64
import re
import time
from email.utils import formatdate
from types import SimpleNamespace

import orjson
import pytest
from aiohttp import web
from standardwebhooks import Webhook as Verifier

from ayes.cli import main
from ayes.connectors.notify import webhook
from ayes.connectors.notify.receiver import DeliveryFailed, DeliveryRefused, new_session, retry_after
from ayes.connectors.notify.targets import read_targets
from ayes_schemas import Topic
from tests.support.receivers import SECRET, Hook, serving

OUTLOOK = {"status": "divided", "passing": None}


def changed(thread):
    fields = {"revision": 1, "from": OUTLOOK, "to": OUTLOOK, "title": None, "url": None}
    event = {"type": "thread.changed", "id": f"{thread}/changed/1", "thread_id": thread} | fields
    return SimpleNamespace(offset=0, value=orjson.dumps(event))


@pytest.fixture
async def sender(monkeypatch):
    monkeypatch.setattr(webhook, "REST_AFTER_FAILURE_SECONDS", 0)
    sessions = []

    def make(url, **fields):
        fields = {"url": f"{url}/hunter2", "secret": SECRET} | fields
        [target] = read_targets({f"AYES_NOTIFY__A__{name}": text for name, text in fields.items()}).values()
        sessions.append(new_session(target.timeout_seconds))
        return webhook.Webhook(target, sessions[-1])

    yield make
    for session in sessions:
        await session.close()


async def send(sender, thread="t"):
    await sender.deliver(sender.notification(Topic.DECISIONS, changed(thread)))


async def test_each_secret_signs_and_the_id_is_steady_and_safe(sender):
    other, thread = "whsec_" + base64.b64encode(bytes(range(64))).decode(), "a.b\r\nX: é"
    async with serving(Hook()) as hook:
        for name in (thread, thread, "t"):
            await send(sender(hook.url, secret=f"{other}, {SECRET}"), name)
    first, again, different = (event["webhook-id"] for event in hook.accepted)
    assert first == again != different
    assert re.fullmatch("msg_[0-9a-f]{32}", first)
    _, body, headers = hook.requests[0]
    assert body == changed(thread).value
    assert Verifier(other).verify(body, headers)["thread_id"] == thread


async def test_a_redirect_is_a_failure_and_is_not_followed(sender):
    async with serving(Hook(lambda _: web.Response(status=307, headers={"Location": "/other"}))) as hook:
        with pytest.raises(DeliveryFailed, match="307, and redirects are not followed"):
            await send(sender(hook.url))
    assert [path for path, *_ in hook.requests] == ["/hunter2"]


async def test_gone_ends_the_sending(sender):
    async with serving(Hook(lambda _: web.Response(status=410))) as hook:
        target = sender(hook.url)
        for thread in "ab":
            with pytest.raises(DeliveryRefused, match="410"):
                await send(target, thread)
    assert len(hook.requests) == 1


async def test_retry_after_holds_back_other_threads_too(sender):
    times = []

    def answer(_):
        times.append(time.monotonic())
        return web.Response(status=200 if times[1:] else 429, headers={"Retry-After": "1"})

    async with serving(Hook(answer)) as hook:
        target = sender(hook.url)
        with pytest.raises(DeliveryFailed, match="429"):
            await send(target, "a")
        await send(target, "b")
    assert times[1] - times[0] >= 1


def test_retry_after_may_be_a_date_or_nonsense():
    assert retry_after({"Retry-After": formatdate(time.time() + 9000, usegmt=True)}) > 8000
    assert retry_after({"Retry-After": formatdate(0, usegmt=True)}) == 0
    for text in ("", "-1", "nan", "soon", "²", "Mon, 1 Jan 99999999999 00:00:00 GMT"):
        assert retry_after({"Retry-After": text}) is None


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (b"", "no answer within 0.5 s"),
        (b"hunter2\r\n\r\n", "no answer: ClientResponseError"),
        (b"HTTP/1.1 500 hunter2\r\nContent-Length: 999999999999\r\n\r\nendless", "answered 500"),
    ],
)
async def test_a_broken_receiver_costs_a_bounded_wait_and_shows_no_secret(sender, answer, reason):
    async def handle(reader, writer):
        await reader.readline()
        writer.write(answer)
        await reader.read()
        writer.close()

    async with await asyncio.start_server(handle, "127.0.0.1") as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        with pytest.raises(DeliveryFailed) as failure:
            await send(sender(url, timeout_seconds="30" if answer else "0.5"))
    assert str(failure.value) == reason


@pytest.mark.parametrize("command", ["notify", "up"])
@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"A__URL": "http://localhost/hunter2"}, "A__SECRET: Field required"),
        ({"A__URL": "hunter2", "A__SECRET": SECRET}, "A__URL: Input should be a valid URL"),
        ({"A__URL": "http://localhost", "A__SECRET": "hunter22"}, "A__SECRET: must be whsec_"),
        ({"A__URL": "http://localhost", "A__SECRET": "hunter2é"}, "A__SECRET: must be whsec_"),
        ({"A__URL": "http://localhost", "A__SECRET": SECRET, "A__EVENTS": "x"}, "A__EVENTS: Input should be"),
        ({"A__URL": "http://localhost", "A__SECRET": SECRET, "A__TOKEN": "hunter2"}, "A__TOKEN: unknown key"),
        ({"A__KIND": "github", "A__TOKEN": "hunter2\nx"}, "A__TOKEN: String should match"),
        ({"A__KIND": "github", "A__TOKEN": "hunter2", "A__REPOSITORIES": "acme"}, "A__REPOSITORIES"),
        ({"A__KIND": "hunter2"}, "A__KIND: must be webhook or github"),
        ({"URL": "hunter2"}, "URL: must be named like"),
    ],
)
def test_a_wrong_target_is_one_line_with_no_secret(command, fields, message, monkeypatch, capsys):
    for name, value in fields.items():
        monkeypatch.setenv(f"AYES_NOTIFY__{name}", value)
    with pytest.raises(SystemExit, match="2"):
        main([command])
    [line] = capsys.readouterr().err.splitlines()
    assert f"AYES_NOTIFY__{message}" in line
    assert "hunter2" not in line
