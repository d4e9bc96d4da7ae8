import csv
import io
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ayes.errors import AyesError
from ayes_schemas import limits
from tests.support.files import read_events

HEADER = "thread_id,comment_id,author_id,created_at,stance,weight,body\n"
ROWS = "t,007,zoë,2026-03-04T10:00:00Z,+1,1.5,Yes\nt,7,bob,2026-03-04T11:00:00Z,oppose,,\n"
CLEAN = HEADER + ROWS


@pytest.fixture
def path(tmp_path):
    return tmp_path / "events.csv"


def table(*rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list({name: None for row in rows for name in row}))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def comment(**fields):
    return table({"thread_id": "t", "comment_id": "c", "author_id": "a", "created_at": "1"} | fields)


def test_ids_stay_text_and_empty_cells_are_absent(path):
    first, second = read_events(path, CLEAN)
    assert (first.comment_id, first.author_id, first.stance, first.weight) == ("007", "zoë", "support", 1.5)
    assert (second.comment_id, second.weight, second.body) == ("7", None, None)


SAVED = {
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("1.5", "1,5"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": 'Export, "March\nThread ID,t\n\n' + CLEAN,
    "empty rows": HEADER + "\n,,,,,,\n  \n" + ROWS + ",,\n",
    "words": "Thread ID,commentId,AUTHOR-ID, Created at ,Stance,Weight,Body\n" + ROWS,
    "spaces": CLEAN.replace(",", ", "),
    "separator after every line": CLEAN.replace("\n", ",\n"),
    "separator after every row": HEADER + ROWS.replace("\n", ",\n"),
    "header again": CLEAN.replace("Yes\n", "Yes\n\ufeff" + HEADER),
    "minus sign": CLEAN.replace("oppose", "\N{MINUS SIGN}1"),
    "pandas": CLEAN.replace("+1", "1.0"),
    "zeros kept by a formula": CLEAN.replace("007", '="007"'),
}


@pytest.mark.parametrize("name", ["events.csv", "EVENTS.TSV", "events"])
@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_reads_as_a_clean_one(path, capsys, way, name):
    assert read_events(path.with_name(name), SAVED[way]) == read_events(path, CLEAN)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(path, capsys, encoding):
    assert len(read_events(path, CLEAN.encode(encoding))) < 2
    assert "--encoding" in capsys.readouterr().err
    assert read_events(path, CLEAN.encode(encoding), encoding=encoding) == read_events(path, CLEAN)


def test_what_cannot_be_read_at_all_is_one_error(path):
    with pytest.raises(AyesError, match="nope is not a text encoding"):
        read_events(path, CLEAN, encoding="nope")
    with pytest.raises(AyesError, match="is not utf-16 text"):
        read_events(path, CLEAN, encoding="utf-16")
    with pytest.raises(AyesError, match="save it as CSV"):
        read_events(path.with_suffix(".xlsx"), b"PK\x03\x04")


@pytest.mark.parametrize(
    ("cell", "dates"),
    [
        ("2026-03-24 10:00", None),
        ("2026-03-24 11:00:00+01", None),
        ("2026-03-24 10:00:00 UTC", None),
        ("2026/03/24 10:00", None),
        ("24/03/2026 10:00", None),
        ("3/24/2026 10:00 AM", None),
        ("3/24/26 10:00", "month-first"),
        ("24.03.26 10:00", None),
        ("24-Mar-2026 10:00", None),
        ("Tue, 24 Mar 2026 10:00:00 GMT", None),
        ("Tue Mar 24 2026 11:00:00 GMT+0100 (Central European Standard Time)", None),
        ("20260324100000", None),
        ("1774346400", None),
        ("1774346400000", None),
        ("1.7743464E+12", None),
    ],
)
def test_times(path, cell, dates):
    [event] = read_events(path, comment(created_at=cell), dates=dates)
    assert event.created_at == datetime(2026, 3, 24, 10, tzinfo=UTC)


@pytest.mark.parametrize(("dates", "month"), [("day-first", 4), ("month-first", 3)])
def test_the_option_settles_an_ambiguous_date(path, dates, month):
    [event] = read_events(path, comment(created_at="03/04/2026"), dates=dates)
    assert event.created_at.month == month


def test_a_date_that_contradicts_the_option_is_refused(path, capsys):
    assert read_events(path, comment(created_at="24/03/2026"), dates="month-first") == []
    assert "is not a month-first date" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("field", "cell", "advice"),
    [
        ("created_at", "03/04/2026", "--dates day-first"),
        ("created_at", "10:00 03-04-2026", "--dates day-first"),
        ("created_at", "03 04 2026", "--dates day-first"),
        ("created_at", "26/03/04", "--dates day-first"),
        ("created_at", "46105.4167", "day number"),
        ("updated_at", "46105", "day number"),
        ("created_at", "1.77435E+12", "lost digits"),
        ("created_at", "2026-03-04 10:00 CST", "give an offset"),
        ("created_at", "10:00", "lacks a day"),
        ("created_at", "March 2026", "lacks a day"),
        ("created_at", "yesterday", "is not a time"),
        ("comment_id", "1.23457E+17", "lost digits"),
        ("weight", "1,000", "1.000 or 1000"),
        ("cites", "[a, b", "is not JSON"),
    ],
)
def test_an_ambiguous_cell_names_line_cause_and_fix(path, capsys, field, cell, advice):
    assert read_events(path, "A title\n" + comment(**{field: cell})) == []
    message = capsys.readouterr().err
    assert f'line 3: {field}: "{cell}"' in message
    assert advice in message


