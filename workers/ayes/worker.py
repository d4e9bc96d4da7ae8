"""Puts a worker together from the two processors, the runtime and the HTTP routes, and runs it."""

import asyncio
import gc
import os
import signal
import threading
from contextlib import suppress

import uvloop

from ayes.core.gate.processor import GATES
from ayes.core.threads.processor import THREADS
from ayes.errors import SetupError
from ayes.runtime.folders import locked
from ayes.runtime.halting import halt, refuse, send_refusals_to
from ayes.runtime.logs import configure_logs
from ayes.runtime.node import Node
from ayes.runtime.sibling import Sibling
from ayes.settings import Settings
from ayes.web import install_routes

EXIT_DEADLINE_SECONDS = 10


def run_worker(settings: Settings, sibling: Sibling | None = None) -> None:
    """Runs a worker until SIGTERM or Ctrl-C, and then ends the process. Raises SetupError."""
    configure_logs(settings.log_level, {"process": sibling.number} if sibling else None)
    if sibling:
        send_refusals_to(sibling.refusals)
    try:
        with locked(settings.data_dir):
            uvloop.run(_work(settings, sibling))
    except SetupError as error:
        if sibling:
            refuse(str(error))
        raise


async def _work(settings: Settings, sibling: Sibling | None) -> None:
    node = Node(settings, [THREADS, GATES], sibling.listeners if sibling else ())
    install_routes(node, sibling)
    # One poll's slices make some 250,000 objects and no cycles, so it must not set the collector off.
    gc.freeze()
    gc.set_threshold(400_000, 20, 20)
    working = asyncio.create_task(node.run())
    for stop in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(stop, working.cancel)
    with suppress(asyncio.CancelledError):
        await working
    threading.Timer(EXIT_DEADLINE_SECONDS, halt, ["Kafka did not answer in time for a clean stop"]).start()
    await node.leave()
    os._exit(0)  # all is saved, and Faust's own shutdown can hang
