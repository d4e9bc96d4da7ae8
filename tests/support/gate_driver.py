"""Drives the gate through real serialisation, with a clock that the test moves."""

import json

from ayes.core.rules import Rules
from ayes.core.simulation import Simulation
from tests.support.gates import decoded


class Driver:
    def __init__(self, **rules):
        self.simulation = Simulation(Rules(**rules))

    def send(self, *events):
        return _parsed(output for event in events for output in self.simulation.feed(decoded(event)))

    def at(self, time_ms):
        return _parsed(self.simulation.advance_to(time_ms))

    def run_out(self):
        return _parsed(self.simulation.run_out())

    def view(self, gate_id="g"):
        return self.simulation.gates.view(gate_id)

    def reasons(self):
        """Why each kept echo did not count, in log order."""
        kept = [echo for each in self.view()["rounds"] for echo in each["echoes"]]
        return [echo["reason"] for echo in sorted(kept, key=lambda echo: echo["offset"])]


def _parsed(outputs):
    return [json.loads(value) for _, value in outputs]
