"""The English round a marker that shows whether it is cast, or only talked about.

A pattern for what comes before a marker is applied to its clause, in lower case and with single spaces.
"""

import re

from ayes.extract.prose.marks import HIDDEN, LINK, SPACE


def _any_of(words: str) -> str:
    """A pattern for any of the words, in which an underscore stands for a space."""
    return f"(?:{'|'.join(words.split())})".replace("_", "[ ]")


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.ASCII | re.IGNORECASE | re.VERBOSE)


_EMOJI = r"\u2600-\u27bf\U0001f300-\U0001faff"
_NON_BINDING = r"(?:(?:non?|not|un)[-\u2010-\u2015 ]{0,3}binding|non[- ]?pmc|(?<=\()nb(?=\)))\b"
NON_BINDING_CLUES = ("binding", "pmc", r"\(nb\)")
_BINDING = rf"(?:binding\b|{_NON_BINDING})"
_REVIEW = _any_of("concept approach code reviewe?d? tested untested light lightly post merge re ut cr")
_MANNER = _any_of(
    "and also still again now then overall anyways? ok okay yes yeah well actually definitely absolutely "
    "obviously unfortunately sadly regretfully naturally certainly totally fully currently personally "
    "probably generally basically finally of_course for_now in_general fwiw very big huge strong(?:ly)? "
    "weak(?:ly)? soft hard firm mild(?:ly)? slight(?:ly)? tentative(?:ly)? cautious reluctant(?:ly)? "
    "enthusiastic belated late quick partial(?:ly)? general initial conceptual trivial obvious rebased? diff "
    "sorry big_fat for_(?:th(?:e|is|at|ese)_)(?:above_)?reasons?(?:_above)? "
    "lgtm looks_good(?:_to_me)? (?:lean|leaning|tend|tending|inclined)(?:_to|_towards?)?(?:_a)? "
    "(?:non_?)?binding"
)
_MODIFIERS = rf"(?:(?:{_REVIEW}|{_MANNER})[ ]){{0,5}}"
_I_VOTE = rf"""(?:
    i(?:'m|[ ]am)?(?:[ ](?:going[ ]to|have[ ]to|must|remain|guess|think)){{0,2}}(?:[ ]vote)?
  | (?:i(?:'ll|[ ]will|'d|[ ]would|'m|[ ]am)?[ ])?{_MODIFIERS}(?:vote|voting|lean(?:[ ]towards?)?)
  | i(?:'ll|[ ]will|'d|[ ]would)?[ ](?:say|give(?:[ ]it|[ ]this)?|start(?:[ ]off)?[ ]with)
  | (?:i[ ])?(?:going[ ]to|have[ ]to|must)(?:[ ]give(?:[ ]it|[ ]this)?)?
  | (?:it|this|that)(?:'s|[ ]is)(?=[ ]{_MODIFIERS}an?[ ])
  | (?:(?:here|this)(?:'s|[ ]is)[ ])?my[ ]vote(?:[ ]is)? | (?:here|this)(?:'s|[ ]is)[ ]my | (?:from|for)[ ]me
  | (?:i(?:'m|[ ]am)?[ ])?(?:chang|switch|revis|updat)(?:e|ed|ing)?[ ](?:my[ ]\S+[ ])?(?:from[ ]\S+[ ])?to
)[ ]"""

