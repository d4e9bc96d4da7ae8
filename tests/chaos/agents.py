"""A planner and four executors that use Ayes's own client, and reach the workers only over HTTP."""

import asyncio
import itertools
import json
import random
from contextlib import AsyncExitStack

from ayes.client import Client, Unavailable
from tests.chaos.checker.log import Violation
from tests.chaos.checker.rounds import ROSTER
from tests.chaos.events import READING
from tests.chaos.executors import MISREADING, OVER_HTTP

PATIENCE_SECONDS = 5
PAUSE_SECONDS = 0.5


class Agents:
    """The planner opens one gate at a time, and turns to the next worker if it gets no answer."""

    def __init__(self, urls, seed):
        self._urls, self._seed = urls, seed
        self.verdicts = {}  # as the planner was told them
        self.is_busy = False

    async def run(self, is_paused):
        """Until it is cancelled."""
        async with AsyncExitStack() as exits, asyncio.TaskGroup() as tasks:
            clients = [
                await exits.enter_async_context(Client(u, timeout=PATIENCE_SECONDS)) for u in self._urls
            ]
            for name, client in zip(ROSTER, itertools.cycle(clients)):
                tasks.create_task(self._serve(name, client))
            turns = itertools.cycle(clients)
            while True:
                if self.is_busy or not is_paused():
                    await self._plan(next(turns))
                await asyncio.sleep(PAUSE_SECONDS)

    def violations(self, log):
        events = (json.loads(record.value) for record in log.topics["gates"])
        published = {event["gate_id"]: event for event in events if event["type"] == "gate.decided"}
        for gate_id, told in self.verdicts.items():
            if gate_id not in published or told != told.model_validate(published[gate_id]):
                yield Violation("planner", f"was told {told}, and the topic has {published.get(gate_id)}")

    async def _plan(self, client):
        gate_id, self.is_busy = f"{OVER_HTTP}{len(self.verdicts)}", True
        try:
            self.verdicts[gate_id] = await client.open_gate(
                gate_id, plan="Test H1 and H2.", timeout_seconds=2
            )
        except Unavailable:
            return
        self.is_busy = False

    async def _serve(self, name, client):
        async def read(request):
            if not request.gate_id.startswith(OVER_HTTP):
                await asyncio.Future()  # The executors on Kafka answer it, and the client then cancels this.
            return (
                MISREADING if random.Random(f"{self._seed}/{request.id}/{name}").random() < 0.05 else READING
            )

        while True:
            try:
                await client.serve(name, read, concurrency=1000)
            except Unavailable:  # Its worker was away from the start.
                await asyncio.sleep(PAUSE_SECONDS)
