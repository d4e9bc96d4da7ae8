"""What the peers share: Ayes's own core, run one event at a time over the peer's state."""

import os
from functools import cached_property

from ayes.core.rules import Rules
from ayes.core.threads.layout import DETAIL, HEAD
from ayes.core.threads.processor import THREADS, ThreadProcessor

BROKER, PREFIX, DATA_DIR = (os.environ[f"AYES_{name}"] for name in ("BROKER", "PREFIX", "DATA_DIR"))
PARTITIONS = int(os.environ["AYES_PARTITIONS"])
GROUP = PREFIX + "workers"
SESSION_SECONDS = int(os.environ["AYES_SESSION_TIMEOUT_SECONDS"])


class Core:
    """One partition's threads, with the same cache as in Ayes."""

    @cached_property
    def _processor(self):
        """A peer's state can be read only while it handles an event."""
        return ThreadProcessor(self, Rules())

    def handle(self, raw, offset, get):
        self.get = get
        event, _ = self._processor.prepare(THREADS.decode(raw))
        for _ in self._processor.apply(event, offset, 0) or ():
            pass
        changes = self._processor.drain()
        # A peer's state cannot be scanned, so it is spared the rows that serve only lists and erasure.
        changes.rows = {key: row for key, row in changes.rows.items() if key.startswith((HEAD, DETAIL))}
        return changes

    def scan(self, prefix, start=b""):
        """Only a processor's start does, and the state is empty then."""
        return iter(())


CORES = [Core() for _ in range(PARTITIONS)]
