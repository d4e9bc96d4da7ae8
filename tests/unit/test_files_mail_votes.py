"""Which threads of an archive are votes, when they end, and with what result."""

import pytest

from tests.support.files import replayed
from tests.support.mails import VOTE, mail, piped

LAZY = "--rule", "lazy"
ENDED = *LAZY, "--closes-at", "2026-03-30T00:00:00Z"
CALL = mail(1, body="Please vote")


@pytest.fixture
def replay(tmp_path, capsys):
    """Gives each thread's vote by its title, and what was said on standard error."""

    def replay(mails, *flags, code=0):
        (tmp_path / "a.mbox").write_text("".join(mails))
        scores, notes = replayed(capsys, tmp_path / "a.mbox", *flags, code=code)
        return {score["title"]: score["vote"] for score in scores}, notes

    return replay


def test_only_calls_for_a_vote_and_patches_get_the_rule(replay):
    calls = [
        VOTE,
        "[dev] VOTE: A",
        "[RFC PATCH v2 1/3] B",
        "[PATCHv3] C",
        "[LAZY CONSENSUS] D",
        "Call for votes: E",
    ]
    others = ["[DISCUSS] F", "[DISCUSS][VOTE] G", "Vote counting is slow", f"H (was: {VOTE})", "[dispatch] I"]
    mails = [mail(number, subject) for number, subject in enumerate(calls + others)]
    votes, notes = replay(mails, *ENDED)
    assert {title for title, vote in votes.items() if vote} == set(calls)
    assert notes.startswith("--rule skipped 5 threads")
    votes, notes = replay(mails, *ENDED, "--subject", r"^\[discuss\] f")
    assert [title for title, vote in votes.items() if vote] == ["[DISCUSS] F"]
    assert notes.startswith("--rule skipped 10 threads")


def test_a_duration_is_counted_from_each_opening(replay):
    def on(day):
        return f"{day} Mar 2026 12:00:00 +0000"

    mails = [
        mail(1, "[VOTE] A", Date=on(2)),
        mail(2, "Re: [VOTE] A", [1], "-1", Date=on(6)),
        mail(3, "[VOTE] B", Date=on(10)),
        mail(4, "Re: [VOTE] B", [3], "-1", Date=on(12)),
    ]
    votes, notes = replay(mails, *LAZY, "--duration", "72h")
    assert {title: (vote["closes_at"], vote["result"]) for title, vote in votes.items()} == {
        "[VOTE] A": ("2026-03-05T12:00:00Z", "passed"),
        "[VOTE] B": ("2026-03-13T12:00:00Z", "failed"),
    }
    assert notes == ""
    assert "give one" in replay(mails, *ENDED, "--duration", "72h", code=2)[1]


def test_neither_half_of_a_vote_is_decided_alone(replay):
    march = [
        mail(1, Date="30 Mar 2026 12:00:00 +0000"),
        mail(2, f"Re: {VOTE}", In_Reply_To="<1@x>", Date="31 Mar 2026 12:00:00 +0000"),
    ]
    april = [mail(3, f"Re: {VOTE}", body="-1", In_Reply_To="<2@x>", Date="1 Apr 2026 12:00:00 +0000")]
    for mails, result, note in [
        (march, None, "Add the next"),
        (april, None, "opening"),
        (march + april, "failed", ""),
    ]:
        votes, notes = replay(mails, *LAZY, "--duration", "3d")
        assert votes[VOTE]["result"] == result and note in notes
    orphan = [mail(2, f"Re: {VOTE}", [1])]
    assert replay(orphan, *ENDED)[0][VOTE]["result"] is None
    assert replay(orphan, "--rule", '{"early": true}')[0][VOTE]["result"] is None


PROPOSER = "P1 <P1@example.org>"


@pytest.mark.parametrize(
    ("later", "result"),
    [
        ([mail(2, f"[CANCEL]{VOTE}", [1], "", From=PROPOSER)], "cancelled"),
        ([mail(2, f"[CANCELLED] Re: {VOTE}", body="", From=PROPOSER)], "cancelled"),
        ([mail(2, "[WITHDRAWN] Foo will wait", [1], "", From=PROPOSER)], "cancelled"),
        ([mail(2, f"[RESULT]{VOTE}", [1], "", From=PROPOSER)], "passed"),
        (
            [
                mail(2, f"[CANCEL]{VOTE}", [1], ""),
                mail(3, f"Re: [CANCEL]{VOTE}", [1, 2], "No", From=PROPOSER),
            ],
            "passed",
        ),
    ],
)
def test_only_the_proposers_own_cancel_cancels(replay, later, result):
    assert replay([CALL, *later], *ENDED)[0][VOTE]["result"] == result


def test_a_veto_that_pipermail_left_loose_fails_the_vote(replay):
    votes, _ = replay([piped(1, "ann", "Please vote"), piped(2, "bob", "-1")], *ENDED)
    assert [vote["result"] for vote in votes.values()] == ["failed"]


def test_an_address_matches_the_voters_in_any_case(replay):
    votes, _ = replay([CALL, mail(2, f"Re: {VOTE}", [1], "-1")], *ENDED, "--voters", "P2@Example.org")
    assert votes[VOTE]["result"] == "failed"


def test_a_mail_that_cannot_be_read_keeps_the_vote_open(replay):
    undated = "From nobody\n" + mail(2, f"Re: {VOTE}", [1], "-1", Date=None).partition("\n")[2]
    vote = replay([CALL, undated], *ENDED, code=1)[0][VOTE]
    assert (vote["result"], vote["passing"]) == (None, False)
