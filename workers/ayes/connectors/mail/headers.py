"""A message's headers as text."""

import re
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message

from ayes.connectors.mail.body import decode

_ENCODED_WORDS = re.compile(r"=\?[^?\s]+\?[bq]\?[^?]*\?=(?:\s*=\?[^?\s]+\?[bq]\?[^?]*\?=)*", re.IGNORECASE)


class Headers:
    """Gives each header unfolded. `charset` is that of any bytes past ASCII."""

    def __init__(self, message: Message, charset: str) -> None:
        self._values: dict[str, list[str]] = {}
        for name, value in message.raw_items():
            self._values.setdefault(name.lower(), []).append(value)
        self._charset = charset

    def __getitem__(self, name: str) -> str:
        """Gives the first header of this name, or "" if there is none."""
        return next(iter(self.all(name)), "")

    def all(self, name: str) -> list[str]:
        values = (value.encode("ascii", "surrogateescape") for value in self._values.get(name, ()))
        return [" ".join(decode(raw, None, self._charset).split()) for raw in values]

    def message_ids(self, name: str) -> list[str]:
        """Gives the ids in a header. A long one may be folded, and old HyperKitty has no brackets."""
        value = self[name]
        if value and " " not in value and "<" not in value:
            return [value]
        return [found.replace(" ", "") for found in re.findall(r"<([^<>]*[^<> ]) ?>", value)]

    def decoded(self, text: str) -> str:
        """Decodes the encoded words of RFC 2047."""
        return " ".join(_ENCODED_WORDS.sub(self._decode_words, text).split())

    def _decode_words(self, words: re.Match[str]) -> str:
        try:
            return "".join(decode(raw, charset, self._charset) for raw, charset in decode_header(words[0]))
        except HeaderParseError:
            return words[0]
