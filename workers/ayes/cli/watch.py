"""ayes watch"""

import asyncio
import os
import stat
import sys
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Annotated

from cyclopts import Parameter
from pydantic import BaseModel

from ayes.cli import render
from ayes.client import Client, GateAsked, GateDecided
from ayes.errors import SetupError
from ayes.kafka.connection import Connection

TIMEOUT_SECONDS = 15

Stream = AsyncGenerator[BaseModel]
Show = Callable[[render.Event], None]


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
    json: Annotated[bool, Parameter(help="Print JSON Lines.")] = False,
    connection: Annotated[Connection | None, Parameter(name="*")] = None,
) -> None:
    console = render.output_console()

    def show(event: render.Event) -> None:
        if json:
            render.print_json(event)
        else:
            console.print(render.event_line(event), soft_wrap=True)
        sys.stdout.flush()

    try:
        asyncio.run(_follow(connection or Connection(), thread, gate, new, show))
    except* BrokenPipeError:
        # For a command with no end, a reader that has seen enough is success.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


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
            show(event.model_dump())


async def _notice_a_closed_pipe() -> None:
    """On quiet topics no write would find out, but a pipe turns readable when its reader leaves (POSIX)."""
    output = sys.stdout.fileno()
    if sys.platform != "win32" and stat.S_ISFIFO(os.fstat(output).st_mode):
        closed, loop = asyncio.Event(), asyncio.get_running_loop()
        loop.add_reader(output, closed.set)
        try:
            await closed.wait()
        finally:
            loop.remove_reader(output)
        raise BrokenPipeError
