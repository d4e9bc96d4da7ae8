"""Reads the rows of CSV or TSV, in the many ways that spreadsheets and scripts save them."""

import csv
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

from ayes.connectors.files.records import (
    UNDECODABLE,
    Place,
    Problem,
    RawEvent,
    encode_event,
    problem_with,
    quoted,
)
from ayes_schemas import limits

HEADER_WITHIN = 50
Row = dict[str, str]
RowReader = Callable[[Row], dict[str, Any]]

# Above every limit of an event, so that a large cell is refused by the name of its field.
csv.field_size_limit(limits.REQUEST_BYTES)


@dataclass(frozen=True)
class Columns:
    """Describes a kind of table: the column names that it knows, and the test that tells its header from a
    title.
    """

    known: Collection[str]
    is_header: Callable[[set[str]], bool]
    needed: str

    def header_in(self, line: str) -> tuple[str, list[str]] | None:
        """Returns the separator and the column names if this line is the header, and otherwise None."""
        known = {letters(name): name for name in self.known}
        for separator in ",;\t|":
            try:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            except csv.Error:
                continue
            names = [known.get(letters(cell), cell.strip()) for cell in cells]
            if self.is_header(set(names).intersection(self.known)):
                return separator, names
        return None


@lru_cache(1024)
def letters(name: str) -> str:
    """Reduces a column's name to its letters and digits, so that "Thread ID", "threadId" and "thread_id"
    match.
    """
    return re.sub(r"[\W_]", "", name).lower()


def read_table(
    lines: Iterator[str], columns: Columns, to_event: RowReader, readable_part: RowReader
) -> Iterator[RawEvent | Problem]:
    """Finds the header, and yields an event or a problem for each row below it.

    `to_event` gets a row's filled cells by column name, and refuses it with ValueError. `readable_part` then
    gives what can be read of it.
    """
    above = ""
    for number, line in enumerate(islice(lines, HEADER_WITHIN), 1):
        if _is_text(line) and (header := columns.header_in(line)):
            yield from _read_body(lines, number, *header, to_event, readable_part)
            return
        above += line
    if not _is_text(above):
        yield Problem(Place(1), UNDECODABLE)
    elif above.strip():
        yield Problem(Place(1), f"no header in the first {HEADER_WITHIN} lines: {columns.needed}")


def _is_text(line: str) -> bool:
    return isinstance(encode_event(Place(1), line), RawEvent) and "\0" not in line


def _read_body(
    lines: Iterator[str],
    header: int,
    separator: str,
    names: list[str],
    to_event: RowReader,
    readable_part: RowReader,
) -> Iterator[RawEvent | Problem]:
    if repeated := [name for index, name in enumerate(names) if name and name in names[:index]]:
        yield Problem(Place(header), f"two columns are named {quoted(repeated[0])}: remove or rename one")
        return
    header_again = [letters(name) for name in names]
    width = 0
    for place, cells, is_broken in _split(lines, header + 1, separator):
        row = {name: cell for name, cell in zip(names, cells, strict=False) if name and cell.strip()}
        if is_broken:
            reason = 'a quote is left open, or text follows it: write a " in a quoted cell as ""'
            yield problem_with(place, reason, readable_part(row))
            continue
        surplus = any(cell.strip() for cell in cells[len(names) :])
        if not (row or surplus) or all(letters(a) == b for a, b in zip(cells, header_again, strict=False)):
            continue
        # Some programs end every row with a separator. In one row alone, it means that cells have shifted.
        width = width or (0 if surplus else max(len(cells), len(names)))
        if surplus or len(cells) > width:
            counts = f"{len(cells)} cells under {len(names)} columns"
            yield problem_with(
                place, f"{counts}: put quotes round a cell that holds {separator!r}", readable_part(row)
            )
            continue
        try:
            found = encode_event(place, to_event(row))
        except ValueError as error:
            found = Problem(place, str(error))
        yield problem_with(place, found.reason, readable_part(row)) if isinstance(found, Problem) else found


def _split(lines: Iterator[str], number: int, separator: str) -> Iterator[tuple[Place, list[str], bool]]:
    """Yields each row's cells, and whether its quotes are broken.

    The lines that a broken quote swallowed are read again.
    """
    taken: list[str] = []
    again: deque[str] = deque()

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(lines, ""):
            taken.append(line)
            yield line

    while True:
        try:
            for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True):
                yield Place(number), cells, False
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            yield Place(number), [cell.strip('" \r\n') for cell in taken[0].split(separator)], True
            number += 1
            again.extendleft(reversed(taken[1:]))
            taken.clear()
