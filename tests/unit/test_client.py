"""The parts of the client that need no broker."""

import asyncio
import hashlib
import json
import re
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from pydantic import BaseModel

from ayes.client import Client, GateAsked, InvalidEvent, criteria_hash
from ayes.client.encoding import encode_all
from ayes.client.kafka import executor as kafka_executor
from ayes.client.readings import echo_of
from ayes.client.testing import MemoryClient, Rules
from ayes_schemas import CommentPosted, Topic, decode_event
from tests.support.clients import comment

MANUAL = (Path(__file__).parents[2] / "docs" / "client.md").read_text(encoding="utf-8")
REQUEST = GateAsked(
    id="1",
    gate_id="g",
    thread_id=None,
    round=1,
    executors=["e"],
    keys=["k"],
    timeout_seconds=1,
    plan=None,
    disagreeing_keys=[],
    missing=[],
)


def test_the_manual_s_vectors_hold():
    vectors = re.findall(
        r"^\| `(\[.*\])` \| (?:`(.*)`|nothing) \| `([0-9a-f]{64})` \|$", MANUAL, re.MULTILINE
    )
    assert len(vectors) >= 6
    for criteria, encoded, digest in vectors:
        assert criteria_hash(json.loads(criteria)) == hashlib.sha256(encoded.encode()).hexdigest() == digest


def test_the_hash_is_blind_to_order_form_and_surrounding_space_only():
    assert criteria_hash(["\u3000e\u0301 \n", "b", "b", " "]) == criteria_hash(["b", "\xe9"])
    assert criteria_hash("ab") == criteria_hash(["ab"])
    unlike = [["ab"], ["a", "b"], ["a,1:b"], ["a b"], ["a  b"], ["AB"], ["x2"], ["x\xb2"], ["\x1fab"], []]
    assert len({criteria_hash(criteria) for criteria in unlike}) == len(unlike)


def test_the_client_imports_no_faust():
    code = "import sys, ayes.client, ayes.client.testing; sys.exit('faust' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_an_event_survives_encoding():
    fields = comment(7, 1, created_at=datetime(2026, 3, 1, tzinfo=UTC), weight=0, cites=("rfc:1",))
    for record in encode_all([fields, CommentPosted(**fields)]):
        assert (record.topic, record.key) == (Topic.COMMENTS, "7")
        assert decode_event(record.value) == CommentPosted(**fields)


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        ('{"thread_id": "t"}', "a model or a dict"),
        (None, "a model or a dict"),
        ([None], "must be a JSON object"),
        (comment("t", 1, body=object()), "not JSON"),
        (comment("t", 1, body="\ud800"), "not JSON"),
        (CommentPosted(**comment("t", 1, body="\0" * 200_000)), "at most 1,048,576 bytes"),
        ({"type": "clock.ticked", "gate_id": "g"}, "internal"),
    ],
)
def test_what_is_no_event_is_refused_by_name(event, reason):
    with pytest.raises(InvalidEvent, match=reason):
        encode_all(event)


async def test_bad_arguments_are_refused_at_once():
    client = MemoryClient()
    with pytest.raises(TypeError, match="timeout"):
        await client.open_gate("g", timeout=5)
    with pytest.raises(InvalidEvent, match="executors"):
        await client.open_gate("g", executors="one")
    with pytest.raises(ValueError, match="executor_id"):
        await client.serve("", print)
    with pytest.raises(ValueError, match="concurrency"):
        await client.serve("e", print, concurrency=0)
    with pytest.raises(ValueError, match="start"):
        client.scores(start="latest")
    with pytest.raises(ValueError, match="timeout"):
        Client(timeout=0)


class Structured(BaseModel):
    k: set[str]


async def echo_for(outcome):
    async def read(_):
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    echo = decode_event((await echo_of(read, REQUEST, "e")).value)
    assert (echo.gate_id, echo.executor_id, echo.round) == ("g", "e", 1)
    return echo


@pytest.mark.parametrize(
    "reading",
    [{"k": ("a",)}, Structured(k={"a"}), {"k": ["a"], "gate_id": "x", "round": 9, "type": "gate.cancelled"}],
)
async def test_a_reading_gets_the_request_s_envelope(reading):
    echo = await echo_for(reading)
    assert (echo.reading(), echo.error) == ({"k": ["a"]}, None)


@pytest.mark.parametrize(
    ("outcome", "error"),
    [
        (None, "not NoneType"),
        ({"k": "x" * 70_000}, "at most 65,536 bytes"),
        ({"k": ["x"] * 1001}, "at most 1,000 items"),
        ({"k": object()}, "not JSON"),
        ({"k": {"n": 1}}, "k must be a string, a number, a boolean or a list of them"),
        ({"error": "no idea"}, "no idea"),
        (ValueError("\ud800" + "x" * 100_000), "ValueError: ?xxx"),
        (TimeoutError(), "TimeoutError"),
        (asyncio.CancelledError(), "CancelledError"),
    ],
)
async def test_whatever_goes_wrong_becomes_an_error(outcome, error, caplog):
    caplog.set_level("CRITICAL", "ayes.client")  # xdist cannot send a report with a lone surrogate in its log
    echo = await echo_for(outcome)
    assert error in echo.error
    assert echo.reading() == {}


async def test_time_in_memory_stands_still_and_stops_at_each_deadline():
    async def read(_):
        return {"k": "a"}

    async with MemoryClient(Rules(gate_executors="awake,asleep", gate_keys="k")) as client:
        serving = asyncio.create_task(client.serve("awake", read))
        call = asyncio.create_task(client.open_gate("g"))
        await client.advance(89.9)
        assert not call.done()
        await client.advance(0.1)
        assert (call.result().route, call.result().missing) == ("replan", ["asleep"])
        await client.advance(8 * 24 * 3600)
        assert await client.open_gate("g") == call.result()
        serving.cancel()


async def test_the_manual_s_test_passes():
    (code,) = re.findall(r"```python\n(import asyncio\n\nfrom ayes.client.testing .*?)```", MANUAL, re.DOTALL)
    exec(code, names := {})
    await names["test_a_silent_executor_forces_a_replan"]()


def test_a_round_whose_end_never_comes_stops_holding_the_group_back():
    def record(offset, timestamp):
        fields = {"offset": offset, "timestamp": timestamp, "value": REQUEST.model_dump_json().encode()}
        return type("Record", (), fields)

    ended = []
    open_rounds = kafka_executor.PendingRounds("e", ended.append)
    open_rounds.note(0, record(5, 0))
    assert (open_rounds.resume_at(0, record(9, kafka_executor.FORGET_AFTER_MS)), ended) == (5, [])
    assert (open_rounds.resume_at(0, record(10, kafka_executor.FORGET_AFTER_MS + 1)), len(ended)) == (11, 1)
