"""Plays each gate's records through the rules, and holds its requests and verdict against the result."""

import json
from collections import defaultdict

from tests.chaos.checker.log import Violation
from tests.chaos.checker.rounds import KEYS, ROSTER, judge, reading_of

DEFAULT_TIMEOUT_SECONDS = 2  # the workers must have the same setting
LAST_ROUND = 2
TERMS = {"type", "gate_id", "plan", "timeout_seconds", "expected", "compare", "x_expected"}


class Gate:
    """A gate with the default roster and keys, opened by an opening or else by an echo."""

    def __init__(self):
        self.opening = {}
        self.traceparent = None
        self.verdict = None
        self.agreed = None
        self.asked = {}  # by round: when its clock started, or None
        self.problems = {0: {}}  # by round: what its request must tell
        self.waits = {}  # by round: the time before which it may not be asked
        self._round = 0
        self._deadline = None
        self._readings = defaultdict(list)
        self._retry_at = 0
        self._is_waiting = False
        self._contested = set()

    def refuses(self, event):
        return event["type"] == "gate.opened" and (
            event.get("executors") == [] or event.keys() - TERMS or self.opening not in ({}, event)
        )

    def take(self, event, record):
        time_ms = record.time_ms
        if not self.verdict and self._deadline is not None and time_ms > self._deadline:
            self._end_round(time_ms)
        if self.verdict:
            return
        if self._is_waiting and time_ms > self._retry_at:
            self._ask_again()
        is_current = event.get("round", 0) == self._round and not self._is_waiting
        match event["type"]:
            case "gate.opened" if not self.opening:
                self.opening, self.asked[0] = event, None
                header = record.headers.get("traceparent", b"").decode()
                self.traceparent = header if len(header) == 55 else None
            case "gate.cancelled":
                self._judge()
                self._decide("cancelled")
            case "clock.started" if is_current and self._deadline is None:
                self.asked[self._round] = time_ms
                self._deadline = time_ms + self._timeout_ms
            case "executor.echoed":
                if not self.asked and self._deadline is None and not self._is_waiting:
                    self._deadline = time_ms + self._timeout_ms
                if is_current and event["executor_id"] in ROSTER:
                    self._hear(event, time_ms)

    @property
    def _timeout_ms(self):
        return 1000 * self.opening.get("timeout_seconds", DEFAULT_TIMEOUT_SECONDS)

    def _hear(self, echo, time_ms):
        own, reading = self._readings[echo["executor_id"]], reading_of(echo, self.opening)
        if reading in own or len(own) == 2:
            return
        own.append(reading)
        if echo.get("error") and "retry_after_seconds" in echo:
            wait_ms = min(round(1000 * echo["retry_after_seconds"]), self._timeout_ms)
            self._retry_at = max(self._retry_at, time_ms + wait_ms)
        if len(self._readings) == len(ROSTER):
            self._end_round(time_ms)

    def _judge(self):
        right, problems, contested, split = judge(self._readings, self.opening)
        self._contested |= contested
        return right, problems, split

    def _end_round(self, time_ms):
        right, problems, split = self._judge()
        of_the_silent = {
            name: own
            for name, told in self.problems[self._round].items()
            if name not in self._readings and (own := [each for each in told if each["kind"] != "contested"])
        }
        told = of_the_silent | problems
        shared = [{"key": key, "kind": "contested"} for key in split]
        self.problems[self._round + 1], self._deadline = (
            {name: shared + told.get(name, []) for name in (ROSTER if shared else told)},
            None,
        )
        if len(self._readings) == len(ROSTER) and not problems and not split:
            self.agreed = right
            self._decide("pass")
        elif self._round == LAST_ROUND:
            self._decide("replan")
        elif self._retry_at > time_ms:
            self._is_waiting, self.waits[self._round + 1] = True, self._retry_at
        else:
            self._ask_again()

    def _ask_again(self):
        self._round += 1
        self.asked[self._round], self._readings = None, defaultdict(list)
        self._is_waiting, self._retry_at = False, 0

    def _decide(self, route):
        self.verdict = {
            "route": route,
            "comprehension_consensus": route == "pass",
            "clarify_iterations": self._round,
            "missing": [name for name in ROSTER if name not in self._readings],
            "contested_keys": [key for key in KEYS if key in self._contested],
            "traceparent": self.traceparent,
        }


