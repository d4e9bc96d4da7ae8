"""Sorts mail into threads.

A thread is the mails that share a root and a topic. Every reply names both, so it finds its thread's id
even in a later archive that lacks the mails before it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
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
    roots = _Roots()
    for mail in mails:
        for name in (*mail.ancestors[1:], mail.id) if mail.ancestors else ():
            roots.hang(name, mail.ancestors[0])
    for stray, opening in _strays(mails):
        roots.hang(roots.find(stray.id), opening.id)
    return roots


def _strays(mails: Sequence[Mail]) -> Iterator[tuple[Mail, Mail]]:
    """Some programs drop or rewrite references. Such an answer joins the latest opening on its topic."""
    known = {mail.id for mail in mails}
    titled = [mail for mail in mails if mail.subject.topic]
    first = {mail.subject.topic: mail for mail in reversed(titled) if _is_fresh(mail)}
    latest: dict[str, Mail] = {}
    for mail in titled:
        topic = mail.subject.topic
        if _is_fresh(mail):
            latest[topic] = mail
        elif not known.isdisjoint(mail.ancestors):
            continue
        elif topic in latest:
            yield mail, latest[topic]
        elif not mail.references:  # With some, it answers a mail of an earlier archive.
            yield mail, first.setdefault(topic, mail)


def _is_fresh(mail: Mail) -> bool:
    return not (mail.subject.is_reply or mail.subject.is_outcome)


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
