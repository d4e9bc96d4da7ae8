"""A CloudEvent means what its data would, with its type."""

from base64 import b64encode

import orjson
import pytest

from ayes_schemas import BadEvent, decode_event
from ayes_schemas.cloudevents import structured
from ayes_schemas.decoding import decode_comment, decode_echo
from tests.support.threads import comment

CONTEXT = {"specversion": "1.0", "id": "1", "source": "/forum"}


@pytest.mark.parametrize(
    ("decode", "kind", "data"),
    [
        (decode_comment, "comment.posted", comment(1)),
        (decode_comment, "comment.deleted", {"thread_id": "t", "comment_id": "1"}),
        (decode_echo, "gate.cancelled", {"gate_id": "g"}),
        (decode_echo, "executor.echoed", {"gate_id": "g", "executor_id": "e", "source": "its own"}),
    ],
)
def test_each_form_is_the_plain_event(decode, kind, data):
    plain, raw = decode(orjson.dumps(data | {"type": kind})), orjson.dumps(data)
    context = CONTEXT | {"type": kind}
    for form in (
        orjson.dumps(context | {"data": data}),
        orjson.dumps(context | {"type": f"com.example.{kind}", "data_base64": b64encode(raw).decode()}),
        orjson.dumps(context | {"type": "other", "data": data | {"type": kind}}),
        structured([(f"CE-{name}", text) for name, text in context.items()], "ce-", raw),
    ):
        assert decode(form) == decode_event(form) == plain


def test_an_event_with_its_own_id_is_no_envelope():
    extra = CONTEXT | {"data": comment(2)}
    assert decode_event(orjson.dumps(comment(1) | extra)).comment_id == "1"
    assert decode_echo(orjson.dumps({"plan_id": "g", "executor_id": "e"} | extra)).gate_id == "g"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"specversion": "0.3"}, "specversion"),
        ({"source": None}, "source"),
        ({"type": "order.placed"}, "type: must be one of"),
        ({"type": "thread.refresh"}, "internal"),
        ({"data": []}, "data: must be a JSON object"),
        ({"data": None, "data_base64": "é"}, "data_base64"),
    ],
)
def test_a_bad_envelope_names_its_fault(changes, message):
    with pytest.raises(BadEvent, match=message):
        decode_event(orjson.dumps(CONTEXT | {"type": "comment.posted", "data": comment(1)} | changes))


def test_binary_data_that_is_not_json_is_kept():
    assert orjson.loads(structured([("ce_specversion", "1.0")], "ce_", b"\xff"))["data_base64"] == "/w=="
    assert structured([("traceparent", "00")], "ce_", b"{}") is None
