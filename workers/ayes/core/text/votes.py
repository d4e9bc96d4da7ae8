"""Judges one marker by the words round it: is its author casting it, and if not, why not?"""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ayes.core.text import wording
from ayes.core.text.markers import side_of
from ayes.core.text.prose.clues import clue
from ayes.core.text.prose.marks import BOLD, CELL, END_BOLD, STYLE
from ayes.core.text.trailers import names_author
from ayes_schemas.fields import Stance

REACH = 200  # how many characters on each side of a marker are read

Role = Literal[
    "cast",
    "withdrawal",  # takes an earlier vote back
    "conditional",  # support that hangs on a condition
    "on_a_remark",  # answers something other than the proposal
    "outranked",  # cast, but beside a firmer vote
    "doubtful",  # stands where a vote could, so it may put another in doubt
    "listed",  # in a tally, a ballot's key or an unticked box
    "talk",  # only a word in a sentence
    "code",  # in a command line, an expression or a scrap of a diff
    "carried",  # part of a patch
    "not_own",  # a trailer that names someone else, or is not in a reply
]
Quoted = Literal["patch", "review", "call", "other"]  # a patch, a review of one, or a call for votes

_GAP = re.compile(f"[{BOLD}{END_BOLD}{STYLE}\xa0\t*]")
_HYPHEN = re.compile(r"(?<=[a-z])-")
_IN_A_SENTENCE = ("number", "ack", "lgtm")
_PLAIN_REVIEWS = ("ack", "nack", "nak")
may_be_advisory = clue(*wording.NON_BINDING_CLUES)
_may_be_conditional = clue(wording.CONDITION_CLUE)
_says_otherwise = clue(*wording.NOT_AN_APPROVAL)
_turns = clue(wording.TURN)
_blames = clue(wording.BLAME)
_answers_a_review = clue(*wording.ANSWERS_A_REVIEW)


class Setting(NamedTuple):
    """What is known of a comment apart from its prose."""

    is_reply: bool = False
    author_id: str = ""
    is_a_patch: bool = False
    quotes: Quoted | None = None


@dataclass(slots=True)
class JudgedMarker:
    """One marker, and what its author means by it."""

    marker: re.Match[str]
    side: Stance
    role: Role = "talk"
    firm: bool = False  # plainly a ballot on the proposal
    bare: bool = False  # a plain number, thumb or ACK, which may only second another comment
    weak: bool = False  # may be about a detail, so it never replaces a firmer voice
    own: bool = False  # ticked or in the first person, so it counts even in a tally
    review: bool = False  # ACK, NACK, LGTM or a trailer
    aimed: bool = False  # names what it is about, as in "-1 to the name"
    advisory: bool = False
    draft: str | None = None


class _Lead(NamedTuple):
    """What stands before a marker in its line."""

    line: str = ""
    sentence: str = ""
    clause: str = ""
    bulleted: bool = False
    opens_comment: bool = False


_NO_LEAD = _Lead()
_OPENING = _Lead(opens_comment=True)


def judge(marker: re.Match[str], setting: Setting) -> JudgedMarker:
    """Asks whether the marker is cast, and then whether it is about the proposal and free of conditions."""
    vote = JudgedMarker(marker, side_of(marker[marker.lastgroup or 0]))
    after = marker.string[marker.end() : marker.end() + REACH]
    vote.role = _role(vote, after, setting)
    if vote.role == "cast":
        vote.aimed = bool(wording.HAS_AN_OBJECT.match(after))
        if setting.is_a_patch and not setting.quotes and vote.bare and after.partition("\n")[0].strip():
            vote.role = "carried"
        elif _is_on_a_remark(vote, after, setting):
            vote.role = "on_a_remark"
        elif vote.side == "support" and _is_conditional(marker, after):
            vote.role = "conditional"
    return vote


