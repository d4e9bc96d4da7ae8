"""Plays each gate's records through the rules, and holds its requests and verdict against the result."""

import json
from collections import defaultdict

from tests.chaos.checker.log import Violation

ROSTER = ("vol_exec", "hay_exec", "pls_exec", "mft_exec")
KEYS = ("parsed_positive_hypothesis_ids", "parsed_negative_hypothesis_ids", "parsed_success_criteria_hash")
DEFAULT_TIMEOUT_SECONDS = 2  # the workers must have the same setting
LAST_ROUND = 2


class Gate:
    """A gate with the default roster and keys, opened by an opening or else by an echo."""

    def __init__(self):
        self.opening = None
        self.verdict = None
        self.asked = {}  # by round: when its clock started, or None
        self._round = 0
        self._deadline = None
        self._readings = defaultdict(set)

    def conflicts_with(self, event):
        return event["type"] == "gate.opened" and self.opening not in (None, event)

    def take(self, event, time_ms):
        if not self.verdict and self._deadline is not None and time_ms > self._deadline:
            self._end_round()
        if self.verdict:
            return
        is_current = event.get("round", 0) == self._round
        match event["type"]:
            case "gate.opened" if not self.opening:
                self.opening, self.asked[0] = event, None
            case "gate.cancelled":
                self._decide("cancelled")
            case "clock.started" if is_current and self._deadline is None:
                self.asked[self._round] = time_ms
                self._start_clock(time_ms)
            case "executor.echoed":
                if not self.asked and self._deadline is None:
                    self._start_clock(time_ms)
                if is_current and event["executor_id"] in ROSTER:
                    self._readings[event["executor_id"]].add(_reading(event))
                    if len(self._readings) == len(ROSTER):
                        self._end_round()

    def _start_clock(self, time_ms):
        self._deadline = time_ms + 1000 * (self.opening or {}).get("timeout_seconds", DEFAULT_TIMEOUT_SECONDS)

    def _end_round(self):
        if self._all_agree():
            self._decide("pass")
        elif self._round == LAST_ROUND:
            self._decide("replan")
        else:
            self._round += 1
            self.asked[self._round], self._deadline, self._readings = None, None, defaultdict(set)

    def _all_agree(self):
        readings = set().union(*self._readings.values())
        if len(self._readings) < len(ROSTER) or len(readings) > 1 or None in readings:
            return False
        agreed = dict(zip(KEYS, readings.pop(), strict=True))
        expected = (self.opening or {}).get("expected", {})
        lists = [value for value in agreed.values() if isinstance(value, frozenset)]
        return (
            None not in agreed.values()
            and (any(lists) or not lists)
            and all(agreed[key] == _comparable(value) for key, value in expected.items())
        )

    def _decide(self, route):
        self.verdict = {
            "route": route,
            "comprehension_consensus": route == "pass",
            "clarify_iterations": self._round,
            "missing": [name for name in ROSTER if name not in self._readings],
        }


def _comparable(value):
    return frozenset(value) if isinstance(value, list) else value


def _reading(echo):
    return None if echo.get("error") else tuple(_comparable(echo.get(key)) for key in KEYS)


def replay_gates(histories):
    """Each gate as its records leave it, and the openings that must be refused."""
    gates, conflicts = {}, []
    for gate_id, history in histories.items():
        gate = gates[gate_id] = Gate()
        for record, event in history:
            if gate.conflicts_with(event):
                conflicts.append(record)
            else:
                gate.take(event, record.time_ms)
    return gates, conflicts


def check_gates(log, gates):
    verdicts, requests = {}, defaultdict(dict)
    for record in log.topics["gates"]:
        message = json.loads(record.value)
        if message["type"] == "gate.decided":
            rule, first = "one verdict", verdicts.setdefault(message["gate_id"], record)
        else:
            rule, first = "request", requests[message["gate_id"]].setdefault(message["round"], record)
        if first.value != record.value:
            yield Violation(rule, f"{message['gate_id']}: {record.place} is no repeat of {first.place}")
    for gate_id in sorted({*gates, *verdicts, *requests}):
        gate = gates.get(gate_id, Gate())
        yield from _check_requests(gate_id, gate, requests[gate_id])
        yield from _check_verdict(gate_id, gate, verdicts.get(gate_id))


def _check_requests(gate_id, gate, requests):
    if requests.keys() != gate.asked.keys():
        yield Violation("request", f"{gate_id} asked in rounds {sorted(requests)}, not {sorted(gate.asked)}")
    for number, request in requests.items():
        if (started := gate.asked.get(number)) is not None and started < request.time_ms:
            yield Violation("request", f"{gate_id}: the clock of round {number} ran before {request.place}")


def _check_verdict(gate_id, gate, record):
    if record is None:
        yield Violation("undecided", f"{gate_id} has no verdict")
        return
    verdict, right = json.loads(record.value), gate.verdict or {"route": None}
    given = {name: verdict.get(name) for name in right}
    if given != right:
        rule = "false pass" if verdict["route"] == "pass" != right["route"] else "verdict"
        yield Violation(rule, f"{gate_id}: {record.place} says {given}, and the log says {right}")
