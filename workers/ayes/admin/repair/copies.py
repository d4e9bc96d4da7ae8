"""Opens the copies of a partition's state: its changelog, and any worker's store."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from ayes.admin.repair.deployment import Deployment
from ayes.admin.repair.scratch import NewShelf, Shelf
from ayes.core.gate import repair as gates
from ayes.core.state.encoding import UNFOLDED
from ayes.core.state.rows import MemoryRows, Rows
from ayes.core.threads import repair as threads
from ayes.kafka.topics import changelog_of
from ayes.runtime.errors import Damaged
from ayes.runtime.folders import LAYOUT_VERSION, locked
from ayes.runtime.identity import IDENTITY, POSITION, REPAIRING, Identity, marked_position
from ayes.runtime.shard import INBOX, Shard, is_damage, open_database
from ayes_schemas import Topic

Facts = dict[bytes, bytes]
Say = Callable[[str], None]

MARKS = (IDENTITY, POSITION, REPAIRING)  # the facts that say what the others are

_STORE = re.compile(r"(comments|echoes)-(\d+)\.(db|\d+\.foreign)")
_ANY_CLUSTER = r"[\w-]{22}"


class Copy(NamedTuple):
    name: str
    changelog_id: str | None
    checkpoint: int
    identity: Identity | None
    position: int | None
    facts: Callable[[], Shelf | None]  # None, if they turn out to be damaged
    is_set_aside: bool = False

    @property
    def repairs(self) -> int:
        return self.identity.repairs if self.identity else 0


Stores = defaultdict[tuple[Topic, int], list[Copy]]


async def read_changelog(found: Deployment, topic: Topic, number: int, facts: Shelf) -> Copy:
    """Reads a partition of a changelog onto an empty shelf."""
    name = changelog_of(found.settings, topic)
    async for record in found.read(name, number):
        if record.value is not None:
            facts[record.key] = record.value
        else:
            facts.pop(record.key, None)
    rows = MemoryRows()
    rows.write({key: facts.get(key) for key in MARKS})
    checkpoint = found.extent(name, number).end - 1
    return Copy("the changelog", found.id_of(name), checkpoint, *_marks_in(rows), lambda: facts)


def open_stores(
    found: Deployment, folders: Sequence[Path], exits: ExitStack, say: Say, new_shelf: NewShelf
) -> Stores:
    """Opens every store of this prefix below the folders, from whichever cluster.

    They stay open and locked until `exits` closes.
    """
    prefix, stores = found.settings.prefix, Stores(list)
    name = re.compile(f"{re.escape(prefix)}({re.escape(found.cluster_id)}|{_ANY_CLUSTER})")
    named = (home for folder in folders for home in folder.resolve().rglob(f"v*/{prefix}*"))
    homes = {home for home in named if name.fullmatch(home.name) and home.is_dir()}
    for data_dir in {home.parents[1] for home in homes}:
        exits.enter_context(locked(data_dir, "Stop all workers first."))
    for home in sorted(others := {home for home in homes if home.parent.name != f"v{LAYOUT_VERSION}"}):
        say(f"The stores in {home} are of another release, and only its own repair can use them.")
    for path in sorted(chain.from_iterable(home.iterdir() for home in homes - others)):
        if match := _STORE.fullmatch(path.name):
            topic = Topic(match[1])
            try:
                shard = exits.enter_context(closing(Shard(open_database(path))))
                if shard.origin and (store := _of_store(path, topic, shard, say, new_shelf)).identity:
                    stores[topic, int(match[2])].append(store)
            except Exception as error:
                if not (isinstance(error, Damaged) or is_damage(error)):
                    raise
                say(_damaged(path))
    return stores


def _of_store(path: Path, topic: Topic, shard: Shard, say: Say, new_shelf: NewShelf) -> Copy:
    def facts() -> Shelf | None:
        waiting = ((key.removeprefix(INBOX), value) for key, value in shard.scan(INBOX))
        folded = (threads if topic is Topic.COMMENTS else gates).facts_in(shard)
        try:
            (shelf := new_shelf()).update(chain(waiting, shard.scan(UNFOLDED), folded))
            return shelf
        except Damaged:
            say(_damaged(path))
            return None

    name, is_set_aside = f"the store {path}", path.suffix != ".db"
    return Copy(name, shard.origin[1], shard.checkpoint, *_marks_in(shard), facts, is_set_aside)


def _marks_in(rows: Rows) -> tuple[Identity | None, int | None]:
    return Identity.stored_in(rows), marked_position(rows)


def _damaged(path: Path) -> str:
    return f"The store {path} is damaged, and is not used."
