"""Reads tables whose columns are the fields of events."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from ayes.connectors.files.records import Problem, RawEvent
from ayes.connectors.tables import cells
from ayes.connectors.tables.table import Columns, Row, letters, read_table
from ayes.connectors.tables.times import DateOrder, read_time
from ayes.core.rules import Rules

Convert = Callable[[str], Any]

_GATE_IDS = {"gate_id", "plan_id"}
_PROSE = ("body", "plan", "error")
_TIMES = ("created_at", "updated_at", "log_time")
_FIELDS: dict[str, Convert] = {
    **dict.fromkeys(("type", "format"), str.lower),
    **dict.fromkeys(("thread_id", "comment_id", "author_id", "parent_id", "group"), cells.identifier),
    **dict.fromkeys(("executor_id", "branch_name", *_GATE_IDS), cells.identifier),
    **dict.fromkeys(("stance", "weight", "version"), cells.number),
    **dict.fromkeys(("round", "timeout_seconds", "max_clarify_iterations"), cells.number),
    **dict.fromkeys(("executors", "keys"), cells.names),
    "cites": cells.sources,
    "expected": cells.structure,
}
# These have a meaning in a thread's update alone. In other rows they are people's own data, or a gate's keys.
_TERMS: dict[str, Convert] = {
    **dict.fromkeys(("title", "url"), str),
    **dict.fromkeys(("proposer", "draft"), cells.identifier),
    "voters": cells.voters,
    "binding_groups": cells.names,
    "rule": lambda cell: cells.structure(cell) if cell.startswith("{") else cell.lower(),
    **dict.fromkeys(("hold", "work_in_progress", "withdrawn"), cells.truth),
}

EVENT_COLUMNS = Columns(
    known=(*_FIELDS, *_PROSE, *_TIMES, *Rules().gate_keys),
    is_header=lambda names: len(names) > 1 and not names.isdisjoint({"thread_id", *_GATE_IDS}),
    needed="name the columns as fields, such as thread_id and comment_id. Polis's votes need --format polis",
)


def read_event_table(lines: Iterator[str], dates: DateOrder | None) -> Iterator[RawEvent | Problem]:
    """Yields an event for each row. An empty cell is an absent field."""
    converters = _FIELDS | dict.fromkeys(_TIMES, partial(read_time, order=dates))
    converters["log_time"] = partial(read_time, order=dates, from_zero=True)
    terms = _TERMS | dict.fromkeys(("closes_at", "draft_since"), converters["created_at"])
    return read_table(
        lines, EVENT_COLUMNS, partial(_to_event, converters, terms), partial(_readable_part, converters)
    )


def _to_event(converters: dict[str, Convert], terms: dict[str, Convert], row: Row) -> dict[str, Any]:
    # Any column may be a gate's key. Beside a comment it is someone's own data, and stays out of Kafka.
    keep_others = not _GATE_IDS.isdisjoint(row)
    event: dict[str, Any] = {}
    for name, cell in row.items():
        if name in _PROSE:
            event[name] = cell
        elif name in converters:
            event[name] = cells.read_cell(name, cell, converters[name])
        elif keep_others:
            event[name] = cells.read_cell(name, cell, partial(_echoed_value, name))
    if dotted := [name for name in event if name.startswith("expected.")]:
        if "expected" in event:
            raise ValueError(f"expected and {dotted[0]} are both filled: use one or the other")
        event["expected"] = {name.removeprefix("expected."): event.pop(name) for name in dotted}
    match event.get("type", None if keep_others else "comment.posted"):
        case "thread.updated":
            # An unknown column may be a misspelt term, so it is passed on to be refused.
            known = {letters(name) for name in terms}
            others = {name: cell for name, cell in row.items() if letters(name) not in known}
            return others | event | _read_columns(row, terms)
        case "thread.closed":
            return event | _read_columns(row, {"cancelled": cells.truth})
        case "comment.posted" | "comment.edited":
            return event | _read_columns(row, _QUALIFIERS)
    return event


def _readable_part(converters: dict[str, Convert], row: Row) -> dict[str, Any]:
    """Returns what can be read of a refused row. A time that cannot be read is left out, and not guessed."""
    fields: dict[str, Any] = {name: cell.strip() for name, cell in row.items() if name not in _TIMES}
    for name in row.keys() & converters.keys():
        with suppress(ValueError):
            fields[name] = converters[name](row[name].strip())
    return {"type": "comment.posted"} | fields if _GATE_IDS.isdisjoint(row) else {}


def _read_columns(row: Row, converters: dict[str, Convert]) -> dict[str, Any]:
    """Converts those cells of a row that have a converter. A cell with [] is an empty list in any column."""
    names = {letters(name): name for name in converters}
    return {
        name: [] if cell.strip() == "[]" else cells.read_cell(name, cell, converters[name])
        for column, cell in row.items()
        if (name := names.get(letters(column)))
    }


def _version_name(cell: str) -> str:
    if cell.lower() in ("true", "false", "yes", "no"):
        raise ValueError("names no version: rename the column if it means something else")
    try:
        return cells.identifier(cell)
    except ValueError:
        return cell  # A hash that a spreadsheet took for a number is no longer the present draft.


_QUALIFIERS: dict[str, Convert] = {
    "draft": _version_name,
    **dict.fromkeys(("binding", "unverified", "ignore_case"), cells.truth),
}


def _echoed_value(name: str, cell: str) -> Any:
    is_list = name.lower().endswith("_ids") or (cell.startswith("[") and cell.endswith("]"))
    return cells.names(cell) if is_list else cells.identifier(cell)
