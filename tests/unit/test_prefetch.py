"""A slice's rows are read together before it is applied. That may save time, and must change nothing."""

import random
from unittest.mock import Mock

import orjson
import pytest

from ayes.core.threads import store
from ayes.core.threads.processor import THREADS
from ayes.kafka.partitioning import partition_of
from ayes.runtime import intake, pacing
from ayes.runtime import shard as shards
from ayes.runtime.pacing import Pace
from ayes.runtime.shard import KEYS_PER_READ, PREFETCH_BYTES, Shard, open_database
from ayes_schemas.decoding import decode_comment
from tests.support.partitions import PartitionDriver
from tests.support.thread_driver import ThreadDriver
from tests.support.threads import comment, deletion, final_results, random_events, recompute


@pytest.fixture
def database(tmp_path):
    """One whose calls are recorded."""
    with open_database(tmp_path / "rows") as db:
        yield Mock(wraps=db)


async def test_a_row_is_read_once_and_never_outlives_a_write(database):
    shard = Shard(database)
    shard.write([(b"a", b"old"), (b"b", b"old"), (b"c", b"old")], 0)
    database.flush()
    database.reset_mock()
    await shard.prefetch([[b"a", b"absent", b"b"]], Pace())
    assert [shard.get(key) for key in (b"a", b"absent", b"c")] == [b"old", None, b"old"]
    assert [call.args[0] for call in database.get.mock_calls] == [[b"a", b"absent", b"b"], b"c"]

    shard.write([(b"a", None), (b"absent", b"new")], 1)
    assert [shard.get(key) for key in (b"a", b"absent")] == [None, b"new"]
    await shard.prefetch([[b"b"]], Pace())
    shard.delete_range(b"b", b"c")
    assert shard.get(b"b") is None


async def test_only_a_row_that_was_not_read_ahead_enters_the_block_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "_shared_memory", shards._shared_memory.__wrapped__)  # an empty cache
    with open_database(tmp_path / "rows") as db:
        shard = Shard(db)
        shard.write([(b"row", bytes(100_000))], 0)
        db.flush()
        await shard.prefetch([[b"row"]], Pace())
        assert db.property_int_value("rocksdb.block-cache-usage") < 100_000
        shard.write([], 1)
        shard.get(b"row")
        assert db.property_int_value("rocksdb.block-cache-usage") > 100_000


async def test_reading_ahead_stops_when_the_rows_are_large(database):
    shard = Shard(database)
    keys = [b"%d" % number for number in range(10 * KEYS_PER_READ)]
    shard.write(((key, bytes(PREFETCH_BYTES // KEYS_PER_READ)) for key in keys), 0)
    database.flush()
    database.reset_mock()
    await shard.prefetch([keys, [b"later"]], Pace())
    assert database.get.call_count == 2


@pytest.mark.parametrize("cached_threads", [0, 1])
def test_the_rows_of_posts_edits_and_deletes_are_foreseen(cached_threads, monkeypatch):
    monkeypatch.setattr(store, "CACHED_THREADS", cached_threads)
    driver = ThreadDriver()
    driver.feed(*(comment(number, cites=[f"rfc:{number}"]) for number in (1, 3, 4, 5)))
    events = [deletion(1), comment(2), comment(3, "other", version=1, cites=["rfc:4"]), comment(10, "5")]
    prepared = [driver.processor.prepare(decode_comment(orjson.dumps(event)))[0] for event in events]
    foreseen = {key for wave in driver.processor.prefetch_keys(prepared) for key in wave}

    driver.rows.get = Mock(wraps=driver.rows.get)
    driver.feed(*events)
    read = {call.args[0] for call in driver.rows.get.mock_calls}
    assert read <= foreseen
    assert not any(key.endswith(b"c10") for key in read)  # its id is above all others


@pytest.mark.parametrize("prepared_bytes", [0, 1000, intake.PREPARED_BYTES])
async def test_a_slice_has_the_same_results_in_any_number_of_parts(database, prepared_bytes, monkeypatch):
    monkeypatch.setattr(intake, "PREPARED_BYTES", prepared_bytes)
    monkeypatch.setattr(pacing, "monotonic", lambda: 0)  # On a slow machine, a turn's end would add a write.
    driver = PartitionDriver(THREADS, Shard(database), partitions=2)
    values_on = driver.events_on
    events = random_events(random.Random(0), 600, threads=6)
    misplaced = [event for event in events if partition_of(event["thread_id"], 2)]
    here = [event for event in events if event not in misplaced]
    bad = [comment(number, thread_id=here[0]["thread_id"], cites=["no source"]) for number in (1, 2)]
    await driver.process(bad[0], *events[:299])
    await driver.process(*events[299:], bad[1])
    await driver.partition.close()

    assert final_results(values_on("scores") + values_on("citations")) == recompute(here)
    assert (values_on("comments"), values_on("dead-letters")) == (misplaced, bad)
    assert misplaced and (database.write.call_count == 2) == (prepared_bytes > 1000)
