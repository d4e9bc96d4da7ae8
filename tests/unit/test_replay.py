import json
import random
import subprocess

import pytest

from ayes.cli.app import main
from tests.support.commands import AYES, environment
from tests.support.files import POLIS, POLIS_CONSENSUS, POLIS_VOICES
from tests.support.pages import squeezed
from tests.support.threads import FROM_A_FIELD

OPENING = {"type": "gate.opened", "gate_id": "g", "executors": ["a", "b"], "keys": ["k"], "log_time": 100}


def comment(author, **fields):
    return {"thread_id": "t", "comment_id": author, "author_id": author, "created_at": 1} | fields


def echo(executor, **fields):
    return {"gate_id": "g", "executor_id": executor, "k": "v"} | fields


@pytest.fixture
def save(tmp_path):
    def save(*events, name="events.jsonl"):
        (tmp_path / name).write_text("".join(json.dumps(event) + "\n" for event in events))
        return str(tmp_path / name)

    return save


@pytest.fixture
def replay(capsys):
    def replay(*arguments, code=0):
        with pytest.raises(SystemExit) as exit_:
            main(["replay", *map(str, arguments)])
        assert exit_.value.code == code
        return capsys.readouterr()

    return replay


def parsed(output):
    return [json.loads(line) for line in output.out.splitlines()]


def test_gates_come_first_then_each_score_with_its_live_rows(save, replay):
    file = save(
        comment("x", body="RFC 9110"),
        comment("y", cites=["RFC 2616"]),
        {"type": "comment.deleted", "thread_id": "t", "comment_id": "y"},
        comment("x", thread_id="u"),
        OPENING,
        echo("a"),
        echo("b"),
    )
    asked, decided, first, row, second = parsed(replay(file, "--json"))
    assert (asked["type"], decided["route"]) == ("gate.asked", "pass")
    assert (first["thread_id"], first["comments"], row["source"], second["thread_id"]) == (
        "t",
        1,
        "rfc:9110",
        "u",
    )


@pytest.mark.parametrize(
    ("between", "time", "route"),
    [
        ([], 130, "pass"),
        ([], 130.001, "replan"),
        ([], "1970-01-01T00:02:11Z", "replan"),
        ([comment("x", log_time=131)], None, "replan"),
        ([echo("a", log_time=120)], None, "pass"),
    ],
)
def test_log_time_stands_in_for_the_brokers(save, replay, between, time, route):
    events = parsed(
        replay(save(OPENING, echo("a", log_time=101), *between, echo("b", log_time=time)), "--json")
    )
    assert [event["route"] for event in events if "route" in event] == [route]


@pytest.mark.parametrize(("log_time", "result"), [(None, "failed"), (50, "passed")])
def test_only_a_threads_own_log_time_makes_its_comments_late(save, replay, log_time, result):
    lazy = terms(rule="lazy", closes_at=60, log_time=log_time)
    file = save(lazy, OPENING, comment("ann", stance="oppose"))
    assert [event["result"] for event in parsed(replay(file, "--json")) if "result" in event] == [result]


def test_a_repeated_echo_in_a_table_is_no_contradiction(tmp_path, replay):
    rows = [f"g,{executor},v,2026-03-04T10:00:0{second}Z" for second, executor in enumerate("aab")]
    (tmp_path / "a.csv").write_text("\n".join(["gate_id,executor_id,k,log_time", *rows]))
    [verdict] = parsed(replay(tmp_path / "a.csv", "--json", "--gate-executors", "a,b", "--gate-keys", "k"))
    assert verdict["route"] == "pass"


def test_the_clock_runs_on_at_the_end(save, replay):
    *asked, verdict = parsed(replay(save(OPENING, echo("a")), "--json"))
    assert [event["round"] for event in asked] == [0, 1, 2]
    assert (verdict["route"], verdict["missing"]) == ("replan", ["a", "b"])


