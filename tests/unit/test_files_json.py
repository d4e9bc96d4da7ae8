import json

import pytest

from ayes.connectors.files.formats import FileOptions, read_records
from ayes.connectors.files.records import File
from tests.support.files import read_events

EVENTS = [
    {
        "thread_id": "t",
        "comment_id": str(n),
        "author_id": "zoë",
        "created_at": n,
        "body": "a\u2028}",
        "cites": [],
    }
    for n in range(3)
]
LINES = [json.dumps(event, ensure_ascii=False) for event in EVENTS]
SAVED = {
    "lines": "\n".join(LINES),
    "windows": "\ufeff" + "\r\n\r\n".join(LINES) + "\r\n",
    "files joined": "".join(f"\ufeff{line}\n" for line in LINES),
    "jq": "\n".join(json.dumps(event, indent=2) for event in EVENTS),
    "array": json.dumps(EVENTS),
    "indented array": "\n " + json.dumps(EVENTS, indent=2),
    "pages": json.dumps(EVENTS[:1]) + "[]" + json.dumps(EVENTS[1:]),
    "array of pages": json.dumps([EVENTS[:1], EVENTS[1:]]),
}


@pytest.mark.parametrize("name", ["events.json", "events.jsonl", "events"])
@pytest.mark.parametrize("way", SAVED)
def test_every_layout_gives_the_same_events(tmp_path, capsys, way, name):
    events = read_events(tmp_path / name, SAVED[way])
    assert [(event.comment_id, event.author_id, event.body) for event in events] == [
        (str(n), "zoë", "a\u2028}") for n in range(3)
    ]
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b"words", "not JSON"),
        (b'{"thread_id": "t",', "not JSON"),
        (b"[1]", "must be a JSON object"),
        (b'{"thread_id": "\xff"}', "--encoding"),
        (b'{"thread_id": "t"}', "comment_id: is required"),
        (b'{"a":' + b"[" * 10**6, "nested too deep"),  # Python 3.14 goes as deep as its stack allows.
        (b'{"a": "' + b"x" * 2**20 + b'"}', "at most 1,048,576 bytes"),
    ],
    ids=range(7),
)
@pytest.mark.parametrize("line", [1, 2, 4])
def test_a_bad_line_costs_only_itself(tmp_path, capsys, bad, cause, line):
    lines = [text.encode() for text in LINES]
    lines.insert(line - 1, bad)
    assert len(read_events(tmp_path / "events", b"\n".join(lines))) == 3
    [message] = capsys.readouterr().err.splitlines()
    assert f"line {line}" in message
    assert cause in message


def test_text_above_an_array_costs_only_its_line(tmp_path, capsys):
    assert len(read_events(tmp_path / "a.json", "// March\n" + SAVED["indented array"])) == 3
    [message] = capsys.readouterr().err.splitlines()
    assert message.endswith("line 1: not JSON: expected value at column 1")


def test_an_indented_array_goes_on_after_a_broken_item(tmp_path, capsys):
    text = json.dumps(EVENTS, indent=2).replace('"1",', '"1"')
    assert [event.comment_id for event in read_events(tmp_path / "a.json", text)] == ["0", "2"]
    [message] = capsys.readouterr().err.splitlines()
    assert "line 10, item 2: not JSON" in message


@pytest.mark.parametrize(
    ("cut", "count", "cause"), [(1, 3, "never closed"), (9, 2, "nothing after it was read")]
)
def test_an_array_that_is_cut_short_says_so(tmp_path, capsys, cut, count, cause):
    assert len(read_events(tmp_path / "a.json", json.dumps(EVENTS)[:-cut])) == count
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("head", [[LINES[0]], ["thread_id,comment_id\n", "t,c\n"]])
def test_an_event_is_given_before_the_next_line_is_read(head):
    lines = iter([*head, "unread"])
    assert json.loads(next(read_records([File("stdin", lines)], FileOptions())).raw)["thread_id"] == "t"
    assert list(lines) == ["unread"]


def test_a_line_that_is_cut_short_tells_its_vote(tmp_path):
    line = '{"thread_id": "t", "comment_id": "c", "author_id": "ann", "stance": "oppose", "body": "Bec'
    [notice] = read_events(tmp_path / "a.json", f"[{line}", notices=True)
    assert (notice.thread_id, notice.author_id) == ("t", "ann")
