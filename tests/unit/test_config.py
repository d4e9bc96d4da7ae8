"""ayes.toml: its settings, secrets, people and policies, and what is said of a mistake."""

import json
import os
import re
from pathlib import Path

import pytest

from ayes.cli.app import main
from ayes.connectors.notify.targets import read_targets
from ayes.connectors.policies import Policies
from ayes.settings import Settings
from tests.support.chairing import POLICY
from tests.support.files import RELEASE_VOTE, replayed
from tests.support.pages import blocks, squeezed

BY_MAIL = '[[votes]]\ntitle = "[vote]"\nrule = "majority"\nduration = "1d"\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("AYES_")]:
        monkeypatch.delenv(name)


def save(text, name="ayes.toml"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())


def run(capsys, *arguments, code=0):
    with pytest.raises(SystemExit, match=str(code)):
        main([*map(str, arguments)])
    output = capsys.readouterr()
    return output.err if code else output.out


def mbox(*mails):
    """Each mail is its day in March, its sender, its subject and its text. All answer the first."""
    return "".join(
        f"From x Mon Mar  2 10:00:00 2026\nFrom: {sender}\nSubject: {subject}\nMessage-ID: <{number}@x>\n"
        + "References: <0@x>\n" * bool(number)
        + f"Date: {day} Mar 2026 10:{number:02}:00 +0000\n\n{text}\n\n"
        for number, (day, sender, subject, text) in enumerate(mails)
    )