@pytest.mark.parametrize("between", [" ", ",", ", ", ";", "; ", "|", "\n"])
def test_sources_are_split_but_never_inside_one(path, between):
    cites = [
        "https://a.org/x,y;z",
        "RFC 9110",
        "doi: 10.1002/(sici)1;2-h",
        "ISBN 978 0 306 40615 7",
        "comment:c1",
    ]
    [event] = read_events(path, comment(cites=between.join(cites)))
    assert event.cites == cites


@pytest.mark.parametrize("cell", ['["H2", "H1"]', "['H2', 'H1']", "H2;H1", "H2, H1"])
def test_gates(path, cell):
    opening = {"type": "gate.opened", "gate_id": "g", "executors": "a, b", "expected.risk_ids": cell}
    echo = {
        "gate_id": "g",
        "executor_id": "a",
        "round": "1.0",
        "risk_ids": cell,
        "none_ids": "[]",
        "hash": "012",
    }
    opened, echoed = read_events(path, table(opening, echo))
    assert (opened.executors, opened.expected) == (["a", "b"], {"risk_ids": ["H1", "H2"]})
    assert (echoed.round, echoed.reading()) == (1, {"risk_ids": ["H1", "H2"], "none_ids": [], "hash": "012"})


def test_a_body_is_limited_only_by_its_event(path, capsys):
    [event] = read_events(path, comment(body="x" * (size := limits.EVENT_BYTES - 1000)))
    assert len(event.body) == size
    assert read_events(path, comment(body="x" * limits.EVENT_BYTES)) == []
    assert "line 2: an event may be at most" in capsys.readouterr().err


def test_bad_rows_are_named_by_their_first_line_and_the_rest_go_on(path, capsys):
    rows = [
        't,1,a,1,,,"two\nlines"',
        't,2,a,1,,,"open',
        "t,3,a,1,,,ok",
        't,4,a,1,,,"ok"',
        "t,5,a,1,,,a,b",
        "t,6",
    ]
    events = read_events(path, HEADER + "\n".join(rows))
    assert [event.comment_id for event in events] == ["1", "3", "4"]
    quote, cells, short = capsys.readouterr().err.splitlines()
    assert "line 4: a quote is left open" in quote
    assert "line 7: 8 cells under 7 columns" in cells
    assert "line 8: author_id: is required" in short


@pytest.mark.parametrize(
    ("content", "reason"), [(ROWS, "no header"), ("Body," + CLEAN, 'two columns are named "body"')]
)
def test_a_bad_header_is_one_message(path, capsys, content, reason):
    assert read_events(path, content) == []
    [message] = capsys.readouterr().err.splitlines()
    assert reason in message


@given(st.text().filter(lambda body: body.strip() and body[0] != " "))
def test_any_body_survives(tmp_path_factory, body):
    [event] = read_events(tmp_path_factory.getbasetemp() / "body.csv", comment(body=body))
    assert event.body == body


