"""Runs one of Ayes's commands as a child process, and starts it again whenever it stops."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from pydantic import SecretStr

from ayes.errors import SetupError
from ayes.local.child import Child
from ayes.settings import Settings

FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 30
STEADY_SECONDS = 60  # One that ran this long was not failing over and over.
STOP_SECONDS = 30
WATCH_SECONDS = 0.1


class Supervisor:
    def __init__(
        self,
        name: str,
        command: str,
        environment: dict[str, str],
        *,
        descriptors: Sequence[int] = (),
        is_vital: bool = True,
        say: Callable[[str], object] = lambda line: print(line, file=sys.stderr),
    ) -> None:
        """Starts the process. It inherits the file `descriptors`, and so does each successor.

        If a vital one stops for a fault in its settings, this process ends too.
        """
        self._descriptors, self._is_vital, self._say = descriptors, is_vital, say
        self._name, self._command, self._environment = name, command, environment
        self._pause = FIRST_PAUSE_SECONDS
        self._restart_at: float | None = None
        self._start()

    def restart_if_stopped(self) -> None:
        """Starts the process again if it has stopped and its pause is over.

        It never waits, since the caller watches others too.
        """
        if self._restart_at is not None:
            if time.monotonic() >= self._restart_at:
                self._start()
            return
        code = self._child.wait(0)
        if code is None:
            return
        if code == SetupError.exit_code and self._is_vital:
            raise SystemExit(code)  # It has said what is wrong.
        if time.monotonic() - self._started > STEADY_SECONDS:
            self._pause = FIRST_PAUSE_SECONDS
        how = f"signal {-code}" if code < 0 else f"exit code {code}"
        self._say(f"The {self._name} stopped with {how}. Restarting it in {self._pause:g} s.")
        self._restart_at = time.monotonic() + self._pause
        self._pause = min(2 * self._pause, LONGEST_PAUSE_SECONDS)

    @property
    def has_failed(self) -> bool:
        """Tells whether a process that was stopped ended badly.

        Death by SIGTERM is no failure: it only ends a process that is still starting, and so has nothing to
        save.
        """
        return self._child.wait(0) not in (0, -signal.SIGTERM)

    def ask_to_stop(self) -> None:
        self._child.terminate()

    def stop(self) -> None:
        self._child.stop(STOP_SECONDS)

    def _start(self) -> None:
        # -P: a file in the user's folder must not stand in for a module.
        command = [sys.executable, "-P", "-m", "ayes", self._command]
        self._child = Child(command, env=self._environment, pass_fds=self._descriptors)
        self._started, self._restart_at = time.monotonic(), None


@contextmanager
def until_stopped() -> Iterator[None]:
    """Ends the block on Ctrl-C or SIGTERM, and treats neither as a failure."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield


def worker_environment(settings: Settings) -> dict[str, str]:
    """Returns the environment that gives a child exactly these settings.

    Flags would show its secrets to every user of the machine.
    """
    ours = {f"AYES_{name.upper()}": value for name, value in settings}
    inherited = {name: value for name, value in os.environ.items() if name.upper() not in ours}
    return inherited | {name: _as_text(value) for name, value in ours.items() if value is not None}


def _as_text(value: object) -> str:
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    return ",".join(value) if isinstance(value, tuple) else str(value)
