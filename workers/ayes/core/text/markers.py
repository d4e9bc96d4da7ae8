"""Finds the words and signs that people vote with, wherever they stand and whatever is meant by them."""

import re

from ayes.core.text.prose.clues import clue
from ayes.core.text.prose.marks import BOLD, END_BOLD, SPACE, STYLE
from ayes_schemas.fields import Stance

_OWN_VOTE = "vote|veto|objection|approval"
_ANSWER = "yes|no|veto|abstain"

# A body with none of these has no marker.
MARKER_CLUES = (
    r"(^|(?-i:[^a-zA-Z0-9]))([-+\u2212\uff0b][01]|[~±]0)([^0-9]|$)",
    r"lgtm|/(remove-)?approve|\+ 1|👍|👎|:thumbs|(ed|k|[a-z]-and-[a-z]+)-by|veto|abstain",
    r"0 ?\((non.?)?binding|vote([^a-z]*|\sis\s*)(yes|no|0)",
    r"(?-i:ACK)|(^|[^a-z])(re)?((n|ut|t|cr)?ack|nak)([^a-z]|$)",
    r"(\*\*|__|'''|<b[\s/>]|<strong)(?s:.*)(support|oppose)",
    r"i\s+(dis)?agree",
    rf"my\s+([a-z]+\s+)?({_OWN_VOTE})",
)
may_hold_marker = clue(BOLD, *MARKER_CLUES)

# How a marker can start. Testing this first makes the search several times faster.
_START = (
    r"(?-i:(?=[-+~±\u2212\uff0b0/:'👍👎]|[AaCcLlMmNnOoRrSsTtUuVvWw][ABCEGOPRTUYabcegoprtuy]|[Ii][ \xa0]"
    r"|[ct]N))"
)
_MARKER = re.compile(
    rf"""{_START}(?:(?P<thumb>[👍👎][\U0001f3fb-\U0001f3ff\ufe0f]?|:(?:[-+]1|thumbs_?(?:up|down)):(?:t[1-6]:)?)
  | (?<![a-z0-9])(?:
        (?P<number>
            (?:\+/?-|[~±])0 | [-+\u2212]0\.[1-9] | \+{{2,3}}1 | [-+\u2212\uff0b][01](?<![;:]-0)
          | (?:\+[ ]1|(?<![.,/])0)(?=[ ]?\((?:non.?)?binding) | (?<=vote:[ ])0
        )(?![-.,:/]?[0-9]|{SPACE}*+(?:[%°]|\(?[0-9]{{3}}(?![0-9]*+[a-f])))  # not a phone number
      | (?P<command>/(?:remove-)?(?:lgtm|approve))
      | (?P<lgtm>LGTM)
      | (?P<trailer>(?:tested-and-)?(?:reviewed|n?acked|naked|nac?k)(?:-and-[a-z]++)?-by)
        {STYLE}?{END_BOLD}?:
      | (?P<ack>(?:(?:concept|(?:concept/)?approach)[ ]?|tested|(?-i:[Rr]e|[Cc]r|tr|t|c|(?i:ut)){{0,3}})
            (?-i:N?ACK)
          | (?:re)?(?:ut|n)?ack | nak | (?-i:(?:t|cr)Ack))
      | (?:(?<={BOLD})|(?<={BOLD}{STYLE})|''')(?:(?:very[ ])?(?:strong|weak)(?:ly|est)?[ ])?
        (?P<bold>support|oppose)[.,:!]?{STYLE}?(?:{END_BOLD}|''')
      | (?P<opinion>I[ \xa0]++(?:dis)?agree)
      | (?P<answer>(?:(?:my[ ])?vote{SPACE}*+:|my[ ]vote[ ]is|I[ ]vote){SPACE}*+(?:{_ANSWER})
          | I[ ](?:veto|abstain) | (?m:^)(?:veto|abstain)(?=[.!]?[ ]*+(?m:$)))
      | my[ ](?:[a-z]++[ ])??(?P<noun>{_OWN_VOTE})
    )(?:(?<![a-z0-9])|(?![a-z0-9])))""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
_AGAINST = re.compile(r"👎|[-\u2212]1|nac?k|oppose|disagree|veto|objection|down|\bno$", re.IGNORECASE)


def markers_in(prose: str) -> list[re.Match[str]]:
    """Finds each marker. Its match has one group, which is named after its kind."""
    if not (first := _MARKER.search(prose)):
        return []
    if not may_hold_marker(prose[first.end() :]):  # far quicker than the search
        return [first]
    return [first, *_MARKER.finditer(prose, first.end())]


def side_of(word: str) -> Stance:
    """Gives the side that a marker takes if it is cast. A fraction such as -0.5 only leans, so is neutral."""
    if "0" in word or word.lower().endswith("abstain"):
        return "neutral"
    return "oppose" if _AGAINST.search(word) else "support"
