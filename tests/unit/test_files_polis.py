import pytest

from ayes.errors import AyesError
from ayes.ingest.formats.options import FileOptions
from tests.support.files import read_events

POLIS = "timestamp,datetime,comment-id,voter-id,vote\n"
VOTES = ["1500000000900,Fri,0,7,-1\n", "1500000000100,Fri,0,7,1\n", "1500000000100,Fri,1,7,0\n"]


@pytest.fixture
def polis(tmp_path):
    return lambda text, **options: read_events(tmp_path / "votes.csv", text, format="polis", **options)


def test_a_vote_is_the_same_event_wherever_its_row_is(polis):
    events = polis(POLIS + "".join(VOTES))
    assert [(event.thread_id, event.comment_id, event.author_id, event.stance) for event in events] == [
        ("0", "7@1500000000900", "7", "oppose"),
        ("0", "7@1500000000100", "7", "support"),
        ("1", "7@1500000000100", "7", "neutral"),
    ]
    assert (events[0].created_at - events[1].created_at).total_seconds() == 0.8
    assert polis(POLIS + "".join(reversed(VOTES))) == events[::-1]


def test_conversations_can_be_kept_apart(polis):
    assert polis(POLIS + VOTES[0], conversation="taxi")[0].thread_id == "taxi/0"
    with pytest.raises(AyesError, match="--format polis"):
        FileOptions(conversation="taxi")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (POLIS + "1,Fri,0,7,2", 'line 2: vote: "2" is not 1, -1 or 0'),
        (POLIS + "1,Fri,0,7,", "line 2: vote: is required"),
        (POLIS + "1,Fri,Total,7,1", 'line 2: comment-id: "Total" is not a whole number'),
        (POLIS + "1.5E+12,Fri,0,7,1", "lost digits"),
        ("timestamp,datetime,comment-id,author-id,agrees\n1,Fri,0,7,1", "an export's votes.csv"),
    ],
)
def test_bad_votes(polis, capsys, text, reason):
    assert polis(text) == []
    assert reason in capsys.readouterr().err


def test_votes_without_the_flag_name_it(tmp_path, capsys):
    assert read_events(tmp_path / "votes.csv", POLIS + VOTES[0]) == []
    assert "--format polis" in capsys.readouterr().err
