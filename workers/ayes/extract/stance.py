"""Reads a stance from the markers in a body's prose. A wrong voice is worse than none."""

import re
from typing import NamedTuple

from ayes.extract.prose.clues import clue
from ayes.extract.prose.marks import BOLD, END_BOLD, END_STRUCK, HIDDEN, LINK, SPACE, STRUCK, STYLE
from ayes_schemas.fields import Stance

# A body with none of these has no marker.
MARKER_CLUES = (
    r"(^|[^a-z0-9])[-+\u2212\uff0b]1([^0-9]|$)",
    "lgtm",
    r"(?-i:ACK)|(^|[^a-z])(n|ut)?ack([^a-z]|$)",
    r"(\*\*|__|'''|<b[\s/>]|<strong)(?s:.*)(support|oppose)",
    r"i\s+(dis)?agree",
)

_may_hold_another = clue(BOLD, *MARKER_CLUES)

_FLAGS = re.ASCII | re.IGNORECASE
_PREFIX = (
    r"(?:concept|approach|code|review|reviewed|tested|untested|light|lightly|post|merge|strong|weak|re|ut|cr)"
    rf"(?:-|{SPACE}++)"
)
_MARKER = rf"""(?:
    (?P<vote>[-+\u2212\uff0b]1)(?![-.,:/]?[0-9]|{SPACE}*+(?:[%°]|\(?[0-9]{{3}}))  # not a phone number
  | (?P<lgtm>LGTM)
  | (?P<prefix>(?:{_PREFIX}){{1,4}})?(?P<ack>(?:re)?(?:ut|t|cr)?(?-i:N?ACK)|(?:n|ut)?ack)
  | (?:(?<={BOLD})|(?<={BOLD}{STYLE})|''')(?:(?:very[ ])?(?:strong|weak)(?:ly|est)?[ ])?
    (?P<bold>support|oppose)[.,:!]?{STYLE}?(?:{END_BOLD}|''')
  | (?P<opinion>I[ \xa0]++(?:dis)?agree)
)(?:(?<![a-z0-9])|(?![a-z0-9]))"""
_AT_LINE_START = re.compile(
    rf"\n{SPACE}*+(?P<bullet>(?:(?:[*#•]++|[-+](?!1)){SPACE}*+){{1,4}})?{_MARKER}(?P<rest>.*)", _FLAGS | re.X
)
_AT_CLAUSE_START = re.compile(rf"(?:[,;./]|\b(?:but|and|or)\b){SPACE}*+{_MARKER}", _FLAGS | re.X)
_STRUCK_TEXT = re.compile(f"{STRUCK}[^{END_STRUCK}]*+{END_STRUCK}?")
_BLANK = re.compile(rf"(?:\n|{SPACE})*+")

