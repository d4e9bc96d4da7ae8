"""The asynchronous client: every role, on one connection."""

from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any, Literal, Self, TypedDict, Unpack

from pydantic import TypeAdapter, ValidationError

from ayes.client import tracing
from ayes.client.decision import await_decision
from ayes.client.encoding import Event, encode_opening
from ayes.client.log import Log, Query
from ayes.client.outputs import CITATION, DECISION_EVENT, GATE_EVENT, SCORE
from ayes.client.readings import Read
from ayes.client.remote import Tokens
from ayes.client.subscriber import follow_events, follow_rows
from ayes.client.transport import publish, transport_to
from ayes.kafka.connection import Connection
from ayes_schemas import (
    GateAsked,
    GateDecided,
    SourceCited,
    ThreadChanged,
    ThreadDecided,
    ThreadScored,
    Topic,
)
from ayes_schemas.comparing import Compare
from ayes_schemas.decoding import explain
from ayes_schemas.fields import Id

Ids = str | Iterable[str] | None
DEFAULT_TIMEOUT = 30.0

_ID: TypeAdapter[str] = TypeAdapter(Id)


class Terms(TypedDict, total=False):
    """The fields of an opening. One that is left out has the workers' default."""

    plan: str | None
    executors: Sequence[str] | None
    keys: Sequence[str] | None
    compare: Mapping[str, Compare] | None
    expected: Mapping[str, Any] | None
    timeout_seconds: float | None
    max_clarify_iterations: int | None
    thread_id: str | None
    traceparent: str | None
    tracestate: str | None


class Client:
    """Talks to Ayes through Kafka or a worker. It connects on first use, and belongs to that event loop.

    `connection` is Kafka's `host:port`, a worker's `http://` or `https://` address, or a Connection.
    The tokens are for a worker. What is left out comes from AYES_* variables.
    `timeout` is how many seconds Kafka or the workers may be late before a call raises Unavailable.
    """

    def __init__(
        self,
        connection: Connection | str | None = None,
        *,
        timeout: float = DEFAULT_TIMEOUT,
        read_token: str | None = None,
        publish_token: str | None = None,
        executor_token: str | None = None,
    ) -> None:
        if not timeout > 0:
            raise ValueError("timeout must be above 0")
        if not isinstance(connection, Connection):
            connection = Connection() if connection is None else Connection(broker=connection)
        tokens = Tokens(read_token=read_token, publish_token=publish_token, executor_token=executor_token)
        self._transport = transport_to(connection, timeout, **tokens)

    @property
    def _log(self) -> Log:
        return self._transport.log

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Saves groups' positions and disconnects. Calls that are still waiting raise AyesError."""
        await self._transport.close()

    async def publish(self, events: Event | Iterable[Event]) -> None:
        """Sends one event or many, as models or dicts, and returns once Kafka has them all.

        If any is invalid, it raises InvalidEvent and sends none. Its vote is told that someone spoke.
        """
        await publish(self._transport, events)

    def scores(
        self, threads: Ids = None, *, start: Literal["current", "now"] = "current", group: str | None = None
    ) -> AsyncGenerator[ThreadScored]:
        """Each thread's current score, then its changes: never an older revision after a newer one.

        `start="now"` leaves out the current state. A named `group` resumes where it stopped.
        """
        query = _rows_query(Topic.SCORES, threads, start, group)
        return follow_rows(self._log, query, SCORE, attrgetter("thread_id"))

    def citations(
        self, threads: Ids = None, *, start: Literal["current", "now"] = "current", group: str | None = None
    ) -> AsyncGenerator[SourceCited]:
        """Like `scores`, for the rows of the threads' citation tables."""
        query = _rows_query(Topic.CITATIONS, threads, start, group)
        return follow_rows(self._log, query, CITATION, attrgetter("thread_id", "source"))

    def gates(
        self, gates: Ids = None, *, start: Literal["earliest", "now"] = "now", group: str | None = None
    ) -> AsyncGenerator[GateAsked | GateDecided]:
        """Requests and verdicts as they are published, or from the earliest that Kafka still has."""
        query = _events_query(Topic.GATES, gates, start, group)
        return follow_events(self._log, query, GATE_EVENT, attrgetter("gate_id"))

    def decisions(
        self, threads: Ids = None, *, start: Literal["earliest", "now"] = "now", group: str | None = None
    ) -> AsyncGenerator[ThreadChanged | ThreadDecided]:
        """Like `gates`, for the threads' changes of outlook and their decisions."""
        query = _events_query(Topic.DECISIONS, threads, start, group)
        return follow_events(self._log, query, DECISION_EVENT, attrgetter("thread_id"))

    async def decision(self, thread_id: str) -> ThreadDecided:
        """The thread's decision, whenever it was or will be made. Any process gets the same one.

        It waits for as long as the vote is open or yet to open. Raises ThreadGone if the thread is deleted.
        """
        return await await_decision(self._log, checked_id("thread_id", thread_id))

    async def open_gate(self, gate_id: str, **terms: Unpack[Terms]) -> GateDecided:
        """Opens a gate and returns its verdict. The same call, from any process, returns the same verdict.

        Raises TermsConflict if the id is in use with other terms, and Unavailable in an outage.
        """
        if unknown := sorted(terms.keys() - Terms.__optional_keys__):
            raise TypeError(f"open_gate() got an unexpected keyword argument {unknown[0]!r}")
        with tracing.opening(gate_id) as trace:
            fields = terms if terms.get("traceparent") else {**terms, **trace}
            verdict = await self._transport.open_gate(encode_opening(gate_id, fields))
            tracing.note_verdict(verdict)
        return verdict

    async def serve(self, executor_id: str, read: Read, *, concurrency: int = 16) -> None:
        """Answers every request to this executor with `await read(request)`, until it is cancelled.

        At most `concurrency` calls run at once. A call is cancelled if its round ends first.
        """
        if concurrency < 1:
            raise ValueError("concurrency must be at least 1")
        if not callable(read):
            raise TypeError("read must be an async function that takes the request")
        await self._transport.serve(checked_id("executor_id", executor_id), read, concurrency)


def _rows_query(topic: Topic, threads: Ids, start: str, group: str | None) -> Query:
    _check_start(start, "current")
    # A group reads again what it has seen, or it could not know a stale row that comes after a restart.
    rewind = group is not None
    begin: Literal["earliest", "now"] = "now" if start == "now" else "earliest"
    return Query(topic, begin, _group(topic.value, group), rewind, _ids(threads))


def _events_query(topic: Topic, keys: Ids, start: Literal["earliest", "now"], group: str | None) -> Query:
    _check_start(start, "earliest")
    return Query(topic, start, _group(topic.value, group), keys=_ids(keys))


def _check_start(start: str, other: str) -> None:
    if start not in (other, "now"):
        raise ValueError(f"start must be {other!r} or 'now', not {start!r}")


def _group(kind: str, name: str | None) -> str | None:
    return None if name is None else f"{kind}.{checked_id('group', name)}"


def _ids(ids: Ids) -> frozenset[str] | None:
    if ids is None:
        return None
    return frozenset(checked_id("an id", name) for name in ([ids] if isinstance(ids, str | int) else ids))


def checked_id(what: str, value: str) -> str:
    try:
        return _ID.validate_python(value)
    except ValidationError as error:
        raise ValueError(f"{what} {explain(error)}") from None
