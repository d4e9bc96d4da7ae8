"""Chooses the copy of each partition's state to go on from, and the offset at which to resume its input."""

from collections.abc import Iterator
from dataclasses import dataclass

from ayes.admin.repair.copies import Copy, Stores, read_changelog
from ayes.admin.repair.deployment import Deployment
from ayes.admin.repair.scratch import NewShelf, Shelf
from ayes.errors import SetupError
from ayes.kafka.topics import CHANGELOGS, changelog_of
from ayes.runtime.checks import Commit
from ayes.runtime.identity import REPAIRING, CommitMetadata
from ayes_schemas import Topic

# The values of REPAIRING. A changelog that a repair has half filled would otherwise look whole to the next.
WAS_USABLE, WAS_LOST = b"\x02usable", b"\x02lost"  # An earlier release may have begun the repair.


@dataclass
class PartitionPlan:
    """What a repair will make of one partition of an input."""

    number: int
    logged: Shelf  # in its changelog now
    is_usable: bool  # whether those are all the facts up to some position
    source: Copy | None = None  # None: the input is read again
    stored: Shelf | None = None  # if the source is a store
    changelog_start: int = 0
    position: int = 0
    base: int = 0
    repairs: int = 0
    needs_base: bool = True  # Its offsets would not go on rising, or a replay could give other results.
    is_input_lost: bool = False
    loss: str | None = None

    @property
    def is_blank(self) -> bool:
        return not self.stored and not self.logged


async def choose_sources(
    found: Deployment, topic: Topic, stores: Stores, with_outputs: set[int], new_shelf: NewShelf
) -> list[PartitionPlan]:
    """Gives a plan for each partition, with its source and its position. Raises SetupError."""
    numbers = range(found.settings.partitions)
    parts = [
        await _choose(found, topic, n, stores[topic, n], n in with_outputs, new_shelf()) for n in numbers
    ]
    identities = (part.source.identity for part in parts if part.source and part.source.identity)
    before = max((identity.partitions for identity in identities), default=0)
    if before > len(parts):
        raise SetupError(f"The state is for {before} partitions. Pass --partitions {before}.")
    for part in parts:
        if part.is_blank and part.number < before:  # It looks new, but the others know better.
            part.source, part.is_usable = None, False
        (_resume if part.source else _read_again)(found, topic, part)
    return parts


def foreign_stores(found: Deployment, topic: Topic, stores: Stores) -> Iterator[Copy]:
    """Gives the latest store of each partition of topics that have all been replaced."""
    input_id, changelog_id = map(
        found.id_of, (found.settings.topic(topic), changelog_of(found.settings, topic))
    )
    for (each, _), copies in stores.items():
        in_order = sorted(copies, key=lambda copy: (copy.repairs, copy.checkpoint)) if each is topic else []
        latest = {copy.changelog_id: copy for copy in in_order if not _is_of(copy, topic, input_id)}
        yield from (copy for copy in latest.values() if copy.changelog_id != changelog_id)


async def _choose(
    found: Deployment, topic: Topic, number: int, stores: list[Copy], has_outputs: bool, logged: Shelf
) -> PartitionPlan:
    name = found.settings.topic(topic)
    commit, changelog = found.commit(name, number), await read_changelog(found, topic, number, logged)
    start = found.extent(changelog_of(found.settings, topic), number).start
    part = PartitionPlan(number, logged, is_usable=False, changelog_start=start)
    was_marked = bool(commit.metadata) or any(_is_of(store, topic, found.id_of(name)) for store in stores)
    part.is_usable = _is_usable(part, changelog, topic, was_marked, has_outputs or bool(commit.offset))
    part.repairs = max(each.repairs for each in (changelog, commit.metadata or changelog, *stores))
    part.source = changelog if part.is_usable else None

    def rank(store: Copy) -> tuple[int, ...]:
        is_in_use = _is_of(store, topic, found.id_of(name)), not store.is_set_aside
        return *is_in_use, store.repairs, store.checkpoint

    for store in sorted(_better_stores(part, changelog, commit, stores), key=rank, reverse=True):
        if (facts := store.facts()) is not None:
            part.stored, part.source = facts, store
            part.is_usable &= store.changelog_id == changelog.changelog_id
            break
    return part


