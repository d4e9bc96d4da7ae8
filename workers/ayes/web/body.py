"""Splits a request's body into events, each as its sender wrote it, never parsing much at a time."""

import json
import re
from collections.abc import Iterator

from ayes_schemas import BadEvent, limits

_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
# Where reading takes up again after broken JSON: a line that neither goes on nor closes a printed object.
_FRESH_LINE = re.compile(r"\n[^\s}\]]")
# Numbers are skipped, not converted: only where a value ends matters here.
_decode_at = json.JSONDecoder(parse_int=len, parse_float=len).raw_decode

Piece = tuple[int, bytes | BadEvent]  # after the number of its first line


def split_events(body: bytes) -> Iterator[Piece]:
    """Takes objects and arrays of objects, laid out in any way. A broken array is the last piece."""
    text = _Text(body.decode(errors="surrogateescape"))  # Bad UTF-8 is the fault of its own event alone.
    while not text.ended():
        if not text.take("["):
            yield text.line(), text.value() or text.broken_lines()
        elif not text.take("]"):
            while True:
                line = text.line()
                if not (value := text.value()):
                    yield line, text.fault
                    return
                yield line, value
                if text.take("]"):
                    break
                if not text.take(","):
                    yield text.line(), BadEvent("not_json", "not JSON: expected , or ] in the array")
                    return


class _Text:
    """A position in the body, which always rests on something other than space."""

    def __init__(self, text: str) -> None:
        self.fault = BadEvent("not_json", "not JSON")
        self._text = text
        self._at = self._counted = self._window_start = 0
        self._line = 1
        self._window = text[: 2 * limits.EVENT_BYTES]
        self._move_to(0)

    def ended(self) -> bool:
        return self._at == len(self._text)

    def line(self) -> int:
        self._line += self._text.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def take(self, mark: str) -> bool:
        if found := self._text.startswith(mark, self._at):
            self._move_to(self._at + 1)
        return found

    def value(self) -> bytes | None:
        """None, with the reason in `fault`, if no whole value starts here."""
        # The parser sees room for the largest event and no more than twice that.
        if self._at - self._window_start >= limits.EVENT_BYTES:
            self._window_start = self._at
            self._window = self._text[self._at : self._at + 2 * limits.EVENT_BYTES]
        try:
            return self._cut(self._window_start + _decode_at(self._window, self._at - self._window_start)[1])
        except RecursionError:
            self.fault = BadEvent("not_json", "not JSON: nested too deep")
        except json.JSONDecodeError as error:
            ran_out = error.msg.startswith("Unterminated") or len(self._window) - error.pos < len(r"\u0000 ")
            if ran_out and self._window_start + len(self._window) < len(self._text):
                self.fault = BadEvent("too_large", f"an event may be at most {limits.EVENT_BYTES:,} bytes")
            else:
                self.fault = BadEvent("not_json", f"not JSON: {error.msg.removesuffix(' at')}")
        return None

    def broken_lines(self) -> bytes:
        fresh = _FRESH_LINE.search(self._text, self._at)
        return self._cut(fresh.start() if fresh else len(self._text))

    def _cut(self, end: int) -> bytes:
        piece = self._text[self._at : end]
        self._move_to(end)
        return piece.encode(errors="surrogateescape")

    def _move_to(self, position: int) -> None:
        space = _SPACE.match(self._text, position)
        assert space
        self._at = space.end()
