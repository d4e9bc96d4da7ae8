"""The events of a thread of mail."""

from datetime import timedelta
from typing import Any

from ayes.connectors.mail.message import UNDATED, Mail
from ayes.connectors.mail.threads import Thread
from ayes.connectors.terms import default_update
from ayes_schemas import limits

Fields = dict[str, Any]

# Ayes 0.1 stored the same mails with no version and at the whole second, some under the wrong author.
# These make a second import replace what it stored.
_VERSION = 1
_MOMENT = timedelta(microseconds=1)


def updates_of(thread: Thread) -> list[Fields]:
    """Gives the thread's title and proposer, and its cancellation if the proposer sent one."""
    first, opening = thread.mails[0], thread.opening
    if opening is None:  # A title that was taken from a reply gives way to the opening's own.
        return [default_update(thread.id, first.time, title=_cut(first.subject.title))]
    named = {"title": _cut(opening.subject.text), "proposer": opening.author}
    updates = [_update(thread, opening, named)]
    cancels = {mail.id: mail for mail in thread.mails if mail.subject.cancels and mail.time != UNDATED}
    for mail in cancels.values():
        # An answer to someone else's [CANCEL] has the tag too.
        if mail.author == opening.author and mail.parent not in cancels:
            return [*updates, _update(thread, mail, {"withdrawn": True, "closes_at": mail.time})]
    return updates


def comment_of(thread: Thread, mail: Mail) -> Fields:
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


def _update(thread: Thread, mail: Mail, terms: Fields) -> Fields:
    return {"type": "thread.updated", "thread_id": thread.id, "updated_at": mail.time + _MOMENT, **terms}


def _cut(title: str) -> str:
    if len(raw := title.encode()) <= limits.TITLE_BYTES:
        return title
    return raw[: limits.TITLE_BYTES - len("...")].decode(errors="ignore") + "..."
