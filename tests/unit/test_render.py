import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from ayes.cli import render

HOSTILE = "[red]:smile:\x1b[2J\x9b\u202e\n"
SHOWN = r"[red]:smile:\x1b[2J\x9b\u202e\n"
SCORE = {
    "type": "thread.scored",
    "thread_id": HOSTILE,
    "status": "divided",
    "net": 0,
    "voices": {"support": 2, "oppose": 2, "block": 0, "neutral": 1},
    "comments": 5,
}
ROW = {"type": "source.cited", "thread_id": HOSTILE, "source": HOSTILE}
ROW |= {"authors": 1, "comments": 2, "supporting": 1, "opposing": 0}
VERDICT = {
    "type": "gate.decided",
    "gate_id": HOSTILE,
    "route": "replan",
    "clarify_iterations": 2,
    "disagreeing_keys": [HOSTILE],
    "missing": [HOSTILE],
    "diffs": [{"executor_id": "a", "key": HOSTILE, "expected": ["1"], "actual": None}],
    "faults": [{"executor_id": "b", "kind": "error", "error": HOSTILE}],
}


@pytest.mark.parametrize(
    ("table", "event", "times"),
    [(render.score_table, SCORE, 1), (render.citation_table, ROW, 2), (render.gate_table, VERDICT, 4)],
)
def test_users_text_stays_text(table, event, times):
    for shown in (table([event]), render.event_line(event)):
        console = Console(file=io.StringIO(), width=300, color_system=None)
        console.print(shown)
        assert console.file.getvalue().count(SHOWN) == times


@pytest.mark.parametrize("text", ["zoë", "共识", "می\u200cخواهم", "👩\u200d🔬", "a b"])
def test_ordinary_text_is_unchanged(text):
    assert render.plain(text).plain == text


@given(st.text(st.characters()))
def test_nothing_unprintable_is_printed(text):
    assert render.plain(text).plain.replace("\u200c", "").replace("\u200d", "").isprintable()
    assert render.json_line({"id": text}).isprintable()
    assert json.loads(render.json_line({"id": text})) == {"id": text}


def test_a_voice_says_who_ruled_or_which_model_read_it():
    ruled = {"weight": 1, "read_from": "ruling", "by": "mira", "reason": "By mail"}
    read = {"weight": 1, "read_from": "model", "model": "small", "confidence": 0.9}
    cells = render.voice_table([ruled, read]).columns[-1].cells
    assert [cell.plain for cell in cells] == ["ruling by mira: By mail", "model small: 90% sure"]


@pytest.mark.parametrize("field", ["route", "outcome"])
def test_a_cancel_blames_nobody_for_their_silence(field):
    findings = {"disagreeing_keys": [], "missing": ["ada"]}
    assert render.gate_reasons(findings | {field: "replan"}) == ["no echo from ada"]
    assert render.gate_reasons(findings | {field: "cancelled"}) == []
