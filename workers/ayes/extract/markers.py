"""Finds the words and signs that people vote with, wherever they stand and whatever is meant by them."""

import re
from itertools import islice

from ayes.extract.prose.clues import clue
from ayes.extract.prose.marks import BOLD, END_BOLD, SPACE, STYLE
from ayes_schemas.fields import Stance

MAX_MARKERS = 500

_OWN_VOTE = "vote|veto|objection|approval"

# A body with none of these has no marker.
MARKER_CLUES = (
    r"(^|[^a-z0-9])([-+\u2212\uff0b][01]|[~±]0)([^0-9]|$)",
    r"lgtm|/(remove-)?approve|\+ 1|👍|👎|:thumbs",
    r"(?-i:ACK)|(^|[^a-z])(re)?(n|ut|t|cr)?ack([^a-z]|$)",
    r"(\*\*|__|'''|<b[\s/>]|<strong)(?s:.*)(support|oppose)",
    r"i\s+(dis)?agree",
    rf"my\s+([a-z]+\s+)?({_OWN_VOTE})",
)
may_hold_marker = clue(BOLD, *MARKER_CLUES)

_MARKER = re.compile(
    rf"""(?P<thumb>[👍👎][\U0001f3fb-\U0001f3ff\ufe0f]?|:(?:[-+]1|thumbs_?(?:up|down)):)
  | (?<![a-z0-9])(?:
        (?P<number>(?:\+/?-|[~±])0|[-+\u2212\uff0b][01]|\+[ ]1(?=[ ]\((?:non.)?binding))
        (?![-.,:/]?[0-9]|{SPACE}*+(?:[%°]|\(?[0-9]{{3}}(?![0-9]*+[a-f])))  # not a phone number
      | (?P<command>/(?:remove-)?(?:lgtm|approve))
      | (?P<lgtm>LGTM)
      | (?P<ack>(?:(?:concept|(?:concept/)?approach)[ ]?|tested|(?-i:[Rr]e|[Cc]r|tr|t|c|(?i:ut)){{0,3}})
            (?-i:N?ACK)
          | (?:re)?(?:ut|n)?ack | (?-i:(?:t|cr)Ack))
      | (?:(?<={BOLD})|(?<={BOLD}{STYLE})|''')(?:(?:very[ ])?(?:strong|weak)(?:ly|est)?[ ])?
        (?P<bold>support|oppose)[.,:!]?{STYLE}?(?:{END_BOLD}|''')
      | (?P<opinion>I[ \xa0]++(?:dis)?agree)
      | my[ ](?:[a-z]++[ ])??(?P<noun>{_OWN_VOTE})
    )(?:(?<![a-z0-9])|(?![a-z0-9]))""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
_AGAINST = ("-1", "−1", "nack", "oppose", "disagree", "veto", "objection", "-1:", "down:")


def markers_in(prose: str) -> list[re.Match[str]]:
    """Each marker, in a group named after its kind. Empty if there are too many to judge."""
    if not (first := _MARKER.search(prose)):
        return []
    if not may_hold_marker(prose[first.end() :]):  # far quicker than the search
        return [first]
    others = list(islice(_MARKER.finditer(prose, first.end()), MAX_MARKERS))
    return [first, *others] if len(others) < MAX_MARKERS else []


def side_of(word: str) -> Stance:
    if word[-1] == "0":
        return "neutral"
    return "oppose" if word[0] == "👎" or word.lower().endswith(_AGAINST) else "support"