def _role(vote: JudgedMarker, after: str, setting: Setting) -> Role:
    marker = vote.marker
    kind = marker.lastgroup or ""
    if kind == "opinion":
        return "talk" if setting.is_reply else _role_of_opinion(vote)
    rest = after.partition("\n")[0]
    if not rest.strip() and (wrapped := wording.WRAPPED_NOTE.match(after)):
        rest = " " + wrapped[1]
    lead = _lead(marker, rest) if marker.start() else _OPENING
    if lead.line and (CELL in lead.line or lead.line[0] == "|" or lead.sentence.count('"') % 2):
        return "talk"
    if _is_code(marker, lead, after):
        return "code"
    if kind == "trailer":
        return _role_of_trailer(vote, lead, after, setting)
    if lead.line.rstrip() == "[" and rest.lstrip().startswith("]"):
        lead, rest = _NO_LEAD, rest.lstrip()[1:]
    sequel = wording.SEQUEL.match(rest)
    assert sequel
    clause = lead.clause + "my " if kind == "noun" else lead.clause
    if (sequel.lastgroup == "withdrawn" and clause in ("", "my ")) or _withdraws(clause, lead, rest):
        return "withdrawal"
    if may_be_advisory(clause + rest) and wording.NON_BINDING.search(clause + rest):
        vote.advisory = True
    if kind in _IN_A_SENTENCE:
        return _role_in_sentence(vote, lead, sequel)
    if kind == "answer":
        return _role_of_answer(vote, lead, sequel)
    return "talk" if kind == "noun" or clause else _role_at_line_start(vote, lead, sequel)


def _lead(marker: re.Match[str], rest: str) -> _Lead:
    start = marker.start()
    above, _, line = marker.string[max(0, start - REACH) : start].rpartition("\n")
    above = above.rpartition("\n")[2].rstrip(" \t")
    if bullet := wording.BULLET.match(line):
        line = line[bullet.end() :]
    elif wording.UNFINISHED.search(above[-12:]) or (not line.strip() and _runs_on(above, marker, rest)):
        line = f"{above} {line}"
    line = _plain(line).lstrip()
    sentence = wording.SENTENCE_END.split(line)[-1].lower()
    words = _HYPHEN.sub(" ", wording.CLAUSE_END.split(sentence)[-1]).split()
    return _Lead(line, sentence, " ".join([*words, ""]), bool(bullet))


def _plain(text: str) -> str:
    """Puts spaces for emphasis and other gaps, and straightens apostrophes."""
    return _GAP.sub(" ", text).replace("’", "'")


def _runs_on(above: str, marker: re.Match[str], rest: str) -> bool:
    """Whether a number or noun opens its line only because a sentence was wrapped there."""
    if marker[0] != "-1" and marker[0].lower() not in _PLAIN_REVIEWS:
        return False
    is_full = len(above) > 60 and above[-1].islower() and "://" not in above
    return bool(rest.strip()) and (is_full or above.endswith(",")) and "binding" not in rest


def _is_code(marker: re.Match[str], lead: _Lead, after: str) -> bool:
    if lead.line and (lead.line.count("`") % 2 or wording.CODE_BEFORE.search(lead.line)):
        return True
    if marker.lastgroup not in ("number", "ack"):
        return False
    if not lead.line and wording.NUMBERED_ITEM.match(after):
        above = marker.string[max(0, marker.start() - REACH) : marker.start()].split("\n")[-2:-1]
        return any(wording.DIFF_LINE.match(line) for line in above + after.split("\n")[1:2])
    return not lead.opens_comment and marker[0] != "+1" and bool(wording.CODE_AFTER.match(after))


def _withdraws(clause: str, lead: _Lead, rest: str) -> bool:
    if "my " not in clause or not wording.WITHDRAWS.fullmatch(clause):
        return False
    return "?" not in rest and not wording.CONDITION.search(
        lead.sentence + wording.SENTENCE_END.split(rest)[0]
    )


def _role_of_opinion(vote: JudgedMarker) -> Role:
    """Judges "I agree" or "I disagree", which counts if it opens the comment and nothing turns it."""
    prose, start, end = vote.marker.string, *vote.marker.span()
    if start > REACH or not wording.BLANK.fullmatch(prose, 0, start):
        return "talk"
    rest = prose[end : end + 1000].partition("\n\n")[0]
    if wording.QUALIFIES_AN_OPINION.match(rest) or _turns(rest):
        return "talk"
    vote.weak = True
    if wording.ON_ANOTHERS_POINT.match(rest):
        return "on_a_remark"
    may_agree_with_a_critic = vote.side == "support" and (wording.ADDS_A_POINT.match(rest) or _blames(rest))
    return "on_a_remark" if may_agree_with_a_critic else "cast"


