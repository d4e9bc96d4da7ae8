"""The errors that a partition raises when it cannot answer a read."""


class Unavailable(Exception):
    """The partition is moving, recovering or stopped."""


class Damaged(Unavailable):
    """The partition's store has failed a checksum or lost a file, and is about to be rebuilt."""