# Before a marker.
SENTENCE_END = _pattern(rf"[.!?…](?={SPACE}) | [。\uff01{_EMOJI}]")
CLAUSE_END = _pattern(
    r"[,;:()–—\uff0c] | [ ]-+>?[ ] | =>| \b(?:so|but|thus|hence|therefore|otherwise|(?:al)?though)\b"
)
BULLET = _pattern(rf"(?:{SPACE}*+(?:[*#•]++|[-+](?![01]))){{1,4}}")
BOX = _pattern(r"[\[(](?P<inside>[^\[\]()]{0,5})[\])][ :-]*\Z | (?P<sign>[☐☑☒✅✔])\ufe0f?[ ]*\Z")
TICKS = frozenset("x*+vy✓✔√☑☒✅")
# A line that ends like this was wrapped in mid-sentence.
UNFINISHED = re.compile(
    r"\b(?:returns?|returned|an?|the|of|to|not|or|than|be|equals|my|your|three|with|will|would"
    r"|more|another|least [0-9]|(?:more|another|three|[0-9]) (?:binding|I?P?PMC))\Z",
    re.ASCII,
)
INTRODUCES = _pattern(
    rf"(?:.*[ ](?=i[ '])|(?:i[ ]think[ ])?{_MODIFIERS})(?:{_I_VOTE}{_MODIFIERS}(?:an?[ ]{_MODIFIERS})?)?"
)
# A report of checks, which a +1 may end with no comma: "build is fine +1".
WENT_WELL = _pattern(r"\b(?:ok|okay|fine|good|green|pass|passes|passed|works)[ ]?:?[ ]\Z")
WOULD = _pattern(rf"{_MODIFIERS}i(?:'d|[ ]would)[ ]{_MODIFIERS}")
LOOKS_GOOD = _pattern(
    rf"""{_MODIFIERS}(?:(?:other[ ]than|apart[ ]from|besides)[ ]\w+[ ])?
    (?:(?:th(?:e|is|at|ese)|it|all|everything|else|rest|changes?|patch|pr|fix|{_REVIEW}|{_MANNER})[ ])*"""
)
CLAIMS = _pattern(
    rf"""(?:^{_MODIFIERS}|'s[ ]|\b(?:is|goes|with|as|this|you[ ]have|(?:add|giv|cast|includ)(?:e|ing)?)[ ]
      |\bcarry(?:ing)?[ ](?:over[ ]|forward[ ])?)
    my[ ](?:own[ ])?(?:(?:non[ ]?)?binding[ ]|(?:ex|im)plicit[ ]|official[ ])?\Z"""
)
# With the number's sign: "exit code: -", "f(x) +".
BEFORE_A_NUMBER = _pattern(
    r"""(?:[(=<] | \w\(.*\) | (?<![\w.])[-+]?[0-9][ ]*, | [0-9][ ]- | \b(?:returns?|values?|index|offset)\b.*,
    | (?<!vote)(?<!verdict)(?<!conclusion)(?<!\bme)(?<!\bmine)(?<!myself)(?<!\bit):)[ ]*.\Z | >[ ]*-\Z"""
)
BEFORE_A_NOUN = _pattern(
    r"(?:\( | \b(?:syn|fin|rst|psh|flags?|types?|sent|got|received|e\.g\.)[,:] | @[\w-]+:)[ ]*\Z"
)
FIRST_PERSON = _pattern(r"\b(?:i|my|me)\b")
KIND_OF_REVIEW = _pattern(rf"\b{_REVIEW}[ ]\Z")
CONDITION = _pattern(r"\b(?:if|unless|once|when|until|before|after|whether)\b")
SUPPOSITION = _pattern(r"\b(?:if|when|whether)\b")
AWAITED = _pattern(r"\b(?:need|want|wait|expect)")
DENIAL = _pattern(r"\b(?:not|no|never|cannot|without)\b | n't")
FUTURE = _pattern(
    r"\b(?:will|would|could|can|may|might|should|ready|happy|willing)\b(?![ ]like) | 'll | 'd(?![ ]like)"
)
SOMEONE_ELSES = _pattern(
    rf"""(?:\b(?:the|an?|my|your|his|her|their|our|any|some|one|two|three|[0-9]+|another|more|this|that
        |as|to|of|with|for|gave|said|says|wrote|voted|votes?|got|has|have|had|was|were|needs?|please|write
        |reply|use|previous|prior|earlier|old|stale|last) | 's | @[\w ]+)[ ]{_MODIFIERS}\Z"""
)
ALREADY_CAST = _pattern(rf"(?:\b(?:the|my|your|his|her|their|previous|prior|earlier)|'s)[ ]{_MODIFIERS}\Z")
WITHDRAWS = _pattern(
    rf"""{_MODIFIERS}
    (?:i(?:'m|[ ]am|'ll|[ ]will|(?:'d|[ ]would)[ ]like[ ]to|[ ](?:have|need|want)[ ]to|[ ]must)?[ ])?
    (?:hereby[ ])?{_MODIFIERS}
    (?:(?:withdraw|retract|rescind|revok|remov|cancel)(?:e|ing|ling)?|tak(?:e|ing)[ ]back)
    [ ]my[ ](?:(?:previous|earlier|prior)[ ])?{_MODIFIERS}"""
)

# After a marker.
_NEXT_WORD = _any_of(
    "to for from on with as but and because since though although modulo pending after once until unless if "
    "assuming provided except per here too also again now overall anyway otherwise then so in at by due i we "
    "it this that these the there my me you just only not no nothing all everything thanks thank thx please "
    "sorry would looks looking sounds seems makes works breaks needs good great nice excellent awesome love "
    "like agree agreed yes lgtm tested verified checked built ran validated downloaded reviewed approve "
    "approved release ship go do don let lets same definitely absolutely totally really very myself without "
    "obviously given based of_course builds? tests? signatures sigs checksums"
)
_HASH = r"(?=[a-f]*+[0-9])[0-9a-f]{6,64}+(?![a-z0-9])"
_TO_A_HASH = rf"(?:{SPACE}|[{HIDDEN}{LINK}:,(@-])"
_WITHDRAWN = rf"{SPACE}++(?:cancel{SPACE}*+$|(?:is[ ](?:hereby[ ])?)?(?:withdrawn|retracted)\b)"
_MENTION = rf"""[-._'’](?!{_BINDING}|ish\b)[a-z] | \(\) | ["”] | {SPACE}*+(?:\(?{_BINDING}\)?{SPACE}*+)?(?:
        [?\uff1f=/]
      | (?:is|isn|are|was|were|means|stands|has|or|vs|votes|bots?|labels?|this[ ]if|on[ ](?:error|failure))\b
      | (?:from|by)[ ](?:@|(?!me\b)(?-i:[A-Z][a-z]))
      | :{SPACE}*+(?:[0-9]++{SPACE}*+(?:$|\()|(?-i:[A-Z]\w++(?:[ ][A-Z]\w++)*+(?:,|[ ]and)[ ][A-Z][a-z]))
    )"""