def _role_of_trailer(vote: JudgedMarker, lead: _Lead, after: str, setting: Setting) -> Role:
    """Judges `Acked-by:` and its like, which count only in a reply from the person whom they name."""
    if setting.is_a_patch:
        return "carried"
    signature = wording.SIGNATURE.match(after)
    assert signature
    if not setting.is_reply or not names_author(signature[0], setting.author_id):
        return "not_own"
    if wording.DISOWNS_A_TRAILER.search(lead.clause) or "?" in signature[0]:
        return "talk"
    vote.firm = vote.own = vote.review = True
    return "cast"


def _role_of_answer(vote: JudgedMarker, lead: _Lead, sequel: re.Match[str]) -> Role:
    """Judges a vote in words, such as "Vote: yes" or "I abstain"."""
    if lead.clause and not wording.INTRODUCES.fullmatch(lead.clause):
        return "talk"
    if sequel.lastgroup == "mention" or not wording.ENDS_AN_ANSWER.match(sequel.string):
        return "talk"
    vote.firm, vote.own = True, not vote.marker[0].lower().startswith(("v", "a"))
    return "cast"


def _role_at_line_start(vote: JudgedMarker, lead: _Lead, sequel: re.Match[str]) -> Role:
    """Judges a bold word, a thumb or a slash command."""
    kind, follows = vote.marker.lastgroup, sequel.lastgroup
    if kind == "bold":
        vote.firm = True
        is_a_noun = wording.SUPPORT_AS_A_NOUN.match(sequel.string)
        return "doubtful" if lead.line or is_a_noun or follows == "mention" else "cast"
    if lead.line:
        return "talk"
    if kind == "thumb":  # as a bullet, it heads one of a list of pros and cons
        vote.bare = follows != "from_me"
        if follows == "other" and _says_otherwise(sequel.string):
            return "on_a_remark"
        return "doubtful" if lead.bulleted or follows in ("mention", "invitation", "other") else "cast"
    if not wording.ENDS_A_COMMAND.match(sequel.string) or follows == "mention":
        return "talk"
    vote.firm = True
    return "withdrawal" if "-" in vote.marker[0] else "cast"


def _role_in_sentence(vote: JudgedMarker, lead: _Lead, sequel: re.Match[str]) -> Role:
    """Judges a number, an ACK or LGTM, which may stand anywhere."""
    kind, word, follows, rest = vote.marker.lastgroup, vote.marker[0], sequel.lastgroup, sequel.string
    is_number = kind == "number"
    vote.review, vote.own = not is_number, follows == "from_me"
    if lead.line and (box := wording.BOX.search(lead.line)):
        if (box["sign"] or box["inside"]).strip().lower() not in wording.TICKS:
            return "listed"
        lead, vote.own, follows = _NO_LEAD, True, "fitting"
    clause = lead.clause
    claimed = is_number and "my " in clause and bool(wording.CLAIMS.search(clause)) and not _is_denied(clause)
    if draft := sequel["commit"]:
        if is_number and (draft.isdigit() or (word != "+1" and rest[0] == " " and not lead.opens_comment)):
            follows = "other"  # a quantity, or as in `git log -1 HASH`
        else:
            vote.draft = draft.lower()
    named = kind == "ack" and word.lower() not in _PLAIN_REVIEWS
    if kind == "ack" and follows != "other" and clause:  # "code review ACK", not "I tested ACK handling"
        named = named or bool(wording.KIND_OF_REVIEW.search(clause))
    # These are votes and nothing else, so they need only not be someone else's, or for later.
    unmistakable = vote.own or claimed or named or follows == "binding" or bool(vote.draft and not is_number)
    if lead.line and not claimed and not _may_be_cast(vote, lead, sequel, unmistakable):
        is_past = wording.DENIAL.search(clause) or wording.ALREADY_CAST.search(clause)
        return "doubtful" if word in ("NACK", "NAK") and not is_past else "talk"

    if unmistakable or vote.draft or kind == "lgtm":
        cast = follows != "mention" and (named or follows != "invitation")
    elif is_number:
        starts_a_remark = follows == "sentence" and lead.opens_comment and vote.side == "support"
        cast = starts_a_remark or (follows == "fitting" and not lead.bulleted)  # not in a list of numbers
    else:
        is_a_groan = word in ("ack", "Ack") and rest.rstrip(" \t") not in ("", ".")
        starts_a_remark = follows == "sentence" and lead.opens_comment and word in ("NACK", "NAK")
        cast = starts_a_remark or (follows == "fitting" and not is_a_groan)
    vote.own = vote.own or bool(clause and wording.FIRST_PERSON.search(clause))
    is_plain = not (unmistakable or vote.draft or vote.advisory or "binding" in clause)
    vote.bare = is_plain and kind != "lgtm" and not (vote.own and vote.side == "support")
    vote.firm = not vote.bare or not is_number
    return "cast" if cast else "doubtful"


