"""Openings that are refused, or carry a trace."""

import json

import pytest

from ayes.core.gate import openings
from ayes_schemas import BadEvent, GateRefused, terms_hash, tracing
from tests.support.gate_driver import Driver
from tests.support.gates import NEGATIVE, ROSTER, TRACEPARENT, decoded, echoes, opening, story


def refusal_of(gate, event):
    with pytest.raises(BadEvent) as raised:
        gate.simulation.feed(openings.decode(json.dumps(event).encode()))
    [(_, message)] = gate.simulation.flush()
    refusal = GateRefused.model_validate_json(message)
    assert (refusal.cause, refusal.reason) == (raised.value.cause, str(raised.value))
    return refusal


def test_other_terms_are_refused_to_their_own_planner_and_the_gate_goes_on():
    gate, first, second = Driver(), opening(plan="one"), opening(plan="two")
    gate.send(first)
    refusal = refusal_of(gate, second)
    assert refusal.cause == "conflict"
    assert (refusal.answers(decoded(first)), refusal.answers(decoded(second))) == (False, True)
    assert refusal_of(gate, second).id != refusal.id
    assert story(gate.send(*echoes())) == ["pass"]


INVALID = [
    ({"executors": []}, "executors"),
    ({"expected": {"k": "x"}}, "expected: k is not one of the default keys"),
    ({"compare": {"k": "text"}}, "compare: k is not one of the default keys"),
    ({"expect": {NEGATIVE: ["N2"]}}, "expect: unknown field. Did you mean expected?"),
]


@pytest.mark.parametrize("early", [0, 3])
@pytest.mark.parametrize(("terms", "reason"), INVALID)
def test_invalid_terms_are_refused_and_echoes_then_wait_for_the_mended_opening(terms, reason, early):
    gate = Driver()
    gate.send(*echoes(ROSTER[:early]))
    assert refusal_of(gate, opening(**terms)).reason.startswith(reason)
    assert gate.send(*echoes(ROSTER[early:])) + gate.at(100_000) == []
    assert gate.reasons() == ["not_opened"] * 4
    assert story(gate.send(opening(expected={NEGATIVE: ["N2"]}, max_clarify_iterations=0))) == [0, "replan"]


def test_an_opening_with_no_id_has_nobody_to_answer():
    with pytest.raises(BadEvent, match="gate_id"):
        openings.decode(b'{"type": "gate.opened", "executors": []}')


def test_an_unknown_field_is_refused_on_a_repeat_too_but_not_one_of_the_senders_own():
    gate = Driver()
    assert story(gate.send(opening(plan_id="g", log_time=5, traceparent="invalid", x_run=7))) == [0]
    assert not refusal_of(gate, opening(expect={"k": "x"})).answers(decoded(opening()))
    assert story(gate.send(*echoes())) == ["pass"]


IDS = TRACEPARENT[3:-3]


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        (f" {TRACEPARENT}\t", TRACEPARENT),
        (f"00-{IDS}-03", f"00-{IDS}-03"),
        (f"cc-{IDS}-09-what-comes-later", TRACEPARENT),
        (f"cc-{IDS}-01.more", None),
        (f"ff-{IDS}-01", None),
        (f"{TRACEPARENT}-more", None),
        (f"{TRACEPARENT}\n", None),
        (TRACEPARENT.upper(), None),
        (f"00-{'0' * 32}-{IDS[33:]}-01", None),
        (f"00-{IDS[:32]}-{'0' * 16}-01", None),
        (TRACEPARENT[:-1], None),
        (7, None),
    ],
)
def test_a_valid_traceparent_is_in_every_message_and_is_no_term(sent, kept):
    gate, event = Driver(), opening(traceparent=sent, tracestate="a=1")
    messages = [*gate.send(event), *gate.run_out(), *gate.send(opening())]
    assert story(messages) == [0, 1, 2, "replan", "replan"]
    assert {(each["traceparent"], each["tracestate"]) for each in messages} == {(kept, kept and "a=1")}
    assert messages[-1]["terms_hash"] == terms_hash(decoded(opening()))


def test_headers_give_a_trace_unless_the_opening_has_its_own_or_they_have_two():
    parent, own = ("TraceParent", TRACEPARENT.encode()), f"00-{IDS}-00"
    traced = openings.with_headers(
        decoded(opening()), [("tracestate", b"a=1"), parent, ("tracestate", b"b=2")]
    )
    assert (traced.traceparent, traced.tracestate) == (TRACEPARENT, "a=1,b=2")
    assert openings.with_headers(decoded(opening(traceparent=own)), [parent]).traceparent == own
    assert tracing.from_headers([parent, parent]) == tracing.from_headers([("traceparent", None)]) == {}
    assert tracing.from_headers([parent, ("tracestate", b"a=\xff")])["tracestate"] is None


def test_a_cloudevent_gives_its_trace():
    envelope = {"specversion": "1.0", "id": "1", "source": "/", "type": "org.example.gate.opened"}
    event = decoded(envelope | {"traceparent": TRACEPARENT, "data": {"gate_id": "g"}})
    assert event.traceparent == TRACEPARENT
