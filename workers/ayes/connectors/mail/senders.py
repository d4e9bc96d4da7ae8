"""Finds who sent a message, even if a list or an archive has rewritten its From header."""

import re
from email.utils import getaddresses
from typing import NamedTuple

from ayes.connectors.mail.mime import Headers

# Archives spell out the @. Pipermail does so in the list's language: "ann en example.org (Ann)".
_AT = r"(?: at |\(a\)| ?＠ ?| [^\s@<>(]+ (?=[\w-]+\.\w))"
_SPELT_OUT = re.compile(rf"(?:^|(?<=<))([^\s@<(＠]+){_AT}([\w.-]+)(?= \(|>|$)")
_PIPERMAIL = re.compile(r"[^\s<(]+ [^<(]+ \(.*\)")
_NAME_FIRST = re.compile(r"(?P<name>.*)<(?P<address>[^<>]*)>[^<>]*")
_NAME_ALONE = re.compile(r"\w[\w.'-]*(?: [\w.'-]+)+")
_ADDRESS = re.compile(r'(?:"[^"]*"|[^\s@|]+)@[\w.\[\]-]+')
# An address that stands for many people: it is cut short, blanked out, or a service's own.
_SHARED = re.compile(
    r"\.\.|[…*]|(?:^|@)x{3,}[@.]|@(?:hidden|redacted|removed)\b"
    r"|^(?:no[-_.]?reply|do[-_.]?not[-_.]?reply|notifications|nobody|anonymous|hidden|redacted|jira)@"
)
_VIA = re.compile(r"['\")]*\s\(?via\s.*")
_ENVELOPE = re.compile(r'envelope-from="?<?([^\s;"<>]+@[\w.-]+)')
_FOR_BOUNCES = re.compile(r"=|bounce|-return-|[0-9a-f]{12}")
# Some lists add this to the domain of a sender whose provider would reject their copy as forged.
_INVALID = re.compile(r"(@.+\..+)\.invalid$")
_LONGEST = 2000


class Sender(NamedTuple):
    id: str
    is_known: bool = True  # If not, others may have the same id.


def sender_of(headers: Headers) -> Sender | None:
    """Returns the sender's own address in lower case, or else whatever tells them from other senders."""
    name, address = _from(headers)
    if not re.search(r"\w", name + address):
        return None
    posts_to = re.findall(r"mailto:([^>?]+)", headers["list-post"].lower())
    if _VIA.search(name) or address in posts_to:
        own = _behind_list(headers, name, {address, *posts_to})
        return Sender(own or name.lower() or address, bool(own or name))
    if _ADDRESS.fullmatch(address) and not _SHARED.search(address) and not _is_lists(address, headers):
        return Sender(address)
    # A mask loses letters, so only the name keeps two senders apart.
    is_named = name.lower() not in ("", address)
    return Sender(f"{name.lower()} <{address}>" if is_named else address, is_named)


def is_from_pipermail(headers: Headers) -> bool:
    return bool(_PIPERMAIL.fullmatch(headers["from"][:_LONGEST])) and not headers["to"]


def _is_lists(address: str, headers: Headers) -> bool:
    """Tells whether an address is the list's own.

    In Pipermail, only the tag in the subject names the list.
    """
    tag = headers["subject"].partition("]")[0]
    return tag.lower() == f"[{address.partition('@')[0]}" and not tag.isupper() and is_from_pipermail(headers)


def _from(headers: Headers) -> tuple[str, str]:
    """Returns the name and the address in From. A masked address is returned as it stands."""
    text = _with_at_sign(headers["from"][:_LONGEST])
    for name, address in getaddresses([text]):
        # From a mask, the parser picks out scraps such as "@com".
        if _ADDRESS.fullmatch(address) and "." in address.partition("@")[2] and address in text:
            return headers.decoded(name), _plain(address)
    text = _with_at_sign(headers.decoded(text))  # HyperKitty may encode the address along with the name.
    if parts := _NAME_FIRST.fullmatch(text):
        return parts["name"].strip('" '), _plain(parts["address"].strip())
    if _NAME_ALONE.fullmatch(text):
        return text, ""
    address, _, name = text.partition(" (")
    return name.removesuffix(")"), _plain(address)


def _behind_list(headers: Headers, name: str, lists: set[str]) -> str | None:
    """Finds the sender's real address in other headers, when a list has put its own address in From."""
    person = _VIA.sub("", name).strip("'\" ")
    named = _addresses(headers, "x-original-from", "x-original-sender", "x-mailfrom", "reply-to")
    envelopes = map(_plain, _ENVELOPE.findall(" ".join(headers.all("received-spf"))))
    senders = [
        *(address for _, address in named),
        *(address for copied, address in _addresses(headers, "cc") if copied == person),
        *(address for address in envelopes if not _FOR_BOUNCES.search(address)),
    ]
    lists = lists | {address for _, address in _addresses(headers, "to")}
    return next((found for found in senders if found not in lists and not _SHARED.search(found)), None)


def _addresses(headers: Headers, *names: str) -> list[tuple[str, str]]:
    return [
        (headers.decoded(person), _plain(address))
        for name in names
        for person, address in getaddresses([_with_at_sign(headers[name])])
        if _ADDRESS.fullmatch(address)
    ]


def _with_at_sign(text: str) -> str:
    return _SPELT_OUT.sub(r"\1@\2", text)


def _plain(address: str) -> str:
    return _INVALID.sub(r"\1", address.lower())
