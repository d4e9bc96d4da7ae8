"""Keeps a repair's facts on disk, so that only one thread's or gate's are in memory at a time."""

import sqlite3
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import closing, contextmanager
from itertools import count

from ayes.errors import AyesError


class Shelf(MutableMapping[bytes, bytes]):
    """Facts on disk, in key order."""

    def __init__(self, db: sqlite3.Connection, number: int) -> None:
        self._db, self._number = db, number

    def __getitem__(self, key: bytes) -> bytes:
        if row := self._run("SELECT value FROM facts WHERE shelf = ? AND key = ?", key).fetchone():
            return bytes(row[0])
        raise KeyError(key)

    def __setitem__(self, key: bytes, value: bytes) -> None:
        self._run("REPLACE INTO facts VALUES (?, ?, ?)", key, value)

    def __delitem__(self, key: bytes) -> None:
        if not self._run("DELETE FROM facts WHERE shelf = ? AND key = ?", key).rowcount:
            raise KeyError(key)

    def __iter__(self) -> Iterator[bytes]:
        return (key for (key,) in self._run("SELECT key FROM facts WHERE shelf = ? ORDER BY key"))

    def __len__(self) -> int:
        return int(self._run("SELECT count(*) FROM facts WHERE shelf = ?").fetchone()[0])

    def _run(self, statement: str, *values: bytes) -> sqlite3.Cursor:
        return self._db.execute(statement, (self._number, *values))


NewShelf = Callable[[], Shelf]


@contextmanager
def scratch_space() -> Iterator[NewShelf]:
    """Gives a maker of empty shelves. They share a file with no name, so a kill leaves nothing behind."""
    with closing(sqlite3.connect("")) as db:
        try:
            db.executescript(
                "PRAGMA journal_mode = OFF; PRAGMA cache_size = -32000;"  # in KiB
                "CREATE TABLE facts (shelf, key, value, PRIMARY KEY (shelf, key)) WITHOUT ROWID"
            )
            numbers = count()
            yield lambda: Shelf(db, next(numbers))
        except sqlite3.OperationalError as error:
            advice = "Name a folder with more room in TMPDIR, and run the repair again."
            raise AyesError(f"The repair's scratch file failed: {error}. {advice}") from None
