"""One spelling for each web page."""

import re
import string
from functools import lru_cache
from typing import Final

from ada_url import normalize_url

from ayes.core.text.sources.identifiers import Citation, identifier_in_link
from ayes_schemas import limits

# Most links are in normal form as written. Matching this takes a fraction of the time of parsing them.
ALREADY_NORMAL: Final = re.compile(
    r"https?://(?:www\.)?+(?!www\.)((?:(?!xn--)[a-z0-9-]++\.)++[a-z]++)((?:/(?!\.)[\w.~()+,=:@-]*+)++)"
    r"(?:\?([\w.~+,=:@&/-]*+))?(?:#(?![/!])[\w.~-]*+)?",
    re.ASCII,
)
_LONGEST_CACHED: Final = 256  # bounds the cache's memory
_START: Final = re.compile(
    r"(https?://)(?:[/\\]*+[^/\\?#]*@)?|//(?:[/\\]*+[^/\\?#]*@)?|(?=www\.)", re.A | re.I
)
_PARTS: Final = re.compile(r"https?://([^/]*?)(?::443)?(/[^?#]*+)\??([^#]*+)(#[/!].*)?")
_WWW: Final = re.compile(r"^(?:www\.)+(?=[^.]+\.[^.])")
_FINAL_DOT: Final = re.compile(r"(?<=[^.])\.(?=:|$)")
_ESCAPE: Final = re.compile(r"%([0-9a-fA-F]{2})?")
_UNRESERVED: Final = frozenset(string.ascii_letters + string.digits + "-._~")
_TRACKING: Final = re.compile(
    r"(?:utm_[^=]*|fbclid|gclid|gclsrc|gad_source|gad_campaignid|dclid|gbraid|wbraid|msclkid|twclid|ttclid"
    r"|yclid|srsltid|igshid|igsh|mibextid|li_fat_id|mc_cid|mc_eid|mkt_tok|_ga|_gl|_hsenc|_hsmi|__hstc|__hssc"
    r"|__hsfp|vero_id|oly_anon_id|oly_enc_id)(?:=|$)",
    re.IGNORECASE,
)


def cite_link(link: str) -> Citation | None:
    """The source that a link stands for. None if it is not a web link, or is too long."""
    if len(link) <= _LONGEST_CACHED:
        return cite_recent(link)
    return _cite(link) if len(link) <= limits.SOURCE_BYTES else None


def _cite(link: str) -> Citation | None:
    if normal := ALREADY_NORMAL.fullmatch(link):
        host, path, query = normal.groups()
        route = ""
    elif (link := _usable(link)) and (parts := parse_link(link)):
        host, path, query, route = parts
    else:
        return None
    url = f"https://{host}{path.rstrip('/')}{_canonical_query(query) if query else ''}{route}"
    source = "url:" + url
    return (identifier_in_link(url) or (source, link)) if len(source) <= limits.SOURCE_BYTES else None


cite_recent = lru_cache(maxsize=16_384)(_cite)  # a discussion keeps coming back to the same links


def parse_link(link: str) -> tuple[str, str, str, str] | None:
    """The host, path, query and route of a link, in normal form."""
    try:
        parts = _PARTS.match(_ESCAPE.sub(_normalise_escape, normalize_url(link)))
    except ValueError:
        return None
    if not parts or parts[1].startswith("."):
        return None
    host, path, query, route = parts.groups("")
    return _WWW.sub("", _FINAL_DOT.sub("", host)), path, query, route


def _usable(link: str) -> str:
    """The link as written, with a scheme and without credentials. Empty if there is no such link."""
    if not (start := _START.match(link)):
        return ""
    link = (start[1] or "https://") + link[start.end() :].replace(" ", "%20")
    return link if len(link.encode()) <= limits.SOURCE_BYTES else ""


def _canonical_query(query: str) -> str:
    kept = [pair for pair in query.split("&") if pair and not _TRACKING.match(pair)]
    if len(kept) > 1:
        kept.sort(key=lambda pair: pair.partition("=")[0])  # stable: the order of one name's values counts
    return "?" + "&".join(kept) if kept else ""


def _normalise_escape(escape: re.Match[str]) -> str:
    if not escape[1]:
        return "%25"  # left bare, it could form a new escape with what is decoded after it
    character = chr(int(escape[1], 16))
    return character if character in _UNRESERVED else escape[0].upper()
