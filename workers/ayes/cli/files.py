"""The input of ayes publish and ayes replay: its flags, its files, and reports of progress and bad lines."""

import gzip
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path
from typing import Annotated, Self, TextIO

from cyclopts import Parameter
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from ayes.cli.render import plain
from ayes.client.check import notices_of
from ayes.connectors.files.formats import FileOptions, read_records
from ayes.connectors.files.records import File, Found, Note, Place, Problem, RawEvent, ThreadStart
from ayes.connectors.mail.threads import FindPublished
from ayes.connectors.policies import Policies, parse_duration
from ayes.connectors.terms import CALLS_AND_PATCHES, DefaultTerms, parse_term
from ayes.errors import AyesError, SetupError

_STANDARD_INPUT = Path("-")
_LINES_PER_UPDATE = 250


def _not_flags(_type: object, paths: list[Path]) -> None:
    """Refuses a misspelt flag.

    The parser takes one for a path, since it has to accept - for standard input.
    """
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
FileFlags = Annotated[FileOptions | None, Parameter(name="*")]


class EventFiles:
    """Reads the events of some files, in order.

    All files are opened on entry, so that a wrong name stops a command early.
    """

    def __init__(
        self, paths: Sequence[Path], options: FileOptions, published: FindPublished | None = None
    ) -> None:
        self.policies = Policies()
        self.refused = 0
        self.unplaced = 0  # refused lines whose thread is unknown, so that no vote could be told
        self.openings: dict[str, ThreadStart] = {}  # how each thread read so far began
        self._paths, self._options, self._published = paths, options, published
        self._are_regular = all(path != _STANDARD_INPUT and path.is_file() for path in paths)
        self._current = ""
        self._stack = ExitStack()
        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.fields[lines]:,} lines"),
            TimeElapsedColumn(),
            console=Console(stderr=True, highlight=False, soft_wrap=True),
            transient=True,
            redirect_stdout=False,
            disable=not sys.stderr.isatty() or (_STANDARD_INPUT in paths and sys.stdin.isatty()),
        )

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._files = [(path, self._open(path, stack)) for path in self._paths]
            stack.enter_context(self._progress)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def __iter__(self) -> Iterator[RawEvent]:
        """Yields each event. In place of one that is refused, it yields the notice for its vote."""
        for found in self._read():
            if isinstance(found, RawEvent):
                yield found
            elif isinstance(found, Problem):
                self.refuse(*found)
                yield from (RawEvent(found.place, notice.value) for notice in notices_of(found.partial_event))
            elif isinstance(found, Note):
                self._report(*found)
            else:
                self.openings[found.thread_id] = found

    @property
    def is_finite(self) -> bool:
        """Tells whether the input is sure to end.

        Mail and GitHub's files are read whole before they yield anything.
        """
        return self._are_regular or bool(self.openings)

    def refuse(self, place: Place, reason: str, raw: bytes = b"") -> None:
        """Reports a bad line. `raw` is what could be read of its event."""
        self.refused += 1
        self.unplaced += not notices_of(raw)
        self._report(place, reason.replace(" at line 1 column ", " at column "))  # The parser saw it alone.

    def _report(self, place: Place, text: str) -> None:
        self._progress.console.print(plain(f"{place.file or self._current}: {place}: {text}"))

    def _read(self) -> Iterator[Found]:
        try:
            yield from read_records(
                starmap(self._start, self._files), self._options, self._published, self.policies
            )
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise AyesError(f"cannot unpack {self._current}: {error}") from None
        except OSError as error:
            raise AyesError(f"cannot read {self._current}: {error.strerror}") from None
        except UnicodeError as error:
            raise AyesError(f"{self._current} is not {self._options.encoding} text: {error}") from None

    def _start(self, path: Path, file: TextIO) -> File:
        self._current = "stdin" if path == _STANDARD_INPUT else str(path)
        return File(self._current, file if self._progress.disable else self._with_progress(path, file))

    def _with_progress(self, path: Path, file: TextIO) -> Iterator[str]:
        size = path.stat().st_size if path.is_file() and not _is_packed(path) else None
        task = self._progress.add_task(plain(Path(self._current).name).plain, total=size, lines=0)
        for count, line in enumerate(file, 1):
            if count % _LINES_PER_UPDATE == 0:
                self._progress.update(task, completed=size and file.buffer.tell(), lines=count)
            yield line
        self._progress.remove_task(task)

    def _open(self, path: Path, stack: ExitStack) -> TextIO:
        """Opens a file as text.

        Bytes that are not text become surrogates, so that only their own line is refused.
        """
        named = path != _STANDARD_INPUT
        source = path if named else sys.stdin.fileno()
        encoding, errors = self._options.encoding, "surrogateescape"
        try:
            if _is_packed(path):
                return stack.enter_context(
                    gzip.open(path, "rt", encoding=encoding, errors=errors, newline="")
                )
            file = open(source, encoding=encoding, errors=errors, newline="", closefd=named)  # noqa: SIM115
        except LookupError:
            raise AyesError(f"--encoding: {self._options.encoding} is not a text encoding") from None
        except OSError as error:
            raise AyesError(f"cannot read {path}: {error.strerror}") from None
        # Closing standard input would wait for a thread that is still reading it.
        return stack.enter_context(file) if named else file


def _is_packed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class TermFlags:
    """Terms for every thread that does not set them itself."""

    rule: Annotated[str | None, Parameter(json_dict=False)] = None
    """For threads that set none: a preset, such as apache-release, or a JSON object."""
    voters: str | None = None
    """For threads that set none: the authors whose voices bind, separated by commas, or everyone."""
    closes_at: str | None = None
    """For threads that set none: when the vote ends, such as 2026-03-04T10:00:00Z."""
    duration: str | None = None
    """In place of --closes-at: how long after its opening mail or post each vote ends, such as 72h or 7d."""
    subject: str | None = None
    """A regular expression for the subjects of mail that get --rule. Default: votes and patches."""

    def defaults(self, files: EventFiles, *, is_final: bool) -> DefaultTerms:
        """Checks the flags, and returns the terms that they give. Raises SetupError."""
        if self.duration is not None and self.closes_at is not None:
            raise SetupError("--duration and --closes-at both say when a vote ends: give one")
        given = {"rule": self.rule, "voters": self.voters, "closes_at": self.closes_at}
        terms = {
            name: parse_term(name, text, f"--{name.replace('_', '-')}")
            for name, text in given.items()
            if text is not None
        }
        try:
            subjects = re.compile(CALLS_AND_PATCHES if self.subject is None else self.subject, re.IGNORECASE)
        except re.error as error:
            raise SetupError(f"--subject: not a regular expression: {error}") from None
        try:
            duration = None if self.duration is None else parse_duration(self.duration)
        except ValueError as error:
            raise SetupError(f"--duration: {error}") from None
        return DefaultTerms(terms, files.policies, files.openings, subjects, duration, is_final)