def _may_be_cast(vote: JudgedMarker, lead: _Lead, sequel: re.Match[str], unmistakable: bool) -> bool:
    """Whether the words before a marker in mid-line leave it the author's own vote, here and now."""
    kind, word, clause = vote.marker.lastgroup, vote.marker[0], lead.clause
    if lead.line.endswith(("'", "“", "‘", "/")):
        return False
    if _is_denied(clause):
        return not sequel.string.strip(" .!") and bool(wording.IF_THEN.fullmatch(clause))
    if word == "+1" and not sequel.string.strip(" .!") and _went_well(lead.sentence):
        return True
    is_nack = kind == "ack" and vote.side == "oppose"  # "I'd NACK it" objects now
    introduces = wording.LOOKS_GOOD if kind == "lgtm" else wording.INTRODUCES
    if introduces.fullmatch(clause) or (is_nack and wording.WOULD.fullmatch(clause)):
        if clause or sequel.lastgroup == "from_me":
            return True
        if kind == "number":
            return not wording.BEFORE_A_NUMBER.search(lead.sentence + word[0])
        return unmistakable or not wording.BEFORE_A_NOUN.search(lead.sentence)
    if not unmistakable or wording.FUTURE.search(clause) or sequel.string.endswith("?"):
        return False
    if sequel.lastgroup == "from_me":
        return not wording.AWAITED.search(clause)
    after_a_name = kind == "number" and lead.line.split()[-1].istitle()
    return not after_a_name and word != "0" and not wording.SOMEONE_ELSES.search(clause)


def _went_well(report: str) -> bool:
    return bool(wording.WENT_WELL.search(report)) and not (
        _is_denied(report) or wording.FUTURE.search(report)
    )


def _is_denied(clause: str) -> bool:
    return bool(wording.DENIAL.search(clause) or wording.CONDITION.search(clause))


def _is_on_a_remark(vote: JudgedMarker, after: str, setting: Setting) -> bool:
    """Whether a cast marker answers a remark, going by its object, the words after it and any quote."""
    kind, start = vote.marker.lastgroup, vote.marker.start()
    if vote.aimed and (vote.bare or kind == "number") and wording.ON_A_REMARK.match(after):
        return vote.side == "support" or after.startswith(" to ")  # "-1 for Ann's concerns" gives a reason
    if vote.side != "support" or not (vote.bare or vote.weak):
        return False
    paragraph = after.partition("\n\n")[0]
    if _says_otherwise(paragraph) or (kind == "ack" and _answers_a_review(paragraph)):
        return True
    if vote.aimed and kind != "opinion" and setting.quotes != "call":
        if wording.ON_THE_PROPOSAL.match(after):
            return False
        if kind != "number" or not wording.MAYBE_ON_THE_PROPOSAL.match(after):
            return True
        vote.weak = not setting.is_reply
    if kind == "ack" and setting.is_reply:  # which is also how a patch's author takes note of a remark
        return setting.quotes in ("review", "other")
    if start and wording.QUOTE_ABOVE.search(vote.marker.string, max(0, start - 10), start):
        vote.weak = not setting.is_reply
        return kind == "ack" or setting.quotes == "review"
    return False


def _is_conditional(marker: re.Match[str], after: str) -> bool:
    """Whether a condition follows the marker, or opens the sentence that leads up to it."""
    if marker.lastgroup == "trailer":
        after = wording.SIGNATURE.sub("", after, 1)
    if _may_be_conditional(after) and wording.CONDITION_AFTER.match(_plain(after)):
        return True
    before = marker.string[max(0, marker.start() - REACH) : marker.start()]
    if not before or not _may_be_conditional(before):
        return False
    sentence = wording.LEADS_UP.split(_plain(before))[-1]
    return bool(wording.CONDITION_BEFORE.search(sentence))
