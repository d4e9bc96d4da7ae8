import json
from datetime import UTC, datetime, timedelta

import pytest

from ayes.cli.app import main
from ayes.connectors.terms import Holds, parse_term
from ayes_schemas import ThreadUpdated
from tests.support.files import RELEASE_VOTE


def comment(author, stance="support", thread="t"):
    return {"thread_id": thread, "comment_id": author, "author_id": author, "created_at": 1, "stance": stance}


def update(**terms):
    return {"type": "thread.updated", "thread_id": "t", "version": 0, **terms}


@pytest.fixture
def replay(tmp_path, capsys):
    """Replays these events and then any files among the arguments, and gives each thread's score."""

    def replay(events, *arguments):
        (tmp_path / "a.json").write_text(json.dumps(events))
        with pytest.raises(SystemExit) as exit_:
            main(["replay", str(tmp_path / "a.json"), *map(str, arguments), "--json"])
        output = capsys.readouterr()
        assert (exit_.value.code, output.err) == (0, "")
        lines = map(json.loads, output.out.splitlines())
        return {line["thread_id"]: line for line in lines if line["type"] == "thread.scored"}

    return replay


def test_the_example_release_passes(replay):
    voters = ",".join(f"{name}@example.org" for name in ("mira", "jonas", "tom", "ines"))
    [(thread, score)] = replay([], RELEASE_VOTE, "--rule", "apache-release", "--voters", voters).items()
    vote = score["vote"]
    assert (score["title"], vote["passing"]) == ("[VOTE] Release Lantern 2.4.0 RC2", True)
    assert (vote["binding"]["support"], vote["binding"]["oppose"], vote["advisory"]["support"]) == (3, 0, 1)
    assert thread in (RELEASE_VOTE.parents[1] / "files.md").read_text()

    terms = update(thread_id=thread, rule="apache-release", voters=["tom@example.org", "mira@example.org"])
    vote = replay([terms], RELEASE_VOTE)[thread]["vote"]
    assert (vote["passing"], vote["binding"]["support"], vote["awaited"]) == (False, 1, 1)


@pytest.mark.parametrize("flag", ["majority", '{"early": true}'])
@pytest.mark.parametrize("place", range(3))
def test_a_threads_own_rule_beats_the_flag_wherever_it_is(replay, flag, place):
    events = [comment("a"), comment("a", thread="other")]
    events.insert(place, update(rule="apache-release", voters=["a"]))
    scores = replay(events, "--rule", flag)
    assert (scores["t"]["vote"]["unmet"], scores["t"]["vote"]["result"]) == (["min_support"], None)
    assert scores["other"]["vote"]["result"] == ("passed" if "early" in flag else None)


def test_flags_give_voters_and_a_deadline(replay):
    events = [comment("a"), comment("b", "oppose") | {"created_at": "2026-03-05"}, comment("c", "oppose")]
    vote = replay(events, "--rule", "majority", "--voters", "a, b", "--closes-at", "2026-03-04")["t"]["vote"]
    assert (vote["result"], vote["awaited"], vote["advisory"]["oppose"]) == ("passed", 1, 1)


@pytest.mark.parametrize("command", ["replay", "publish"])
@pytest.mark.parametrize(
    ("flag", "value", "reason"),
    [
        ("--rule", "apache", "--rule: must be an object, or one of majority"),
        ("--rule", '{"qourum": 2}', "--rule.qourum: "),
        ("--rule", "{quorum: 2}", "--rule: not JSON"),
        ("--rule", "", "--rule: is empty"),
        ("--voters", ",", "--voters: is empty"),
        ("--duration", "72", "--duration: must be a whole number and s, m, h, d or w"),
        ("--subject", "[VOTE", "--subject: not a regular expression"),
        ("--closes-at", "Friday", "--closes-at: must be an ISO 8601 time"),
    ],
)
def test_a_bad_flag_is_one_line(capsys, command, flag, value, reason):
    with pytest.raises(SystemExit) as exit_:
        main([command, str(RELEASE_VOTE), flag, value])
    [message] = capsys.readouterr().err.splitlines()
    assert exit_.value.code == 2 and message.startswith(f"ayes: {reason}")


@pytest.mark.parametrize(("text", "voters"), [("everyone", "everyone"), ("[]", []), ("a; b", ["a", "b"])])
def test_voters_may_be_everyone_or_nobody(text, voters):
    assert parse_term("voters", text, "--voters") == voters


def closing(thread, seconds, **terms):
    time = datetime.now(UTC) + timedelta(seconds=seconds)
    return ThreadUpdated(thread_id=thread, version=1, closes_at=time, **terms)


@pytest.mark.parametrize(("is_finite", "threads"), [(True, {"past", "near", "early"}), (False, {"past"})])
def test_only_a_vote_that_could_be_decided_during_the_import_is_held_and_once(is_finite, threads):
    holds = Holds()
    updates = [closing("past", -1), closing("past", -2), closing("near", 50), closing("far", 3600)]
    updates += [closing("own", -1, hold=True), closing("early", 3600, rule={"early": True})]
    held = list(holds.before([*updates, ThreadUpdated(**update(closes_at=""))], is_finite=is_finite))
    assert sorted((hold.thread_id, hold.hold) for hold in held) == [(name, True) for name in sorted(threads)]
    for hold, lift in zip(held, holds.lifts(), strict=True):
        assert (lift.thread_id, lift.hold) == (hold.thread_id, False) and lift.updated_at > hold.updated_at


def test_a_deadline_that_draws_near_during_a_long_import_is_held(monkeypatch):
    holds = Holds()
    assert list(holds.before([closing("t", 3600)], is_finite=True)) == []
    monkeypatch.setattr("ayes.connectors.terms._HOLD_MARGIN", timedelta(hours=1))
    assert [hold.thread_id for hold in holds.before([], is_finite=True)] == ["t"]


def test_a_hold_that_the_input_sets_is_not_lifted():
    holds = Holds()
    assert (
        len(
            [
                *holds.before([closing("t", -1)], is_finite=True),
                *holds.before([closing("t", -1, hold=True)], is_finite=True),
            ]
        )
        == 1
    )
    assert list(holds.lifts()) == []
