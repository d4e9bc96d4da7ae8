"""Chooses the reader for each file, by the user's options or else by the file's name and first lines.

To add a format, write a reader that yields the types in records.py. Then name it in Format, in read_records
and, if it has a suffix, in _SUFFIXES.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, islice
from operator import itemgetter
from pathlib import PurePath
from typing import Literal

import orjson

from ayes.connectors.files.json_text import read_json
from ayes.connectors.files.records import File, Found, Problem, RawEvent
from ayes.connectors.github.events import Authors
from ayes.connectors.github.export import read_github
from ayes.connectors.mail.mbox import read_mbox, starts_mail
from ayes.connectors.mail.threads import FindPublished
from ayes.connectors.policies import Policies
from ayes.connectors.tables.event_table import EVENT_COLUMNS, read_event_table
from ayes.connectors.tables.polis import read_polis
from ayes.connectors.tables.table import HEADER_WITHIN
from ayes.connectors.tables.times import DateOrder
from ayes.errors import AyesError

Format = Literal["json", "jsonl", "csv", "tsv", "polis", "github", "mbox"]
_SUFFIXES: dict[str, Format] = {
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
    ".csv": "csv",
    ".tsv": "csv",
    ".mbox": "mbox",
    ".mbx": "mbox",
}
_RECORD = b'"x_record"'
_NOT_TEXT = {".xlsx", ".xls", ".ods", ".numbers", ".parquet", ".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst"}


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """How to read files."""

    format: Format | None = None
    """Default: JSON, a table or mbox, by the file's name or else its first lines."""
    encoding: str = "utf-8-sig"
    """The file's text encoding, such as cp1252 or utf-16. For mail, that of text which declares none."""
    dates: DateOrder | None = None
    """How to read 03/04/2026 in a table."""
    conversation: str | None = None
    """With --format polis, names threads NAME/STATEMENT, to keep conversations apart."""
    authors: Authors | None = None
    """With --format github, what names an author. Default: login. An id survives a rename."""
    thread: str | None = None
    """With --format github, the thread of what names none, such as reactions: OWNER/REPO#NUMBER."""

    def __post_init__(self) -> None:
        for name, needed in {"conversation": "polis", "authors": "github", "thread": "github"}.items():
            if getattr(self, name) and self.format != needed:
                raise AyesError(f"--{name} goes with --format {needed}")


def read_records(
    files: Iterable[File],
    options: FileOptions,
    published: FindPublished | None = None,
    policies: Policies | None = None,
) -> Iterator[Found]:
    """Yields each event in the files, or the reason why a part of one gave none."""
    policies = policies or Policies()
    for chosen, run in groupby((_recognise(file, options.format) for file in files), itemgetter(0)):
        alike = (file for _, file in run)
        match chosen:
            case "mbox":
                yield from read_mbox(alike, options.encoding, published or (lambda _: ()), policies.account)
            case "github":
                found = read_github(alike, options.authors or "login", options.thread)
                yield from _with_people(found, policies, is_account=True)
            case "json" | "jsonl":
                for file in alike:
                    yield from _with_people(read_json(file.lines), policies)
            case "csv" | "tsv":
                for file in alike:
                    yield from _with_people(read_event_table(file.lines, options.dates), policies)
            case "polis":
                yield from read_polis(alike, options.dates, options.conversation)


def _with_people(found: Iterator[Found], policies: Policies, *, is_account: bool = False) -> Iterator[Found]:
    """Makes each person's addresses and logins one author.

    A record has its own authors and terms, and must give the same result wherever it is counted.
    """

    def renamed(raw: bytes) -> bytes:
        if not (policies.people or _RECORD in raw):
            return raw
        try:
            event = orjson.loads(raw)
        except orjson.JSONDecodeError:
            return raw
        if not isinstance(event, dict):
            return raw
        if event.get("x_record"):
            policies.set_aside()
        return raw if (new := policies.renamed(event, is_account=is_account)) == event else orjson.dumps(new)

    def each(part: Found) -> Found:
        if isinstance(part, RawEvent):
            return part._replace(raw=renamed(part.raw))
        return part._replace(partial_event=renamed(part.partial_event)) if isinstance(part, Problem) else part

    return map(each, found) if policies.people or policies.votes else found


def _recognise(file: File, given: Format | None) -> tuple[Format, File]:
    """Returns a file's format, and the file from its start.

    It reads as little as it can, since standard input may be live.
    """
    suffix = PurePath(file.name.lower().removesuffix(".gz")).suffix
    if suffix in _NOT_TEXT:
        raise AyesError(f"a {suffix} file is not text: unpack it, or save it as CSV")
    by_name = _SUFFIXES.get(suffix)
    # An archive's terms come in a file beside it.
    if chosen := (by_name or given) if given == "mbox" else (given or by_name):
        return chosen, file
    head: list[str] = []
    for line in islice(file.lines, HEADER_WITHIN):
        if line.lstrip().startswith(("{", "[")):
            chosen = "json"
        elif starts_mail("".join(head).lstrip(), line):
            chosen = "mbox"
        head.append(line)
        if chosen or EVENT_COLUMNS.header_in(line):
            break
    return chosen or "csv", File(file.name, chain(head, file.lines))
