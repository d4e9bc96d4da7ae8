"""ayes replay"""

import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Annotated

import orjson
from cyclopts import Parameter
from pydantic import ValidationError
from pydantic_settings import BaseSettings
from rich.table import Table

from ayes.cli import render
from ayes.cli.files import EventFiles, FileFlags, FilePaths
from ayes.cli.terms import TermFlags
from ayes.ingest.check import check
from ayes.ingest.formats.options import FileOptions
from ayes.ingest.terms import DefaultTerms
from ayes.kafka.connection import Connection
from ayes.rules import Rules
from ayes.simulation import Outputs, Simulation
from ayes_schemas import BadEvent, decode_event, limits
from ayes_schemas.decoding import explain
from ayes_schemas.fields import Model, Time

EVENTS_PER_FLUSH = 10_000
TABLE_ROWS = 1000


class RuleSettings(BaseSettings, Rules):
    """Flags first, then AYES_* variables."""

    model_config = Connection.model_config


class _Stamp(Model):
    log_time: Time | None = None


def replay(
    files: FilePaths,
    /,
    *,
    json: Annotated[bool, Parameter(help="Print JSON Lines, not tables.")] = False,
    options: FileFlags = None,
    terms: TermFlags | None = None,
    rules: Annotated[RuleSettings | None, Parameter(name="*")] = None,
) -> None:
    simulation = Simulation(rules or RuleSettings())
    with EventFiles(files, options or FileOptions()) as records:
        defaults = (terms or TermFlags()).defaults(records)
        gates = [orjson.loads(value) for _, value in _play(records, defaults, simulation)]
    if json:
        for event in _results(gates, simulation):
            render.print_json(event)
        sys.stdout.flush()
    else:
        _show(gates, simulation)
    if records.refused:
        sys.exit(1)


def _play(records: EventFiles, defaults: DefaultTerms, simulation: Simulation) -> Outputs:
    """Feeds every event at its time, lets the clock run on, and returns what the gates published."""
    outputs: Outputs = []
    for count, (place, raw) in enumerate(records, 1):
        try:
            if (time_ms := _log_time(raw)) is not None:
                outputs += simulation.advance_to(time_ms, votes=False)
            check(event := decode_event(raw), read_body=False)  # The simulation reads it, as a worker does.
            for each in (*defaults.before(event), event):
                outputs += simulation.feed(each)
        except BadEvent as fault:
            records.refuse(place, str(fault))
        if count % EVENTS_PER_FLUSH == 0:
            simulation.flush()
    simulation.flush()
    return outputs + simulation.run_out()


def _log_time(raw: bytes) -> int | None:
    if b'"log_time"' not in raw or len(raw) > limits.EVENT_BYTES:
        return None
    try:
        time = _Stamp.model_validate_json(raw).log_time
    except ValidationError as error:
        decode_event(raw)  # If the line is not even JSON, this says so better.
        raise BadEvent("invalid_field", explain(error)) from None
    return None if time is None else round(time.timestamp() * 1000)


def _results(gates: list[render.Event], simulation: Simulation) -> Iterator[render.Event]:
    yield from gates
    for score in simulation.threads.page(None, None):
        yield score
        yield from _citations(simulation, score)


def _citations(simulation: Simulation, score: render.Event) -> list[render.Event]:
    rows = simulation.threads.citations(score["thread_id"])
    return sorted(rows, key=lambda row: (-row["authors"], -row["comments"]))


def _show(gates: list[render.Event], simulation: Simulation) -> None:
    scores = simulation.threads.page
    rows = (row for score in scores(None, None) for row in _citations(simulation, score))
    tables = [
        _first_rows(render.score_table, scores(None, None)),
        _first_rows(render.citation_table, rows),
        _first_rows(render.gate_table, gates),
    ]
    if filled := [table for table in tables if table.row_count]:
        render.output_console().print(*filled)
    else:
        print("No threads or gates to show.", file=sys.stderr)


def _first_rows(tabulate: Callable[[Iterable[render.Event]], Table], events: Iterable[render.Event]) -> Table:
    rest = iter(events)
    table = tabulate(islice(rest, TABLE_ROWS))
    if next(rest, None):
        table.caption = f"The first {TABLE_ROWS:,} rows. --json prints all."
    return table
