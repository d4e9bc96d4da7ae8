"""Reads files as the commands do."""

import csv
import json
from collections import Counter
from pathlib import Path

import pytest

from ayes.cli.app import main
from ayes.cli.files import EventFiles
from ayes.connectors.files.options import FileOptions
from ayes_schemas import BadEvent, decode_event
from ayes_schemas.refusals import CommentRefused, TermsRefused

RELEASE_VOTE = Path(__file__).parents[2] / "docs" / "examples" / "release-vote.mbox"
CONVERSATIONS = ["15-per-hour-seattle", "brexit-consensus", "vtaiwan.uberx"]


def read_events(path, content, **options):
    """Saves `content` and returns its valid events. What is refused is on standard error."""
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return events_in([path], **options)


def events_in(paths, *, notices=False, **options):
    """Gives the valid events, or with `notices` only what stands in for those that a reader gave up on."""
    events = []
    with EventFiles(paths, FileOptions(**options)) as files:
        for record in files:
            try:
                events.append(decode_event(record.raw))
            except BadEvent as error:
                files.refuse(record.place, str(error))
    return [event for event in events if isinstance(event, CommentRefused | TermsRefused) == notices]


def replayed(capsys, *arguments, code=0):
    """Runs `ayes replay`, and gives each thread's score and what was said on standard error."""
    with pytest.raises(SystemExit) as exit_:
        main(["replay", *map(str, arguments), "--json"])
    output = capsys.readouterr()
    assert exit_.value.code == code, output.err
    return [
        line for line in map(json.loads, output.out.splitlines()) if line["type"] == "thread.scored"
    ], output.err


def polis_tallies(folder):
    """Each statement's voices, from Polis's own table of final votes."""
    with (folder / "participants-votes.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    counts = {name: Counter(row[name] for row in rows) for name in rows[0] if name.isdigit()}
    return {
        statement: {"support": votes["1"], "oppose": votes["-1"], "block": 0, "neutral": votes["0"]}
        for statement, votes in counts.items()
        if votes["1"] or votes["-1"] or votes["0"]
    }
