"""Mail archives. Split here: `mailbox` takes no pipe and splits at an unescaped "From " too."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise

from ayes.connectors.files.records import UNDECODABLE, File, Found, Opening, Place, Problem, fitted, refusal
from ayes.connectors.mail.events import comment_of, updates_of
from ayes.connectors.mail.message import UNDATED, Mail, digest, read_mail
from ayes.connectors.mail.threads import Published, threads_of

_FROM_LINE = re.compile(r"\ufeff?From (.{0,300}\d:\d\d.{0,30} \d{4}\b.{0,50}|\S*)\s*")
_HEADER = re.compile(r">From |[\w-]+:")
_ESCAPED = re.compile(r">+From ")


def starts_mail(line: str, following: str) -> bool:
    return bool(_FROM_LINE.fullmatch(line) and _HEADER.match(following))


def read_mbox(files: Iterable[File], encoding: str, published: Published) -> Iterator[Found]:
    """Reads all the files as one archive, since a reply may come before its root or a month after it."""
    # Mail is bytes, each part in its own charset, so the file's decoding is undone where it left ASCII alone.
    charset = codecs.lookup(encoding).name if "From ".encode(encoding) == b"From " else "utf-8"
    found: list[tuple[Mail, Place]] = []
    for file in files:
        for line, text in _split(file.lines):
            place = Place(line, file=file.name)
            try:
                found.append((_read(text, charset), place))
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
        yield Opening(
            thread.id, opening.time if opening else None, first.subject.title, last_mail_at, is_fragment
        )
        for update in updates_of(thread):
            yield from fitted(places[first], update)
        for mail in thread.mails:
            if mail.fault:
                yield refusal(places[mail], mail.fault, comment_of(thread, mail))
            else:
                yield from fitted(places[mail], comment_of(thread, mail))


def _read(text: str, charset: str) -> Mail:
    if "\0" in text[:10]:
        raise ValueError(UNDECODABLE)
    if not (_FROM_LINE.fullmatch(text.partition("\n")[0]) or _HEADER.match(text)):
        raise ValueError('not mail: in an mbox, each starts with a line such as "From ann@example.org DATE"')
    return read_mail(text.encode(charset, "surrogateescape"), charset)


def _split(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Each mail, after the number of its first line."""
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
    """In order of time. A copy is dropped, but a mail that only reuses another's id gets one of its own."""
    by_id: dict[str, tuple[Mail, Place]] = {}
    for mail, place in sorted(found, key=lambda pair: pair[0]):
        first, _ = by_id.setdefault(mail.id, (mail, place))
        if (first.author, first.time) != (mail.author, mail.time):
            own_id = digest(mail.id, mail.author, mail.time.isoformat())
            by_id.setdefault(own_id, (replace(mail, id=own_id), place))
    return dict(by_id.values())
