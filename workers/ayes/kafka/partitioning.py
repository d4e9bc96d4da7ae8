"""Which partition a thread or a gate lives on."""

from functools import lru_cache

from aiokafka.partitioner import murmur2


@lru_cache(maxsize=2**15)  # aiokafka's hash is pure Python
def partition_of(key: str, partitions: int) -> int:
    """Gives the partition on which Java's and aiokafka's default partitioners put this key."""
    return int(murmur2(key.encode()) & 0x7FFFFFFF) % partitions
