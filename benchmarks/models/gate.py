"""Measures whether a gate pays: what it catches and what it costs, beside one executor with no gate.

    python -m benchmarks.models.gate --executor MODEL URL --executor MODEL URL [--executor ...]

Each plan has a question with choices, where half of the plans are ambiguous, and an open question, where
none is. Each executor reads a plan once, and every gate in the table gets those readings as its round 0.
The gates are real, and run in memory. AYES_MODEL_KEY is sent to each endpoint.
"""

import argparse
import asyncio
import json
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import Any

from ayes.client import GateAsked
from ayes.client.chat import ChatModel, Json
from ayes.client.models import read_plan
from ayes.client.testing import MemoryClient

PLANS = [json.loads(line) for line in Path(__file__).with_name("plans.jsonl").read_text().splitlines()]
BOTH_KEYS = ["choice", "detail"]


def gates_for(plan: Json, roster: list[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields the name and the terms of each gate to compare. The first has all keys and all executors."""
    choice = {"executors": roster, "keys": ["choice"], "plan": plan["plan"]}
    choice |= {"questions": {"choice": plan["question"]}, "choices": {"choice": plan["choices"]}}
    both = choice | {"keys": BOTH_KEYS, "schemas": {"detail": {"type": "string"}}}
    both["questions"] = {"choice": plan["question"], "detail": plan["open_question"]}
    for size in range(len(roster), 1, -1):
        asked = {"executors": roster[:size]}
        yield f"{size} executors, choices and free text as `exact`", both | asked
        yield (
            f"{size} executors, choices and free text as `text`",
            both | asked | {"compare": {"detail": "text"}},
        )
        yield (
            f"{size} executors, choices and `expected`",
            choice | asked | {"expected": {"choice": plan["meant"]}},
        )
        yield f"{size} executors, choices", choice | asked


class Trial:
    def __init__(self, models: dict[str, ChatModel], clarifies: int) -> None:
        self._models, self._clarifies = models, clarifies
        self.rows: defaultdict[str, Counter[str]] = defaultdict(Counter)

    async def run(self, plan: Json) -> dict[str, Json]:
        """Puts one plan through every gate, and gives each executor's first reading."""
        first: dict[str, Json] = {}
        away: list[str] = []
        turn = asyncio.Lock()  # Local models share the CPU.

        async def read(name: str, request: GateAsked) -> Json:
            self.rows[request.gate_id]["calls"] += 1
            if request.round == 0 and name in first:
                return first[name]
            async with turn:
                reading = await read_plan(self._models[name], name, request)
            if reading.pop("retry_after_seconds", None) is not None:  # An outage is no finding.
                away.append(reading["error"])
            first.setdefault(name, reading)
            return reading

        async with MemoryClient() as ayes, asyncio.TaskGroup() as tasks:
            executors = [tasks.create_task(ayes.serve(name, partial(read, name))) for name in self._models]
            for name, terms in gates_for(plan, list(self._models)):
                verdict = await ayes.open_gate(name, max_clarify_iterations=self._clarifies, **terms)
                self._count(name, plan, verdict.agreed["choice"] if verdict.agreed else None)
            for executor in executors:
                executor.cancel()
        if away:
            sys.exit(away[0])
        for name, model in self._models.items():
            self._count(row := f"No gate: {name}, {model.name}", plan, first[name].get("choice"))
            self.rows[row]["calls"] += 1
        return first

    def _count(self, row: str, plan: Json, acted_on: object) -> None:
        kind = "ambiguous" if plan["ambiguity"] else "clear"
        self.rows[row][kind] += 1
        self.rows[row][f"{kind}_back"] += acted_on is None
        self.rows[row][f"{kind}_false"] += acted_on not in (None, plan["meant"])

    def table(self) -> Iterator[str]:
        yield "| | Ambiguous, sent back | Clear, sent back | False passes, ambiguous + clear | Calls |"
        yield "|---|--:|--:|--:|--:|"
        cells = "{ambiguous_back} of {ambiguous} | {clear_back} of {clear} | "
        cells += "{ambiguous_false} + {clear_false} | {calls}"
        for name, counts in reversed(self.rows.items()):
            yield f"| {name} | {cells.format_map(counts)} |"


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--executor", nargs=2, metavar=("MODEL", "URL"), action="append", required=True)
    parser.add_argument("--options", type=json.loads, default={}, help="JSON for every call to the models")
    parser.add_argument("--clarifies", type=int, default=0, help="how often a gate asks again")
    parser.add_argument("--plans", type=int, default=len(PLANS), help="only so many")
    parser.add_argument("--out", type=Path, help="a file that has the table so far")
    flags = parser.parse_args()
    if len(flags.executor) < 2:
        parser.error("a gate needs at least two executors, which may be the same model")
    async with AsyncExitStack() as stack:
        key = os.environ.get("AYES_MODEL_KEY")
        models = {
            f"executor {number}": await stack.enter_async_context(ChatModel(name, url, key, **flags.options))
            for number, (name, url) in enumerate(flags.executor, 1)
        }
        trial = Trial(models, flags.clarifies)
        for plan in PLANS[: flags.plans]:
            print(json.dumps(plan | {"readings": await trial.run(plan)}), file=sys.stderr, flush=True)
            if flags.out:
                flags.out.write_text("\n".join(trial.table()) + "\n")
    print(*trial.table(), sep="\n")


if __name__ == "__main__":
    asyncio.run(main())
