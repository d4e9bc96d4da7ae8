"""What the peers share: Ayes's own core, run one event at a time over the peer's state."""

import os

from ayes.rules import Rules
from ayes.threads.processor import ThreadProcessor
from ayes_schemas.decoding import decode_comment

BROKER, PREFIX, DATA_DIR = (os.environ[f"AYES_{name}"] for name in ("BROKER", "PREFIX", "DATA_DIR"))
PARTITIONS = int(os.environ["AYES_PARTITIONS"])
GROUP = PREFIX + "workers"
SESSION_SECONDS = int(os.environ["AYES_SESSION_TIMEOUT_SECONDS"])


class Core:
    """One partition's threads, with the same cache as in Ayes."""

    def __init__(self):
        self.get = None
        self._book = ThreadProcessor(self, Rules())

    def handle(self, raw, offset, get):
        self.get = get
        self._book.apply(decode_comment(raw), offset)
        return self._book.drain()


CORES = [Core() for _ in range(PARTITIONS)]