def test_bad_lines_are_named_and_the_rest_go_on(save, replay):
    bad = [comment("x", weight=-1), comment("x", log_time="noon"), OPENING | {"plan": "other"}, "log_time"]
    output = replay(save(OPENING, *bad, comment("y")), "--json", code=1)
    weight, time, terms, text = output.err.splitlines()
    assert "line 2: weight:" in weight
    assert "line 3: log_time:" in time
    assert "line 4: " in terms
    assert "line 5: an event must be a JSON object" in text
    assert parsed(output)[-1]["comments"] == 1


def test_rules_come_from_flags_then_variables(save, replay, monkeypatch):
    file = save(comment("x", stance="support"))
    assert "insufficient" in replay(file).out
    monkeypatch.setenv("AYES_MIN_VOICES", "1")
    assert "consensus_for" in replay(file).out
    assert "consensus_for" in replay(file, "--no-stance-from-text").out
    assert "insufficient" in replay(file, "--min-voices", 2).out


def test_tables(save, replay):
    rows = [
        line.split() for line in replay(save(comment("x", body="+1, RFC 9110"), OPENING)).out.splitlines()
    ]
    assert ["t", "insufficient", "+0.33", "1", "0", "0", "0", "1"] in rows
    assert ["t", "rfc:9110", "1", "1", "1", "0"] in rows
    assert ["g", "2", "replan", "no", "echo", "from", "a,", "b"] in rows


def test_a_table_that_is_cut_says_so(save, replay, monkeypatch):
    monkeypatch.setattr("ayes.cli.replay.TABLE_ROWS", 2)
    output = replay(save(*(comment("x", thread_id=number) for number in range(3))))
    assert output.out.count("insufficient") == 2
    assert "--json prints all" in output.out


def test_mistakes_in_the_command(save, replay):
    assert "cannot read nowhere" in replay(save(), "nowhere", code=1).err
    assert "Unknown option: --jsno" in replay(save(), "--jsno", code=2).err
    assert "No threads or gates" in replay(save()).err


def test_a_dismissal_replaces_the_review_of_an_earlier_export(save, replay):
    review = {
        "id": 1,
        "html_url": "https://github.com/a/b/pull/7#x",
        "body": "LGTM",
        "submitted_at": "2026-03-04",
    }
    before, after = (save([review | {"state": state}], name=state) for state in ("APPROVED", "DISMISSED"))
    for files, voices in [([before], 1), ([before, after], 0), ([after, before], 0)]:
        [score] = parsed(replay(*files, "--format", "github", "--json"))
        assert (score["thread_id"], score["comments"], score["voices"]["support"]) == ("a/b#7", 1, voices)


