"""How the commands read from a worker."""

import asyncio
from collections.abc import Awaitable, Callable

from ayes.client.errors import NotFound, Unavailable
from ayes.client.http import HttpTransport, Json, bearer, worker_url
from ayes.errors import AyesError, SetupError

TIMEOUT_SECONDS = 20  # long enough for a dead worker's partitions to move


class CommandTransport(HttpTransport):
    """The client's HTTP transport, with errors that name the command's flags.

    It waits only for a worker that answers 503. Someone at a terminal would rather hear of a wrong address.
    """

    def __init__(self, url: str, token: str | None, timeout: float = TIMEOUT_SECONDS) -> None:
        address = worker_url(url, "--url (AYES_URL)")
        super().__init__(address, timeout, {"read": bearer(token, "--read-token (AYES_READ_TOKEN)")})

    def _no_answer(self, error: Exception) -> AyesError:
        return AyesError(
            f"Cannot reach a worker at {self._url.origin()} ({error}). "
            "Start one with `ayes up`, or name yours with --url."
        )

    def _bad_answer(self, status: int, problem: Json | None, right: str) -> AyesError:
        if problem is None:
            return AyesError(f"{self._url.origin()} answered {status}, and not as Ayes does. Check --url.")
        if status == 401:
            return SetupError("This worker needs its read token. Set AYES_READ_TOKEN.")
        return {404: NotFound, 503: Unavailable}.get(status, AyesError)(problem["detail"])


def read_from(url: str, token: str | None, read: Callable[[HttpTransport], Awaitable[Json]]) -> Json:
    """Connects to a worker, runs `read` on it, and disconnects."""

    async def run() -> Json:
        try:
            return await read(worker)
        finally:
            await worker.close()

    worker = CommandTransport(url, token)
    return asyncio.run(run())
