"""Ends the process when a worker cannot go on, without committing any offset."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

import structlog
from aiokafka.errors import GroupAuthorizationFailedError, TopicAuthorizationFailedError

from ayes.errors import SetupError

log = structlog.get_logger()

_refusals: int | None = None


def halt(reason: str, error: BaseException | None = None) -> NoReturn:
    """Ends the process as a crash would. Faust's own ways to stop would commit unfinished offsets."""
    log.critical("Stopping without a commit", reason=reason, exc_info=error)
    sys.stderr.flush()
    os._exit(1)


def refuse(reason: str) -> NoReturn:
    """Ends the process with a setup error's message and status, for a fault that no restart would cure."""
    if _refusals is None:
        print(f"ayes: {reason}", file=sys.stderr, flush=True)
    else:
        os.write(_refusals, os.fsencode(reason) + b"\0")
    os._exit(SetupError.exit_code)


def send_refusals_to(pipe: int) -> None:
    """Sends `refuse`'s message to a supervisor, which prints it once for all its processes."""
    global _refusals
    _refusals = pipe


def first_refusal(pipe: int) -> str | None:
    """Reads the first message that a process has sent down the pipe, without waiting for one."""
    os.set_blocking(pipe, False)
    with suppress(BlockingIOError):
        return os.fsdecode(os.read(pipe, 65536).partition(b"\0")[0])
    return None


@contextmanager
def halt_on_error(doing: str) -> Iterator[None]:
    """Ends the process if the block raises. Faust would acknowledge the event and carry on."""
    try:
        yield
    except SetupError as error:
        refuse(str(error))
    except (GroupAuthorizationFailedError, TopicAuthorizationFailedError) as error:
        refuse(f"This login lacks a right for {doing} ({error}). `ayes doctor` names it.")
    except Exception as error:
        halt(f"failed while {doing}: {error}", error)


def start_guarded(
    doing: str, work: Callable[[], Awaitable[object]], *ending: type[Exception]
) -> asyncio.Task[None]:
    """Starts a task whose failure halts the worker. An error of a type in `ending` only ends the task."""

    async def guarded() -> None:
        with halt_on_error(doing), suppress(*ending):
            await work()

    return asyncio.create_task(guarded())
