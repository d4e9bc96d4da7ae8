"""Each case is one run of `ayes replay`, with the result that the docs promise."""

import json
from collections import Counter
from pathlib import Path

import pytest

from ayes.cli.app import main

FILES = [Path(__file__).parent / "cases" / name for name in ("decisions.jsonl", "readings.jsonl")]
CASES = [json.loads(line) for file in FILES for line in file.read_text().splitlines()]


def saved(case, folder):
    given = case["input"]
    name, text = {
        "events": lambda: ("input.jsonl", "\n".join(map(json.dumps, given))),
        "mbox": lambda: ("input.mbox", given),
        "github": lambda: ("input.json", json.dumps(given)),
    }[case["form"]]()
    (folder / name).write_text(text)
    return str(folder / name)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["kind"])
def test_a_case_has_its_right_result(case, tmp_path, capsys):
    with pytest.raises(SystemExit) as exit_:
        main(["replay", saved(case, tmp_path), "--json", "--voices", *case.get("flags", ())])
    events = [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    def each(kind, field):
        return [event[field] for event in events if event["type"] == kind]

    voices = dict(zip(each("voice", "author_id"), each("voice", "stance"), strict=True))
    expected = {"refused": False} | case["expect"]
    found = {
        "refused": exit_.value.code == 1,
        "result": next(iter(each("thread.decided", "result")), None),
        "route": next(iter(each("gate.decided", "route")), None),
        "passing": any(vote and vote["passing"] for vote in each("thread.scored", "vote")),
        "voices": voices,
        "standing": dict(zip(voices, each("voice", "standing"), strict=True)),
        "counts": Counter(voices.values()),
        "not_support": voices.get(name := expected.get("not_support")) != "support" and name,
        "sources": each("source.cited", "source"),
    }
    assert {name: found[name] for name in expected} == expected
    assert len(each("thread.decided", "result")) <= 1
