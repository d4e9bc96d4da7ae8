"""The command ayes replay, which works out the results of files with no broker."""

import gc
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Annotated

import orjson
from cyclopts import Parameter
from rich.console import RenderableType
from rich.table import Table

from ayes.cli import render, votes
from ayes.cli.files import EventFiles, FileFlags, FilePaths, TermFlags
from ayes.cli.gates import print_report
from ayes.cli.read import FileReader, ModelFlags
from ayes.cli.result_mail import WIDTH, result_mail
from ayes.client.check import check
from ayes.connectors.files.formats import FileOptions
from ayes.connectors.files.log_time import log_time_ms
from ayes.connectors.terms import DefaultTerms
from ayes.core.rules import Rules
from ayes.core.simulation import Outputs, Simulation
from ayes.kafka.connection import Connection
from ayes.kafka.file_settings import FileSettings
from ayes_schemas import BadEvent, Topic, decode_event
from ayes_schemas.comments import CommentEvent

EVENTS_PER_FLUSH = 50_000  # Each flush builds the rows and score of every thread that has changed.
TABLE_ROWS = 1000
VOTES_SHOWN = 200
_RECORD_MARK = re.compile(rb'"x_record"\s*:\s*true')  # In a string, its quotes would be escaped.


class RuleSettings(FileSettings, Rules):
    """The rules of a replay, from its flags, AYES_* variables or ayes.toml."""

    model_config = Connection.model_config


@dataclass
class _Results:
    """Collects what the user asked to see of a simulation: the events that it published, and its state at the
    end.
    """

    simulation: Simulation
    with_changes: bool
    with_voices: bool
    with_report: bool
    gates: list[render.Event] = field(default_factory=list)
    decisions: list[render.Event] = field(default_factory=list)

    def note(self, outputs: Outputs) -> None:
        for topic, value in outputs:
            if topic is Topic.GATES:
                self.gates.append(orjson.loads(value))
            elif topic is Topic.DECISIONS:
                event = orjson.loads(value)
                if self.with_changes or event["type"] == "thread.decided":
                    self.decisions.append(event)

    def events(self) -> Iterator[render.Event]:
        yield from self.gates
        yield from self.decisions
        for score in self.scores():
            yield score
            yield from self.citations(score)
            yield from self.voices(score)
            yield from self.uncounted(score)
        if self.with_report:
            yield self.report()

    def report(self) -> render.Event:
        return self.simulation.gates.tally().report().model_dump()

    def scores(self) -> Iterator[render.Event]:
        return self.simulation.threads.scores()

    def votes(self) -> Iterator[render.Event]:
        views = (self.simulation.threads.vote(score["thread_id"]) for score in self.scores() if score["vote"])
        return filter(None, views)

    def citations(self, score: render.Event) -> list[render.Event]:
        return [*self.simulation.threads.citations(score["thread_id"])]

    def voices(self, score: render.Event) -> Iterator[render.Event]:
        for voice in self.simulation.threads.voices(score["thread_id"]) if self.with_voices else ():
            yield {"type": "voice", "thread_id": score["thread_id"], **voice}

    def uncounted(self, score: render.Event) -> Iterator[render.Event]:
        for _, entry in self.simulation.threads.uncounted(score["thread_id"]) if self.with_voices else ():
            if entry:
                yield {"type": "uncounted", "thread_id": score["thread_id"], **entry}


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Keeps the garbage collector from searching the state over and over, since it has no cycles."""
    usual = gc.get_threshold()
    gc.set_threshold(400_000, 20, 20)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def replay(
    files: FilePaths,
    /,
    *,
    json: Annotated[bool, Parameter(help="Print JSON Lines, not tables.")] = False,
    changes: Annotated[
        bool, Parameter(help="Also print each change of a status, or of whether a vote passes.")
    ] = False,
    voices: Annotated[bool, Parameter(help="Also print who stands where, and who was not counted.")] = False,
    report: Annotated[bool, Parameter(help="Also print how the gates went, and who misread what.")] = False,
    options: FileFlags = None,
    terms: TermFlags | None = None,
    model: ModelFlags | None = None,
    rules: Annotated[RuleSettings | None, Parameter(name="*")] = None,
) -> None:
    simulation, reader = Simulation(rules or RuleSettings()), FileReader(model or ModelFlags())
    with _collecting_seldom(), EventFiles(files, options or FileOptions()) as records:
        defaults = (terms or TermFlags()).defaults(records, is_final=False)
        results = _Results(simulation, with_changes=changes, with_voices=voices, with_report=report)
        for outputs in _play(records, defaults, simulation, reader):
            results.note(outputs)
    if json:
        for event in results.events():
            render.print_json(event)
        sys.stdout.flush()
    elif mailed := _mailed_votes(results, records, defaults):
        print(*map(result_mail, mailed), sep="\n" + "-" * WIDTH + "\n\n", end="")
    else:
        _show(results)
    for note in defaults.notes():
        print(note, file=sys.stderr)
    needs_rule = (
        terms and not terms.rule and (terms.closes_at or terms.duration or terms.voters or terms.subject)
    )
    if needs_rule and not any(score["vote"] for score in results.scores()):
        print("No thread has a rule, and so none has a vote. Give one with --rule.", file=sys.stderr)
    if records.refused:
        sys.exit(1)


def _play(
    records: EventFiles, defaults: DefaultTerms, simulation: Simulation, reader: FileReader
) -> Iterator[Outputs]:
    """Feeds every event at its time, and then lets the clock run on.

    After a record it stops at the present, since a vote that is still open must not look decided.
    """
    is_record = False
    is_timed = False  # A gate's log_time alone does not date the comments beside it.
    for count, (place, raw) in enumerate(records, 1):
        try:
            if (time_ms := log_time_ms(raw)) is not None:
                yield simulation.advance_to(time_ms, votes=False)
            check(event := decode_event(raw))
            is_record |= _RECORD_MARK.search(raw) is not None
            is_timed |= time_ms is not None and isinstance(event, CommentEvent)
            for each in (*defaults.before(event), event):
                yield simulation.feed(each, is_timed=is_timed)
                reader.note(each)
        except BadEvent as fault:
            records.refuse(place, str(fault), raw)
            yield simulation.feed_refused(raw, fault, is_timed=is_timed)
        if count % EVENTS_PER_FLUSH == 0:
            yield simulation.flush()
    for reading in reader.readings():
        yield simulation.feed(reading, is_timed=False)
    yield simulation.run_out(time.time() * 1000) if is_record else simulation.run_out()


def _mailed_votes(results: _Results, records: EventFiles, defaults: DefaultTerms) -> list[render.Event]:
    """Gives the votes, oldest first, if all are a policy's votes by mail and no table is asked for."""
    starts = [start for thread, start in records.openings.items() if thread in defaults.under_policy]
    if results.with_changes or results.with_voices or results.with_report or not starts:
        return []
    called = {
        start.thread_id: start.time.timestamp() if start.time else 0
        for start in starts
        if start.subject is not None
    }
    views = [*results.votes()]
    if any(view["thread_id"] not in called for view in views):
        return []
    return sorted(views, key=lambda view: called[view["thread_id"]])


