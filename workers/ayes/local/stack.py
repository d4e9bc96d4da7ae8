"""Runs the processes of `up` and `demo`: a worker, and as needed Kafka, a notifier and a reader."""

import math
import sys
import time
from collections.abc import Collection, Mapping
from contextlib import ExitStack, closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from typing import Self

from yarl import URL

from ayes.errors import AyesError, SetupError
from ayes.local.broker import LocalBroker
from ayes.local.ports import LOOPBACK, require_free
from ayes.local.supervisor import WATCH_SECONDS, Supervisor, worker_environment
from ayes.settings import Settings

KAFKA_PORT = 9092


class Stack:
    """Starts, watches and stops those processes.

    Their data is in two folders of the settings' data_dir: kafka and worker.
    """

    def __init__(
        self,
        settings: Settings,
        kafka_port: int,
        maven_mirror: str | None,
        targets: Collection[str] = (),
        reader: Mapping[str, str] | None = None,
    ) -> None:
        """`targets` are the notifier's, and `reader` has the variables that name a model."""
        self._targets, self._reader = targets, reader
        self._data_dir = settings.data_dir.absolute()
        self._broker: LocalBroker | None = None
        self.settings = settings.model_copy(update={"data_dir": self._data_dir / "worker"})
        if "broker" not in settings.model_fields_set:
            _check_local(settings, kafka_port)
            self._broker = LocalBroker(self._data_dir / "kafka", kafka_port, maven_mirror=maven_mirror)
            self.settings.broker = self._broker.address
        self._host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(settings.host, settings.host)
        self._url = URL.build(scheme="http", host=self._host, port=settings.port, path="/")
        self._supervisors: list[Supervisor] = []

    def __enter__(self) -> Self:
        if self._host == LOOPBACK:
            require_free(self.settings.port, "--port")  # The worker would tell, but only after Kafka's start.
        with ExitStack() as running:
            if self._broker:
                running.enter_context(self._broker)
            environment = worker_environment(self.settings)
            self._supervise(running, "worker", "worker", environment)
            if self._targets:
                self._supervise(running, "notifier", "notify", environment | {"AYES_URL": str(self._url)})
            if self._reader:  # Scores and votes go on without it, whatever its fault.
                self._supervise(running, "reader", "read", environment | dict(self._reader), is_vital=False)
            self._running = running.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        """Stops Kafka last, so that the others can still commit to it."""
        self._running.close()

    def await_ready(self, seconds: float = math.inf) -> None:
        deadline = time.monotonic() + seconds
        while not self._worker_is_ready():
            if time.monotonic() > deadline:
                raise AyesError(f"The worker was not ready within {seconds:g} seconds.")
            self._watch()

    def addresses(self) -> dict[str, object]:
        return {
            "Dashboard": self._url,
            "Kafka": f"{self.settings.broker}, topics {self.settings.prefix}*",
            "Data": self._data_dir,
            **({"Notifying": ", ".join(self._targets)} if self._targets else {}),
            **({"Model": self._reader["AYES_MODEL"]} if self._reader else {}),
        }

    def keep_running(self) -> None:
        while True:
            self._watch()

    def _supervise(
        self,
        running: ExitStack,
        name: str,
        command: str,
        environment: dict[str, str],
        *,
        is_vital: bool = True,
    ) -> None:
        self._supervisors.append(supervisor := Supervisor(name, command, environment, is_vital=is_vital))
        running.callback(supervisor.stop)

    def _watch(self) -> None:
        """Waits a moment, and restarts whatever has stopped."""
        time.sleep(WATCH_SECONDS)
        for supervisor in self._supervisors:
            supervisor.restart_if_stopped()
        if self._broker and not self._broker.running:
            print(f"Kafka stopped: see {str(self._broker.log_file)!r}. Restarting it.", file=sys.stderr)
            self._broker.start()

    def _worker_is_ready(self) -> bool:
        try:
            with closing(HTTPConnection(self._host, self.settings.port, timeout=1)) as connection:
                connection.request("GET", "/readyz")
                return connection.getresponse().status == HTTPStatus.OK
        except (OSError, HTTPException):
            return False


def _check_local(settings: Settings, kafka_port: int) -> None:
    if settings.tls or settings.tls_ca or settings.tls_cert or settings.sasl_mechanism:
        raise SetupError("The local Kafka has no TLS or login. Name the Kafka that has them with --broker.")
    if kafka_port == settings.port:
        raise SetupError(f"--port and --kafka-port are both {kafka_port}. Give each its own.")
