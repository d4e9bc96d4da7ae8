"""The command ayes watch, which prints results as they are published."""

import asyncio
import os
import stat
import sys
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from typing import Annotated

from cyclopts import Parameter
from pydantic import BaseModel

from ayes.cli import render, votes
from ayes.cli.flags import Kafka, ReadToken, Url
from ayes.cli.reading import CommandTransport
from ayes.client import Client, GateAsked, GateDecided
from ayes.client.http import DEFAULT_URL
from ayes.connectors.chair import without_guard
from ayes.errors import AyesError, SetupError
from ayes.kafka.connection import Connection
from ayes_schemas.votes import VoteView

TIMEOUT_SECONDS = 15
# Names are optional, so a slow worker must not hold up the output for long.
NAMES_TIMEOUT_SECONDS = 2
NAMES_RETRY_SECONDS = 30

Stream = AsyncGenerator[BaseModel]
Show = Callable[[render.Event], Awaitable[None]]


def watch(
    *,
    thread: Annotated[
        tuple[str, ...],
        Parameter(help="Only this thread and its gates. Can be repeated.", show_default=False),
    ] = (),
    gate: Annotated[
        tuple[str, ...], Parameter(help="Only this gate. Can be repeated.", show_default=False)
    ] = (),
    new: Annotated[bool, Parameter(help="Leave out what was published before now.")] = False,
    changes: Annotated[
        bool, Parameter(help="Also print each change of a status, or of whether a vote passes.")
    ] = False,
    json: Annotated[bool, Parameter(help="Print JSON Lines.")] = False,
    url: Url = DEFAULT_URL,
    read_token: ReadToken = None,
    connection: Kafka = None,
) -> None:
    worker = CommandTransport(url, read_token, NAMES_TIMEOUT_SECONDS) if thread and not json else None
    printer = _Printer(worker)

    async def show(event: render.Event) -> None:
        if event["type"] == "thread.changed" and not changes:
            return
        if json:
            render.print_json(event)
        else:
            await printer.show(event)
        sys.stdout.flush()

    async def run() -> None:
        try:
            await _follow(connection or Connection(), thread, gate, new, show)
        finally:
            if worker:
                await worker.close()

    try:
        asyncio.run(run())
    except* BrokenPipeError:
        # For a command with no end, a reader that has seen enough is success.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class _Printer:
    """Prints events for people.

    Kafka has only the counts of an open vote, so a worker is asked for the names.
    """

    def __init__(self, worker: CommandTransport | None) -> None:
        self._worker = worker
        self._console = render.output_console()
        self._failed_at: float | None = None
        self._shown: dict[str, render.Event] = {}  # each thread's last roll call

    async def show(self, event: render.Event) -> None:
        if event["type"] == "thread.decided":
            self._console.print(votes.roll_call(event))
            return
        self._console.print(render.event_line(event), soft_wrap=True)
        if vote := event.get("vote"):
            name, view = event["thread_id"], None if vote["result"] else await self._view(event)
            line = render.line("vote", name, votes.vote_state(view or event), votes.counts(vote))
            self._console.print(line, soft_wrap=True)
            if view and view != self._shown.get(name):
                self._shown[name] = view
                self._console.print(votes.roll_call(view))

    async def _view(self, score: render.Event) -> render.Event | None:
        """Fetches the vote that goes with a score. Returns None if the worker is away, or has moved on."""
        if not self._worker or (self._failed_at and time.monotonic() < self._failed_at + NAMES_RETRY_SECONDS):
            return None
        try:
            answer = await self._worker.get("v1/threads/-/vote", id=score["thread_id"])
        except AyesError as error:
            if not self._failed_at:
                print(render.plain(f"Showing counts without names. {error}"), file=sys.stderr)
            self._failed_at = time.monotonic()
            return None
        self._failed_at = None
        view = VoteView.model_validate(answer).model_dump(mode="json", exclude={"revision"})
        # If the worker is further on, so is a score that is on its way.
        return without_guard(view) if view["vote"] == score["vote"] else None


async def _follow(
    connection: Connection, threads: tuple[str, ...], gates: tuple[str, ...], new: bool, show: Show
) -> None:
    async with Client(connection, timeout=TIMEOUT_SECONDS) as client:
        try:
            streams = _streams(client, threads, gates, new)
        except ValueError as error:
            raise SetupError(f"--thread or --gate: {error}") from None
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_notice_a_closed_pipe())
            for stream in streams:
                tasks.create_task(_print_all(stream, show))


def _streams(client: Client, threads: tuple[str, ...], gates: tuple[str, ...], new: bool) -> list[Stream]:
    # A gate's partition does not follow from its thread, so finding a thread's gates means reading all.
    gate_events = client.gates(None if threads else gates or None, start="now" if new else "earliest")
    if gates and not threads:
        return [gate_events]
    return [
        client.scores(threads or None, start="now" if new else "current"),
        client.citations(threads or None, start="now" if new else "current"),
        client.decisions(threads or None, start="now" if new else "earliest"),
        _only(gate_events, threads, gates) if threads else gate_events,
    ]


async def _only(
    events: AsyncGenerator[GateAsked | GateDecided], threads: tuple[str, ...], gates: tuple[str, ...]
) -> Stream:
    async with aclosing(events):
        async for event in events:
            if event.thread_id in threads or event.gate_id in gates:
                yield event


async def _print_all(stream: Stream, show: Show) -> None:
    async with aclosing(stream):
        async for event in stream:
            await show(event.model_dump(mode="json"))


async def _notice_a_closed_pipe() -> None:
    """Raises BrokenPipeError once the reader of standard output has left.

    On quiet topics no write would find that out, but on POSIX a pipe turns readable when its reader leaves.
    """
    output = sys.stdout.fileno()
    if sys.platform != "win32" and stat.S_ISFIFO(os.fstat(output).st_mode):
        closed, loop = asyncio.Event(), asyncio.get_running_loop()
        loop.add_reader(output, closed.set)
        try:
            await closed.wait()
        finally:
            loop.remove_reader(output)
        raise BrokenPipeError
