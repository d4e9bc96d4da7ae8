"""A message's headers as text, and who really sent it."""

import re
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.utils import getaddresses

from ayes.ingest.mail.body import decode

_ENCODED_WORDS = re.compile(r"=\?[^?\s]+\?[bq]\?[^?]*\?=(?:\s*=\?[^?\s]+\?[bq]\?[^?]*\?=)*", re.IGNORECASE)
_HIDDEN_ADDRESS = re.compile(r"^([^\s@<]+) at ([\w.-]+)(?= \(|$)")  # as pipermail writes one
_VIA = re.compile(r"['\")]*\s\(?via\s.*")
# Some lists add this to the domain of a sender whose provider would reject their copy as forged.
_INVALID = re.compile(r"(@.+\..+)\.invalid$")


class Headers:
    """The first of each name, unfolded. `charset` is that of any bytes past ASCII."""

    def __init__(self, message: Message, charset: str) -> None:
        self._values = {name.lower(): value for name, value in reversed(list(message.raw_items()))}
        self._charset = charset

    def __getitem__(self, name: str) -> str:
        raw = self._values.get(name, "").encode("ascii", "surrogateescape")
        return " ".join(decode(raw, None, self._charset).split())

    def text(self, name: str) -> str:
        return self._decoded(self[name])

    def message_ids(self, name: str) -> list[str]:
        """A long one may have been folded in the middle."""
        return [found.replace(" ", "") for found in re.findall(r"<([^<>]*[^<> ]) ?>", self[name])]

    def author(self) -> str | None:
        """The sender's address, in lower case, even where a list has put its own in From."""
        name, address = next(iter(self._addresses("from")), ("", ""))
        posts_to = re.findall(r"mailto:([^>?]+)", self["list-post"].lower())
        if not (_VIA.search(name) or address in posts_to):
            return address or None
        person = _VIA.sub("", name).strip("'\" ")
        senders = [
            *self._addresses("x-original-from", "x-original-sender", "x-mailfrom", "reply-to"),
            *(copied for copied in self._addresses("cc") if copied[0] == person),
        ]
        lists = {address, *posts_to, *(found for _, found in self._addresses("to"))}
        # With no address of their own, the name at least keeps the list's senders apart.
        own = (found for _, found in senders if found not in lists)
        return next(own, name.lower() or address)

    def _addresses(self, *names: str) -> list[tuple[str, str]]:
        values = (_HIDDEN_ADDRESS.sub(r"\1@\2", self[name]) for name in names)
        return [
            (self._decoded(name), _INVALID.sub(r"\1", address.lower()))
            for value in values
            for name, address in (getaddresses([value]) if value else ())
            if "@" in address
        ]

    def _decoded(self, text: str) -> str:
        return " ".join(_ENCODED_WORDS.sub(self._decode_words, text).split())

    def _decode_words(self, words: re.Match[str]) -> str:
        try:
            return "".join(decode(raw, charset, self._charset) for raw, charset in decode_header(words[0]))
        except HeaderParseError:
            return words[0]
