"""Every way in refuses what a worker refuses, in the same words."""

import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from ayes.admin.dead_letters import Letter
from ayes.cli.app import main
from ayes.client import InvalidEvent
from ayes.client.encoding import encode_all
from ayes.core.rules import Rules
from ayes.core.simulation import Simulation
from ayes.settings import Settings
from ayes.web.access import Access
from ayes.web.publishing import Publishing
from ayes.web.replies import Refused
from ayes_schemas import BadEvent, CommentPosted, ThreadClosed, ThreadUpdated, decode_event
from ayes_schemas.decoding import decode_comment, decode_echo
from tests.support.broker import free_port

COMMENT = {"thread_id": "t", "comment_id": "c", "author_id": "a", "created_at": 1}
UPDATE = {"type": "thread.updated", "thread_id": "t", "version": 1}
# Each with the ways in that cannot know, since few know the workers' settings.
BAD = {
    "cites.0": (COMMENT | {"cites": ["no source"]}, set()),
    "weight": (COMMENT | {"weight": -1}, set()),
    "an event may be": (COMMENT | {"own": "x" * 2**20}, set()),
    "rule.qourum": (UPDATE | {"rule": {"qourum": 2}}, set()),
    "url": (UPDATE | {"url": "javascript:alert(1)"}, set()),
    "cancelled": ({"type": "thread.closed", "thread_id": "t", "cancelled": "no"}, set()),
    "executor_id": ({"gate_id": "g"}, set()),
    "expected": (
        {"type": "gate.opened", "gate_id": "g", "expected": {"k": "v"}},
        {"client", "publish", "resend"},
    ),
}


def refusal(call, *arguments):
    try:
        call(*arguments)
    except (BadEvent, InvalidEvent) as fault:
        return str(fault)


async def http_refusal(text):
    settings = Settings(broker=f"127.0.0.1:{free_port()}")

    async def publish(request):
        with pytest.raises(Refused) as refused:
            await Publishing(settings, Access(settings)).publish(request)
        return web.Response(text=str(refused.value).removeprefix("No event was sent. Line 1: "))

    app = web.Application()
    app.router.add_post("/", publish)
    async with TestClient(TestServer(app)) as client:
        return await (await client.post("/", data=text.encode())).text()


@pytest.mark.filterwarnings("ignore:Sending a large body")
@pytest.mark.parametrize("field", BAD)
async def test_all_the_ways_in_agree(tmp_path, capsys, field):
    event, unaware = BAD[field]
    text = json.dumps(event, separators=(",", ":"))
    (file := tmp_path / "a.json").write_text(text)
    topic, decode = ("echoes", decode_echo) if "gate_id" in event else ("comments", decode_comment)
    letter = Letter(id=f"ayes.{topic}:0:0", time=0, cause=None, reason=None, value=text)

    def command(*arguments):
        with pytest.raises(SystemExit):
            main([*arguments, str(file)])
        return capsys.readouterr().err.splitlines()[0].removeprefix(f"{file}: line 1: ")

    ways = {
        "client": lambda: refusal(encode_all, event),
        "resend": lambda: refusal(letter.outgoing),
        "replay": lambda: command("replay"),
        "publish": lambda: command("publish", "--broker", f"127.0.0.1:{free_port()}", "--timeout", "0.5"),
    }
    reason = refusal(lambda: Simulation(Rules()).feed(decode(text.encode())))
    assert reason.startswith(field)
    assert await http_refusal(text) == reason
    assert {name: way() for name, way in ways.items() if name not in unaware} == dict.fromkeys(
        ways.keys() - unaware, reason
    )


def test_the_client_checks_a_models_cites_too():
    assert refusal(encode_all, CommentPosted(**COMMENT, cites=["no source"])).startswith("cites.0")


def test_the_client_sends_terms_as_they_were_given():
    terms = {"rule": {"preset": "lazy", "share": "2/3"}, "voters": [], "closes_at": "2026-03-04T10:00:00Z"}
    events = [ThreadUpdated(**UPDATE, **terms), ThreadClosed(thread_id="t", cancelled=True)]
    assert [decode_event(record.value) for record in encode_all(events)] == events
