"""The demo's invented discussion, and its three plans with the executors who read them."""

import asyncio
import json
from functools import partial
from importlib.resources import files
from typing import Any

from ayes.client import Client, GateAsked, criteria_hash
from ayes.core.rules import Rules

PROPOSAL = "retry-with-idempotency-keys"  # The sample's last line puts it to a vote.
CLEAR, MISREAD, UNANSWERED = "plan-1-clear", "plan-2-misread", "plan-3-unanswered"
CRITERIA = ["No order is charged twice", "A retry gets the first reply"]
PLAN = (
    "An invented plan. Show that retries cause the duplicate charges (H1) and that idempotency keys stop "
    f"them (H2). Rule out the payment provider (N1). Success: {'; '.join(CRITERIA)}."
)
RIGHT_READING = {
    "parsed_positive_hypothesis_ids": ["H1", "H2"],
    "parsed_negative_hypothesis_ids": ["N1"],
    "parsed_success_criteria_hash": criteria_hash(CRITERIA),
}


def discussion() -> list[dict[str, Any]]:
    return [json.loads(line) for line in (files(__package__) / "invented.jsonl").read_bytes().splitlines()]


async def play_gates(client: Client) -> None:
    """Runs three gates: one passes, one passes after a clarify, and one runs out of time."""
    open_gate = partial(client.open_gate, plan=PLAN, thread_id=PROPOSAL)
    async with asyncio.TaskGroup() as tasks:
        executors = [
            tasks.create_task(client.serve(name, partial(_read, name))) for name in Rules().gate_executors
        ]
        await open_gate(CLEAR)
        await open_gate(MISREAD)
        await open_gate(UNANSWERED, timeout_seconds=1)
        for executor in executors:
            executor.cancel()


async def _read(executor: str, request: GateAsked) -> dict[str, Any]:
    if (executor, request.gate_id, request.round) == ("hay_exec", MISREAD, 0):
        return RIGHT_READING | {"parsed_positive_hypothesis_ids": ["H1"]}
    if (executor, request.gate_id) == ("mft_exec", UNANSWERED):
        await asyncio.Event().wait()  # Hangs, until the client cancels it at the end of the round.
    return RIGHT_READING
