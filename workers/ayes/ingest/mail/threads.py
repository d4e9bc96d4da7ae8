"""Sorts mail into threads.

A thread is the mails that share a root and a topic. Every reply names both, so it finds its thread's id
even in a later archive that lacks the mails before it.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from ayes.ingest.mail.message import Mail, digest
from ayes_schemas import limits


class Thread(NamedTuple):
    id: str
    mails: list[Mail]  # in order of time
    opening: Mail | None  # None if the archive lacks it

    def update(self) -> dict[str, Any]:
        """With no time, a title that was taken from a reply gives way to the opening's own."""
        if self.opening is None:
            terms = {"version": 0, "title": _cut(self.mails[0].subject.title)}
        else:
            title, time = _cut(self.opening.subject.text), self.opening.time
            terms = {"updated_at": time, "title": title, "proposer": self.opening.author}
        return {"type": "thread.updated", "thread_id": self.id, **terms}

    def comment(self, mail: Mail) -> dict[str, Any]:
        return {
            "thread_id": self.id,
            "comment_id": mail.id,
            "author_id": mail.author,
            "created_at": mail.time,
            **({"parent_id": mail.ancestors[-1]} if mail.ancestors else {}),
            **({"body": mail.body.text, "format": mail.body.format} if mail.body.text else {}),
        }


def threads_of(mails: Sequence[Mail]) -> list[Thread]:
    """`mails` are in order of time, and no two have the same id."""
    roots = _roots(mails)
    homes = {mail.id: _thread_id(roots.find(mail.id), mail.subject.topic) for mail in mails}
    # "[RESULT] Foo 1.0 is approved" is about the vote that it answers, unless it names another.
    named = {homes[mail.id] for mail in mails if not _follows_its_parent(mail)}
    threads = defaultdict(list)
    for mail in mails:
        if homes[mail.id] not in named:
            homes[mail.id] = next(
                (homes[above] for above in mail.ancestors[::-1] if above in homes), homes[mail.id]
            )
        threads[homes[mail.id]].append(mail)
    return [
        Thread(home, members, next((mail for mail in members if _opens(mail, homes)), None))
        for home, members in threads.items()
    ]


class _Roots:
    """Which message each one descends from, whether or not the archive has it."""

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
        """The first word on a message stands, and none makes a loop."""
        if name not in self._above and (root := self.find(below)) != name:
            self._above[name] = root


def _roots(mails: Sequence[Mail]) -> _Roots:
    roots, known = _Roots(), {mail.id for mail in mails}
    for mail in mails:
        for name in (*mail.ancestors[1:], mail.id) if mail.ancestors else ():
            roots.hang(name, mail.ancestors[0])

    # Some programs send a reply with no references. It joins the last thread begun on its topic, or the next.
    strays = {mail.id for mail in mails if _is_stray(mail, known)}
    latest = {mail.subject.topic: mail for mail in reversed(mails) if mail.id not in strays}
    begun = set()
    for mail in mails:
        root, topic = roots.find(mail.id), mail.subject.topic
        if mail.id in strays and topic:
            roots.hang(root, latest.setdefault(topic, mail).id)
        elif (root, topic) not in begun:
            begun.add((root, topic))
            latest[topic] = mail
    return roots


def _is_stray(mail: Mail, known: set[str]) -> bool:
    is_answer = mail.subject.is_reply or mail.subject.is_outcome
    return is_answer and not mail.references and known.isdisjoint(mail.ancestors)


def _follows_its_parent(mail: Mail) -> bool:
    return mail.subject.is_outcome or not mail.subject.topic


def _opens(mail: Mail, homes: dict[str, str]) -> bool:
    if mail.subject.is_outcome:
        return False
    if not mail.ancestors:
        return not mail.subject.is_reply
    # It changed the subject, or its sender replied to an old mail to start afresh.
    above = [homes[name] for name in mail.ancestors if name in homes]
    return mail.ancestors[-1] in homes and homes[mail.id] not in above


def _thread_id(root: str, topic: str) -> str:
    return f"mail-{digest(root, topic)[:12]}"


def _cut(title: str) -> str:
    if len(raw := title.encode()) <= limits.TITLE_BYTES:
        return title
    return raw[: limits.TITLE_BYTES - len("...")].decode(errors="ignore") + "..."
