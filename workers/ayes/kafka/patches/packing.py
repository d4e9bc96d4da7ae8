"""Packs records into aiokafka's batches.

Upstream gap: a batch takes records only one at a time, through a wrapper that doubles the time to append one.
This calls the compiled builder beneath that wrapper.
"""

import time
from collections.abc import Callable, Iterator, Sequence

from aiokafka.producer.message_accumulator import BatchBuilder

from ayes.kafka.records import Headers


def pack(
    new_batch: Callable[[], BatchBuilder],
    records: Sequence[tuple[bytes | None, bytes | None]],
    headers: Sequence[Headers],
) -> Iterator[BatchBuilder]:
    """Gives as many batches as the records need. `headers` has each record's headers, or is empty."""
    batch, now = new_batch(), int(time.time() * 1000)
    append, count = batch._builder.append, 0
    none: Headers = []
    for at, (key, value) in enumerate(records):
        while append(count, now, key, value, headers[at] if headers else none) is None:
            batch._relative_offset = count
            yield batch
            batch = new_batch()  # an empty batch takes a record of any size
            append, count = batch._builder.append, 0
        count += 1
    batch._relative_offset = count
    yield batch
