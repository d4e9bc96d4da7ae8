"""Sources and stance, read from examples."""

import json
from pathlib import Path

import pytest

from ayes.core.text.comment import read_comment
from ayes.core.text.prose.markdown import MAX_EVENTS
from ayes.core.text.stance import MAX_JUDGED, Marker
from ayes_schemas import BadEvent, CommentPosted, limits


def cases(name):
    lines = (Path(__file__).parent / "cases" / name).read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def read(*, stance_from_text=True, author_id="a", **fields):
    comment = CommentPosted(thread_id="t", comment_id="c", author_id=author_id, created_at=0, **fields)
    return read_comment(vars(comment), stance_from_text)


@pytest.mark.parametrize("case", cases("citations.jsonl"), ids=lambda case: case["kind"])
def test_sources_of_a_body(case):
    _, sources = read(body=case["body"], format=case["format"])
    assert sorted(sources) == case["sources"]


@pytest.mark.parametrize("case", cases("stances.jsonl"), ids=lambda case: case["body"][:30])
def test_stance_of_a_body(case):
    marker, _ = read(
        **{name: case[name] for name in ("body", "format", "parent_id", "author_id") if name in case}
    )
    for name in ("stance", "reason", "draft", "binding"):
        assert getattr(marker, name, None) == case.get(name)
    assert marker is None or (marker.stance is None) != (marker.reason is None)


@pytest.mark.parametrize(
    ("author_id", "signature", "is_own"),
    [
        ("bo@example.org", "Bo Lund <bo@mail.example.org>", True),
        ("bo+lists@example.org", "Bo Lund <bo@example.org>", True),
        ("bold7@home.example", "Bo Lund <bold7@work.example>", True),
        ("blund@home.example", "Bo Lund <bo@work.example>", True),
        ("bo@lund.example", "Bo Lund <bo@work.example>", True),
        ("jose.nunez@home.example", "José Núñez <jn@work.example>", True),
        ("BoLund", "@bolund", True),
        ("bo@home.example", "Bo Lund <bo@work.example>", False),
        ("info@home.example", "Bo Lund <info@work.example>", False),
        ("cy.lund@example.org", "Bo Lund <bo.lund@example.org>", False),
        ("lund@example.org", "Bo Lund <bo.lund@example.org>", False),
        ("bo@example.org", "", False),
    ],
)
def test_a_trailer_counts_only_for_the_person_it_names(author_id, signature, is_own):
    marker, _ = read(body=f"Acked-by: {signature}", format="text", parent_id="c0", author_id=author_id)
    assert marker == (Marker("support") if is_own else None)


@pytest.mark.parametrize("parent_id", [None, "c0"])
def test_only_plain_assent_is_bare(parent_id):
    bare = ["+1", "+1, well put", "👍", ":+1: thanks", "Good point. +1", "ACK", "++1"]
    ballots = ["+1 (binding)", "+1 non-binding", "[x] +1", "My +1", "+1 from me", "I vote +1", "+1\n\nLGTM"]
    for body in [*bare, *ballots, "Concept ACK", "ACK 4be07d1", "/lgtm", "**Support**", "-1", "+0"]:
        assert read(body=body, parent_id=parent_id)[0].bare == (body in bare), body


def test_agreeing_and_disagreeing_are_opinions():
    assert read(body="I agree.")[0] == Marker("support", opinion=True)
    assert read(body="I disagree.")[0] == Marker("oppose", opinion=True)
    assert read(body="I agree. LGTM")[0] == Marker("support")


def test_beside_a_stance_field_the_text_gives_only_a_draft_or_binding():
    assert read(body="ACK 4be07d1", stance="support")[0] == Marker("support", draft="4be07d1")
    assert read(body="-1 (non-binding)", stance="oppose")[0] == Marker("oppose", binding=False)
    assert read(body="+1 (binding)", stance="support")[0] is None
    assert read(body="ACK 4be07d1", stance="block")[0] is None
    assert read(body="ACK 4be07d1", stance="support", stance_from_text=False)[0] is None


def test_many_markers_keep_their_stance():
    many = "".join(f"File {n}. LGTM\n" for n in range(3 * MAX_JUDGED))
    assert read(body=many)[0] == Marker("support")
    assert read(body="LGTM\n" * 3 * MAX_JUDGED + "NACK")[0] == Marker("oppose")


def test_many_numbers_in_a_log_do_not_hide_a_vote():
    log = "".join(f"call {n} returned -1 after a retry\n" for n in range(3 * MAX_JUDGED))
    assert read(body=f"+1 (binding)\n\n{log}", format="text")[0] == Marker("support")
    assert read(body=f"{log}\n-1 (binding)\n\n{log}", format="text")[0] == Marker("oppose")
    assert read(body=log, format="text")[0] is None


def test_markers_past_what_is_judged_that_could_differ_are_mixed():
    many = "".join(f"File {n}. LGTM\n" for n in range(MAX_JUDGED))
    assert read(body=f"{many}NACK\n{many.lower()}")[0] == Marker(None, reason="mixed")


