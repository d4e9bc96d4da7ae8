"""Runs a child process that cannot outlive this one."""

import contextlib
import subprocess
from collections.abc import Sequence
from typing import Any

# The read returns when our end of the pipe closes, which even kill -9 brings about.
KILL_WHEN_ORPHANED = 'read _; kill -9 "$0"'


class Child:
    """A child process.

    It has its own session, so that Ctrl-C reaches only the parent, which stops its children in order.
    """

    def __init__(self, command: Sequence[str], **options: Any) -> None:
        self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **options)
        self.pid = self._process.pid
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", KILL_WHEN_ORPHANED, str(self.pid)],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )

    def wait(self, seconds: float | None = None) -> int | None:
        """Returns the exit code, or None if the process is still running after that many seconds."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
            with self._guard:
                self._guard.kill()
        return self._process.returncode

    def terminate(self) -> None:
        self._process.terminate()

    def stop(self, grace_seconds: float) -> None:
        """Sends SIGTERM, and SIGKILL after the grace period.

        An interruption, such as a second Ctrl-C, kills at once.
        """
        self.terminate()
        try:
            self.wait(grace_seconds)
        finally:
            self.kill()

    def kill(self) -> None:
        self._process.kill()
        self.wait()