_COMMIT = rf"""{_TO_A_HASH}{{1,6}}+
    (?:(?:(?:commit|head|again|up|to|on|for|at|of){_TO_A_HASH}{{1,6}}+){{1,3}}+(?![0-9]++\b))?
    (?:https?://[^\s?\#]{{1,200}}?/commits?/|[\w.-]{{1,40}}+/[\w.-]{{1,100}}+@)?(?:{_HASH}\.{{2,3}})?"""
# +1, -1, ACK and NACK are also numbers and nouns. They count only before what can follow a vote.
_FOLLOWS_A_VOTE = rf"""{SPACE}*+(?:
        $ | [@{LINK}{HIDDEN}:;!…。、\uff01\uff08\uff0c{_EMOJI}] | です
      | (?:[.,(\[–—]|-++)(?!{SPACE}*+[-+]?[0-9]++\b)
      | [a-z]+ing[ ](?:an?|another|the|this|these|it)\b
      | https?:// | {_NEXT_WORD}\b(?![ ][-+]?[0-9]++(?!\w|\.[0-9]))
    )"""
# Always matches. The last group's name says what follows.
SEQUEL = _pattern(
    rf"""(?P<withdrawn>{_WITHDRAWN})
    | (?P<mention>{_MENTION})
    | {_COMMIT}(?P<commit>{_HASH})
    | (?P<from_me>{SPACE}++(?:from|for|by)[ ](?:me|my[ ](?:side|end))\b)
    | (?P<binding>(?:{SPACE}|[-,(\[\uff08])*+(?:i?p?pmc[ ,]*+)?{_BINDING})
    | (?P<invitation>{SPACE}++if[ ](?:you|not)\b)
    | (?P<fitting>{_FOLLOWS_A_VOTE})
    | (?P<sentence>{SPACE}++(?-i:[A-Z][a-z]))
    | (?P<other>)"""
)
# "+1 to that" and "+1 @ann" take up a remark. "+1 for the release" is about the proposal.
ON_A_POINT = _pattern(
    rf"""{SPACE}*+(?:@|(?:to|for|on)[ ](?!(?:th(?:e|is)[ ])?
        (?:me\b|merg|releas|ship|propos|pr\b|patch|change|rc|v?[0-9]|(?:this|it)[ .!]*+(?m:$))))"""
)
WRAPPED_NOTE = _pattern(rf"[ ]*\n[ ]*(\({_BINDING}\)|(?=[0-9a-f]{{40}}){_HASH})")
ENDS_A_COMMAND = _pattern(rf"(?:{SPACE}++no-issue)?{SPACE}*+$")
SUPPORT_AS_A_NOUN = _pattern(rf"{SPACE}*+(?:for|of|team|tickets?|requests?|will)\b")
NON_BINDING = _pattern(rf"(?<![a-z]){_NON_BINDING}")
# "I agree" with a person or on a point, or with a turn after it, says nothing of the proposal.
QUALIFIES_AN_OPINION = _pattern(
    rf"""{SPACE}*+(?:
        [?\uff1f] | (?:that|to|or|if|partly|partially|in[ ]part)\b
      | with[ ](?:@|(?-i:[A-Z])|(?:you|your|him|his|her|them|their|what|nothing|none|neither)\b)
    )"""
)
TURN = "[^a-z](but|however|though|although|yet)[^a-z]"
NOT_AFTER_ALL = "^[^.!?]*([^a-z]not|n['’]t)[^a-z]"

# Anywhere in a comment, each of these clues shows that it reports other people's votes.
_NAME = r"(?-i:[A-Z][a-z]+( [A-Z][a-z]+)+)"
_ROW = rf"[-* ]*({_NAME}[-,: ]+[-+][01]|[-+][01] \([a-z-]*binding\)[-,: ]+{_NAME})"
RESULT = (
    r"\[results?\]",
    r"(tally|(vote|voting) results?)( (is|are|as|follows))*:",
    r"vot(e|ing)(\s[^\s,:]*[^\s,:.!?]){0,8}\s(has (now )?(passed|failed|closed|ended)|passed"
    r"|is (now )?(closed|over)|(passes|carries|fails)(\swith\s|[.!:,]))",
    r"following\s(\S+\s){0,3}(votes|\+1s)|voted\s(as\sfollows|\+1:)",
    r"received\s\S+\s(binding\s)?\+1",
    r"(?m:^)[-* ]*(non.)?binding \+1s?:",
    rf"\+1( \([a-z-]*binding\))?:\n+[-* ]*{_NAME}\n+[-* ]*{_NAME}",
    rf"(?m:^){_ROW}.*\n+{_ROW}",
    "acks for (top )?commit",
)