# +1, -1, ACK and NACK are also numbers and nouns. They count only before what can follow a vote.
_NEXT_WORDS = (
    "to for from on with as but and because since though although modulo pending after once until unless if "
    "assuming provided except per here too also again now overall anyway otherwise then so in at by due i "
    "we it this that these the there my me you just only not no nothing all everything thanks thank thx "
    "please sorry would looks looking sounds seems makes works breaks needs good great nice excellent "
    "awesome love like agree agreed yes lgtm binding non nonbinding tested verified checked built ran "
    "reviewed approve approved release ship go do don let lets same definitely absolutely totally really very"
)
_FOLLOWS_A_VOTE = re.compile(
    rf"""{SPACE}*+(?:
        $ | [@{LINK}{HIDDEN}:;!…。、\uff01\uff08\uff0c\u2600-\u27bf\U0001f300-\U0001faff] | です
      | (?:[.,(\[–—]|-++)(?!{SPACE}*+[-+]?[0-9]++\b)
      | https?:// | (?:{"|".join(_NEXT_WORDS.split())})\b(?![ ][-+]?[0-9]++(?!\w|\.[0-9]))
    )""",
    _FLAGS | re.X,
)
_COMMIT = re.compile(rf"{SPACE}++(?:commit )?[0-9a-f]{{6,40}}\b", _FLAGS)
# After any marker, these show that it is asked for, talked about or taken back.
_ONLY_MENTIONED = re.compile(
    rf"""[-._'’][a-z] | \(\) | {SPACE}*+(?:
        [?\uff1f=/]
      | (?:is|isn|are|was|were|means|stands|has|or|vs|bots?|labels?|withdrawn|retracted|if[ ](?:you|not)
          |this[ ]if|on[ ](?:error|failure)|to[ ]disagree|with[ ](?:nothing|none|neither)
          |partly|partially|in[ ]part)\b
    )""",
    _FLAGS | re.X,
)
_SUPPORT_AS_A_NOUN = re.compile(rf"{SPACE}*+(?:for|of|team|tickets?|requests?|will)\b", _FLAGS)
# A line that ends like this was wrapped in mid-sentence.
_UNFINISHED = re.compile(r"\b(?:returns?|returned|an?|the|of|to|not|or|than|be|equals)\Z", re.ASCII)


class Marker(NamedTuple):
    """What a comment's text says of its author's stance."""

    stance: Stance
    opinion: bool = False  # only "I agree" or "I disagree", which never replaces a firmer voice
    bare: bool = False  # a plain +1 or thumb, which in a reply may only second its parent
    draft: str | None = None
    binding: bool | None = None


def stance_in_prose(prose: str, *, is_reply: bool) -> Stance | None:
    """Support or oppose, if a marker clearly says so and no other hints at the opposite."""
    prose = "\n" + (_STRUCK_TEXT.sub(STYLE, prose) if STRUCK in prose else prose)
    sides: set[Stance] = set()
    may_open = not is_reply
    is_clear = opens_with_opinion = False
    for marker in _AT_LINE_START.finditer(prose):
        if marker["opinion"] and not opens_with_opinion:
            if not may_open or not _BLANK.fullmatch(prose, 0, marker.start("opinion")):
                may_open = False  # spares scanning the leading blanks again
                continue
            opens_with_opinion = True
        sides.add(_side(marker))
        if _may_hold_another(marker["rest"]):
            others = _AT_CLAUSE_START.finditer(marker["rest"])
            sides.update(_side(other) for other in others if opens_with_opinion or not other["opinion"])
        if len(sides) > 1:
            return None
        is_clear = is_clear or _is_clear(marker)
    return sides.pop() if is_clear else None


def _side(marker: re.Match[str]) -> Stance:
    word = (marker["vote"] or marker["ack"] or marker["bold"] or marker["opinion"] or "").lower()
    return "oppose" if word.endswith(("-1", "−1", "nack", "oppose", "disagree")) else "support"


def _is_clear(marker: re.Match[str]) -> bool:
    rest = marker["rest"]
    if _ONLY_MENTIONED.match(rest) or _continues_a_sentence(marker):
        return False
    if marker["bold"]:
        return not _SUPPORT_AS_A_NOUN.match(rest)
    if marker["vote"]:
        return not marker["bullet"] and bool(_FOLLOWS_A_VOTE.match(rest))  # a list of numbers is no vote
    if marker["ack"] and not marker["prefix"] and marker["ack"].lower() in ("ack", "nack"):
        if _COMMIT.match(rest):
            return True
        is_a_groan = marker["ack"] in ("ack", "Ack") and rest.rstrip(" \t") not in ("", ".")
        return not is_a_groan and bool(_FOLLOWS_A_VOTE.match(rest))
    return True


def _continues_a_sentence(marker: re.Match[str]) -> bool:
    start = marker.start()
    if not start or marker["bullet"]:
        return False
    return bool(_UNFINISHED.search(marker.string[max(0, start - 256) : start].rstrip(" \t")[-12:]))
