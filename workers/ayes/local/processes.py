"""Runs a worker as several processes.

Kafka sees each as a worker of its own, and all of them share one port.
"""

import os
import socket
import time
from contextlib import ExitStack

import structlog

from ayes.errors import AyesError, SetupError
from ayes.local.ports import LOOPBACK
from ayes.local.supervisor import WATCH_SECONDS, Supervisor, until_stopped, worker_environment
from ayes.runtime.folders import locked
from ayes.runtime.halting import first_refusal
from ayes.runtime.logs import configure_logs
from ayes.runtime.sibling import PATH, VARIABLE, Sibling, folder_of
from ayes.settings import Settings

log = structlog.get_logger()


def run_processes(settings: Settings) -> None:
    """Runs and restarts the processes until SIGTERM or Ctrl-C. Raises SetupError."""
    configure_logs(settings.log_level)
    locked(settings.data_dir).close()  # The first process would tell, but only once the others had joined.
    # The sockets outlast a process, so its successor has the same addresses and nothing can take them.
    shared = _listen(settings)
    own = [socket.create_server((LOOPBACK, 0)) for _ in range(settings.processes)]
    urls = [settings.url.rstrip("/") + PATH.format(number=number) for number in range(len(own))]
    addresses = {url: f"http://{LOOPBACK}:{own[number].getsockname()[1]}" for number, url in enumerate(urls)}
    heard, refusals = os.pipe()
    supervisors: list[Supervisor] = []
    with until_stopped(), ExitStack() as running:
        for number in range(settings.processes):
            listeners = [listener.fileno() for listener in (*shared, own[number])]
            sibling = Sibling(number=number, addresses=addresses, listeners=listeners, refusals=refusals)
            supervisors.append(supervisor := _supervise(settings, sibling, urls[number]))
            running.callback(supervisor.stop)
        for supervisor in supervisors:  # All at once, or each would hand its partitions to the next.
            running.callback(supervisor.ask_to_stop)
        _watch(supervisors, heard)
    if any(supervisor.has_failed for supervisor in supervisors):
        raise AyesError("A process did not stop cleanly. Its last events will be read again.")


def _listen(settings: Settings) -> list[socket.socket]:
    try:
        found = socket.getaddrinfo(settings.host, settings.port, type=socket.SOCK_STREAM)
        addresses = {address: family for family, *_, address in found}
        return [socket.create_server(address, family=family) for address, family in addresses.items()]
    except OSError as error:
        raise settings.cannot_serve(error) from None


def _supervise(settings: Settings, sibling: Sibling, url: str) -> Supervisor:
    own = {"data_dir": folder_of(settings.data_dir, sibling.number), "advertised_url": url}
    return Supervisor(
        f"worker's process {sibling.number}",
        "worker",
        worker_environment(settings.model_copy(update=own)) | {VARIABLE: sibling.model_dump_json()},
        descriptors=[*sibling.listeners, sibling.refusals],
        say=log.error,
    )


def _watch(supervisors: list[Supervisor], refusals: int) -> None:
    try:
        while True:
            time.sleep(WATCH_SECONDS)
            for supervisor in supervisors:
                supervisor.restart_if_stopped()
    except SystemExit:
        if reason := first_refusal(refusals):
            raise SetupError(reason) from None
        raise
