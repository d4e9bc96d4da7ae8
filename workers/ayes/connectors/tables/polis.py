"""Reads a Polis export: the votes in its votes.csv, and the groups in its participants-votes.csv."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice
from typing import Any

from ayes.connectors.files.records import File, Place, Problem, RawEvent
from ayes.connectors.tables import cells
from ayes.connectors.tables.table import HEADER_WITHIN, Columns, Row, RowReader, read_table
from ayes.connectors.tables.times import DateOrder, read_time

_NEEDED = ("timestamp", "comment-id", "voter-id", "vote")
_COLUMNS = Columns(
    known=_NEEDED,
    is_header=lambda names: len(names) == len(_NEEDED),
    needed=f"--format polis reads an export's votes.csv, with the columns {', '.join(_NEEDED)}, "
    "and its participants-votes.csv, with participant and group-id",
)
_GROUPS = Columns(
    known=("participant", "group-id"),
    is_header=lambda names: len(names) == 2,
    needed=_COLUMNS.needed,
)
_STANCES = {"1": "support", "-1": "oppose", "0": "neutral"}


def read_polis(
    files: Iterable[File], dates: DateOrder | None, conversation: str | None
) -> Iterator[RawEvent | Problem]:
    """Yields a comment for each vote, in the thread of its statement."""
    groups: dict[str, str | None] = {}
    votes: list[File] = []
    tables_of_groups: list[File] = []
    for file in files:
        has_groups, whole = _recognise(file)
        (tables_of_groups if has_groups else votes).append(whole)
    for file in tables_of_groups:
        if not votes:
            yield Problem(Place(1, file=file.name), "this only gives groups: name the export's votes.csv too")
        yield from (
            found
            for found in _read(file, _GROUPS, partial(_note_group, groups), lambda _: {})
            if isinstance(found, Problem)
        )
    prefix = f"{conversation}/" if conversation else ""
    for file in votes:
        yield from _read(
            file, _COLUMNS, partial(_to_event, dates, prefix, groups), partial(_readable_part, prefix)
        )


def _recognise(file: File) -> tuple[bool, File]:
    """Tells whether a file is the table of participants, and returns the file from its start."""
    head: list[str] = []
    for line in islice(file.lines, HEADER_WITHIN):
        head.append(line)
        if _COLUMNS.header_in(line) or _GROUPS.header_in(line):
            break
    return bool(head and _GROUPS.header_in(head[-1])), File(file.name, chain(head, file.lines))


def _read(
    file: File, columns: Columns, to_event: RowReader, readable_part: RowReader
) -> Iterator[RawEvent | Problem]:
    for found in read_table(file.lines, columns, to_event, readable_part):
        yield found._replace(place=found.place._replace(file=file.name))


def _note_group(groups: dict[str, str | None], row: Row) -> dict[str, Any]:
    """Adds a participant's group to `groups`.

    It is None for those who voted too little for Polis to place them.
    """
    if "participant" not in row:
        raise ValueError("participant: is required")
    voter = cells.read_cell("participant", row["participant"], _serial)
    group = cells.read_cell("group-id", row["group-id"], _serial) if "group-id" in row else None
    if groups.setdefault(voter, group) != group:
        raise ValueError(f"participant {voter} has another group above: read one conversation at a time")
    return {}


def _to_event(
    dates: DateOrder | None, thread_prefix: str, groups: Mapping[str, str | None], row: Row
) -> dict[str, Any]:
    if empty := [name for name in _NEEDED if name not in row]:
        raise ValueError(f"{empty[0]}: is required")
    statement, voter = (cells.read_cell(name, row[name], _serial) for name in ("comment-id", "voter-id"))
    time = cells.read_cell("timestamp", row["timestamp"], partial(read_time, order=dates))
    return {
        "thread_id": thread_prefix + statement,
        # Made of the vote alone, never of its line, so that neither order nor repeats can matter.
        "comment_id": f"{voter}@{time}".removesuffix(".0"),
        "author_id": voter,
        "created_at": time,
        "stance": cells.read_cell("vote", row["vote"], _stance),
        # The version lets it replace the same vote from an import without groups.
        **({"group": group, "version": 1} if (group := groups.get(voter)) else {}),
    }


def _readable_part(thread_prefix: str, row: Row) -> dict[str, Any]:
    try:
        statement, voter = (_serial(row.get(name, "").strip()) for name in ("comment-id", "voter-id"))
    except ValueError:
        return {}
    return {"type": "comment.posted", "thread_id": thread_prefix + statement, "author_id": voter}


def _serial(cell: str) -> str:
    if not (digits := str(cells.number(cells.identifier(cell)))).isdecimal():
        raise ValueError("is not a whole number")
    return str(int(digits))


def _stance(cell: str) -> str:
    if (vote := str(cells.number(cell))) not in _STANCES:
        raise ValueError("is not 1, -1 or 0")
    return _STANCES[vote]
