"""Gate events as publishers write them, and random ones."""

import json

from ayes_schemas.decoding import decode_echo

ROSTER = ["vol_exec", "hay_exec", "pls_exec", "mft_exec"]
POSITIVE = "parsed_positive_hypothesis_ids"
NEGATIVE = "parsed_negative_hypothesis_ids"
CRITERIA = "parsed_success_criteria_hash"
READING = {POSITIVE: ["H1", "H2"], NEGATIVE: ["N1"], CRITERIA: "ab12"}
TRACEPARENT = "00-5b8aa5a2d2c872e8321cf37308d69df2-051581bf3cb55c13-01"
FLAWS = [{NEGATIVE: ["N2"]}, {CRITERIA: None}, {"error": "x"}, {POSITIVE: [], NEGATIVE: []}]


def opening(gate_id="g", **terms):
    return {"type": "gate.opened", "gate_id": gate_id, **terms}


def echo(executor_id, round=0, gate_id="g", **fields):
    return {"gate_id": gate_id, "executor_id": executor_id, "round": round, **READING, **fields}


def echoes(executors=ROSTER, round=0, gate_id="g", **fields):
    return [echo(executor, round, gate_id, **fields) for executor in executors]


def cancel(gate_id="g"):
    return {"type": "gate.cancelled", "gate_id": gate_id}


def reply(executor_id, round=0, gate_id="g", **fields):
    """An echo with no default reading."""
    return {"gate_id": gate_id, "executor_id": executor_id, "round": round, **fields}


def decoded(event):
    return decode_echo(json.dumps(event).encode())


def story(messages):
    """Each request as its round, and each verdict as its route."""
    return [message.get("route", message.get("round")) for message in messages]


def random_event(random, gate_id):
    """Mostly agreeable echoes, so that every route is common."""
    kind = random.random()
    if kind < 0.16:
        terms = [{}, {"executors": ROSTER[:2]}, {"executors": ROSTER[1:], "expected": {NEGATIVE: ["N1"]}}]
        return opening(gate_id, **random.choice(terms))
    if kind < 0.17:
        return cancel(gate_id)
    fields = random.choice(FLAWS) if random.random() < 0.12 else {POSITIVE: random.sample(["H1", "H2"], 2)}
    executor = "stranger" if random.random() < 0.05 else random.choice(ROSTER)
    return echo(executor, random.choice([0, 0, 0, 1, 1, 2]), gate_id, **fields)


def messy_event(random, gate_id):
    """Also with what earlier releases read otherwise, or not at all."""
    event = random_event(random, gate_id)
    if event.get("type") == "gate.opened":
        terms = [
            {},
            {"compare": {POSITIVE: "ordered", CRITERIA: "json"}},
            {"expected": {POSITIVE: [], NEGATIVE: []}},
        ]
        return event | random.choice(terms) | {"traceparent": TRACEPARENT}
    mess = [
        {POSITIVE: [""], NEGATIVE: []},
        {CRITERIA: 7},
        {NEGATIVE: ["unknown"]},
        {CRITERIA: {}},
        *[{"error": "429", "retry_after_seconds": 0.4}] * 2,
    ]
    return event | random.choice(mess) if "executor_id" in event and random.random() < 0.15 else event
