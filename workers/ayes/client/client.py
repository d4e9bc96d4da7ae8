"""The asynchronous client, with which a program publishes, subscribes, opens gates and answers them."""

from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, Unpack, overload

from pydantic import TypeAdapter, ValidationError

from ayes.client import tracing
from ayes.client.decisions import decision_among
from ayes.client.encoding import Event, encode_opening
from ayes.client.errors import needing_kafka
from ayes.client.http import HttpTransport, Tokens, headers_for, worker_url
from ayes.client.readings import Read
from ayes.client.transport import Part, Subscription, Transport, publish
from ayes.client.typed import M, Verdict, terms_for, with_reading
from ayes.config import ConfigFile
from ayes_schemas import (
    GateAsked,
    GateDecided,
    SourceCited,
    ThreadChanged,
    ThreadDecided,
    ThreadScored,
    Topic,
)
from ayes_schemas.comparing import Compare, Scalar
from ayes_schemas.decoding import explain
from ayes_schemas.fields import Id
from ayes_schemas.voices import Voice
from ayes_schemas.votes import VoteView

if TYPE_CHECKING:
    from ayes.kafka.connection import Connection

Ids = str | Iterable[str] | None
DEFAULT_TIMEOUT = 30.0

_ID: TypeAdapter[str] = TypeAdapter(Id)


class GateTerms(TypedDict, total=False):
    """The fields of a gate's opening. One that is left out has the workers' default."""

    plan: str | None
    executors: Sequence[str] | None
    keys: Sequence[str] | None
    compare: Mapping[str, Compare] | None
    expected: Mapping[str, Any] | None
    questions: Mapping[str, str] | None
    choices: Mapping[str, Sequence[Scalar]] | None
    schemas: Mapping[str, Mapping[str, Any]] | None
    timeout_seconds: float | None
    max_clarify_iterations: int | None
    thread_id: str | None
    traceparent: str | None
    tracestate: str | None


class Client:
    """Talks to Ayes through Kafka or a worker. It connects on first use, and belongs to that event loop.

    `connection` is Kafka's `host:port`, a worker's `http://` or `https://` address, or a Connection.
    The tokens are for a worker. On Kafka, `url` is the worker that answers reads, and by default is found
    through the workers' group. What is left out comes from AYES_* variables or ayes.toml.
    `timeout` is how many seconds Kafka or the workers may be late before a call raises Unavailable.
    """

    def __init__(
        self,
        connection: "Connection | str | None" = None,
        *,
        timeout: float = DEFAULT_TIMEOUT,
        url: str | None = None,
        read_token: str | None = None,
        publish_token: str | None = None,
        executor_token: str | None = None,
    ) -> None:
        if not timeout > 0:
            raise ValueError("timeout must be above 0")
        tokens = Tokens(read_token=read_token, publish_token=publish_token, executor_token=executor_token)
        self._transport = transport_to(connection, timeout, url, **tokens)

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

    async def thread(self, thread_id: str) -> ThreadScored | None:
        """Returns the thread's score as it is now, or None if no event has named the thread."""
        score = await self._read("score", thread_id)
        return ThreadScored.model_validate(score) if score else None

    async def vote(self, thread_id: str) -> VoteView | None:
        """Returns the thread's present vote, with its rule and who stands where, or None if it has none."""
        vote = await self._read("vote", thread_id)
        return VoteView.model_validate(vote) if vote else None

    async def voices(self, thread_id: str) -> list[Voice]:
        """Returns all of the thread's voices, in the order of the authors' ids."""
        return [Voice.model_validate(row) for row in await self._read("voices", thread_id) or ()]

    async def sources(self, thread_id: str) -> list[SourceCited]:
        """Returns the thread's whole citation table, with the sources that have most authors first."""
        return [SourceCited.model_validate(row) for row in await self._read("citations", thread_id) or ()]

    async def meter_ticket(self, thread_id: str, *, days: int = 365) -> str:
        """Returns a ticket with which anyone may see the thread's score, vote and sources, but no name."""
        return await self._transport.meter_ticket(checked_id("thread_id", thread_id), days)

    async def _read(self, part: Part, thread_id: str) -> Any:
        return await self._transport.read(part, checked_id("thread_id", thread_id))

    def scores(
        self, threads: Ids = None, *, start: Literal["current", "now"] = "current", group: str | None = None
    ) -> AsyncGenerator[ThreadScored]:
        """Yields each thread's current score, and then its changes.

        An older revision never follows a newer one.

        `start="now"` leaves out the current state. A named `group` resumes where it stopped.
        """
        return self._transport.follow(_subscription(Topic.SCORES, threads, start, "current", group))

    def citations(
        self, threads: Ids = None, *, start: Literal["current", "now"] = "current", group: str | None = None
    ) -> AsyncGenerator[SourceCited]:
        """Yields the rows of the threads' citation tables, in the way that `scores` yields scores."""
        return self._transport.follow(_subscription(Topic.CITATIONS, threads, start, "current", group))

    def gates(
        self, gates: Ids = None, *, start: Literal["earliest", "now"] = "now", group: str | None = None
    ) -> AsyncGenerator[GateAsked | GateDecided]:
        """Yields gates' requests and verdicts, from now on or from the earliest that Kafka still has."""
        return self._transport.follow(_subscription(Topic.GATES, gates, start, "earliest", group))

    def decisions(
        self, threads: Ids = None, *, start: Literal["earliest", "now"] = "now", group: str | None = None
    ) -> AsyncGenerator[ThreadChanged | ThreadDecided]:
        """Yields each change of a thread's status or of whether its vote passes, and each decision."""
        return self._transport.follow(_subscription(Topic.DECISIONS, threads, start, "earliest", group))

    async def decision(self, thread_id: str, *, number: int | None = None) -> ThreadDecided:
        """Returns the decision of the thread's present vote, or of its vote with this number.

        It waits for as long as the vote is open or yet to open. Raises ThreadGone if the thread is deleted.
        """
        if number is not None and not (isinstance(number, int) and number >= 1):
            raise ValueError("number must be a whole number, from 1")
        return await decision_among(self._transport.thread_events(checked_id("thread_id", thread_id)), number)

    @overload
    async def open_gate(
        self, gate_id: str, reading: None = None, **terms: Unpack[GateTerms]
    ) -> GateDecided: ...

    @overload
    async def open_gate(self, gate_id: str, reading: type[M], **terms: Unpack[GateTerms]) -> Verdict[M]: ...

    async def open_gate(
        self, gate_id: str, reading: type[M] | None = None, **terms: Unpack[GateTerms]
    ) -> GateDecided:
        """Opens a gate and returns its verdict. The same call, from any process, returns the same verdict.

        A pydantic model as `reading` gives the keys. The verdict's `reading` is then an instance of it.
        Raises TermsConflict if the id is in use with other terms, and Unavailable in an outage.
        """
        if unknown := sorted(terms.keys() - GateTerms.__optional_keys__):
            raise TypeError(f"open_gate() got an unexpected keyword argument {unknown[0]!r}")
        with tracing.opening(gate_id) as trace:
            fields = terms_for(reading, terms) if reading else terms
            fields = fields if terms.get("traceparent") else {**fields, **trace}
            verdict = await self._transport.open_gate(encode_opening(gate_id, fields))
            tracing.note_verdict(verdict)
        return with_reading(verdict, reading) if reading else verdict

    async def serve(self, executor_id: str, read: Read, *, concurrency: int = 16) -> None:
        """Answers every request to this executor with `await read(request)`, until it is cancelled.

        At most `concurrency` calls run at once. A call is cancelled if its round ends first.
        """
        if concurrency < 1:
            raise ValueError("concurrency must be at least 1")
        if not callable(read):
            raise TypeError("read must be an async function that takes the request")
        await self._transport.serve(checked_id("executor_id", executor_id), read, concurrency)


