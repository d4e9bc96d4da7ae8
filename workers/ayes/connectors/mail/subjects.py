"""Finds what a subject is about, by taking off the prefixes and tags that mail programs, lists and people
add.
"""

import re
import unicodedata
from typing import NamedTuple

_REPLY_WORDS = "re|aw|antw|antwort|sv|vs|odp|res|rif|ref|r|ynt|fwd?|wg|tr|rv|enc|回复|回覆|答复|转发|返信"
_OUTCOME_WORDS = "results?|cancel(?:l?ed)?|passed|failed|closed|withdrawn|aborted"

_PREFIX = re.compile(
    rf"\s*(?:(?P<reply>(?:{_REPLY_WORDS}) ?(?:\[\d+\]|\(\d+\))? ?:)"
    rf"|(?P<tag>\[[^\[\]]*\]|(?:{_OUTCOME_WORDS}|vote|discuss) ?:))",
    re.IGNORECASE,
)
_OUTCOME = re.compile(
    rf"\[?(?:vote\W*)?(?:{_OUTCOME_WORDS})(?:\W+(?:vote|{_OUTCOME_WORDS}))*[\]:]", re.IGNORECASE
)
_CANCELLATION = re.compile("cancel|withdrawn|aborted", re.IGNORECASE)
_BRACKETED = re.compile(r"\[[^\[\]]*\]")
# Any other tag is a list's name, or a gateway's warning, and comes and goes between replies.
_KIND = re.compile(
    r"\b(?:vote|discuss|proposal|announce|lazy|notice|rfc|patch|rc\W?\d+|v\d+|\d+/\d+)", re.IGNORECASE
)
_FORMERLY = re.compile(r"[(\[]\s*was\b\s*(?:[:\[\"]|re:).*|\swas:.*", re.IGNORECASE)


class Subject(NamedTuple):
    text: str
    title: str  # less Re: and [RESULT]
    topic: str  # what the mails of one thread have in common
    is_reply: bool
    is_outcome: bool  # It announces how a vote ended.
    cancels: bool


def read_subject(text: str) -> Subject:
    rest = _FORMERLY.sub("", unicodedata.normalize("NFKC", text))
    tags, is_reply = list[str](), False
    while prefix := _PREFIX.match(rest):
        is_reply |= bool(prefix["reply"])
        tags += filter(None, [prefix["tag"]])
        rest = rest[prefix.end() :]
    outcomes = " ".join(filter(_OUTCOME.fullmatch, [*tags, *_BRACKETED.findall(rest)]))
    rest = _BRACKETED.sub(lambda tag: "" if _OUTCOME.fullmatch(tag[0]) else tag[0], rest).strip()
    tags = [tag for tag in dict.fromkeys(tags) if not _OUTCOME.fullmatch(tag)]
    kinds = {kind.lower() for tag in tags for kind in _KIND.findall(tag)} | ({"vote"} if outcomes else set())
    # Folding adds and drops spaces.
    topic = "".join([*sorted(kinds), *rest.casefold().split()]).rstrip(".")
    title = " ".join([*tags, rest]).strip()
    return Subject(text, title, topic, is_reply, bool(outcomes), bool(_CANCELLATION.search(outcomes)))