@given(
    st.sampled_from(["created_at", "weight", "version", "cites", "expected", "other_ids"]),
    st.text("0123456789/.,:-+ eETZ[]{}'\"\0²ap", max_size=30),
)
def test_no_cell_costs_more_than_its_row(tmp_path_factory, field, cell):
    rows = [{"gate_id": "g", "executor_id": "a", field: cell}, {"gate_id": "g", "executor_id": "last"}]
    assert read_events(tmp_path_factory.getbasetemp() / "cell.csv", table(*rows))[-1].executor_id == "last"


def test_a_threads_terms_and_its_end(tmp_path, capsys):
    update, cleared, closed = read_events(
        tmp_path / "a.csv",
        "type;thread_id;version;Title;URL;Proposer;draft;voters;Binding groups;Closes at;rule;cancelled\n"
        "thread.updated;t;1;[VOTE] 1.0;https://example.org/;007;rc2;ann, bob;pmc;24/03/2026 10:00;Lazy;\n"
        'thread.updated;t;2;[];;;;[];;[];"{""quorum"": 2}";\n'
        "thread.closed;t;;;;;;;;;;TRUE\n"
        "thread.closed;t;;;;;;;;;;maybe\n",
    )
    assert (update.title, update.url, update.proposer) == ("[VOTE] 1.0", "https://example.org/", "007")
    assert (update.draft, update.voters, update.binding_groups) == ("rc2", ["ann", "bob"], ["pmc"])
    assert (update.closes_at.day, update.rule.preset, cleared.rule.quorum) == (24, "lazy", 2)
    assert (cleared.title, cleared.voters, cleared.closes_at, closed.cancelled) == ("", [], "", True)
    assert 'line 5: cancelled: "maybe" is not true or false' in capsys.readouterr().err


def test_every_term_has_a_column_and_a_misspelt_one_is_refused(tmp_path, capsys):
    [update] = read_events(
        tmp_path / "a.csv",
        "type,thread_id,version,voters,Draft since,work_in_progress,withdrawn,x_note,voter\n"
        "thread.updated,t,1,Everyone,24/03/2026,yes,no,mine,\n"
        "thread.updated,t,2,,,,,,ann\n",
    )
    assert (update.voters, update.draft_since.day) == ("everyone", 24)
    assert (update.work_in_progress, update.withdrawn) == (True, False)
    assert "line 3: voter: unknown field. Did you mean voters?" in capsys.readouterr().err


QUALIFIED = (
    "thread_id,comment_id,author_id,created_at,url,URL,closes_at,Draft,binding,unverified,ignore_case\n"
)


@pytest.mark.parametrize(
    ("cells", "fields"),
    [("rc2,Advisory,,", ("rc2", False, None, None)), ("007,TRUE,yes,1", ("007", True, True, True))],
)
def test_what_qualifies_a_comment(tmp_path, cells, fields):
    [event] = read_events(tmp_path / "a.csv", f"{QUALIFIED}t,c,a,1,x,y,03/04/2026,{cells}")
    assert (event.draft, event.binding, event.unverified, event.ignore_case) == fields


@pytest.mark.parametrize(
    "row",
    [
        b"t,c,ann,1,,,,TRUE,",
        b"t,c,ann,1,,,,,nonbindng",
        b"t,c,ann,1,,,,\xff,",
        b"t,c,ann,46085",
        b't,c,ann,1,"left open',
        b"t,c,ann,1,,,,,,,,shifted",
    ],
)
def test_a_refused_row_tells_its_vote_who_spoke(tmp_path, capsys, row):
    [notice] = read_events(tmp_path / "a.csv", QUALIFIED.encode() + row, notices=True)
    assert (notice.type, notice.thread_id, notice.comment_id, notice.author_id) == (
        "comment.refused",
        "t",
        "c",
        "ann",
    )
    assert (notice.created_at is None) == (b"46085" in row)
    assert "line 2: " in capsys.readouterr().err


def test_a_refused_row_of_terms_tells_its_vote(tmp_path):
    table = "type,thread_id,version,Closes at\nthread.updated,t,2,03/04/2026"
    [notice] = read_events(tmp_path / "a.csv", table, notices=True)
    assert (notice.type, notice.thread_id, notice.fields) == ("terms.refused", "t", ["closes_at"])


def test_a_gates_key_may_have_the_name_of_a_term(tmp_path):
    [echo] = read_events(
        tmp_path / "a.csv", 'gate_id,executor_id,Title,rule,voters,binding\ng,e,T,{R},"a,b",no'
    )
    assert echo.reading() == {"Title": "T", "rule": "{R}", "voters": "a,b", "binding": "no"}
