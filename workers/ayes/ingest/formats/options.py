"""The flags that say how to read a file, and the reader that they choose."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from ayes.errors import AyesError, SetupError
from ayes.ingest.formats.event_table import EVENT_COLUMNS, read_event_table
from ayes.ingest.formats.github import read_github
from ayes.ingest.formats.json_text import read_json
from ayes.ingest.formats.polis import read_polis
from ayes.ingest.formats.records import Problem, Record
from ayes.ingest.formats.table import HEADER_WITHIN
from ayes.ingest.formats.times import DateOrder

Format = Literal["json", "jsonl", "csv", "tsv", "polis", "github"]
_SUFFIXES: dict[str, Format] = {
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
    ".csv": "csv",
    ".tsv": "csv",
}
_NOT_TEXT = {".xlsx", ".xls", ".ods", ".numbers", ".parquet", ".zip", ".gz", ".zst"}


def _not_flags(_type: object, paths: list[Path]) -> None:
    """Letting - through lets a misspelt flag through too."""
    if flags := [
        path for path in paths if str(path).startswith("-") and str(path) != "-" and not path.exists()
    ]:
        raise SetupError(f"Unknown option: {flags[0]}")


FilePaths = Annotated[
    list[Path],
    Parameter(
        name="FILE",
        help="One or more files, or - for standard input.",
        allow_leading_hyphen=True,
        validator=_not_flags,
    ),
]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """How to read files."""

    format: Format | None = None
    """Default: JSON or a table, by the file's name or else its first lines."""
    encoding: str = "utf-8-sig"
    """The file's text encoding, such as cp1252 or utf-16."""
    dates: DateOrder | None = None
    """How to read 03/04/2026 in a table."""
    conversation: str | None = None
    """With --format polis, names threads NAME/STATEMENT, to keep conversations apart."""

    def __post_init__(self) -> None:
        if self.conversation and self.format != "polis":
            raise AyesError("--conversation goes with --format polis")


def read_records(lines: Iterator[str], suffix: str, options: FileOptions) -> Iterator[Record | Problem]:
    """Each event in a file's lines, or the reason why a part of it gave none."""
    if suffix.lower() in _NOT_TEXT:
        raise AyesError(f"a {suffix} file is not text: unpack it, or save it as CSV")
    chosen = options.format or _SUFFIXES.get(suffix.lower())
    if chosen is None:
        chosen, lines = _recognise(lines)
    match chosen:
        case "json" | "jsonl":
            return read_json(lines)
        case "csv" | "tsv":
            return read_event_table(lines, options.dates)
        case "polis":
            return read_polis(lines, options.dates, options.conversation)
        case "github":
            return read_github(lines)


def _recognise(lines: Iterator[str]) -> tuple[Format, Iterator[str]]:
    """Reads no further than it must, since standard input may be live."""
    head = []
    for line in islice(lines, HEADER_WITHIN):
        head.append(line)
        if line.lstrip().startswith(("{", "[")):
            return "json", chain(head, lines)
        if EVENT_COLUMNS.header_in(line):
            break
    return "csv", chain(head, lines)
