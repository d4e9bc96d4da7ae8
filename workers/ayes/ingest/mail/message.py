"""One message, as far as a thread needs it."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from email import message_from_bytes
from email.utils import parsedate_to_datetime

from ayes.ingest.mail.body import Body, body_of
from ayes.ingest.mail.headers import Headers
from ayes.ingest.mail.subjects import Subject, read_subject
from ayes_schemas import limits


@dataclass(frozen=True, slots=True, order=True)
class Mail:
    time: datetime
    author: str
    id: str
    body: Body
    subject: Subject
    references: tuple[str, ...]  # from the root down
    in_reply_to: tuple[str, ...]

    @property
    def ancestors(self) -> tuple[str, ...]:
        """The last is the parent."""
        return tuple(name for name in (*self.references, *self.in_reply_to) if name != self.id)


def read_mail(raw: bytes, charset: str) -> Mail:
    """`charset` is for text that declares none. Raises ValueError."""
    try:
        message = message_from_bytes(raw)
        headers = Headers(message, charset)
        author, body = headers.author(), body_of(message, charset) or Body("", "text")
    except (RecursionError, TypeError):  # The email package raises the latter for name*=a; name*0=b.
        raise ValueError("the mail's MIME structure cannot be read") from None
    if author is None:
        raise ValueError("From: the mail has no sender's address")
    # The line that starts a mail in an mbox has its sender, and then when it arrived.
    time = _time(headers["date"]) or _time(" ".join((message.get_unixfrom() or "").split()[-5:]))
    if time is None:
        raise ValueError("Date: the mail has none that can be read")
    subject = headers.text("subject")
    own_id = next(iter(headers.message_ids("message-id")), headers["message-id"].strip("<> "))
    return Mail(
        time,
        author,
        _short(own_id or digest(author, time.isoformat(), subject, body.text)),
        body,
        read_subject(subject[: 2 * limits.TITLE_BYTES]),
        tuple(map(_short, headers.message_ids("references"))),
        tuple(map(_short, headers.message_ids("in-reply-to")[:1])),
    )


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


def _short(message_id: str) -> str:
    return message_id if len(message_id.encode()) <= limits.ID_BYTES else digest(message_id)


def _time(text: str) -> datetime | None:
    try:
        time = parsedate_to_datetime(text)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None
