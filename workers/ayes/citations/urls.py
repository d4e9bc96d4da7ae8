"""One spelling for each web page."""

import re
import string

from ada_url import normalize_url

from ayes.citations.identifiers import Citation, identifier_in_link
from ayes_schemas import limits

# Most links are in WHATWG form as written. Matching this takes a fraction of the time of parsing them.
ALREADY_NORMAL = re.compile(
    r"https?://(?:(?!xn--)[a-z0-9-]++\.)++[a-z]++(?:/(?!\.)[\w.~()+,=:@-]*+)++"
    r"(?:\?[\w.~+,=:@&%/-]*+)?(?:#[\w.~/!-]*+)?",
    re.ASCII,
)
_START = re.compile(r"(https?://)(?:[/\\]*+[^/\\?#]*@)?|//(?:[/\\]*+[^/\\?#]*@)?|(?=www\.)", re.A | re.I)
_PARTS = re.compile(r"https?://([^/]*?)(?::443)?(/[^?#]*+)\??([^#]*+)(#[/!].*)?")
_WWW = re.compile(r"(?:www\.)+(?=[^.]+\.[^.])")
_FINAL_DOT = re.compile(r"(?<=[^.])\.(?=:|$)")
_ESCAPE = re.compile(r"%([0-9a-fA-F]{2})?")
_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")
_TRACKING = re.compile(
    r"(?:utm_[^=]*|fbclid|gclid|gclsrc|gad_source|gad_campaignid|dclid|gbraid|wbraid|msclkid|twclid|ttclid"
    r"|yclid|srsltid|igshid|igsh|mibextid|li_fat_id|mc_cid|mc_eid|mkt_tok|_ga|_gl|_hsenc|_hsmi|__hstc|__hssc"
    r"|__hsfp|vero_id|oly_anon_id|oly_enc_id)(?:=|$)",
    re.IGNORECASE,
)


def cite_link(link: str) -> Citation | None:
    """The source that a link stands for. None if it is not a web link, or is too long."""
    if len(link) > limits.SOURCE_BYTES:
        return None
    if ALREADY_NORMAL.fullmatch(link):
        normal = link
    elif start := _START.match(link):
        link = (start[1] or "https://") + link[start.end() :].replace(" ", "%20")
        try:
            normal = normalize_url(link)
        except ValueError:
            return None
    else:
        return None
    if not (url := _canonical(normal)) or len(link.encode()) > limits.SOURCE_BYTES:
        return None
    source = "url:" + url
    return (identifier_in_link(url) or Citation(source, link)) if len(source) <= limits.SOURCE_BYTES else None


def _canonical(normal: str) -> str | None:
    if "%" in normal:
        normal = _ESCAPE.sub(_normalise_escape, normal)
    parts = _PARTS.match(normal)
    if not parts or parts[1].startswith("."):
        return None
    host, path, query, route = parts.groups("")
    if host[-1] == "." or ":" in host:
        host = _FINAL_DOT.sub("", host)
    if www := _WWW.match(host):
        host = host[www.end() :]
    if query:
        kept = [pair for pair in query.split("&") if pair and not _TRACKING.match(pair)]
        kept.sort(
            key=lambda pair: pair.partition("=")[0]
        )  # stable: the order of one name's values can matter
        query = "?" + "&".join(kept) if kept else ""
    return f"https://{host}{path.rstrip('/')}{query}{route}"


def _normalise_escape(escape: re.Match[str]) -> str:
    if not escape[1]:
        return "%25"  # left bare, it could form a new escape with what is decoded after it
    character = chr(int(escape[1], 16))
    return character if character in _UNRESERVED else escape[0].upper()
