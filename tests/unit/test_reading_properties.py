"""What holds for any text: no exception, one canonical form, and shortcuts that change nothing."""

import random

import pytest
from ada_url import URL
from hypothesis import given, settings
from hypothesis import strategies as st

from ayes.core.text.comment import read_comment, setting_of
from ayes.core.text.prose.body import to_prose
from ayes.core.text.prose.mail import own_words
from ayes.core.text.prose.markdown import from_markdown
from ayes.core.text.prose.simple_markdown import from_simple_markdown
from ayes.core.text.sources.search import sources_in_cite, sources_in_prose
from ayes.core.text.sources.urls import ALREADY_NORMAL, parse_link
from ayes.core.text.stance import read_prose
from ayes_schemas import CommentPosted, limits

FORMATS = ("markdown", "text", "html")


def words(*lines):
    return " ".join(lines).split()


PLAIN = [
    *words(
        "+1 -1 LGTM ACK nack ut Concept Support oppose agree returns is for the a_b 1. 1) 0 9110 é 東 İ ſ",
        "https://example.org/ www.a.org doi: 10.1000/x arXiv: 2309.11495 RFC PMID PMC CVE-2014-0160",
        "+0 ~0 👍 :-1: /approve re t 4be07d1 (non-binding) (nb) -- From: To: [x] [quote] [/quote]",
    ),
    *["NAK", "Vote: ", "yes", "veto", "++1", "-0.5", "(binding)", "(non-bindng)", " once "],
    *["I withdraw my ", "vote", "On 2026 Ann wrote:\n", "\n-- \n"],
    *["I ", "I agree", "ISBN 0306406152", *" " * 8, *"\n" * 6, *".,:;!?()/-+=#>]'\"&_\t\xa0\u3000"],
]
MARKUP = [
    *words(
        "* ** __ ~ ~~ ` ``` [ ]( ![ [^1] [^1]: [a] [a]: | |-| \\ < ''' --- &amp; &#43; &#3; &#x2F; &nbsp;",
        "<b> </b> <s> </s> <p> <br> <li> <code> </code> <blockquote> </blockquote> <script> <!-- --> </a>",
    ),
    *["<a href=", "- ", "> ", "    "],
]
UNCLEAN = ["\r", "\r\n", "\x00", "\x01", "\x02", "\x0b", "\ufeff", "\ud800", "\udfff", "\n@@ -1 +1 @@\n"]
SPANS = [
    " `x`",
    " `4be07d1`",
    "`+1 <b> *`",
    " `a|b` ",
    " *ACK*",
    "**Support**",
    " **RFC 1.** ",
    "[a](https://a.org/b_c)",
]
LINK_STARTS = words(
    "https:// http://www. https://a.org https://a.org/ HTTP://u:p@A.org https://doi.org/10.1000/",
    "https://a.org/doi/10.1000/ https://arxiv.org/abs/2309.11495 doi:10.1000/ doi:10.48550/arXiv.",
)
LINK_PARTS = [
    *words("www. a b.org xn-- 0x 1 :443 :80 .. %2e %2F %7e %25 %3 %C3%A9 %ff utm_a #/ #! .pdf /full é İ ß"),
    *"///..?&&==#%@:\\'()<>[]|^~_-+, \ud800",
]
ANYTHING = PLAIN + MARKUP + UNCLEAN


def mixtures(pieces, count, longest=10):
    chance = random.Random(1)
    return ("".join(chance.choices(pieces, k=chance.randint(1, longest))) for _ in range(count))


def links(count):
    return (LINK_STARTS[n % len(LINK_STARTS)] + end for n, end in enumerate(mixtures(LINK_PARTS, count, 6)))


def read_in_full(prose, body=""):
    sources = {}
    for source, url in sources_in_prose(prose):
        sources.setdefault(source, url)
    return read_prose(prose, setting_of(body, {})).marker, sources


def assert_canonical(citations):
    for source, url in citations:
        assert [again for again, _ in sources_in_cite(source)] == [source]
        assert len(source.encode()) <= limits.SOURCE_BYTES
        if url is not None:
            link = URL(url)
            assert (link.protocol in ("http:", "https:"), link.username, link.password) == (True, "", "")


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.lists(st.text(st.characters(exclude_categories=())) | st.sampled_from(ANYTHING)).map("".join))
def test_any_text_gives_only_canonical_sources(text):
    assert_canonical(sources_in_cite(text))
    for body_format in FORMATS:
        assert_canonical(read_in_full(to_prose(text, body_format))[1].items())


def test_a_canonical_source_is_its_own_canonical_form():
    found = [citation for link in links(10_000) for citation in sources_in_cite(link)]
    assert len(found) > 5_000
    assert_canonical(found)


@pytest.mark.parametrize("body_format", FORMATS)
def test_clues_miss_nothing(body_format):
    stances = cited = 0
    for body in mixtures(ANYTHING, 10_000):
        comment = CommentPosted.model_construct(body=body, format=body_format)
        marker, sources = read_in_full(to_prose(body, body_format), body)
        assert read_comment(vars(comment), True) == (marker, sources), body
        qualifies = marker and (marker.draft or marker.binding is False)
        stated = CommentPosted.model_construct(body=body, format=body_format, stance="support")
        assert read_comment(vars(stated), True) == (marker if qualifies else None, sources), body
        assert read_comment(vars(comment), False) == (None, sources), body
        stances += marker is not None
        cited += bool(sources)
    assert min(stances, cited) > 50


@pytest.mark.parametrize("pieces", [PLAIN, PLAIN + SPANS * 10, PLAIN + MARKUP + SPANS * 10])
def test_simple_markdown_reads_the_same_unparsed(pieces):
    bodies = [body for body in mixtures(pieces, 10_000) if from_simple_markdown(body)]
    assert len(bodies) > 1_000
    for body in bodies:
        assert read_in_full(to_prose(body, "markdown")) == read_in_full(own_words(from_markdown(body))), body


def test_a_link_that_skips_the_url_parser_has_the_parts_that_it_would_give():
    skipped = [match for link in links(30_000) if (match := ALREADY_NORMAL.fullmatch(link))]
    assert len(skipped) > 1_000
    for match in skipped:
        assert (*match.groups(""), "") == parse_link(match[0])


def test_a_panic_of_the_markdown_parser_keeps_what_came_before(monkeypatch):
    class PanicException(BaseException):
        pass

    def parse(body):
        yield {"Text": "RFC 1"}, {"start": 0, "end": 5}
        raise PanicException

    monkeypatch.setattr("ayes.core.text.prose.markdown._parse", parse)
    assert from_markdown("RFC 1 and more") == "RFC 1"