def test_a_flag_beats_a_variable_which_beats_a_secret_which_beats_the_file(monkeypatch):
    lines = 'secrets_dir = "keys"', 'data_dir = "d"', "port = 1", "min_voices = 1", 'read_token = "file"'
    save("\n".join([*lines, '[notify.hub]\nkind = "github"\nrepositories = ["a/b", "c/d"]']), "etc/ayes.toml")
    for name in ("AYES_READ_TOKEN", "ayes_publish_token", "AYES_NOTIFY__HUB__TOKEN"):
        save("secret\r\n", f"etc/keys/{name}")
    variables = {"CONFIG": "etc/ayes.toml", "PORT": "2", "MIN_VOICES": "2", "PUBLISH_TOKEN": "variable"}
    for name, value in variables.items():
        monkeypatch.setenv(f"AYES_{name}", value)
    settings, target = Settings(port=3), read_targets()["hub"]
    assert (settings.port, settings.min_voices, settings.data_dir) == (3, 2, Path("etc/d"))
    assert [token.get_secret_value() for token in (settings.read_token, settings.publish_token)] == [
        "secret",
        "variable",
    ]
    assert (target.token, target.repositories) == ("secret", ("a/b", "c/d"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_notepad_reads_the_same(encoding):
    save(f"port = 7{POLICY}".replace("\n", "\r\n").encode(encoding))
    assert (Settings().port, Policies().account("anndev"), Policies().place_of(0)) == (
        7,
        "ann",
        "ayes.toml, line 5",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nprot = 1", ", line 2: prot: unknown key. Did you mean port?"),
        ("port = 0", ", line 1: port: Input should be greater"),
        ("port = ", ": not TOML: "),
        (b"# \xe9", " is not UTF-8"),
        ('secrets_dir = "absent"', ", line 1: secrets_dir: absent is not a folder"),
        ('[votes]\nrule = "lazy"', ", line 1: votes: start each policy with [[votes]]"),
        (f'{BY_MAIL}[[votes]]\nrlue = "lazy"', ", line 6: votes.rlue: unknown key. Did you mean rule?"),
        (f'{BY_MAIL}[[votes]]\ntitle = "x"', ", line 5: votes.rule: is required"),
        (f'{BY_MAIL}broker = "k:1"', ", line 5: votes.broker: unknown key. A setting goes above"),
        (f'{BY_MAIL}voters = "ann, bo"', ", line 5: votes.voters: must be a list"),
        (BY_MAIL.replace('"1d"', "72"), ", line 4: votes.duration: must be a whole number and"),
        (
            "[[votes]]\n[votes.rule]\nquorom = 3",
            ", line 3: votes.rule.quorom: unknown key. Did you mean quorum?",
        ),
        ('[[votes]]\nrule = "apache-code"', ", line 1: votes: its rule needs voters"),
        ('[people]\nann = ["a@x"]\n"b o" = ["A@x"]', ", line 3: people.b o: A@x is also ann"),
        ('[people]\nann = "a@x"\nread_token = "hunter2"', ", line 3: people.read_token: is a setting"),
        (
            '[notify.a]\nkind = "github"\ntokn = "hunter2"',
            ", line 3: notify.a.tokn: unknown key. Did you mean token?",
        ),
        ('[notify.a]\nkind = "github"\nrepositories = "a/b"', ", line 1: notify.a.token: give either"),
    ],
)
def test_a_mistake_is_refused_with_its_place(text, message, capsys):
    save(text)
    said = run(capsys, "doctor", "--thread", "t", code=2)
    assert f"ayes: ayes.toml{message}" in said
    assert "hunter2" not in said


def test_the_doctor_says_which_policy_a_thread_gets(capsys):
    save(POLICY + BY_MAIL + BY_MAIL)
    said = run(capsys, "doctor", "--thread", "Acme/site#1")
    assert "gets the policy at ayes.toml, line 5" in said and "Voters: ann, bo, @acme/steering" in said
    assert "line 16: an earlier policy takes all" in said and "line 5: on GitHub" in said
    assert "give a --title" in run(capsys, "doctor", "--thread", "acme/other#1")
    assert "at ayes.toml, line 12" in run(capsys, "doctor", "--title", "[dev] [VOTE] Release")
    assert "No policy" in run(capsys, "doctor", "--title", "[DISCUSS] [VOTE] Release")


def test_the_guides_files_are_sound_and_print_the_result_that_is_shown(capsys):
    for page in ("docs/configuration.md", "docs/guides/github.md", "docs/guides/mailing-list.md"):
        save(re.sub(r"(?m)^secrets_dir.*", "", blocks(page, "toml")[0][1]))
        assert Policies().votes
    [(_, shown)] = blocks("docs/guides/mailing-list.md", "text")
    assert squeezed(run(capsys, "replay", RELEASE_VOTE))[:2] == squeezed(shown)


def test_a_person_votes_once_by_mail_and_may_wait_as_long_as_the_call_says(capsys):
    save(
        f'[people]\nann = ["ann@a.org", "Ann@b.org"]\n{BY_MAIL}voters = ["ann@b.org", "bo@a.org", "cy@a.org"]'
    )
    call = 2, "ann@a.org", "[VOTE] Go", "The vote is open for at\nleast 3 days."
    replies = [
        (day, sender, "Re: [VOTE] Go", text)
        for day, sender, text in ((2, "ann@a.org", "+1"), (2, "ann@b.org", "+1"), (4, "bo@a.org", "-1"))
    ]
    save(mbox(call, *replies, (9, "cy@a.org", "[DISCUSS] [VOTE] Go", "+1")), "list.mbox")
    said = " ".join(run(capsys, "replay", "list.mbox").split())
    assert said.count("Subject:") == 1
    for words in (
        "[RESULT][VOTE] Go",
        "failed at its deadline, 2026-03-05 10:00",
        "+1 (binding): 1 ann -1 (binding): 1",
    ):
        assert words in said
    save(mbox(call, (2, "ann@b.org", "[CANCEL][VOTE] Go", "Sorry.")), "list.mbox")
    assert "The vote was cancelled." in run(capsys, "replay", "list.mbox")


def test_a_flag_beats_a_policy_and_a_file_cannot_show_a_team_or_a_command(capsys):
    event = {
        "thread_id": "acme/site#1",
        "comment_id": "c",
        "author_id": "AnnDev",
        "created_at": 1,
        "stance": 1,
    }
    save(json.dumps(event), "events.json")
    save(POLICY)
    for flags, note in (((), "waits for a command"), (("--rule", "majority"), "include a team")):
        [score], said = replayed(capsys, "events.json", *flags)
        assert score["vote"] is None and note in said
    [score], _ = replayed(capsys, "events.json", "--rule", "majority", "--voters", "ann@example.org")
    assert score["vote"]["passing"]
