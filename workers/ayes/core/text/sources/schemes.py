"""The kinds of identifier. To add one, add an entry to SCHEMES.

Patterns ignore letter case, and those in `written` and `links` capture the identifier in their only group.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from ayes.core.text.prose.marks import SPACE
from ayes.core.text.sources.boundaries import RUN


@dataclass(frozen=True)
class Scheme:
    name: str
    clue: str  # occurs in every text that `written` matches, with no markup inside; no lookaround
    written: str  # in running text, label included
    valid: str  # the whole identifier
    url: str  # a link that works
    links: tuple[str, ...] = ()  # the sites' links, as canonical URLs less https:// and, if unused, the query
    fold: Callable[[str], str | None] = str.lower  # a valid identifier's one spelling, or None to refuse it


_GAP = rf"{SPACE}*+\n?{SPACE}*+"
_AFTER_LABEL = rf"{SPACE}*+(?:[:：#=]|\|(?=[0-9]))?{_GAP}"
_END = r"(?![a-z0-9]|[.,][0-9]{1,3}\b)"
_DASH = r"[-\u2010-\u2015\u2212]"

_DOI = r"10\.[1-9][0-9]{3,8}(?:\.[0-9]{1,9}){0,4}"
_DOI_IN_PATH = rf"({_DOI}(?:/|%2F)[^?#]+?)"
# A publisher's link may go on after the DOI, and a DOI may hold slashes. So a DOI there has one segment,
# unless it starts with a journal's name or ISSN, and only known pages may follow it. Other links stay links.
_SEGMENT = r"[^/?#&=]+?"
_DOI_AT_PUBLISHER = (
    rf"(10\.(?:1093|1140)/[a-z:]+/{_SEGMENT}"  # Oxford and EPJ
    rf"|{_DOI}/[0-9]{{4}}-[0-9]{{3}}[0-9x]/(?:[0-9]+/[a-z]?[0-9]+[a-z]?/)?[a-z]*[0-9][0-9a-z]*"
    rf"|{_DOI}(?:/|%2F){_SEGMENT})"
)
_PAGE = "full|fulltext|abstract|abs|e?pdf|epub|html|xml|meta|summary|references|metrics|citedby|short|long"
_IS_PAGE = re.compile(rf"(?:{_PAGE})(?:[;?#].*)?")
_VIEW = rf"(?:[/.](?:{_PAGE})|/(?:figures|tables)(?:/[0-9]+)?)*(?:;jsessionid=[^?#]*)?"
_ARXIV_MONTH = r"[0-9]{2}(?:0[1-9]|1[0-2])"
_ARXIV = (
    rf"(?:{_ARXIV_MONTH}\.[0-9]{{4,5}}|[a-z-]{{2,8}}(?:\.[a-z-]{{2,9}})?/{_ARXIV_MONTH}[0-9]{{3}})"
    r"(?:v[0-9]{1,3})?"
)
_ISBN_GAP = rf"(?:{_DASH}|[ \xa0])?"
_ISBN = rf"97[89](?:{_ISBN_GAP}[0-9]){{10}}|[0-9](?:{_ISBN_GAP}[0-9]){{8}}{_ISBN_GAP}[0-9x]"
_CVE = rf"CVE{_DASH}(?:19|20)[0-9]{{2}}{_DASH}[0-9]{{4,19}}"
_NCBI = r"ncbi\.nlm\.nih\.gov"


def _fold_doi(identifier: str) -> str:
    """Drops a publisher's page, such as /abstract, that was copied along with the DOI."""
    prefix, slash, suffix = identifier.lower().partition("/")
    name, *pages = suffix.split("/")
    while name and pages and _IS_PAGE.fullmatch(pages[-1]):
        pages.pop()
    return prefix + slash + "/".join([name, *pages])


def _fold_arxiv(identifier: str) -> str:
    """Drops the version, and the subject class of an old identifier such as math.GT/0309136."""
    archive, slash, number = identifier.lower().rpartition("/")
    return archive.partition(".")[0] + slash + number.partition("v")[0]


def _fold_isbn(identifier: str) -> str | None:
    digits = [10 if digit in "xX" else int(digit) for digit in re.findall("[0-9xX]", identifier)]
    if len(digits) == 10:
        if sum(place * digit for place, digit in enumerate(digits, 1)) % 11:
            return None
        digits = [9, 7, 8, *digits[:9]]
    check = -(sum(digits[0:12:2]) + 3 * sum(digits[1:12:2])) % 10
    return "".join(map(str, [*digits[:12], check])) if digits[12:] in ([], [check]) else None


