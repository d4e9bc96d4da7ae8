"""Takes out of prose what mail programs and forums add round an author's own words."""

import re
from itertools import islice

from ayes.core.text.prose.marks import BREAK, HIDDEN, SPACE

_WROTE = "wrote|écrit|schrieb|escribió|escreveu|scritto|写道"
_FROM = "From|Von|De|发件人"

# Prose with none of these has nothing to take out.
MAIL_CLUES = ("(?m:^)[^a-z0-9\n]*(--|__)", r"\[quote", _WROTE, rf"(?-i:{_FROM})[^a-z0-9]*[:：]", "forwarded")

_GAP = rf"(?:{SPACE}|\*)*+"
# Nothing after one of these is the author's.
_END_OF_OWN_WORDS = re.compile(
    rf"""\n{SPACE}*+(?:
        --(?:[ \xa0]\n|\n(?!\n))  # a signature, also where its space was trimmed
      | -{{2,}}+[ ]?(?i:(?:original|forwarded|replied)(?:[ ](?:message|mail))?|原始邮件|邮件原件)[ ]?--
      | Begin[ ]forwarded[ ]message:
      | \*?(?:{_FROM}){_GAP}[:：].*+\n(?:.*+\n)?{_GAP}
        (?:Sent|Date|To|Subject|Reply-To|Gesendet|Envoyé|Enviado|发送时间|日期){_GAP}[:：]
      | [-_]{{20,}}+\n.{{0,80}}?(?i:to[ ]unsubscribe|mailing[ ]list)  # a list's footer
    )""",
    re.VERBOSE,
)
# "On Monday, Ann wrote:" also ends them, unless what follows is marked as a quote.
_SNIP = r"(?:[<\[(]?(?i:snip(?:ped)?|\.{3}|…)[ ]?/?[>\])]?(?:\n|[ ])*+)?"
_UNMARKED_QUOTE = re.compile(
    rf"(?:{_WROTE})(?:(?<=schrieb)[^:\n]{{1,80}}+)?{SPACE}?[:：]{SPACE}*+\n"
    rf"(?!(?:\n|{SPACE})*+{_SNIP}{HIDDEN})"
)
_ATTRIBUTION = re.compile(
    rf"\n{SPACE}*+(?:(?:On|Le|Am|El|Em|Il|在) (?=.*(?:[0-9]{{4}}|[0-9]:[0-9]{{2}}|@)).*\n?|.*@.*>).*\Z"
)
_BBCODE_QUOTE = re.compile(r"\[(?:(/)quote|quote(?:(?: \w++)?=[^\[\]\n]*+)?)\]", re.IGNORECASE)
_LONGEST_ATTRIBUTION = 200
_ATTRIBUTIONS_TRIED = 100


def own_words(prose: str) -> str:
    """The prose less BBCode quotes, and up to its signature, list footer or unmarked quote of a mail."""
    prose = "\n" + _without_bbcode_quotes(prose)
    if end := _END_OF_OWN_WORDS.search(prose):
        prose = prose[: end.start()]
    for wrote in islice(_UNMARKED_QUOTE.finditer(prose), _ATTRIBUTIONS_TRIED):
        start = wrote.start()
        if attribution := _ATTRIBUTION.search(prose, max(0, start - _LONGEST_ATTRIBUTION), start):
            return prose[1 : attribution.start()]
    return prose[1:]


def _without_bbcode_quotes(prose: str) -> str:
    """As in HTML, quotes nest, and one that is left open runs to the end."""
    first, *pieces = _BBCODE_QUOTE.split(prose)
    kept = [first]
    depth = 0
    for closing, text in zip(pieces[::2], pieces[1::2], strict=True):
        depth = max(0, depth - 1) if closing else depth + 1
        if not depth:
            kept.append(text)
    return (BREAK + HIDDEN + BREAK).join(kept)