def _show(results: _Results) -> None:
    changes = (event for event in results.decisions if event["type"] == "thread.changed")
    tables = [
        _first_rows(render.score_table, results.scores()),
        _first_rows(render.bridging_table, (s for s in results.scores() if s["bridging"])),
        _first_rows(render.title_table, (s for s in results.scores() if s["title"] and not s["vote"])),
        _first_rows(render.voice_table, chain.from_iterable(map(results.voices, results.scores()))),
        _first_rows(votes.uncounted_table, chain.from_iterable(map(results.uncounted, results.scores()))),
        _first_rows(render.change_table, changes),
        _first_rows(render.citation_table, chain.from_iterable(map(results.citations, results.scores()))),
        _first_rows(render.gate_table, (event for event in results.gates if event["type"] != "gate.refused")),
    ]
    if filled := [table for table in tables if table.row_count]:
        render.output_console().print(*_first_votes(results.votes()), *filled)
    else:
        print("No threads or gates to show.", file=sys.stderr)
    if results.with_report:
        print_report(results.report())


def _first_votes(views: Iterator[render.Event]) -> Iterator[RenderableType]:
    yield from map(votes.roll_call, islice(views, VOTES_SHOWN))
    if next(views, None):
        yield render.plain(f"The first {VOTES_SHOWN:,} votes. --json prints all.")


def _first_rows(tabulate: Callable[[Iterable[render.Event]], Table], events: Iterable[render.Event]) -> Table:
    rest = iter(events)
    table = tabulate(islice(rest, TABLE_ROWS))
    if next(rest, None):
        table.caption = f"The first {TABLE_ROWS:,} rows. --json prints all."
    return table
