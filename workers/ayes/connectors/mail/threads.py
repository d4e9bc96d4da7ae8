"""Sorts mail into threads.

A thread is the mails that share a root and a topic. A reply with References names both, so it finds its
thread's id even in a later archive. One without them finds its thread by topic, among the mails of the
input or else among the threads that were published before.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from ayes.connectors.mail.message import UNDATED, Mail, digest

_QUOTE_OR_VOTE = re.compile(r"\A\s*[-+][01]\b|^(?:>|-+ ?Original Message|.*\bwrote:$)", re.MULTILINE)
_SILENCE = timedelta(days=30)  # After this long, the same subject is a new matter.

# Gives the threads that were published with a topic: each one's id, and the time of its last mail.
FindPublished = Callable[[str], Sequence[tuple[str, datetime]]]


class MailThread(NamedTuple):
    id: str
    mails: list[Mail]  # in order of time
    opening: Mail | None  # None if the archive lacks it
    is_continued: bool = False  # Its earlier mails were published before.


def threads_of(mails: Sequence[Mail], published: FindPublished) -> list[MailThread]:
    """Sorts mails into threads. They must be in order of time, and no two may have the same id."""
    has_re = any(mail.subject.is_reply for mail in mails)
    roots = _roots(mails, has_re)
    homes = {mail.id: _thread_id(roots.find(mail.id), mail.subject.topic) for mail in mails}
    # "[RESULT] Foo 1.0 is approved" is about the vote that it answers, unless it names another.
    named = {homes[mail.id] for mail in mails if not _follows_its_parent(mail)}
    members = defaultdict(list)
    for mail in mails:
        if homes[mail.id] not in named:
            homes[mail.id] = next(
                (homes[above] for above in mail.ancestors[::-1] if above in homes), homes[mail.id]
            )
        members[homes[mail.id]].append(mail)
    threads = (
        MailThread(home, own, next((mail for mail in own if _opens(mail, own[0], homes, has_re)), None))
        for home, own in members.items()
    )
    return [_continued(thread, published) for thread in threads]


class _Roots:
    """Tracks the root that each message descends from, whether or not the archive has that root."""

    def __init__(self) -> None:
        self._above: dict[str, str] = {}

    def find(self, name: str) -> str:
        path = []
        while name in self._above:
            path.append(name)
            name = self._above[name]
        self._above.update(dict.fromkeys(path, name))
        return name

    def hang(self, name: str, below: str) -> None:
        """Puts one message below another, unless it has a place already or that would make a loop."""
        if name not in self._above and (root := self.find(below)) != name:
            self._above[name] = root


def _roots(mails: Sequence[Mail], has_re: bool) -> _Roots:
    roots = _Roots()
    for mail in mails:
        for name in (*mail.ancestors[1:], mail.id) if mail.ancestors else ():
            roots.hang(name, mail.ancestors[0])
    for stray, opening in _strays(mails, has_re):
        roots.hang(roots.find(stray.id), opening.id)
    return roots


def _strays(mails: Sequence[Mail], has_re: bool) -> Iterator[tuple[Mail, Mail]]:
    """Pairs each reply whose references were dropped or rewritten with the latest opening on its topic."""
    known = {mail.id for mail in mails}
    titled = [mail for mail in mails if mail.subject.topic]
    first = {mail.subject.topic: mail for mail in reversed(titled) if _is_fresh(mail)}
    latest: dict[str, Mail] = {}
    previous: dict[str, Mail] = {}
    for mail in titled:
        topic = mail.subject.topic
        before, previous[topic] = previous.get(topic, mail), mail
        if _is_fresh(mail) and not (topic in latest and _answers(mail, latest[topic], before, has_re)):
            latest[topic] = mail
        elif not known.isdisjoint(mail.ancestors):
            continue
        elif topic in latest:
            yield mail, latest[topic]
        elif not mail.has_references:  # With some, it answers a mail of an earlier archive.
            yield mail, first.setdefault(topic, mail)


def _answers(mail: Mail, opening: Mail, before: Mail, has_re: bool) -> bool:
    """Tells whether a mail with no Re: answers the opening whose subject it repeats."""
    if not _may_have_lost_re(mail, has_re) or (mail.time != UNDATED and mail.time - before.time > _SILENCE):
        return False
    is_from_another = mail.author != opening.author and not before.subject.is_outcome
    return is_from_another or bool(mail.ancestors or _QUOTE_OR_VOTE.search(mail.body.text))


def _may_have_lost_re(mail: Mail, has_re: bool) -> bool:
    """Tells whether a mail may be a reply whose Re: was stripped, as Pipermail does.

    `has_re` says whether any mail of the archive has one.
    """
    return mail.is_from_pipermail or not has_re


def _is_fresh(mail: Mail) -> bool:
    return not (mail.subject.is_reply or mail.subject.is_outcome)


def _follows_its_parent(mail: Mail) -> bool:
    return mail.subject.is_outcome or not mail.subject.topic


def _opens(mail: Mail, first: Mail, homes: dict[str, str], has_re: bool) -> bool:
    """Tells whether a mail is the one that began its thread."""
    if mail.subject.is_outcome or mail.time == UNDATED:
        return False
    may_be_reply = mail.subject.is_reply or _may_have_lost_re(mail, has_re)
    if not mail.ancestors:
        return not mail.subject.is_reply and (mail is first or not mail.is_from_pipermail)
    if mail.ancestors[-1] not in homes:
        return mail is first and not may_be_reply
    # It changed the subject, or its sender replied to an old mail to start afresh.
    return all(homes.get(name) != homes[mail.id] for name in mail.ancestors)


def _continued(thread: MailThread, published: FindPublished) -> MailThread:
    """Joins a thread to one that was published before, if its mails go on with that one but cannot name its
    root.
    """
    first = thread.mails[0]
    if thread.opening and not (
        first.is_from_pipermail and not first.ancestors and _QUOTE_OR_VOTE.search(first.body.text)
    ):
        return thread
    gaps = {home: abs(first.time - last) for home, last in published(first.subject.topic)}
    others = [home for home, gap in gaps.items() if home != thread.id and gap <= _SILENCE]
    if first.has_references and thread.id in gaps:
        return thread._replace(is_continued=True)
    return MailThread(min(others, key=gaps.__getitem__), thread.mails, None, True) if others else thread


def _thread_id(root: str, topic: str) -> str:
    return f"mail-{digest(root, topic)[:12]}"