def replay_gates(histories):
    """Each gate as its records leave it, and the openings that must be refused."""
    gates, refused = defaultdict(Gate), []
    for gate_id, history in histories.items():
        for record, event in history:
            if gates.get(gate_id, Gate()).refuses(event):
                refused.append(record)
            else:
                gates[gate_id].take(event, record)
    return dict(gates), refused


def check_gates(log, gates, refused):
    verdicts, requests, refusals = {}, defaultdict(dict), {}
    for record in log.topics["gates"]:
        message = json.loads(record.value)
        if message["type"] == "gate.decided":
            rule, first = "one verdict", verdicts.setdefault(message["gate_id"], record)
        elif message["type"] == "gate.refused":
            rule, first = "refusal", refusals.setdefault(message["id"], record)
        else:
            rule, first = "request", requests[message["gate_id"]].setdefault(message["round"], record)
        if first.value != record.value:
            yield Violation(rule, f"{message['gate_id']}: {record.place} is no repeat of {first.place}")
    owed = {f"{json.loads(record.value)['gate_id']}/refused/{record.revision}" for record in refused}
    for name in sorted(owed ^ refusals.keys()):
        yield Violation("refusal", f"{name} is {'missing' if name in owed else 'not owed'}")
    held = {json.loads(record.value)["gate_id"] for record in refused}
    for gate_id in sorted({*gates, *verdicts, *requests}):
        gate = gates.get(gate_id, Gate())
        yield from _check_requests(gate_id, gate, requests[gate_id])
        if gate_id in held and not (gate.opening or gate.verdict):
            yield from _check_held(gate_id, verdicts.get(gate_id))
        else:
            yield from _check_verdict(gate_id, gate, verdicts.get(gate_id))


def _check_requests(gate_id, gate, requests):
    if requests.keys() != gate.asked.keys():
        yield Violation("request", f"{gate_id} asked in rounds {sorted(requests)}, not {sorted(gate.asked)}")
    for number, request in requests.items():
        if (started := gate.asked.get(number)) is not None and started < request.time_ms:
            yield Violation("request", f"{gate_id}: the clock of round {number} ran before {request.place}")
        if request.time_ms < gate.waits.get(number, 0):
            yield Violation("wait", f"{gate_id}: {request.place} came before {gate.waits[number]}")
        right = {"problems": gate.problems.get(number), "traceparent": gate.traceparent}
        given = {name: json.loads(request.value).get(name) for name in right}
        if given != right:
            yield Violation("request", f"{gate_id}: {request.place} says {given}, and the log says {right}")


def _check_held(gate_id, record):
    """A gate that has had only an invalid opening waits for a valid one, until its retention ends."""
    if record and json.loads(record.value)["route"] != "cancelled":
        yield Violation("verdict", f"{gate_id}: {record.place} decides a gate that was never opened")


def _check_verdict(gate_id, gate, record):
    if record is None:
        yield Violation("undecided", f"{gate_id} has no verdict")
        return
    verdict, right = json.loads(record.value), gate.verdict or {"route": None}
    given = {name: verdict.get(name) for name in right}
    if gate.verdict:
        given["agreed"] = verdict.get("agreed") and reading_of(verdict["agreed"], gate.opening)
        right = right | {"agreed": gate.agreed}
    if given != right:
        rule = "false pass" if verdict["route"] == "pass" != right["route"] else "verdict"
        yield Violation(rule, f"{gate_id}: {record.place} says {given}, and the log says {right}")
