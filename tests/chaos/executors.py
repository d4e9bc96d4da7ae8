"""A planner and its four executors, who now and then get it wrong."""

import asyncio
import json
import random
import time

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from tests.chaos.checker.gates import DEFAULT_TIMEOUT_SECONDS
from tests.chaos.checker.rounds import KEYS, ROSTER
from tests.chaos.events import READING, message_of
from tests.chaos.publishers import client_options

MOODS = {
    "right": 60,
    "wrong": 1,
    "error": 1,
    "limited": 3,
    "empty": 1,
    "mistyped": 1,
    "silent": 1,
    "late": 2,
    "torn": 1,
    "stranger": 1,
}
RECONNECT_SECONDS = 20
OVER_HTTP = "http-"  # starts the ids of the gates that are left to agents.py
MISREADING = READING | {"parsed_negative_hypothesis_ids": ["N2"]}
POSITIVE, NEGATIVE, _ = KEYS
# For each way of comparing, spellings of the positive ids that it takes as equal.
SPELLINGS = {
    "exact": [["H1", "H2"], ["H2", "H1"]],
    "text": [["H1", "H2"], ["h2", " H1 "]],
    "ids": [["H1", "H2"], "h2; h1,"],
    "ordered": [["H1", "H2"]],
    "json": [{"H1": 1, "H2": False}, {"H2": False, "H1": 1.0}],
}


class Gates:
    def __init__(self, cluster, publishers, seed):
        self._undecided = set()
        self._seed = seed
        self._random = random.Random(f"{seed}/gates")
        self._publishers = publishers
        self._count = 0
        self._answered = []  # openings that are known to be in the log
        self._openings = {}
        self._late = []
        self._options = client_options(cluster.address) | {
            "group.id": "executors",
            "enable.auto.commit": False,
        }
        self._cluster, self._positions = cluster, {}
        self._connect()

    def _connect(self):
        self._positions = dict.fromkeys(self._cluster.partitions("gates"), OFFSET_BEGINNING) | self._positions
        self._consumer = Consumer(self._options)
        self._consumer.assign([TopicPartition(*at, offset) for at, offset in self._positions.items()])
        self._heard_at = dict.fromkeys(self._positions, time.monotonic())

    def open(self):
        draw = self._random
        self._count += 1
        self._undecided.add(gate_id := f"plan-{self._count}")
        if draw.random() < 0.1:  # its executors have the plan from elsewhere
            self._answer({"gate_id": gate_id, "round": 0, "timeout_seconds": DEFAULT_TIMEOUT_SECONDS})
            return
        opening = {"type": "gate.opened", "gate_id": gate_id, "plan": "Test H1 and H2. " * 8}
        opening["timeout_seconds"] = draw.choice([0.5, 1, 2])
        how = draw.choice(["exact", *SPELLINGS])
        opening |= {} if how == "exact" else {"compare": {POSITIVE: how}}
        right, wrong = (reading | {POSITIVE: SPELLINGS[how][0]} for reading in (READING, MISREADING))
        opening |= draw.choices(
            [{}, {"expected": right}, {"expected": wrong}, {"x_expected": wrong}], (5, 3, 1, 1)
        )[0]
        self._openings[gate_id] = opening
        trace = f"00-{draw.getrandbits(127) + 1:032x}-{self._count:016x}-01"
        self._publishers.send(
            message_of(opening),
            headers=draw.choice([None, {"traceparent": trace}, {"traceparent": trace[:-1]}]),
        )
        if self._answered and draw.random() < 0.3:  # a repeat, or other terms, often after the purge
            self._send(draw.choice(self._answered) | draw.choice([{}, {}, {"plan": "Another plan."}]))

    def poison(self):
        """For an aborted transaction: echoes that would open one gate and spoil another."""
        echo = {"executor_id": ROSTER[0], "serial": self._random.getrandbits(60), **MISREADING}
        return [message_of(echo | {"gate_id": name}) for name in ("aborted", f"plan-{self._count}")]

    def listen(self):
        # Now and then librdkafka never fetches again once a broker is back (confluentinc/librdkafka#5153).
        is_deaf = time.monotonic() > min(self._heard_at.values()) + RECONNECT_SECONDS
        if is_deaf or len(self._positions) < self._cluster.settings["partitions"]:
            self._consumer.close()
            self._connect()
        for record in self._consumer.consume(1000, 0):
            if record.error():
                continue
            at = record.topic(), record.partition()
            self._positions[at], self._heard_at[at] = record.offset() + 1, time.monotonic()
            message = json.loads(record.value())
            if opening := self._openings.pop(message["gate_id"], None):
                self._answered.append(opening)
            if message["type"] == "gate.asked" and not message["gate_id"].startswith(OVER_HTTP):
                self._answer(message)
            elif message["type"] == "gate.decided":
                self._undecided.discard(message["gate_id"])

    def is_busy(self):
        now = asyncio.get_running_loop().time()
        return bool(self._undecided) or any(timer.when() > now for timer in self._late)

    def close(self):
        for timer in self._late:
            timer.cancel()
        self._consumer.close()

    def _answer(self, request):
        """A request that is repeated gets the same answers."""
        gate_id, number = request["gate_id"], request["round"]
        draw = random.Random(f"{self._seed}/{gate_id}/{number}")
        if number and draw.random() < 0.1:
            self._send({"type": "gate.cancelled", "gate_id": gate_id})
        spellings = SPELLINGS[request.get("compare", {}).get(POSITIVE, "exact")]
        for name in ROSTER:
            echo = {"gate_id": gate_id, "executor_id": name, "round": number}
            right = echo | READING | {POSITIVE: draw.choice(spellings)}
            match draw.choices(list(MOODS), list(MOODS.values()))[0]:
                case "right":
                    self._send(right)
                case "wrong":
                    self._send(echo | MISREADING)
                case "error":
                    self._send(echo | {"error": "The model did not answer."})
                case "empty":
                    blanks = {POSITIVE: draw.choice([[], [""]]), NEGATIVE: []}
                    self._send(right | draw.choice([blanks, {NEGATIVE: ["unknown"]}]))
                case "limited":
                    self._send(echo | {"error": "429", "retry_after_seconds": draw.choice([0.2, 0.8, 60])})
                case "mistyped":
                    self._send(right | {NEGATIVE: {"N1": False}})
                case "late":
                    delay = request["timeout_seconds"] * draw.uniform(0.7, 1.3)
                    self._late.append(asyncio.get_running_loop().call_later(delay, self._send, right))
                case "torn":
                    self._send(right, echo | MISREADING)
                case "stranger":
                    self._send(right | {"executor_id": "stranger"})

    def _send(self, *events):
        self._publishers.send(*map(message_of, events))
