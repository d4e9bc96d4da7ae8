import pytest

from ayes.connectors.files.formats import FileOptions
from ayes.errors import AyesError
from tests.support.files import events_in, read_events
from tests.support.thread_driver import ThreadDriver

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


PARTICIPANTS = "participant,group-id,n-votes,0,1\n7,0,2,-1,0\n8,,1,1,\n"


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("text", [PARTICIPANTS, "\ufeffExport\r\n\r\nGroup ID;Participant\r\n0.0;7\r\n"])
def test_votes_take_their_groups_from_the_participants(tmp_path, capsys, text, step):
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    paths[0].write_text(f"{POLIS}{VOTES[0]}1,Fri,0,8,1\n1,Fri,0,9,1\n1,Fri,0,9,x\n")
    paths[1].write_bytes(text.encode())
    events = events_in(paths[::step], format="polis")
    assert [(event.author_id, event.group) for event in events] == [("7", "0"), ("8", None), ("9", None)]
    assert capsys.readouterr().err == f'{paths[0]}: line 5: vote: "x" is not 1, -1 or 0\n'


def test_an_import_with_groups_replaces_one_without(polis, tmp_path):
    (tmp_path / "groups.csv").write_text(PARTICIPANTS)
    plain = polis(POLIS + "".join(VOTES))
    grouped = events_in([tmp_path / "votes.csv", tmp_path / "groups.csv"], format="polis")
    for events in (plain + grouped, grouped + plain):
        driver = ThreadDriver()
        driver.feed(*(event.model_dump(mode="json", exclude_none=True) for event in events))
        assert [list(driver.score(statement)["groups"]) for statement in "01"] == [["0"], ["0"]]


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
        (PARTICIPANTS, "name the export's votes.csv too"),
        (PARTICIPANTS + "7,1", "line 4: participant 7 has another group"),
        (PARTICIPANTS + "9,B", 'line 4: group-id: "B" is not a whole number'),
        ("timestamp,datetime,comment-id,author-id,agrees\n1,Fri,0,7,1", "an export's votes.csv"),
    ],
)
def test_bad_votes(polis, capsys, text, reason):
    assert polis(text) == []
    assert reason in capsys.readouterr().err


def test_votes_without_the_flag_name_it(tmp_path, capsys):
    assert read_events(tmp_path / "votes.csv", POLIS + VOTES[0]) == []
    assert "--format polis" in capsys.readouterr().err


def test_a_refused_vote_tells_its_statement(tmp_path):
    table = "timestamp,comment-id,voter-id,vote\n1,3,7,2"
    [notice] = read_events(tmp_path / "a.csv", table, format="polis", notices=True)
    assert (notice.thread_id, notice.author_id) == ("3", "7")
