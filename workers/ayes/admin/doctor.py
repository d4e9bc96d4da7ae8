"""Finds all that a worker would refuse or warn of, without starting one or writing anything."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Literal, NamedTuple

from aiokafka.admin import AIOKafkaAdminClient

from ayes.admin.audit import StoreSummary, stop_reasons
from ayes.errors import AyesError, SetupError
from ayes.kafka.admin import administering, group_protocol
from ayes.kafka.retry import retrying
from ayes.kafka.rights import check_group
from ayes.kafka.topics import CHANGELOGS, inspect_topics
from ayes.runtime.admission import difference, protocol_of
from ayes.runtime.sibling import process_folders
from ayes.settings import Settings
from ayes_schemas import Topic


class Finding(NamedTuple):
    level: Literal["fault", "warning", "note"]
    check: Literal["rights", "topics", "setup", "rules", "identity", "votes"]
    text: str  # with the fix


async def examine(settings: Settings, timeout: float) -> list[Finding]:
    """Runs every check, and gives the findings. Raises AyesError or KafkaError if Kafka cannot be asked."""
    try:
        async with asyncio.timeout(timeout), administering(settings) as admin:
            return [finding async for finding in _findings(admin, settings)]
    except TimeoutError:
        raise AyesError(
            f"The checks did not end within {timeout:g} s. If Kafka is well, raise --timeout."
        ) from None


async def _findings(admin: AIOKafkaAdminClient, settings: Settings) -> AsyncIterator[Finding]:
    group = settings.worker_group
    try:
        await retrying(lambda: check_group(admin, group), report=None)
        found = await retrying(lambda: inspect_topics(admin, settings), report=None)
    except SetupError as refusal:
        yield Finding("fault", "rights", str(refusal))
        yield Finding("note", "rights", "Nothing else can be checked until then.")
        return
    for text in found.denials:
        yield Finding("fault", "rights", text)
    for text in found.faults:
        yield Finding("fault", "topics", text)
    for text in found.cluster.warnings:
        yield Finding("warning", "setup", text)
    if found.brokers == 1:
        yield Finding("warning", "setup", "Only one broker is up. To outlast the loss of one, run three.")

    theirs, mine = await retrying(lambda: group_protocol(admin, group), report=None), protocol_of(settings)
    if not theirs:
        yield Finding("note", "rules", "No worker is settled in the group, so no rules were compared.")
    elif theirs != mine:
        yield Finding("fault", "rules", difference(mine, theirs))

    if found.denials or found.faults:
        yield Finding("note", "identity", "The state is checked once topics and rights are in order.")
        return
    if found.missing:
        yield Finding("note", "topics", f"A worker will create {', '.join(sorted(found.missing))}.")
    if found.missing >= set(map(settings.topic, CHANGELOGS)) and _has_stores(settings, found.cluster.id):
        yield Finding(
            "warning",
            "identity",
            f"{settings.data_dir} holds stores whose topics are gone, so a worker would begin with no state. "
            f"To bring it back, first run `ayes repair --partitions {settings.partitions}` with all folders.",
        )
    store_of = partial(_latest_store, settings.data_dir, f"{settings.prefix}{found.cluster.id}")
    for text in await stop_reasons(admin, settings, found.cluster, store_of):
        yield Finding("fault", "identity", text)


def _has_stores(settings: Settings, cluster_id: str) -> bool:
    """Tells whether the data folder has stores of this prefix, from this cluster or any other."""
    clusters = cluster_id, "[!.]" * 22
    places = product(process_folders(settings.data_dir), clusters)
    return any(any(folder.glob(f"v*/{settings.prefix}{each}/*.db")) for folder, each in places)


def _latest_store(data_dir: Path, folder: str, topic: Topic, number: int) -> StoreSummary:
    """Gives the most advanced store of a partition. Each process that once owned it may still have one."""
    summaries = (_read_store(each, folder, topic, number) for each in process_folders(data_dir))
    return max(summaries, key=lambda summary: (summary.repairs, summary.checkpoint, bool(summary.origin)))


def _read_store(data_dir: Path, folder: str, topic: Topic, number: int) -> StoreSummary:
    """Summarises a partition's store of the newest layout. It takes no lock, so its worker may be running."""
    if not (path := max(data_dir.glob(f"v*/{folder}/{topic.value}-{number}.db"), default=None)):
        return StoreSummary()
    import rocksdict  # Where no worker can run, it may be absent.

    from ayes.runtime.shard import Shard

    options, reading = rocksdict.Options(raw_mode=True), rocksdict.AccessType.read_only()
    try:
        shard = Shard(rocksdict.Rdict(str(path), options, access_type=reading))
    except Exception as error:  # rocksdict has no class of its own
        raise AyesError(f"Cannot read {path}: {error}. A worker rebuilds a store that is damaged.") from None
    return StoreSummary(shard.origin, shard.checkpoint, shard.repairs)
