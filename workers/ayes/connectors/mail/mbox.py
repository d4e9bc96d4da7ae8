"""Reads mail archives into events.

The mbox is split here, since the `mailbox` module cannot read a pipe and also splits at an unescaped "From ".
"""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import timedelta
from itertools import chain, pairwise
from typing import Any

from ayes.connectors.files.records import (
    UNDECODABLE,
    File,
    Found,
    Place,
    Problem,
    ThreadStart,
    encode_to_fit,
    problem_with,
)
from ayes.connectors.mail.message import UNDATED, Mail, digest, read_mail
from ayes.connectors.mail.threads import FindPublished, MailThread, threads_of
from ayes.connectors.terms import default_update
from ayes_schemas import limits

_FROM_LINE = re.compile(r"\ufeff?From (.{0,300}\d:\d\d.{0,30} \d{4}\b.{0,50}|\S*)\s*")
_HEADER = re.compile(r">From |[\w-]+:")
_ESCAPED = re.compile(r">+From ")
_OPEN_FOR = re.compile(
    r"\b(?:open|runs?|lasts?)\s+for\s+(?:at\s+least\s+|a\s+minimum\s+of\s+|the\s+next\s+)?([0-9]{1,3})\s*(hour|day|week)",
    re.IGNORECASE,
)

Fields = dict[str, Any]

# Ayes 0.1 stored the same mails with no version and at the whole second, some under the wrong author.
# These make a second import replace what it stored.
_VERSION = 1
_MOMENT = timedelta(microseconds=1)


def starts_mail(line: str, following: str) -> bool:
    """Tells whether a line is the "From " line that starts a mail, given the line after it."""
    return bool(_FROM_LINE.fullmatch(line) and _HEADER.match(following))


def read_mbox(
    files: Iterable[File], encoding: str, published: FindPublished, account: Callable[[str], str]
) -> Iterator[Found]:
    """Yields the events of all the files as one archive, since a reply may come before its root or a month
    after it.

    `account` gives the author for an address.
    """
    # Mail is bytes, each part in its own charset, so the file's decoding is undone where it left ASCII alone.
    charset = codecs.lookup(encoding).name if "From ".encode(encoding) == b"From " else "utf-8"
    found: list[tuple[Mail, Place]] = []
    for file in files:
        for line, text in _split(file.lines):
            place = Place(line, file=file.name)
            try:
                mail = _read(text, charset)
                found.append((replace(mail, author=account(mail.author)), place))
            except ValueError as error:
                yield Problem(place, str(error))
    places = _distinct(found)
    last_mail_at = max((mail.time for mail in places if mail.time != UNDATED), default=None)
    for thread in threads_of(list(places), published):
        first, opening = thread.opening or thread.mails[0], thread.opening
        # Only the opening shows whether a [CANCEL] is the proposer's.
        is_fragment = not opening and (
            not thread.is_continued or any(m.subject.cancels for m in thread.mails)
        )
        time, announced = (opening.time, _announced(opening.body.text)) if opening else (None, None)
        title = first.subject.title
        yield ThreadStart(thread.id, time, title, last_mail_at, is_fragment, title, announced)
        for update in updates_of(thread):
            yield from encode_to_fit(places[first], update)
        for mail in thread.mails:
            if mail.fault:
                yield problem_with(places[mail], mail.fault, comment_of(thread, mail))
            else:
                yield from encode_to_fit(places[mail], comment_of(thread, mail))


def _announced(text: str) -> timedelta | None:
    """Finds the length of a vote in words such as "will be open for at least 72 hours"."""
    found = _OPEN_FOR.search(text)
    return timedelta(**{f"{found[2].lower()}s": int(found[1])}) if found else None


def _read(text: str, charset: str) -> Mail:
    if "\0" in text[:10]:
        raise ValueError(UNDECODABLE)
    if not (_FROM_LINE.fullmatch(text.partition("\n")[0]) or _HEADER.match(text)):
        raise ValueError('not mail: in an mbox, each starts with a line such as "From ann@example.org DATE"')
    return read_mail(text.encode(charset, "surrogateescape"), charset)


def _split(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yields the number of each mail's first line, and its text."""
    start, held = 1, list[str]()
    for number, (line, following) in enumerate(pairwise(chain(lines, [""])), 1):
        if starts_mail(line, following):
            if held:
                yield start, "".join(held)
            start, held = number, [line.removeprefix("\ufeff").rstrip() + " \n"]
        elif held or line.strip():
            held.append((line[1:] if _ESCAPED.match(line) else line).rstrip("\r\n") + "\n")
    if held:
        yield start, "".join(held)


def _distinct(found: list[tuple[Mail, Place]]) -> dict[Mail, Place]:
    """Returns the mails in order of time, without copies.

    A mail that only reuses another's id gets an id of its own.
    """
    by_id: dict[str, tuple[Mail, Place]] = {}
    for mail, place in sorted(found, key=lambda pair: pair[0]):
        first, _ = by_id.setdefault(mail.id, (mail, place))
        if (first.author, first.time) != (mail.author, mail.time):
            own_id = digest(mail.id, mail.author, mail.time.isoformat())
            by_id.setdefault(own_id, (replace(mail, id=own_id), place))
    return dict(by_id.values())


def updates_of(thread: MailThread) -> list[Fields]:
    """Returns the updates that set the thread's title and proposer, and that cancel its vote if the proposer
    did.
    """
    first, opening = thread.mails[0], thread.opening
    if opening is None:  # A title that was taken from a reply gives way to the opening's own.
        return [default_update(thread.id, first.time, title=_cut(first.subject.title))]
    named = {"title": _cut(opening.subject.text), "proposer": opening.author}
    updates = [_update(thread, opening, named)]
    cancels = {mail.id: mail for mail in thread.mails if mail.subject.cancels and mail.time != UNDATED}
    for mail in cancels.values():
        # An answer to someone else's [CANCEL] has the tag too.
        if mail.author == opening.author and mail.parent not in cancels:
            return [
                *updates,
                _update(thread, mail, {"withdrawn": True, "closes_at": mail.time, "routine": True}),
            ]
    return updates


def comment_of(thread: MailThread, mail: Mail) -> Fields:
    """Returns a mail's comment.posted."""
    return {
        "type": "comment.posted",
        "thread_id": thread.id,
        "comment_id": mail.id,
        "author_id": mail.author,
        "ignore_case": True,
        "version": _VERSION,
        **({"created_at": mail.time} if mail.time != UNDATED else {}),
        **({"unverified": True} if mail.is_anonymous else {}),
        **({"parent_id": mail.parent} if mail.parent else {}),
        **({"body": mail.body.text, "format": mail.body.format} if mail.body.text else {}),
    }


def _update(thread: MailThread, mail: Mail, terms: Fields) -> Fields:
    return {"type": "thread.updated", "thread_id": thread.id, "updated_at": mail.time + _MOMENT, **terms}


def _cut(title: str) -> str:
    if len(raw := title.encode()) <= limits.TITLE_BYTES:
        return title
    return raw[: limits.TITLE_BYTES - len("...")].decode(errors="ignore") + "..."
