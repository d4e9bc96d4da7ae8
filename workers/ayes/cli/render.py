"""Formats scores, citation rows and gate events for a terminal. Each comes as the plain dict of its JSON."""

import io
import json
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

Event = Mapping[str, Any]

_JOINERS = "\u200c\u200d"  # Invisible, but Persian, Indic scripts and emoji are spelt with them.
_PIPE_WIDTH = 10_000
_VALUE_WIDTH = 120
_PROBLEMS = {"wrong_type": "has a wrong type", "not_a_choice": "is not among its choices"}
_FAULTS = {
    "error": "error: {}",
    "contradiction": "gave two different echoes",
    "empty": "read nothing",
}
_VOICE_COLUMNS = {
    "Thread": "thread_id",
    "Stance": "stance",
    "Author": "author_id",
    "Standing": "standing",
    "Draft": "draft",
    "Group": "group",
    ">Weight": "weight",
    "Comment": "comment_id",
    "Read from": "read_from",
}
_PASSING = {None: "", True: ", passing", False: ", not passing"}
_STYLES = {
    "consensus_for": "bold green",
    "leaning_for": "green",
    "consensus_against": "bold red",
    "leaning_against": "red",
    "blocked": "bold magenta",
    "divided": "yellow",
    "pass": "bold green",
    "clarify": "yellow",
    "replan": "bold red",
}


def plain(value: object, style: str = "") -> Text:
    """Makes users' text safe to print.

    It is never read as markup, and control or invisible characters are spelt out.
    """
    text = str(value)
    if not text.isprintable():
        text = "".join(char if char.isprintable() or char in _JOINERS else ascii(char)[1:-1] for char in text)
    return Text(text, style)


def json_line(event: Event) -> str:
    """Encodes an event as one line of JSON, with no character that could steer a terminal."""
    text = json.dumps(event, ensure_ascii=False, separators=(",", ":"))
    return text if text.isprintable() else json.dumps(event, separators=(",", ":"))


def print_done(done: Mapping[str, int], as_json: bool) -> None:
    """Prints the counts of what a command did, as in "Sent 3, refused 1", or as JSON."""
    if as_json:
        print_json(done)
    else:
        print(", ".join(f"{verb} {count:,}" for verb, count in done.items()).capitalize() + ".")


def print_json(event: Event) -> None:
    """Writes a line of JSON to standard output, in UTF-8 whatever the locale."""
    sys.stdout.buffer.write(json_line(event).encode() + b"\n")


