"""ayes explain, as a user runs it."""

import io
import json
from contextlib import suppress
from typing import get_args

import pytest

from ayes.cli import explain
from ayes.cli.app import main
from ayes.core.text.votes import Role
from ayes_schemas import limits

TRAILER = "Acked-by: Bo Lund <bo@example.org>"


@pytest.fixture
def run(capsys):
    def run(*arguments):
        with suppress(SystemExit):
            main(["explain", *arguments])
        return "".join(capsys.readouterr())

    return run


def type_in(monkeypatch, raw):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(raw)))


def test_it_shows_the_stance_the_words_and_the_sources(run):
    assert run("-1 (non-binding), see RFC 9110").splitlines() == [
        "Stance: oppose",
        "Binding: no",
        '  -1 in "-1 (non-binding), see RFC 9110": Read as a vote.',
        "Sources:",
        "  rfc:9110",
    ]


@pytest.mark.parametrize(
    ("text", "reason", "roles", "advice"),
    [
        ("LGTM once it builds", "conditional", ["conditional"], "once the condition is met"),
        ("+1 to the idea, -1 to the name", "mixed", ["cast", "cast"], "Write one vote"),
        ("+1 to Ann's point", "on_a_remark", ["on_a_remark"], "To vote on the proposal"),
        ("size = a ? -1 : 0;", "no_marker", ["code"], "alone on the first line"),
        ("> +1\n\nWhy?", "no_marker", [], "Markers in quotes"),
    ],
)
def test_it_gives_the_rule_and_what_to_write(run, text, reason, roles, advice):
    report = json.loads(run("--json", text))
    assert (report["stance"], report["reason"]) == (None, reason)
    assert [marker["role"] for marker in report["markers"]] == roles
    assert advice in run(text)


def test_every_role_has_its_rule():
    assert set(explain._RULES) == set(get_args(Role))


def test_flags_give_the_format_the_author_and_a_parent(run):
    assert "Stance: support" in run(TRAILER, "--format", "text", "--reply", "--author", "bo@example.org")
    assert "only in a reply from the person" in run(TRAILER, "--format", "text", "--reply")
    assert "Stance: support" in run("    +1", "--format", "text")
    assert "Stance: none" in run("    +1")
    assert "may only second its parent" in run("+1", "--reply")


def test_it_reads_standard_input_up_to_the_size_of_an_event(run, monkeypatch):
    type_in(monkeypatch, b"NAK, \xff")
    assert "Stance: oppose" in run()
    type_in(monkeypatch, b"a" * (limits.EVENT_BYTES + 1))
    assert "longer than an event" in run()


def test_a_misspelt_flag_is_not_taken_for_the_text(run):
    assert "no flag --rply" in run("--rply")


def test_the_text_cannot_steer_the_terminal(run):
    shown = run("+1 [red]a[/red] \x1b[2J \x9b \u202e")
    assert "[red]a[/red]" in shown
    assert shown.replace("\n", "").isprintable()
