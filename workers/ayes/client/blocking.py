"""The client for code with no event loop, such as Django and Flask views."""

import asyncio
import os
import threading
import weakref
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Iterable
from concurrent.futures import CancelledError, Future
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, Unpack, overload

from ayes.client.client import DEFAULT_TIMEOUT, Client, GateTerms, Ids
from ayes.client.encoding import Event, encode_all
from ayes.client.errors import InvalidEvent
from ayes.client.http import Tokens
from ayes.client.transport import send_notices
from ayes.client.typed import M, Verdict
from ayes.errors import AyesError
from ayes_schemas import GateAsked, GateDecided, SourceCited, ThreadChanged, ThreadDecided, ThreadScored
from ayes_schemas.voices import Voice
from ayes_schemas.votes import VoteView

if TYPE_CHECKING:
    from ayes.kafka.connection import Connection

T = TypeVar("T")


class _Background:
    """Runs a Client and its event loop on a thread of their own."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._pid = os.getpid()
        self._stopping = asyncio.Event()
        started: Future[asyncio.AbstractEventLoop] = Future()
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._live(started)), name="ayes client", daemon=True
        )
        self._thread.start()
        self.loop = started.result()

    async def _live(self, started: Future[asyncio.AbstractEventLoop]) -> None:
        started.set_result(asyncio.get_running_loop())
        async with self.client:
            await self._stopping.wait()

    def stop(self) -> None:
        if self._pid == os.getpid():
            self.loop.call_soon_threadsafe(self._stopping.set)
            if threading.current_thread() is not self._thread:
                self._thread.join()


class BlockingClient:
    """A Client whose calls block.

    It takes Client's arguments. Make one at import time: threads can share it, and a forked process
    reconnects.
    """

    def __init__(
        self,
        connection: "Connection | str | None" = None,
        *,
        timeout: float = DEFAULT_TIMEOUT,
        url: str | None = None,
        **tokens: Unpack[Tokens],
    ) -> None:
        self._make_client = partial(Client, connection, timeout=timeout, url=url, **tokens)
        self._make_client()  # so that bad settings fail now, and not in the first request
        self._forget()
        _instances.add(self)

    def _forget(self) -> None:
        """Drops the connection without closing it, so that the next call makes a new one."""
        self._lock = threading.Lock()
        self._running: tuple[_Background, Callable[[], object]] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Disconnects, as also happens at exit. Waiting calls raise AyesError, and later ones reconnect."""
        with self._lock:
            running, self._running = self._running, None
        if running:
            running[1]()

    def publish(self, events: Event | Iterable[Event]) -> None:
        """See Client.publish."""
        # On the caller's thread, since the iterable may be a lazy query on that thread's database connection.
        try:
            records = encode_all(events)
        except InvalidEvent as refusal:
            if notices := refusal.notices:
                self._run(lambda client: send_notices(client._transport, notices))
            raise
        if records:
            self._run(lambda client: client._transport.append(records))

    @overload
    def open_gate(self, gate_id: str, reading: None = None, **terms: Unpack[GateTerms]) -> GateDecided: ...

    @overload
    def open_gate(self, gate_id: str, reading: type[M], **terms: Unpack[GateTerms]) -> Verdict[M]: ...

    def open_gate(
        self, gate_id: str, reading: type[M] | None = None, **terms: Unpack[GateTerms]
    ) -> GateDecided:
        """See Client.open_gate."""
        return self._run(lambda client: client.open_gate(gate_id, reading, **terms))

    def thread(self, thread_id: str) -> ThreadScored | None:
        """See Client.thread."""
        return self._run(lambda client: client.thread(thread_id))

    def vote(self, thread_id: str) -> VoteView | None:
        """See Client.vote."""
        return self._run(lambda client: client.vote(thread_id))

    def voices(self, thread_id: str) -> list[Voice]:
        """See Client.voices."""
        return self._run(lambda client: client.voices(thread_id))

    def sources(self, thread_id: str) -> list[SourceCited]:
        """See Client.sources."""
        return self._run(lambda client: client.sources(thread_id))

    def meter_ticket(self, thread_id: str, *, days: int = 365) -> str:
        """See Client.meter_ticket."""
        return self._run(lambda client: client.meter_ticket(thread_id, days=days))

    def scores(
        self, threads: Ids = None, *, start: Literal["current", "now"] = "current", group: str | None = None
    ) -> Generator[ThreadScored]:
        """See Client.scores."""
        return self._follow(lambda client: client.scores(threads, start=start, group=group))

    def citations(
        self, threads: Ids = None, *, start: Literal["current", "now"] = "current", group: str | None = None
    ) -> Generator[SourceCited]:
        """See Client.citations."""
        return self._follow(lambda client: client.citations(threads, start=start, group=group))

    def gates(
        self, gates: Ids = None, *, start: Literal["earliest", "now"] = "now", group: str | None = None
    ) -> Generator[GateAsked | GateDecided]:
        """See Client.gates."""
        return self._follow(lambda client: client.gates(gates, start=start, group=group))

    def decisions(
        self, threads: Ids = None, *, start: Literal["earliest", "now"] = "now", group: str | None = None
    ) -> Generator[ThreadChanged | ThreadDecided]:
        """See Client.decisions."""
        return self._follow(lambda client: client.decisions(threads, start=start, group=group))

    def decision(self, thread_id: str, *, number: int | None = None) -> ThreadDecided:
        """See Client.decision."""
        return self._run(lambda client: client.decision(thread_id, number=number))

    def _follow(self, subscribe: Callable[[Client], AsyncGenerator[T]]) -> Generator[T]:
        """Takes a subscription's items from the background thread, one at a time.

        When the caller drops the generator, the background's event loop closes the subscription.
        """
        owner: list[tuple[Client, AsyncGenerator[T]]] = []

        async def take(client: Client) -> T | None:
            if not owner:
                owner.append((client, subscribe(client)))
            if owner[0][0] is not client:
                raise AyesError("the client is closed")
            return await anext(owner[0][1], None)

        try:
            while (item := self._run(take)) is not None:
                yield item
        finally:
            owner.clear()

    def _run(self, call: Callable[[Client], Coroutine[Any, Any, T]]) -> T:
        """Runs a call on the background thread, which it starts if need be, and waits for the result."""
        with self._lock:
            if self._running is None:
                background = _Background(self._make_client())
                self._running = background, weakref.finalize(self, background.stop)
            background = self._running[0]
            future = asyncio.run_coroutine_threadsafe(call(background.client), background.loop)
        try:
            return future.result()
        except CancelledError:
            raise AyesError("the client is closed") from None
        finally:
            future.cancel()  # The wait may have been interrupted.


_instances: weakref.WeakSet[BlockingClient] = weakref.WeakSet()


def _after_fork() -> None:
    # The child has none of the parent's threads, and must leave its sockets alone. The finalizers keep
    # those from being collected, which would take them out of the selector that both processes share.
    for instance in _instances:
        instance._forget()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