class _Output(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # Rich would exit by itself, with the code of a fault.


def output_console() -> Console:
    """Returns a console for standard output.

    It does not fold rows for a pipe or a file, so that grep finds them.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    return _Output(width=None if sys.stdout.isatty() else _PIPE_WIDTH, highlight=False)


def print_page(table: Table, page: Event) -> None:
    """Prints the first rows of a list, then whether it goes on, and any totals."""
    notes = [] if page["items"] else ["None found."]
    if page["next"]:
        notes.append(f"The first {len(page['items']):,}. Raise --limit for more.")
    if totals := [f"{count:,} {status}" for status, count in page.get("totals", {}).items() if count]:
        notes.append(f"In all: {', '.join(totals)}.")
    output_console().print(*[table] * bool(page["items"]), *map(plain, notes), sep="\n")


def minute(time: str | None) -> str:
    """Shortens an ISO time to the minute."""
    return f"{time[:16].replace('T', ' ')} UTC" if time else ""


def score_table(scores: Iterable[Event], title: str | None = "Threads") -> Table:
    """Returns a table with a row for each thread.scored."""
    table = new_table(
        title, "Thread", "Status", ">Net", ">For", ">Against", ">Block", ">Neutral", ">Comments"
    )
    for score in scores:
        voices = (score["voices"][stance] for stance in ("support", "oppose", "block", "neutral"))
        cells = (score["thread_id"], coloured_word(score["status"]), f"{score['net']:+.2f}", *voices)
        add_row(table, *cells, score["comments"])
    return table


def bridging_table(scores: Iterable[Event]) -> Table:
    """Returns a table of how far all the groups of each thread are for it, and against it."""
    table = new_table("Bridging", "Thread", ">Groups", ">All for", ">All against")
    for score in scores:
        sides = (f"{score['bridging'][side]:.2f}" for side in ("support", "oppose"))
        add_row(table, score["thread_id"], score["groups_total"], *sides)
    return table


def title_table(scores: Iterable[Event]) -> Table:
    """Returns a table of the threads' titles. The table of scores would not fit a terminal with them."""
    table = new_table("Titles", "Thread", "Title")
    for score in scores:
        add_row(table, score["thread_id"], score["title"])
    return table


def citation_table(rows: Iterable[Event], title: str | None = "Citations") -> Table:
    """Returns a table with a row for each source.cited."""
    table = new_table(title, "Thread", "Source", ">Authors", ">Comments", ">For", ">Against")
    columns = ("thread_id", "source", "authors", "comments", "supporting", "opposing")
    for row in rows:
        add_row(table, *(row[column] for column in columns))
    return table


def change_table(events: Iterable[Event]) -> Table:
    """Returns a table with a row for each thread.changed."""
    table = new_table("Changes", "Thread", ">Revision", "From", "To")
    for event in events:
        add_row(table, event["thread_id"], event["revision"], _state(event["from"]), _state(event["to"]))
    return table


def _read_from(voice: Event) -> str:
    """Says where a voice's stance was read, with who ruled and why, or which model read it."""
    notes = [voice.get("read_from"), voice.get("by") and f"by {voice['by']}", voice.get("model")]
    sure = None if voice.get("confidence") is None else f"{voice['confidence']:.0%} sure"
    return ": ".join(filter(None, [" ".join(filter(None, notes)), voice.get("reason") or sure]))


def voice_table(voices: Iterable[Event]) -> Table:
    """Returns a table with a row for each voice. It leaves out a column that no voice has a value for."""
    voices = list(voices)
    columns = {
        header: field
        for header, field in _VOICE_COLUMNS.items()
        if any(voice.get(field) is not None for voice in voices)
    }
    table = new_table("Voices", *columns)
    for voice in voices:
        cells = {**voice, "weight": f"{voice['weight']:.7g}", "read_from": _read_from(voice)}
        add_row(table, *(cells[field] or "" for field in columns.values()))
    return table


def gate_table(events: Iterable[Event], title: str | None = "Gates") -> Table:
    """Returns a table with a row for each gate.asked and gate.decided."""
    table = new_table(title, "Gate", ">Round", "Event", "Why")
    for event in events:
        round_, step = _gate_step(event)
        add_row(table, event["gate_id"], round_, step, Text("\n").join(map(plain, gate_reasons(event))))
    return table


def event_line(event: Event) -> Text:
    """Formats any event but a decision as one line. A stream has no end, so no table can be fitted to it."""
    if event["type"] == "thread.scored":
        kind, name, state = "thread", event["thread_id"], coloured_word(event["status"])
        voices = "{support} for, {oppose} against, {block} block, {neutral} neutral".format_map(
            event["voices"]
        )
        detail = f"net {event['net']:+.2f}  {voices}  {event.get('title') or ''}".rstrip()
    elif event["type"] == "source.cited":
        kind, name, state = "source", event["thread_id"], plain(event["source"], "cyan")
        detail = "authors {authors}, comments {comments}, {supporting} for, {opposing} against".format_map(
            event
        )
    elif event["type"] == "thread.changed":
        kind, name, state = "change", event["thread_id"], _state(event["to"])
        detail = f"was {_state(event['from'])}"
    else:
        round_, state = _gate_step(event)
        kind, name, detail = "gate", event["gate_id"], "; ".join([f"round {round_}", *gate_reasons(event)])
    return line(kind, name, state, detail)


def line(kind: str, name: str, state: Text, detail: str) -> Text:
    return Text("  ").join([Text(f"{kind:6}", "dim"), plain(name, "bold"), state, plain(detail)])


def _state(state: Event) -> Text:
    return coloured_word(state["status"]) + _PASSING[state["passing"]]


def _gate_step(event: Event) -> tuple[int, Text]:
    if event["type"] == "gate.decided":
        return event["clarify_iterations"], coloured_word(event["route"])
    return event["round"], coloured_word("clarify" if event["round"] else "asked")


def gate_reasons(event: Event) -> list[str]:
    """Returns, in words, each reason why a round of a gate did not pass."""
    reasons = [
        f"{diff['executor_id']}: {diff['key']} is {echoed_value(diff['actual'])}"
        + ("" if diff["expected"] is None else f", not {echoed_value(diff['expected'])}")
        for diff in event.get("diffs", ())
    ]
    reasons += [
        f"{fault['executor_id']}: {_FAULTS[fault['kind']].format(fault['error'])}"
        for fault in event.get("faults", ())
    ]
    reasons += [
        f"{executor}: {problem['key']} {_PROBLEMS[problem['kind']]}"
        for executor, problems in event.get("problems", {}).items()
        for problem in problems
        if problem["kind"] in _PROBLEMS
    ]
    explained = {diff["key"] for diff in event.get("diffs", ())}
    if keys := [key for key in event["disagreeing_keys"] if key not in explained]:
        reasons.append(f"disagreed on {', '.join(keys)}")
    # Whoever a cancel cut short still had time.
    if event["missing"] and "cancelled" not in (event.get("route"), event.get("outcome")):
        reasons.append(f"no echo from {', '.join(event['missing'])}")
    if earlier := [key for key in event.get("contested_keys", ()) if key not in event["disagreeing_keys"]]:
        reasons.append(f"an earlier round disagreed on {', '.join(earlier)}")
    return reasons


def echoed_value(value: object) -> str:
    text = "absent" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _VALUE_WIDTH else text[:_VALUE_WIDTH] + "..."


def coloured_word(word: str) -> Text:
    return plain(word, _STYLES.get(word, "dim"))


def new_table(title: str | None, *headers: str) -> Table:
    """Returns an empty table. A column whose header starts with > is aligned right."""
    heading = plain(title, "bold") if title else None
    table = Table(
        title=heading, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True
    )
    for header in headers:
        table.add_column(header.lstrip(">"), justify="right" if header[0] == ">" else "left", overflow="fold")
    return table


def add_row(table: Table, *cells: object) -> None:
    table.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in cells))
