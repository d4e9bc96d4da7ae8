"""A thread processor over memory rows, fed through real serialisation."""

import orjson

from ayes.rules import Rules
from ayes.state.encoding import split_prefixed
from ayes.state.rows import MemoryRows
from ayes.threads.processor import ThreadProcessor
from ayes_schemas.decoding import decode_comment


class ThreadDriver:
    def __init__(self, rules=None):
        self.rows = MemoryRows()
        self.processor = ThreadProcessor(self.rows, rules or Rules())
        self.outputs = []
        self.changelog = []
        self.offset = 0

    def feed(self, *events):
        """One slice. Gives what it published."""
        for event in events:
            self.processor.apply(decode_comment(orjson.dumps(event)), self.offset)
            self.offset += 1
        return self._commit()

    def recover(self, changelog):
        """Takes in what compaction leaves of these changelog writes, a few facts at a time."""
        for key, value in sorted(dict(changelog).items()):
            if value is not None:
                self.processor.restore(split_prefixed(key)[0], [(key, value)])
                if key[-1] % 4 == 0:
                    self._commit()
        self._commit()

    def score(self, thread_id="t"):
        return self.processor.score(thread_id)

    def _commit(self):
        changes = self.processor.drain()
        self.rows.write(changes.rows)
        self.changelog += changes.facts
        published = [orjson.loads(value) for records in changes.outputs.values() for _, value in records]
        self.outputs += published
        return published