def _is_usable(part: PartitionPlan, changelog: Copy, topic: Topic, was_marked: bool, was_used: bool) -> bool:
    """Tells whether a changelog holds all of its partition's facts up to some position."""
    identity = changelog.identity
    if part.changelog_start > (identity.start if identity else 0):
        return False
    if identity:
        return identity.topics[CHANGELOGS[topic]] == changelog.changelog_id
    if mark := part.logged.get(REPAIRING):
        return mark == WAS_USABLE
    # It is from before identities, or was never used.
    return not was_marked and (changelog.checkpoint >= 0 or not was_used)


def _better_stores(part: PartitionPlan, changelog: Copy, commit: Commit, stores: list[Copy]) -> list[Copy]:
    """Gives the stores that hold more than the changelog, but none that is known to predate a repair."""
    is_begun = REPAIRING in part.logged
    if part.is_usable and any(key != REPAIRING for key in part.logged):
        related = [store for store in stores if _lineage(store) == _lineage(changelog)]
        if is_begun:  # Its length no longer tells.
            return [store for store in related if (store.position or 0) >= (changelog.position or 0)]
        return [store for store in related if store.checkpoint > changelog.checkpoint]
    return [store for store in stores if not commit.metadata or _lineage(store) == _lineage(commit.metadata)]


def _read_again(found: Deployment, topic: Topic, part: PartitionPlan) -> None:
    """Has a partition with no copy of its state read its input from the start, and notes any loss."""
    name = found.settings.topic(topic)
    part.position = found.extent(name, part.number).start
    if part.position:
        part.loss = f"Kafka no longer has the input before offset {part.position:,}"
    elif found.commit(name, part.number).offset is None or part.repairs:
        part.loss = "nothing shows that the input still has every event"


def _resume(found: Deployment, topic: Topic, part: PartitionPlan) -> None:
    """Finds the offset at which a partition goes on from its source, and notes any loss."""
    assert part.source
    source, identity, name = part.source, part.source.identity, found.settings.topic(topic)
    commit, held = found.commit(name, part.number), found.extent(name, part.number)
    is_current = _is_current(source, commit, part)
    is_trusted = is_current and commit.offset is not None and (commit.metadata or source.position is None)
    part.position = (commit.offset if is_trusted else source.position) or 0
    if identity and not _is_of(source, topic, found.id_of(name)):
        part.position, part.is_input_lost, is_current = 0, True, False
    elif max(part.position, source.position or 0) > held.end:
        # Where it was cut is unknown, and new events may lie there. Reading one twice does no harm.
        part.position, part.is_input_lost = held.start, True
    elif identity and is_current:
        # A store that no commit confirms may have seen events at offsets that now hold others.
        is_sure = part.stored is None or (commit.metadata and not part.is_usable)
        part.base = identity.base
        part.needs_base = not is_sure or identity.partitions != found.settings.partitions
    part.position = max(part.position, min(source.position or 0, held.start))
    if part.position < held.start:
        part.loss = f"it ends at offset {part.position:,}, and Kafka's input now starts at {held.start:,}"
        part.position = held.start


def _is_current(copy: Copy, commit: Commit, part: PartitionPlan) -> bool:
    """Tells whether a copy has all that was stored by the time of the last commit."""
    if part.stored is None and copy.identity and REPAIRING in part.logged:
        return False  # A repair's writes may have made up the length that it lacked.
    metadata = commit.metadata
    return not metadata or (_lineage(copy) == _lineage(metadata) and copy.checkpoint >= metadata.checkpoint)


def _lineage(each: Copy | CommitMetadata) -> tuple[str | None, int]:
    return each.changelog_id, each.repairs


def _is_of(copy: Copy, topic: Topic, input_id: str | None) -> bool:
    """Tells whether a copy was made from the input topic that has this id."""
    return copy.identity is not None and copy.identity.topics[topic.value] == input_id
