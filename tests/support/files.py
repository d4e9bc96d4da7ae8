"""Reads files as the commands do."""

import json
from pathlib import Path

import pytest

from ayes.cli.app import main
from ayes.cli.files import EventFiles
from ayes.connectors.files.formats import FileOptions
from ayes_schemas import BadEvent, decode_event
from ayes_schemas.refusals import CommentRefused, TermsRefused

RELEASE_VOTE = Path(__file__).parents[2] / "docs" / "examples" / "release-vote.mbox"

# An invented export, in which voters 1 and 6 change a vote and voter 7 is in no group. The figures are
# counted from the columns of its participants-votes.csv, and not by Ayes.
POLIS = Path(__file__).parent / "polis"
POLIS_VOICES = {
    "0": {"support": 6, "oppose": 1, "block": 0, "neutral": 1},
    "1": {"support": 4, "oppose": 3, "block": 0, "neutral": 0},
    "2": {"support": 3, "oppose": 2, "block": 0, "neutral": 1},
    "3": {"support": 1, "oppose": 1, "block": 0, "neutral": 1},
}
# Polis's group-aware consensus: the product, over the groups, of (agreed + 1) / (voted + 2).
POLIS_CONSENSUS = {"0": 4 / 5 * 3 / 6, "1": 4 / 5 * 2 / 6, "2": 1 / 5 * 4 / 5, "3": 2 / 3 * 1 / 4}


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
