"""Makes an executor's stream, which has the requests that await it and says when each no longer does.

The feed only tells which gates have changed. Their owners are then asked, since they alone know the time that
is left and who has replied. So a stale repeat on the topic is never passed on.
"""

import asyncio
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from itertools import islice

from ayes.kafka.retry import RETRY_SECONDS
from ayes.runtime.errors import Unavailable
from ayes.web.models import StreamReady
from ayes.web.owners import Owners
from ayes.web.queries import GatesQuery, Json, OpenRequestAnswer, OpenRequestQuery
from ayes.web.stream.state import GATES_AT_ONCE, pages_of
from ayes.web.stream.updates import Backlog
from ayes.web.stream.writing import frame_of, wait_until_ping
from ayes_schemas.gate_views import RequestClosed

Frames = AsyncIterator[list[bytes]]


class RequestStream:
    """Follows the gates that await one executor."""

    def __init__(self, owners: Owners, partitions: int, executor_id: str) -> None:
        self.backlog = Backlog({("gates", "executor", executor_id)})
        self._owners, self._partitions, self._executor_id = owners, partitions, executor_id
        self._changed: dict[str, None] = {}  # gates whose owners are yet to be asked, in order
        self._sent: dict[str, str] = {}  # the id of each gate's open request

    async def frames(self) -> Frames:
        """Yields the stream's frames. It yields an empty list now and then, so that the caller can ping."""
        for partition in range(self._partitions):
            async for gates in pages_of(self._owners, GatesQuery(status="open"), partition):
                self._changed |= {gate["gate_id"]: None for gate in gates if self._is_awaited(gate)}
                yield await self._next_frames()
        while self._changed:
            yield await self._next_frames()
        yield [frame_of(StreamReady().model_dump())]
        while True:
            if not self._changed:
                await wait_until_ping(self.backlog.filled)
            yield await self._next_frames()

    async def _next_frames(self) -> list[bytes]:
        """Asks about the next few gates that have changed, and returns what the executor must hear."""
        self._changed |= {gate_id: None for _, gate_id, *_ in self.backlog.take_keys()}
        gates = list(islice(self._changed, GATES_AT_ONCE))
        found = await asyncio.gather(*map(self._events_of, gates))
        if found and all(events is None for events in found):
            await asyncio.sleep(RETRY_SECONDS)
        return [frame_of(event) for events in found for event in events or ()]

    async def _events_of(self, gate_id: str) -> list[Json] | None:
        """Returns the events to send about one gate.

        If its owner is away, it queues the gate again and returns None.
        """
        del self._changed[gate_id]
        label = "gates", "gate", gate_id
        self.backlog.labels.add(label)  # before asking, so that no verdict can fall between
        try:
            gate = await self._owners.ask(OpenRequestQuery(subject=gate_id))
        except Unavailable:
            self._changed[gate_id] = None
            return None
        request = self._own_request(gate) if gate and self._is_awaited(gate) else None
        before = self._sent.pop(gate_id, None)
        events = [RequestClosed(id=before, gate_id=gate_id).model_dump()] if before else []
        if request is None:
            self.backlog.labels.discard(label)
            return events
        self._sent[gate_id] = request["id"]
        return [] if request["id"] == before else [*events, request]

    def _is_awaited(self, gate: Json | OpenRequestAnswer) -> bool:
        return self._executor_id in gate["awaiting"]

    def _own_request(self, gate: OpenRequestAnswer) -> Json:
        """Returns the request as this executor may see it: with only its own problems, and the time left."""
        request = gate["request"]
        left = request["timeout_seconds"]  # The clock starts a moment after the request is published.
        if gate["deadline"]:
            left = min(left, (datetime.fromisoformat(gate["deadline"]) - datetime.now(UTC)).total_seconds())
        own = {name: problems for name, problems in request["problems"].items() if name == self._executor_id}
        return request | {"problems": own, "seconds_left": round(max(left, 0), 3)}