@pytest.mark.parametrize(
    "markup", ["_a_ " * MAX_EVENTS, "|a|b|\n|-|-|\n" + "|1|-1|\n" * MAX_EVENTS], ids=["text", "table"]
)
def test_much_markup_loses_no_stance_and_no_source(markup):
    for start, end in (("-1", "> +1"), ("", "-1")):
        marker, sources = read(body=f"{start}\n\nRFC 1\n\n{markup}\n\n{end}\n\nRFC 2")
        assert (marker, list(sources)) == (Marker("oppose"), ["rfc:1", "rfc:2"])


def test_a_vote_that_unparsed_markup_may_hide_is_mixed():
    markup = "<i>a</i> " * MAX_EVENTS
    assert read(body=f"+1 (binding) {markup}")[0] == Marker("support")
    assert read(body=f"{markup}<s>\n\n+1\n\n</s>")[0] == Marker(None, reason="mixed")


@pytest.mark.parametrize("fields", [{"stance": "neutral"}, {"stance_from_text": False}])
def test_stance_is_not_inferred_when_given_or_turned_off(fields):
    stance, sources = read(body="+1, see RFC 793", **fields)
    assert (stance, list(sources)) == (None, ["rfc:793"])


@pytest.mark.parametrize(
    ("body", "url"),
    [
        (
            "http://www.Example.org/a/?utm_id=1#b [x](https://example.org/a)",
            "http://www.Example.org/a/?utm_id=1#b",
        ),
        ("[x](https://example.org/a#1) https://example.org/a#2", "https://example.org/a#1"),
        ("https://ana:p@ss@example.org/@ana", "https://example.org/@ana"),
        ("[x](https:///ana:secret@example.org/a)", "https://example.org/a"),
        ("www.example.org/a", "https://www.example.org/a"),
        ("doi:10.1000/A<1:b>#c", "https://doi.org/10.1000/a%3C1:b%3E%23c"),
        ("https://arxiv.org/pdf/2309.11495v2", "https://arxiv.org/abs/2309.11495"),
        ("PMID 12", "https://pubmed.ncbi.nlm.nih.gov/12/"),
        ("PMC1234567", "https://pmc.ncbi.nlm.nih.gov/articles/PMC1234567/"),
        ("ISBN 0-306-40615-2", "https://openlibrary.org/isbn/9780306406157"),
        ("RFC 793", "https://www.rfc-editor.org/rfc/rfc793"),
        ("cve-2014-0160", "https://www.cve.org/CVERecord?id=CVE-2014-0160"),
    ],
)
def test_the_link_of_a_source(body, url):
    assert list(read(body=body)[1].values()) == [url]


@pytest.mark.parametrize(
    ("entry", "source"),
    [
        (" https://www.example.org/a. ", "url:https://example.org/a."),
        ("url:https://doi.org/10.1000/A", "doi:10.1000/a"),
        ("10.1000/A", "doi:10.1000/a"),
        ("DOI: 10.1000/a)", "doi:10.1000/a)"),
        ("arXiv:2309.11495v2", "arxiv:2309.11495"),
        ("pmc:PMC12", "pmc:PMC12"),
        ("CVE-2014-0160", "cve:CVE-2014-0160"),
        ("RFC 9110, section 9", "rfc:9110"),
        ("https://example.org/a (the audit)", "url:https://example.org/a"),
    ],
)
def test_an_entry_of_cites(entry, source):
    assert list(read(cites=[entry])[1]) == [source]


def test_references_keep_their_ids_and_have_no_link():
    assert read(cites=["comment:C 7", "thread:a:b"])[1] == {"comment:C 7": None, "thread:a:b": None}


@pytest.mark.parametrize(
    "entry", ["", "my notes", "12345", "comment:", "thread:" + "é" * 129, "ftp://example.org", "isbn:123"]
)
def test_an_entry_that_is_no_source_is_refused_by_index(entry):
    with pytest.raises(BadEvent, match=r"^cites\.1: "):
        read(cites=["rfc:1", entry])


def test_distinct_sources_of_body_and_cites_stop_at_one_past_the_limit():
    body = " ".join(f"https://example.org/{n}" for n in range(limits.SOURCES_PER_COMMENT))
    assert len(read(body=f"{body} {body}", cites=["https://example.org/0"])[1]) == limits.SOURCES_PER_COMMENT
    marker, sources = read(body=f"+1 {body} RFC 1, RFC 2", cites=["rfc:3"])
    assert (marker.stance, list(sources)[limits.SOURCES_PER_COMMENT :]) == ("support", ["rfc:1"])
    assert list(read(body=body, cites=["rfc:3", "rfc:4"])[1])[limits.SOURCES_PER_COMMENT :] == ["rfc:3"]


@pytest.mark.parametrize(
    "link",
    [
        "https://example.org/" + "a" * 2025,
        "https://example.org/" + "é" * 400,
        "https://example.org/#" + "é" * 1020,
        "doi:10.1000/" + "é" * 400,
    ],
    ids=["source", "escaped source", "link", "escaped link"],
)
def test_what_is_too_long_is_no_source(link):
    assert list(read(body=f"{link} RFC 1")[1]) == ["rfc:1"]


def test_a_source_may_fill_the_limit():
    [source] = read(body="https://example.org/" + "a" * 2024)[1]
    assert len(source) == limits.SOURCE_BYTES