def transport_to(
    connection: "Connection | str | None", timeout: float, url: str | None = None, **tokens: Unpack[Tokens]
) -> Transport:
    """Chooses the transport by the connection's address. A worker's needs nothing of the Kafka code."""
    settings, headers = ConfigFile().variables(), headers_for(tokens)
    if isinstance(connection, str | None):
        address = settings.get("AYES_BROKER", "") if connection is None else connection
        has_certificates = any(name.startswith("AYES_TLS_") for name in settings)
        if address.lower().startswith(("http://", "https://")) and not (has_certificates or url):
            return HttpTransport(worker_url(address, "the worker's address"), timeout, headers)
    with needing_kafka("Kafka's host:port or a certificate setting"):
        from ayes.client.kafka.log import KafkaLog
        from ayes.client.kafka.transport import KafkaTransport
        from ayes.client.kafka.workers import FoundWorker
        from ayes.kafka.connection import Connection
    if not isinstance(connection, Connection):
        connection = Connection() if connection is None else Connection(broker=connection)
    if connection.is_http:
        if url:
            raise ValueError("url is for a client on Kafka: this one already has a worker's address")
        worker = worker_url(connection.broker, "the worker's address")
        return HttpTransport(worker, timeout, headers, connection.ssl_context())
    if given := [name for name, token in tokens.items() if token is not None and name != "read_token"]:
        raise ValueError(f"{given[0]} is for an http:// or https:// address: Kafka has its own login")
    url = url or settings.get("AYES_URL")
    reads = FoundWorker(connection, timeout, worker_url(url, "url (AYES_URL)") if url else None, headers)
    return KafkaTransport(KafkaLog(connection, timeout), reads)


def _subscription(topic: Topic, ids: Ids, start: str, from_the_past: str, group: str | None) -> Subscription:
    """Checks a subscriber's arguments. `from_the_past` is the one `start` that it may give besides "now"."""
    if start not in (from_the_past, "now"):
        raise ValueError(f"start must be {from_the_past!r} or 'now', not {start!r}")
    group = None if group is None else checked_id("group", group)
    listed = [ids] if isinstance(ids, str | int) else ids
    names = None if listed is None else frozenset(checked_id("an id", name) for name in listed)
    return Subscription(topic, names, start == "now", group)


def checked_id(what: str, value: str) -> str:
    """Returns the value if it is a valid id, and otherwise raises a ValueError that starts with `what`."""
    try:
        return _ID.validate_python(value)
    except ValidationError as error:
        raise ValueError(f"{what} {explain(error)}") from None
