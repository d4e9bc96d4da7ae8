"""JSON Lines, and JSON arrays."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import Any, NamedTuple

from ayes.ingest.formats.records import Place, Problem, Record, record_of

_BETWEEN_ITEMS = re.compile(r"[\s,\[\]\ufeff]*")
_decode_at = json.JSONDecoder().raw_decode


class Item(NamedTuple):
    """One value of an array, and its own text."""

    place: Place
    value: Any
    text: str


def read_json(lines: Iterator[str]) -> Iterator[Record | Problem]:
    """The first bracket tells an array, which is read whole, from JSON Lines, which are streamed."""
    for first, line in enumerate(lines, 1):
        if line.lstrip().startswith("["):
            for item in array_items(chain(repeat("\n", first - 1), [line], lines)):
                yield item if isinstance(item, Problem) else record_of(item.place, item.text)
        elif line.lstrip().startswith("{"):
            for number, text in _objects(chain([line], lines), first):
                yield record_of(Place(number), text)
        elif line.strip():
            yield record_of(Place(first), line.strip())


def _objects(lines: Iterable[str], first: int) -> Iterator[tuple[int, str]]:
    """Each line, but an object that goes on in indented lines, as jq prints it, is kept together."""
    start, parts = 0, list[str]()
    for number, line in enumerate(lines, first):
        if not (text := line.removeprefix("\ufeff").strip()):
            continue
        if parts and not _continues(parts[0], line):
            yield start, "\n".join(parts)
            parts = []
        if parts:
            parts.append(line.rstrip())
        elif text.startswith("{") and not text.endswith("}"):
            start, parts = number, [line.rstrip()]
        else:
            yield number, text
    if parts:
        yield start, "\n".join(parts)


def _continues(first: str, line: str) -> bool:
    return _indent(line) > _indent(first) or line.lstrip().startswith("}")


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def array_items(lines: Iterable[str]) -> Iterator[Item | Problem]:
    """The values of one array, of several in a row, or of an array of arrays."""
    text = "".join(line.rstrip("\r\n") + "\n" for line in lines)
    start = end = depth = count = 0
    line = 1
    while gap := _BETWEEN_ITEMS.match(text, end):
        depth += gap[0].count("[") - gap[0].count("]")
        if gap.end() == len(text):
            break
        line += text.count("\n", start, gap.end())
        start, count = gap.end(), count + 1
        place = Place(line, count)
        try:
            value, end = _decode_at(text, start)
        except (ValueError, RecursionError) as error:
            reason = f"not JSON: {'nested too deep' if isinstance(error, RecursionError) else error}"
            end = _next_item(text, start)
            yield Problem(place, reason if end >= 0 else f"{reason}; nothing after it was read")
            if end < 0:
                return
        else:
            yield Item(place, value, text[start:end])
    if depth > 0:
        yield Problem(Place(text.count("\n")), "the array is never closed: is the file cut short?")


def _next_item(text: str, broken: int) -> int:
    """Where the next object or array starts a line as far in as the broken value does, or -1."""
    margin = text[text.rfind("\n", 0, broken) + 1 : broken]
    found = None if margin.strip() else re.compile(rf"\n{margin}[{{\[]").search(text, broken)
    return found.start() if found else -1