def test_standard_input_in_an_ascii_locale():
    done = subprocess.run(
        [*AYES, "replay", "-", "--json"],
        input="thread_id;comment_id;author_id;created_at\n共识;c;a;1\n".encode(),
        env=environment(LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0"),
        capture_output=True,
        check=True,
    )
    assert (json.loads(done.stdout)["thread_id"], done.stderr) == ("共识", b"")


def test_a_polis_export_gives_its_tallies_and_its_group_aware_consensus(replay):
    scores = parsed(
        replay(POLIS / "votes.csv", POLIS / "participants-votes.csv", "--format", "polis", "--json")
    )
    assert {score["thread_id"]: score["voices"] for score in scores} == POLIS_VOICES
    squared = {score["thread_id"]: score["bridging"]["support"] ** 2 for score in scores}
    assert squared == pytest.approx(POLIS_CONSENSUS, abs=1e-5)


def test_bridging_is_shown_for_threads_with_groups(save, replay):
    voices = comment("a", stance="support", group="x"), comment("b", stance="support", group="y")
    assert "Bridging" not in replay(save(voices[0])).out
    assert "t 2 0.67 0.33" in " ".join(replay(save(*voices)).out.split())


def test_polis_rows_may_come_in_any_order_and_twice(tmp_path, replay):
    header, *rows = (POLIS / "votes.csv").read_text().splitlines()
    random.Random(0).shuffle(rows)
    (tmp_path / "votes.csv").write_text("\n".join([header, *rows, *rows[:15]]))
    scores = parsed(replay(tmp_path / "votes.csv", "--format", "polis", "--json"))
    assert {score["thread_id"]: score["voices"] for score in scores} == POLIS_VOICES


def terms(**fields):
    return {
        "type": "thread.updated",
        "thread_id": "t",
        "version": 1,
        "rule": {"min_support": 3, "veto": "none"},
    } | fields


def test_json_has_each_result_once_and_more_only_when_asked(save, replay):
    path = save(
        terms(closes_at=50), comment("ann", stance="block"), comment("bo", stance="support", created_at=60)
    )

    def printed(*flags):
        return [json.loads(line) for line in replay(path, "--json", *flags).out.splitlines()]

    assert [event["type"] for event in printed()] == ["thread.decided", "thread.scored"]
    *changes, decision, _, ann, bo, uncounted = printed("--changes", "--voices")
    assert [change["to"]["status"] for change in changes] == ["insufficient", "blocked"]
    assert (decision["result"], bo["standing"]) == ("failed", "late")
    assert (uncounted["type"], uncounted["author_id"], uncounted["reason"]) == ("uncounted", "bo", "late")
    assert ann == {
        "type": "voice",
        "thread_id": "t",
        "author_id": "ann",
        "stance": "block",
        "comment_id": "ann",
        "weight": 1,
        "group": None,
        "inferred": False,
        **FROM_A_FIELD,
        "draft": None,
        "standing": "binding",
    }


def test_a_vote_in_words_says_what_is_cut_and_keeps_text_inert(save, replay):
    crowd = [comment(f"a{number:04}", stance="support") for number in range(1500)]
    voters = [event["author_id"] for event in crowd] + ["[b]\x1b", "old"]
    stale = comment("old", stance="support", draft="rc1")
    path = save(terms(title="[red]\x1b[2J", voters=voters, draft="rc2"), *crowd, stale)
    title, vote, _, _, binding, stale, awaited, *_ = squeezed(replay(path).out)
    assert (title, vote) == (r"[red]\x1b[2J", "Vote passing; no deadline")
    assert binding == f"Binding 1,500 for: {', '.join(voters[:20])}, and 1,480 more"
    assert stale == "Stale 1 for another draft, not named here"
    assert awaited == r"Awaited 2 yet to vote: [b]\x1b, old"


def test_a_held_vote_stays_open_and_tables_show_voices_and_changes(save, replay):
    path = save(terms(closes_at=60, hold=True), comment("ann", stance="block"))
    shown = squeezed(replay(path, "--voices", "--changes").out)
    assert shown[1].endswith("its deadline, 1970-01-01 00:01 UTC, is on hold")
    assert "t block ann binding 1 ann field" in shown
    assert "t 1 insufficient, not passing blocked, not passing" in shown


def test_too_many_votes_to_show_says_so(save, replay):
    path = save(*(terms(thread_id=number) for number in range(201)))
    assert "The first 200 votes." in replay(path).out


def test_a_deadline_that_is_still_ahead_gives_a_forecast(save, replay):
    shown = replay(save(terms(rule="lazy", closes_at="2999-01-01T00:00:00Z"))).out
    assert "passed at its deadline, 2999-01-01 00:00 UTC, if nothing changes until then" in shown


def test_terms_with_no_rule_are_pointed_out_and_the_title_is_still_shown(save, replay):
    shown = replay(save(terms(rule=None, title="Ship it")), "--closes-at", "2026-03-01T00:00:00Z")
    assert "Give one with --rule" in shown.err
    assert "t Ship it" in squeezed(shown.out)


@pytest.mark.parametrize(("is_record", "decided"), [(True, ["past"]), (False, ["past", "open"])])
def test_the_clock_stops_at_the_present_only_for_a_record(save, replay, is_record, decided):
    terms = {"type": "thread.updated", "version": 1, "rule": "majority"}
    file = save(
        terms | {"thread_id": "open", "closes_at": "2200-01-01T00:00:00Z", "x_record": is_record},
        terms | {"thread_id": "past", "closes_at": "2020-01-01T00:00:00Z"},
        comment("x", thread_id="open", stance="support", body='"x_record": true'),
    )
    events = parsed(replay(file, "--json"))
    assert [event["thread_id"] for event in events if event["type"] == "thread.decided"] == decided
