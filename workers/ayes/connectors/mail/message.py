"""Parses one message into the parts that a thread needs."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from email import message_from_bytes
from email.parser import BytesHeaderParser
from email.utils import parsedate_to_datetime

from ayes.connectors.mail.mime import Body, Headers, body_of
from ayes.connectors.mail.senders import is_from_pipermail, sender_of
from ayes.connectors.mail.subjects import Subject, read_subject
from ayes_schemas import limits

UNDATED = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True, slots=True, order=True)
class Mail:
    time: datetime
    author: str
    id: str
    body: Body
    subject: Subject
    ancestors: tuple[str, ...]  # from the root down to the parent
    has_references: bool
    is_from_pipermail: bool
    is_anonymous: bool
    fault: str  # Why it is refused, if it is. It still has a thread, which must learn that it was sent.

    @property
    def parent(self) -> str | None:
        return self.ancestors[-1] if self.ancestors else None


def read_mail(raw: bytes, charset: str) -> Mail:
    """Parses a mail, or raises ValueError if it has no sender. `charset` is for text that declares none."""
    try:
        message = message_from_bytes(raw)
        body, fault = body_of(message, charset) or Body("", "text"), ""
    except (RecursionError, TypeError):  # The email package raises the latter for name*=a; name*0=b.
        message = BytesHeaderParser().parsebytes(raw)
        body, fault = Body("", "text"), "the mail's MIME structure cannot be read"
    headers = Headers(message, charset)
    try:
        sender = sender_of(headers)
    except RecursionError:
        sender = None
    if sender is None:
        raise ValueError("From: the mail has no sender")
    # The line that starts a mail in an mbox has its sender, and then when it arrived.
    time = _time(headers["date"]) or _time(" ".join((message.get_unixfrom() or "").split()[-5:]))
    if time is None:
        time, fault = UNDATED, "Date: the mail has none that can be read"
    subject = headers.decoded(headers["subject"])
    own_id = next(iter(headers.message_ids("message-id")), headers["message-id"].strip("<> "))
    own_id = _short(own_id or digest(sender.id, time.isoformat(), subject, body.text))
    references = headers.message_ids("references")
    ancestors = map(_short, [*references, *headers.message_ids("in-reply-to")[:1]])
    return Mail(
        time,
        _short(sender.id if sender.is_known else f"{sender.id} {digest(own_id)[:8]}"),
        own_id,
        body,
        read_subject(subject[: 2 * limits.TITLE_BYTES]),
        tuple(name for name in ancestors if name != own_id),
        bool(references),
        is_from_pipermail(headers),
        not sender.is_known,
        fault,
    )


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


def _short(name: str) -> str:
    return name if len(name.encode()) <= limits.ID_BYTES else digest(name)


def _time(text: str) -> datetime | None:
    try:
        time = parsedate_to_datetime(text)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None
