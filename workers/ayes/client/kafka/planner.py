"""Opens gates through Kafka, and waits for their verdicts."""

import asyncio
import copy
from collections.abc import Callable
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, field

from ayes.client.errors import InvalidEvent, TermsConflict, Unavailable
from ayes.client.kafka.interface import Batch, Log, Reader, Selection
from ayes.client.outputs import GATE_EVENT, parse
from ayes.errors import AyesError
from ayes.kafka.records import Outgoing, Record
from ayes_schemas import GateAsked, GateDecided, GateOpened, GateRefused, Topic, terms_hash
from ayes_schemas.decoding import decode_echo

_Message = GateAsked | GateDecided | Exception


@dataclass(eq=False)
class _Call:
    """One call of open_gate that is waiting, with the inbox for its gate's events."""

    opening: Outgoing
    inbox: asyncio.Queue[_Message] = field(default_factory=asyncio.Queue)

    @property
    def terms(self) -> GateOpened:
        terms = decode_echo(self.opening.value)
        assert isinstance(terms, GateOpened)
        return terms

    def refuse(self, cause: str, reason: str) -> None:
        self.inbox.put_nowait(_conflict(self.opening.key) if cause == "conflict" else InvalidEvent(reason))


class Planner:
    """Opens gates.

    All calls share one reader of the gates topic, and one of the dead letters, where a refused opening ends
    up.
    """

    def __init__(self, log: Log) -> None:
        self._log = log
        self._calls: dict[bytes | None, list[_Call]] = {}
        self._listener: asyncio.Task[None] | None = None
        # Its result is None once the readers are in place, or else why they are not.
        self._listening: asyncio.Future[Exception | None] | None = None

    async def open_gate(self, opening: Outgoing) -> GateDecided:
        """Publishes the opening and returns the verdict.

        Raises TermsConflict, InvalidEvent or Unavailable.
        """
        # Listen first, so that no verdict can be too fast.
        if self._listening is None:
            self._listening = asyncio.get_running_loop().create_future()
            self._listener = asyncio.create_task(self._listen(self._listening), name="ayes planner")
        call, key = _Call(opening), opening.key.encode()
        self._calls.setdefault(key, []).append(call)
        try:
            if failure := await asyncio.shield(self._listening):
                raise copy.copy(failure)
            verdict = await self._await_verdict(call)
        finally:
            self._calls[key].remove(call)
            if not self._calls[key]:
                del self._calls[key]
        cancelled_unopened = verdict.route == "cancelled" and verdict.terms_hash is None
        if verdict.terms_hash != terms_hash(call.terms) and not cancelled_unopened:
            raise _conflict(opening.key)
        return verdict

    async def close(self) -> None:
        if self._listener:
            self._listener.cancel()
            await asyncio.wait([self._listener])
        self._fail_all(AyesError("the client was closed before the verdict"))

    async def _await_verdict(self, call: _Call) -> GateDecided:
        message = None
        while message is None:
            position = await self._log.append_one(call.opening)
            message = await self._next(call, 0)
            # A gate that an earlier call opened is silent until its round ends. Only the workers'
            # position tells that from an outage.
            if message is None and not await self._log.handled(position) and call.inbox.empty():
                raise Unavailable(
                    f"no worker took up gate {call.opening.key!r} within {self._log.timeout:g} s: "
                    "check that Ayes is running"
                )
        while isinstance(asked := message, GateAsked):
            # The round itself, and the longest that the next request may be told to wait.
            message = await self._next(call, 2 * asked.timeout_seconds)
            if message is None:
                raise Unavailable(
                    f"round {asked.round} of gate {asked.gate_id!r} is {self._log.timeout:g} s overdue: "
                    "check that Kafka and Ayes are running"
                )
        assert isinstance(message, GateDecided)
        return message

    async def _next(self, call: _Call, due_in: float) -> GateAsked | GateDecided | None:
        """Returns the gate's next event, or None once that is overdue."""
        try:
            async with asyncio.timeout(self._log.timeout and due_in + self._log.timeout):
                message = await call.inbox.get()
        except TimeoutError:
            return None
        if isinstance(message, Exception):
            raise message
        return message

    async def _listen(self, listening: asyncio.Future[Exception | None]) -> None:
        """Reads both topics from now on, and passes each record to the calls that wait for its gate."""
        sources = {Topic.GATES: self._on_gate_event, Topic.DEAD_LETTERS: self._on_dead_letter}
        async with AsyncExitStack() as stack:
            relays = []
            try:
                async with asyncio.timeout(self._log.timeout and self._log.timeout + 1):
                    for topic, deliver in sources.items():
                        reader = await self._log.read(Selection(topic, "now"))
                        await stack.enter_async_context(aclosing(reader))
                        await reader.poll()  # fixes where "now" is
                        relays.append(asyncio.create_task(self._relay(reader, deliver)))
                listening.set_result(None)
                await asyncio.gather(*relays)
            except TimeoutError:
                self._fail_all(Unavailable("Kafka did not say in time where its topics end"))
            except Exception as error:
                self._fail_all(error)
            finally:
                for relay in relays:
                    relay.cancel()

    def _fail_all(self, error: Exception) -> None:
        for calls in self._calls.values():
            for call in calls:
                call.inbox.put_nowait(copy.copy(error))
        if self._listening and not self._listening.done():
            self._listening.set_result(error)
        self._listening = None  # The next call listens anew.

    async def _relay(self, reader: Reader, deliver: Callable[[Record, list[_Call]], None]) -> None:
        while True:
            message = await reader.poll()
            for record in message.records if isinstance(message, Batch) else ():
                if calls := self._calls.get(record.key):
                    deliver(record, calls)

    @staticmethod
    def _on_gate_event(record: Record, calls: list[_Call]) -> None:
        if event := parse(GATE_EVENT, record):
            for call in calls:
                if not isinstance(event, GateRefused):
                    call.inbox.put_nowait(event)
                elif event.answers(call.terms):
                    call.refuse(event.cause, event.reason)

    @staticmethod
    def _on_dead_letter(record: Record, calls: list[_Call]) -> None:
        headers = {name: (text or b"").decode(errors="replace") for name, text in record.headers}
        for call in calls:
            if call.opening.value == record.value:
                call.refuse(headers.get("cause", ""), headers.get("reason") or "refused")


def _conflict(gate_id: str) -> TermsConflict:
    return TermsConflict(f"gate {gate_id!r} was opened with other terms: give a new plan a new gate id")
