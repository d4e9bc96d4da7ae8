"""Tells whether a trailer, such as `Acked-by: Ann Lee <ann@example.org>`, names the comment's own author."""

import re
import unicodedata

_ADDRESS = re.compile(r"(?<![\w.+-])([\w.+-]++)(?:@| at )([\w-]++(?:\.[\w-]++)++)")
_WORD = re.compile(r"[a-z]++")
_SHARED_MAILBOXES = ("me", "mail", "email", "info", "contact", "hello", "admin", "dev", "git", "linux")


def names_author(signature: str, author_id: str) -> bool:
    """Compares what follows the trailer's colon with an author's id, which is an address or a login.

    Many people post from one address and sign with another, so the two may also share a mailbox's name,
    or the id may spell out the signer's name.
    """
    signature, author_id = _folded(signature), _folded(author_id)
    mailbox, _, domain = author_id.partition("@")
    mailbox = mailbox.partition("+")[0]
    address = _ADDRESS.search(signature)
    name = _WORD.findall((signature[: address.start()] if address else signature).partition("(")[0])
    if address and address[1].partition("+")[0] == mailbox:
        is_common = mailbox in name[:1] or mailbox in _SHARED_MAILBOXES
        if not is_common or not domain or _is_same_site(address[2], domain):
            return True
    if len(name) < 2:
        return not address and signature.strip(" @.") == author_id
    first, last = name[0], name[-1]
    words = _WORD.findall(mailbox)
    spellings = (first + last, last + first, first[0] + last, "".join(name))
    return "".join(words) in spellings or (first in words and last in _WORD.findall(author_id))


def _is_same_site(one: str, other: str) -> bool:
    return f".{one}".endswith(f".{other}") or other.endswith(f".{one}")


def _folded(text: str) -> str:
    """Lowers the letters and drops their accents, as an address would."""
    return "".join(
        char for char in unicodedata.normalize("NFKD", text.lower()) if not unicodedata.combining(char)
    )
