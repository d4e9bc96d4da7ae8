"""Sources and stance, read from examples."""

import json
from pathlib import Path

import pytest

from ayes.extract.comment import read_comment
from ayes_schemas import BadEvent, CommentPosted, limits


def cases(name):
    lines = (Path(__file__).parent / "cases" / name).read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def read(*, stance_from_text=True, **fields):
    comment = CommentPosted(thread_id="t", comment_id="c", author_id="a", created_at=0, **fields)
    return read_comment(comment, stance_from_text)


@pytest.mark.parametrize("case", cases("citations.jsonl"), ids=lambda case: case["kind"])
def test_sources_of_a_body(case):
    _, sources = read(body=case["body"], format=case["format"])
    assert sorted(sources) == case["sources"]


@pytest.mark.parametrize("case", cases("stances.jsonl"), ids=lambda case: case["body"][:30])
def test_stance_of_a_body(case):
    stance, _ = read(body=case["body"], format=case.get("format"), parent_id=case.get("parent_id"))
    assert (stance and stance.stance) == case["stance"]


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


def test_the_limit_is_on_distinct_sources_of_body_and_cites_together():
    body = " ".join(f"https://example.org/{n}" for n in range(limits.SOURCES_PER_COMMENT))
    assert len(read(body=f"{body} {body}", cites=["https://example.org/0"])[1]) == limits.SOURCES_PER_COMMENT
    with pytest.raises(BadEvent, match=r"^body: .* 500 sources"):
        read(body=body + " RFC 1")
    with pytest.raises(BadEvent, match=r"^cites: .* 500 sources"):
        read(body=body, cites=["rfc:1"])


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
