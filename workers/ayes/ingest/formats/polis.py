"""The votes.csv of a Polis export."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from ayes.ingest.formats import cells
from ayes.ingest.formats.records import Problem, Record
from ayes.ingest.formats.table import Columns, Row, read_table
from ayes.ingest.formats.times import DateOrder, read_time

_NEEDED = ("timestamp", "comment-id", "voter-id", "vote")
_COLUMNS = Columns(
    known=_NEEDED,
    is_header=lambda names: len(names) == len(_NEEDED),
    needed=f"--format polis reads an export's votes.csv, with the columns {', '.join(_NEEDED)}",
)
_STANCES = {"1": "support", "-1": "oppose", "0": "neutral"}


def read_polis(
    lines: Iterator[str], dates: DateOrder | None, conversation: str | None
) -> Iterator[Record | Problem]:
    """A comment for each vote, in the thread of its statement."""
    return read_table(lines, _COLUMNS, partial(_to_event, dates, f"{conversation}/" if conversation else ""))


def _to_event(dates: DateOrder | None, thread_prefix: str, row: Row) -> dict[str, Any]:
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
    }


def _serial(cell: str) -> str:
    if not (digits := str(cells.number(cells.identifier(cell)))).isdecimal():
        raise ValueError("is not a whole number")
    return str(int(digits))


def _stance(cell: str) -> str:
    if (vote := str(cells.number(cell))) not in _STANCES:
        raise ValueError("is not 1, -1 or 0")
    return _STANCES[vote]
