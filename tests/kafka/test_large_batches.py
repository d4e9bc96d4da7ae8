"""A small batch that expands to a great deal is read whole, and does not fill the memory."""

from pathlib import Path

import orjson
import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from ayes.kafka.patches import batches
from ayes_schemas import limits
from tests.support.http import read
from tests.support.threads import comment

CODECS = {"gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4}


def padded(number, size):
    return orjson.dumps(comment(number)).ljust(size)


def batch_of(codec, values):
    builder = DefaultRecordBatchBuilder(2, CODECS[codec], False, -1, -1, -1, 2**30)
    for offset, value in enumerate(values):
        builder.append(offset, 1000, b"key", value, [("name", b"text")])
    return bytes(builder.build())


@pytest.mark.parametrize("codec", CODECS)
def test_each_codec_is_read_whole_a_bounded_part_at_a_time(codec, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", 3000)
    monkeypatch.setattr(batches, "EXPANDED_BYTES_PER_FETCH", 5000)
    values = [padded(n, 20_000 if n == 7 else 1000) for n in range(20)]
    raw, offset, parts = batch_of(codec, values), 0, []
    while offset < len(values):
        if len(parts) == 2:
            batches._unfinished.clear()  # as for a worker that takes the partition over
        records = batches._records_in(None, batches._Batches(raw), None, offset, None, None, False, 0)
        records._consumer_record = lambda _, record: record
        parts.append([record.value for record in records])
        offset = records.next_fetch_offset

    assert max(sum(map(len, part)) for part in parts) < 8000
    read = [value for part in parts for value in part]
    assert values.pop(7).startswith(cut := read.pop(7)) and len(cut) > 2900
    assert read == values


async def test_every_comment_in_a_batch_of_500_mb_counts(cluster):
    cluster.settings["partitions"], cluster.forked = 1, False
    worker = await cluster.start_worker()
    options = {"compression_type": "zstd", "max_batch_size": 2**30, "max_request_size": 2**30}
    async with AIOKafkaProducer(bootstrap_servers=cluster.address, **options) as producer:
        for numbers in (range(500), range(500, 530), range(530, 560)):
            batch = producer.create_batch()
            for number in numbers:
                batch.append(timestamp=None, key=b"t", value=padded(number, 10**6))
            await (await producer.send_batch(batch, cluster.prefix + "comments", partition=0))
    await cluster.caught_up()

    assert (await read(worker, "/v1/threads/{id}", "t"))["comments"] == 560
    assert (await cluster.read("dead-letters")).records == []
    peak_kib = Path(f"/proc/{worker.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
    assert int(peak_kib) < 400_000
