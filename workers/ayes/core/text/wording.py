"""The English round a marker that shows whether it is cast, or only talked about.

A pattern for what comes before a marker is applied to its clause, in lower case and with single spaces.
"""

import re

from ayes.core.text.prose.marks import CELL, END_LINK, HIDDEN, LINK, SPACE


def _any_of(words: str) -> str:
    """A pattern for any of the words, in which an underscore stands for a space."""
    return f"(?:{'|'.join(words.split())})".replace("_", "[ ]")


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.ASCII | re.IGNORECASE | re.VERBOSE)


_EMOJI = r"\u2600-\u27bf\U0001f300-\U0001faff"
_JOIN = r"[-_\u2010-\u2015 ]{0,3}"
_MISSPELT = r"b(?=[a-z]{4,8}\b)[bindg]*+[a-z]?[bindg]*+"  # the letters of "binding", and at most one stray
_NON_BINDING = rf"""(?:
    (?:not|un){_JOIN}binding | (?:n[mno]{{1,3}}e?|not(?=.{{5,10}}\))){_JOIN}(?:{_MISSPELT}|bind(?=\)))
  | no[nt]{_JOIN}(?:(?:an?|on|in|the|yet|member|of)[ ]){{0,4}}(?:i?p?pmc|committer)
  | (?<=\()(?:nb|advisory)(?=\))
)\b"""
NON_BINDING_CLUES = ("binding", "pmc", "committer", r"\((nb|advisory)\)", rf"n[mnot]{{1,3}}e?{_JOIN}b")
_BINDING = rf"(?:binding\b|{_NON_BINDING})"
_REVIEW = _any_of("concept approach code reviewe?d? tested untested light lightly post merge re ut cr")
_MANNER = _any_of(
    "and also still again now then overall anyways? ok okay yes yeah well actually definitely absolutely "
    "obviously unfortunately sadly regretfully naturally certainly totally fully currently personally "
    "probably generally basically finally of_course for_now in_general fwiw very big huge strong(?:ly)? "
    "weak(?:ly)? soft hard firm mild(?:ly)? slight(?:ly)? tentative(?:ly)? cautious reluctant(?:ly)? "
    "enthusiastic belated late quick partial(?:ly)? general initial conceptual trivial obvious rebased? diff "
    "sorry agreed? big_fat (?:condition|provision)al(?:ly)? "
    "for_(?:th(?:e|is|at|ese)_)(?:above_)?reasons?(?:_above)? "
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
BLANK = _pattern(rf"(?:\n|{SPACE})*+")
QUOTE_ABOVE = _pattern(rf"(?:^|\n){HIDDEN}\n++\Z")
# A shell's prompt, an operator, or a call or an index that is still open.
CODE_BEFORE = _pattern(r"^\$[ ] | (?:[=!<>]=|&&|\|\||[ ]=[ ])[^.,]*,?[ ]*\Z | \w[(\[][^()\[\]]*\Z | ^//")
# Matched at a number: it is in a table's cell, or is a value or a result.
AS_DATA = _pattern(
    "|".join(
        rf"(?<={lead})|(?<={lead}[ ])" for lead in (f"[|={CELL}]", "return", "returns", "returned", "code")
    )
)
DISOWNS_A_TRAILER = _pattern(r"\b(?:not|never|cannot|without|drop|remove|withdraw|retract)\b | n't")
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
    r"""(?:[(=<] | \w\(.*\) | (?<![\w.])[-+]?[0-9][ ]*, | [0-9][ ]-
    | \b(?:returns?|values?|index|offset|success)\b.*,
    | (?<!vote)(?<!verdict)(?<!conclusion)(?<!\bme)(?<!\bmine)(?<!myself)(?<!\bit):)[ ]*.\Z | >[ ]*-\Z"""
)
BEFORE_A_NOUN = _pattern(
    r"(?:\( | \b(?:syn|fin|rst|psh|flags?|types?|sent|got|received|e\.g\.)[,:] | @[\w-]+:)[ ]*\Z"
)
FIRST_PERSON = _pattern(r"\b(?:i|my|me)\b")
KIND_OF_REVIEW = _pattern(rf"\b{_REVIEW}[ ]\Z")
CONDITION = _pattern(r"\b(?:if|unless|once|when|until|before|after|whether)\b")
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
    "obviously given based see cf (?:even|only)_if subject_to when [a-z]{3,}ly of_course "
    "builds? tests? signatures sigs checksums"
)
# Digits alone are a quantity if a noun follows them, as in "100000 rows".
_HASH = rf"(?![0-9]++[ ](?!{_NEXT_WORD}\b)[a-z])(?=[a-f]*+[0-9])[0-9a-f]{{6,64}}+(?![a-z0-9])"
_TO_A_HASH = rf"(?:{SPACE}|[{HIDDEN}{LINK}:,(@-])"
_WITHDRAWN = rf"{SPACE}++(?:cancel(?![ ]the)\b|(?:is[ ](?:hereby[ ])?)?(?:withdrawn|retracted)\b)"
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
    | (?P<invitation>{SPACE}++if[ ](?:not|you(?:'d|[ ]would)?(?:[ ](?:also|too))?
        [ ](?:want|like|agree|think|support|approve|believe|care|need|prefer|use|are|have[ ]th|see)|you're)\b)
    | (?P<fitting>{_FOLLOWS_A_VOTE})
    | (?P<sentence>{SPACE}++(?-i:[A-Z][a-z]))
    | (?P<other>)"""
)
WRAPPED_NOTE = _pattern(rf"[ ]*\n{{1,2}}[ ]*(\({_BINDING}\)|(?<!\n\n)(?=[0-9a-f]{{40}}){_HASH})")
ENDS_A_COMMAND = _pattern(rf"(?:{SPACE}++no-issue)?(?:{_FOLLOWS_A_VOTE}|{SPACE}++(?-i:[A-Z]))(?<!to)")
ENDS_AN_ANSWER = _pattern(
    rf"""{SPACE}*+(?:
        $ | [-.,;:!(–—{_EMOJI}](?![ ]?(?:no|veto|abstain)\b) | (?:on|to|for|from|this|it|because|if|once)\b
    )"""
)
SUPPORT_AS_A_NOUN = _pattern(rf"{SPACE}*+(?:for|of|team|tickets?|requests?|will)\b")
NON_BINDING = _pattern(rf"(?<![a-z]){_NON_BINDING}")
# A trailer's name and address, which a mailer may have wrapped.
SIGNATURE = _pattern(r"\n?[^<\n]*+(?:\n?<[^>]*+>?)?")
# The end of a statement, a call, a list or a choice: "-1;", "-1)) {", "-1, flags);", "-1 : 0".
CODE_AFTER = _pattern(
    r"""\)*+;[ ]*+(?m:$) | \)++[ ]?[{)] | ,[ ]?[\w&*,.\->]++\)[;)] | ,\n(?:\t|[ ]*+[}\]])
    | [ ]:[ ](?:-?[0-9]|\w++(?:[;)(]|(?m:$))) | [ ](?:[=!<>]=|&&|\|\||<<)
    | .*(?:[)\]];|\*/|\}\))[ ]*+(?m:$)"""
)
# "+1. Open the valve" is a line of a diff if a line beside it is one too.
NUMBERED_ITEM = _pattern(r"[.)][ \t]++\S")
DIFF_LINE = _pattern(r"[-+][2-9][.)] | [-+]1[.)][ ] | \+[ ]*$ | \+(?:[a-z\t]|[ ]{2}) | \+\+\+ | @@")

# What a marker is about.
_TO = rf"{SPACE}*+(?:to|for|on|re|with(?=[ ]\w++['’]s))[ ]"
HAS_AN_OBJECT = _pattern(rf"{SPACE}*+@ | {_TO}(?!me\b|my[ ](?:side|end)|now\b|condition\b)")
_REMARK = _any_of(
    "concern point comment remark objection question suggestion nit feedback reply response answer "
    "explanation observation criticism reservation doubt worry worries sentiment analysis veto nac?k"
)
_JOINS = _any_of(
    "above below here that which about from by on of in re and but with despite too raised made you"
)
# A noun after it makes a remark into something else, as in "the point release".
ON_A_REMARK = _pattern(
    rf"""{_TO}(?:
        (?:that[ ])?(?:(?!{_JOINS}\b(?<!above))[@\w'’-]++[ ]){{0,3}}?{_REMARK}s?\b(?![ ](?!{_JOINS}\b)[a-z])
      | (?:what|everything|all)[ ](?:[@\w]++[ ]){{1,3}}?(?:said|says|wrote|raised|suggest\w*+|mentioned)\b
    )"""
)
_PROPOSAL = r"""(?:
    merg|releas|ship|land|propos|accept|adopt|approv|graduat|promot|publish|(?:mov|go)\w*+[ ](?:forward|ahead)
  | (?:pr|patch(?:set)?|series|change|idea|plan|concept|approach|motion|vote|candidate|rest|both|all)e?s?\b
  | rc|v?[0-9]|(?-i:[A-Z]{2,})-?[ ]?[0-9]
)"""
ON_THE_PROPOSAL = _pattern(
    rf"""{_TO}(?:(?:th(?:e|is|ese)[ ](?:\w++[ ])?|an?[ ])?{_PROPOSAL}
    | (?:this(?:[ ]one)?|it|these)\b(?![ ](?!(?:too|as|and|but|if|once|from)\b)[a-z]))"""
)
# These may name the proposal in other words: "+1 for the new logo", "+1 to that", "+1 to Java 17".
MAYBE_ON_THE_PROPOSAL = _pattern(rf"{SPACE}*+(?:@|for[ ]) | {_TO}(?:that(?![ ]\w)|(?-i:[A-Z])\w*+(?!['’]))")
# Unlike a row of a tally or of a ballot's key: "+1 to the idea".
ON_A_PART = _pattern(rf"{_TO}(?:th(?:e|is|at)|[a-z]+ing)\b")
# Each of these clues, after a plain assent, shows that it is not given to the proposal.
_WILL = r"(\bwill|['’]ll|let me|going to) (\w+ )?"
NOT_AN_APPROVAL = (
    r"(should|must|let['’]s|do)( ?not|n['’]t) (be )?(go in|merg|land|ship|releas|appl|accept|do th)",
    r"(should|must|let['’]s|needs to) (be )?(stop|reject|revert|abandon|withdraw|cancel|wait|hold off)",
    r"\b(not ready|(am|['’]m) (also )?against|bad idea|dropp(ed|ing) (it|th(is|e) (patch|series)))",
    rf"{_WILL}((take|have) a (\w+ )?look|look|review|check|fix|address|rework|respin|resend|do\b)",
    r"^\W*(thanks\W+)?(done|fixed|addressed|updated|noted)\b",
)
# Likewise after a plain ACK.
ANSWERS_A_REVIEW = (
    r"\b(my (bad|mistake|fault)|good (catch|point)|you('re| are) right|in v[0-9]|next (version|revision))",
    rf"{_WILL}(update|change|drop|remove|add|move|rename|send|use)\b",
    r"\b(dropped|removed|reverted|renamed|changed)\b",
)

# Conditions. Those that are only manners, such as "if it helps", are none.
CONDITION_CLUE = "if|once|when|unless|after|with|pending|provi|assum|long|soon|subject|con[dt]i|before|first"
_CHECKING = _any_of(
    "test check read review runn build verify look think try go discuss consider see download"
)
_FIXED = _any_of(
    "fixed addressed resolved corrected changed removed dropped added updated applied squashed sorted amended"
)
_IF = rf"""(?:
    (?<!even[ ])(?<!as[ ])if\b(?![ ](?:
        needed | necessary | not\b | (?:it|that|this)[ ](?:still[ ])?(?:helps|matters|counts) | my[ ]vote
      | (?:it's|it[ ]is|i'm|i[ ]am)[ ]not[ ]too[ ]late | you[ ](?:want|like|wish|prefer|ask|need)
      | (?:there[ ]are|you[ ]have)[ ](?:any[ ])?questions | i[ ](?:understand|read|recall|remember)
    ))
  | once\b(?![ ](?:again|more)) | unless\b | pending\b | assuming\b | provid(?:ed|ing)\b
  | (?:as|so)[ ](?:long|soon)[ ]as\b | subject[ ]to\b | (?:on|under)[ ](?:the[ ]|one[ ])?condition\b
  | (?:conditional|conditioned|contingent)[ ](?:up)?on\b
  # "After" and "when" also report what was done: "after testing it", "when built with Java 17".
  | after[ ](?:(?!{_CHECKING}ing)[a-z]+ing|rebase|squash|ci)\b
  | (?:after|when)[ ](?:(?:you|we|they|someone)\b(?![ ][a-z]+ed\b) | {_FIXED}\b
        | (?:[^\s.,;]++[ ]){{0,5}}?(?:is|are|gets?|goes|has|have|pass(?:es)?|lands?|succeeds|green|ready)\b)
  | with\s(?!or\b)(?:[^\s.,;]++\s){{1,8}}?{_FIXED}\b(?![ ](?:by|the|a)\b)
  | with[ ](?:that|those|these|the[ ](?:above|following|below))(?:[ ](?:change|fix|tweak)(?:e?s)?\b|[,:])
)"""
# What may stand between a marker and its condition.
_NOTE = rf"""(?:
    [-\s,:–—{HIDDEN}] | \([^()]{{0,20}}\) | (?:from|for|by)[ ]me\b | {_BINDING} | {_HASH}
  | {LINK}\S*?{END_LINK}
)"""
CONDITION_AFTER = _pattern(
    rf"""(?!,[ ]if[^.!?,]*+,[ ](?:i|we|you|please)\b)  # not "+1, if it breaks, we can revert"
    (?:(?!\n\n|\n(?-i:[A-Z])){_NOTE})*+
    (?:(?:to|for|on|with)[ ](?:[^\s,;]*+(?<![.!?])[ \n]){{0,6}}?(?:[^\s,;]++,[ \n])??)??
    [(]?(?:(?:but|though|and|only|just|of[ ]course|obviously),?\s){{0,3}}{_IF}
  | (?:{_NOTE}|[.!])*+(?:
        (?:but[ ])?only[ ](?:if|once|after|when) | provided[ ]that | as[ ]long[ ]as | assuming\b(?![^.!?]*,)
      | (?:but|though|just|please)\b[^.!?]{{0,120}}?\b
        (?:before[ ](?:\w++[ ]){{0,2}}?(?:merg|land|releas|commit|push|appl) | first[ ]*+(?:[.!]|(?m:$)))
    )"""
)
# "If all is well then +1", where no comma parts the two.
IF_THEN = _pattern(r"(?:if|once|when)[ ].*[ ](?:then|is[ ]\w+|pass(?:es)?)[ ]")
# The sentence that leads up to a marker may end in a comma or a colon, and then a blank line.
LEADS_UP = _pattern(
    rf"""[.!?](?=\s) | (?<![,:\n])\n\n(?!\s*\Z) | {HIDDEN}\n
    | \b(?:otherwise|anyway|regardless|either[ ]way|so(?![ ]long))\b"""
)
CONDITION_BEFORE = _pattern(
    rf"""(?:^\W*|[,;:(][ \n]|\n|\b(?:and|but)[ ]){_IF} | \b(?:condition|provision)al(?:ly)?[ ]\Z"""
)

# After "I agree" or "I disagree": a question or a half, a person or a point, or a point of the author's own.
QUALIFIES_AN_OPINION = _pattern(
    rf"{SPACE}*+(?:[?\uff1f]|(?:to|or|if|partly|partially|in[ ]part|with[ ](?:nothing|none|neither))\b)"
)
ON_ANOTHERS_POINT = _pattern(
    rf"{SPACE}*+(?:that\b|with[ ](?!(?:th(?:e|is|at|ese)|it|all|everything|[a-z]+ing)\b))"
)
ADDS_A_POINT = _pattern(
    rf"""{SPACE}*+[-,:;–—]{SPACE}*+(?:the|this|that|it|we|there|these|they)\b
    (?![^.!?]*\b(?:good|great|fine|right|better|merge|ship|worth)\b)"""
)
# Clues in the rest of its paragraph: a turn, and words of blame.
TURN = "[^a-z](but|however|though|although|yet)[^a-z]"
BLAME = (
    "[^a-z](not|never|bad|worse|wrong|terrible|awful|disaster|mistake|broken|harmful|dangerous|risky|useless"
    "|pointless|stop(ped)?|reject(ed)?|revert(ed)?|against)([^a-z]|$)|n['’]t[^a-z]"
)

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
# And each of these, that it asks for votes.
CALL_FOR_VOTES = (
    r"please\s(\w+\s){0,3}vote|cast\syour|call(ing)?\s(for\s)?(a\s)?vote|reply\swith|your\svotes?\b",
    r"vot(e|ing)\s(is|will\s\w+|remains|stays)\sopen|vot(e|ing)\s(will\s)?(close|end|run)s?\b",
)