# In text, an earlier scheme's match is hidden from the later ones: a DOI may contain "RFC9110".
SCHEMES = (
    Scheme(
        "doi",
        clue=r"10\.[0-9]{4}",
        written=rf"(?:doi\.org/|doi[:=]?|(?<![./$€£=-]))({_DOI}/{RUN})",
        valid=rf"{_DOI}/(?u:[^\s\x00-\x1f\x7f\ufffd])+",
        url="https://doi.org/{}",
        fold=_fold_doi,
        links=(
            rf"(?:dx\.)?doi\.org/(?:doi:)?{_DOI_IN_PATH}",
            rf"[^?#]+?/[a-z-]*article[a-z-]*/doi/{_DOI_AT_PUBLISHER}/[0-9]{{5,}}(?:/[^/?#]+)?",
            rf"[^?#]+?/doi/(?:[a-z-]+/)?{_DOI_AT_PUBLISHER}{_VIEW}",
            rf"(?:link\.springer\.com|frontiersin\.org|iopscience\.iop\.org)/[a-z/-]+/{_DOI_AT_PUBLISHER}{_VIEW}",
            rf"(?:bio|med)rxiv\.org/content/({_DOI}/[0-9.]*[0-9])(?:v[0-9]+)?(?:\.[a-z.-]+)?",
            rf"journals\.plos\.org/[a-z/]+\?id=({_DOI}(?:/|%2F)[^&#]+)(?:&.*)?",
        ),
    ),
    Scheme(
        "arxiv",
        clue="arxiv|eprint",
        written=rf"(?:arxiv(?:\.org/(?:abs|pdf|html)/|\.|(?: id| preprint)?{_AFTER_LABEL})|eprint ?= ?)"
        rf"({_ARXIV}){_END}",
        valid=_ARXIV,
        url="https://arxiv.org/abs/{}",
        links=(rf"(?:[a-z0-9.]+\.)?arxiv\.org/(?:abs|pdf|html|ps|format)/({_ARXIV})(?:\.pdf)?",),
        fold=_fold_arxiv,
    ),
    Scheme(
        "pmid",
        clue="pmid|pubmed",
        written=rf"(?:pmid|pubmed ?id){_AFTER_LABEL}([0-9]+){_END}",
        valid="0*[1-9][0-9]{0,8}",
        url="https://pubmed.ncbi.nlm.nih.gov/{}/",
        links=(
            rf"(?:pubmed\.{_NCBI}|{_NCBI}/(?:m/)?pubmed|pubmed\.gov)/([0-9]+)",
            r"europepmc\.org/(?:article|abstract)/MED/([0-9]+)",
        ),
        fold=lambda number: number.lstrip("0"),
    ),
    Scheme(
        "pmc",
        clue="pmc",
        written=rf"(?:pmcid{_AFTER_LABEL}(?:pmc)?|pmc(?:{_AFTER_LABEL}(?=[0-9]{{5}}))?)([0-9]+){_END}",
        valid="(?:pmc)?[1-9][0-9]{0,8}",
        url="https://pmc.ncbi.nlm.nih.gov/articles/{}/",
        links=(
            rf"(?:pmc\.{_NCBI}|{_NCBI}/(?:labs/)?pmc)/articles/((?:PMC)?[0-9]+)(?:/pdf(?:/[^/?#]+)?)?",
            r"europepmc\.org/(?:articles|article/PMC)/((?:PMC)?[0-9]+)",
        ),
        fold=lambda number: "PMC" + number.upper().removeprefix("PMC"),
    ),
    Scheme(
        "isbn",
        clue="isbn",
        written=rf"e?isbn(?:{_ISBN_GAP}1[03](?![0-9]))?{_AFTER_LABEL}({_ISBN})(?![a-z0-9]|{_DASH}[0-9])",
        valid=_ISBN,
        url="https://openlibrary.org/isbn/{}",
        fold=_fold_isbn,
    ),
    Scheme(
        "rfc",
        clue="rfc",
        # Not the "[RFC 1/3]" of a patch series, nor a date.
        written=rf"rfc(?:{_DASH}|:|{SPACE}*+|{_GAP}(?=[0-9]{{3}}))([0-9]+){_END}(?![/-][0-9]{{1,2}}\b)",
        valid="0*[1-9][0-9]{0,4}",
        url="https://www.rfc-editor.org/rfc/rfc{}",
        links=(
            r"(?:rfc-editor\.org|(?:tools\.|datatracker\.)?ietf\.org)/(?:(?:rfc|info|doc|html|pdf|pdfrfc"
            r"|inline-errata)/)*rfc([0-9]+)(?:\.(?:txt|html|pdf|xml))*",
        ),
        fold=lambda number: number.lstrip("0"),
    ),
    Scheme(
        "cve",
        clue="cve",
        written=rf"({_CVE})(?![a-z0-9])",
        valid=_CVE,
        url="https://www.cve.org/CVERecord?id={}",
        links=(
            rf"nvd\.nist\.gov/vuln/detail/({_CVE})",
            rf"(?:cve\.org/CVERecord|cve\.mitre\.org/cgi-bin/cvename\.cgi|(?:web\.)?nvd\.nist\.gov/view/vuln"
            rf"/detail)\?(?:id|name|vulnId)=({_CVE})(?:&.*)?",
        ),
        fold=lambda identifier: re.sub(_DASH, "-", identifier.upper()),
    ),
)

# Identifiers that only wrap one of another scheme.
ALIASES = {"doi:10.48550/arxiv.": "arxiv"}
