"""Runs a worker as a child process, and again whenever it stops."""

import os
import sys
import time

from pydantic import SecretStr

from ayes.errors import SetupError
from ayes.local.child import Child
from ayes.settings import Settings

FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 30
STEADY_SECONDS = 60  # A worker that ran this long was not failing over and over.
STOP_SECONDS = 30


class Supervisor:
    def __init__(self, settings: Settings) -> None:
        self._environment = worker_environment(settings)
        self._pause = FIRST_PAUSE_SECONDS
        self._start()

    def tend(self, seconds: float) -> None:
        """Watches the worker for that long. If it stops, pauses and starts another."""
        code = self._child.wait(seconds)
        if code is None:
            return
        if code == SetupError.exit_code:
            raise SystemExit(code)  # The worker has said what is wrong.
        if time.monotonic() - self._started > STEADY_SECONDS:
            self._pause = FIRST_PAUSE_SECONDS
        how = f"signal {-code}" if code < 0 else f"exit code {code}"
        print(f"The worker stopped with {how}. Restarting it in {self._pause:g} s.", file=sys.stderr)
        time.sleep(self._pause)
        self._pause = min(2 * self._pause, LONGEST_PAUSE_SECONDS)
        self._start()

    def stop(self) -> None:
        self._child.stop(STOP_SECONDS)

    def _start(self) -> None:
        # -P: a file in the user's folder must not stand in for a module.
        self._child = Child([sys.executable, "-P", "-m", "ayes", "worker"], env=self._environment)
        self._started = time.monotonic()


def worker_environment(settings: Settings) -> dict[str, str]:
    """Exactly these settings, as variables: any user of the machine can read a command line."""
    ours = {f"AYES_{name.upper()}": value for name, value in settings}
    inherited = {name: value for name, value in os.environ.items() if name.upper() not in ours}
    return inherited | {name: _as_text(value) for name, value in ours.items() if value is not None}


def _as_text(value: object) -> str:
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    return ",".join(value) if isinstance(value, tuple) else str(value)
