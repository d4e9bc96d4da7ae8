"""Judges a finished run from its topics alone. It shares no code with Ayes, so it cannot share a mistake."""

from tests.chaos.checker.decisions import check_decisions
from tests.chaos.checker.erasures import check_erasures
from tests.chaos.checker.gates import check_gates, replay_gates
from tests.chaos.checker.history import replay_threads
from tests.chaos.checker.inputs import Inputs, check_aborted, check_dead_letters, check_forwarding
from tests.chaos.checker.threads import check_threads


def check(log):
    """Every violation in a Log."""
    inputs = Inputs(log)
    gates, refused = replay_gates(inputs.at_home["echoes"])
    threads, untimely = replay_threads(inputs.at_home["comments"])
    return [
        *check_forwarding(inputs),
        *check_dead_letters(log, inputs.bad + refused + untimely),
        *check_aborted(log),
        *check_threads(log, inputs.at_home["comments"]),
        *check_decisions(log, inputs.at_home["comments"], threads),
        *check_erasures(log, inputs, threads),
        *check_gates(log, gates, refused),
    ]
