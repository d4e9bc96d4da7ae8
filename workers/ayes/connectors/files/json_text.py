"""Reads JSON Lines and JSON arrays, without reading far ahead. Each value stays as its sender wrote it."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import orjson

from ayes.connectors.files.records import Place, Problem, RawEvent, encode_event, problem_with
from ayes_schemas import BadEvent, limits

_BETWEEN_VALUES = re.compile(r"[\s,\[\]\ufeff]*")
# Numbers are skipped, not converted: only where a value ends matters here.
_decode_at = json.JSONDecoder(parse_int=len, parse_float=len).raw_decode


def read_json(lines: Iterable[str], file: str | None = None) -> Iterator[RawEvent | Problem]:
    """Yields each JSON value as an event, as soon as its last line is read."""
    for line, item, text, fault in split_json(line.rstrip("\r\n") + "\n" for line in lines):
        record = encode_event(Place(line, item, file), text)
        yield (
            problem_with(record.place, str(fault), text) if fault and isinstance(record, RawEvent) else record
        )


class Piece(NamedTuple):
    """The text of one value, and where it starts.

    `item` counts the values of arrays, which may all be on one line.
    """

    line: int
    item: int | None
    text: str
    fault: BadEvent | None = None  # The text is then no more than the value's first line.


def split_json(chunks: Iterable[str]) -> Iterator[Piece]:
    """Splits JSON text into its objects, which may be in arrays of any depth and laid out in any way.

    Each chunk must be whole lines. After a broken value, reading goes on at the next line that is indented no
    further.
    """
    text = _Text(iter(chunks))
    items = 0
    while True:
        yield from text.whole_lines()
        if not text.find_value():
            break
        line, item = text.line(), (items := items + 1) if text.depth else None
        if not text.depth and not text.starts_object():
            yield Piece(line, item, text.take_line())  # It is no event, and the check will say why.
            continue
        try:
            yield Piece(line, item, text.take_value())
        except BadEvent as fault:
            first, loss = text.skip_broken()
            yield Piece(line, item, first, BadEvent(fault.cause, f"{fault}{loss}"))
    if text.depth:
        fault_at_end = BadEvent("not_json", "not JSON: the array is never closed: is it cut short?")
        yield Piece(text.last_line(), None, "", fault_at_end)


def _is_one_object(chunk: str) -> bool:
    if not (chunk[:1] == "{" and chunk[-2:] == "}\n" and chunk.count("\n") == 1):
        return False
    try:
        return len(chunk) <= limits.EVENT_BYTES and orjson.loads(chunk) is not None
    except orjson.JSONDecodeError:
        return False


class _Text:
    """Holds the text that has been read so far, and a position in it."""

    def __init__(self, chunks: Iterator[str]) -> None:
        self.depth = 0  # of arrays
        self._chunks = chunks
        self._text = self._window = ""
        self._at = self._counted = self._window_start = 0
        self._line = 1

    def line(self) -> int:
        self._line += self._text.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def last_line(self) -> int:
        return self.line() - self._text.endswith("\n")

    def starts_object(self) -> bool:
        return self._text[self._at] == "{"

    def whole_lines(self) -> Iterator[Piece]:
        """Yields chunks for as long as each is one object on one line.

        Most files are so, and this is faster.
        """
        if self.depth or self._text[self._at : self._at + 3] not in ("", "\n"):
            return
        self._at = len(self._text)
        self.line()
        for chunk in self._chunks:
            if not _is_one_object(chunk):
                self._start_over(chunk, 0)
                return
            yield Piece(self._line, None, chunk[:-1])
            self._line += 1

    def find_value(self) -> bool:
        """Moves to the start of the next value, if there is one."""
        while gap := _BETWEEN_VALUES.match(self._text, self._at):
            self.depth = max(0, self.depth + gap[0].count("[") - gap[0].count("]"))
            self._at = gap.end()
            if self._at < len(self._text) or not self._next_chunk():
                break
        return self._at < len(self._text)

    def take_line(self) -> str:
        end = self._text.find("\n", self._at)
        return self._take(len(self._text) if end < 0 else end).rstrip()

    def take_value(self) -> str:
        """Returns the value that starts here.

        If there is no whole one, it raises BadEvent and does not move.
        """
        while True:
            # The parser sees room for the largest event and no more than twice that.
            if self._at - self._window_start >= limits.EVENT_BYTES:
                self._window_start = self._at
                self._window = self._text[self._at : self._at + 2 * limits.EVENT_BYTES]
            try:
                _, end = _decode_at(self._window, self._at - self._window_start)
                return self._take(self._window_start + end)
            except RecursionError:
                raise BadEvent("not_json", "not JSON: nested too deep") from None
            except json.JSONDecodeError as error:
                if self._is_too_large(error):
                    reason = f"an event may be at most {limits.EVENT_BYTES:,} bytes"
                    raise BadEvent("too_large", reason) from None
                if error.pos < len(self._window) or not self._read_on():
                    raise BadEvent("not_json", f"not JSON: {self._describe(error)}") from None

    def skip_broken(self) -> tuple[str, str]:
        """Moves past the broken value that starts here.

        Returns its first line, and a remark on what else is lost.
        """
        before = self._text[self._text.rfind("\n", 0, self._at) + 1 : self._at]
        first, in_array = self.take_line(), self.depth > 0
        if not in_array and first.endswith("}"):
            return first, ""
        margin = len(before) - len(before.lstrip(" \t"))
        fresh_line = re.compile(rf"^[ \t]{{0,{margin}}}[^\s}}]", re.MULTILINE)
        while not (found := fresh_line.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._next_chunk():
                self.depth = 0
                return first, "; nothing after it was read" if in_array else ""
        self._at = found.start()
        if "[" in before:  # Its end was probably skipped too.
            self.depth = 0
        return first, f"; reading goes on at line {self.line()}" if in_array else ""

    def _is_too_large(self, error: json.JSONDecodeError) -> bool:
        ran_out = error.msg.startswith("Unterminated") or len(self._window) - error.pos < len(r"\u0000 ")
        return ran_out and self._window_start + len(self._window) - self._at > limits.EVENT_BYTES

    def _describe(self, error: json.JSONDecodeError) -> str:
        at = self._window_start + error.pos
        line, column = self.line() + self._text.count("\n", self._at, at), at - self._text.rfind("\n", 0, at)
        return f"{error.msg.removesuffix(' at')} at line {line}, column {column}"

    def _take(self, end: int) -> str:
        piece, self._at = self._text[self._at : end], end
        return piece

    def _next_chunk(self) -> bool:
        if (chunk := next(self._chunks, None)) is not None:
            self._start_over(chunk, 0)
        return chunk is not None

    def _read_on(self) -> bool:
        """Adds lines up to one that may end the object, so that a long one is not parsed at every line."""
        more, size = [], 0
        for chunk in self._chunks:
            more.append(chunk)
            if chunk.rstrip().endswith("}") or (size := size + len(chunk)) > limits.EVENT_BYTES:
                break
        if more:
            line_start = self._text.rfind("\n", 0, self._at) + 1
            self._start_over("".join([self._text[line_start:], *more]), self._at - line_start)
        return bool(more)

    def _start_over(self, text: str, at: int) -> None:
        self.line()
        self._text, self._window = text, text[: 2 * limits.EVENT_BYTES]
        self._at = self._counted = at
        self._window_start = 0
