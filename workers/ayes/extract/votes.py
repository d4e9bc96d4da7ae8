"""Judges one marker by the words round it: is its author casting it, taking it back, or neither?"""

import re
from dataclasses import dataclass
from typing import NamedTuple

from ayes.extract import wording
from ayes.extract.markers import side_of
from ayes.extract.prose.clues import clue
from ayes.extract.prose.marks import BOLD, CELL, END_BOLD, STYLE
from ayes_schemas.fields import Stance

_REACH = 200  # characters on each side of a marker
_PLAIN = str.maketrans({BOLD: " ", END_BOLD: " ", STYLE: " ", "’": "'", "\xa0": " ", "\t": " ", "*": " "})
_may_be_advisory = clue(*wording.NON_BINDING_CLUES)
_HYPHEN = re.compile(r"(?<=[a-z])-")


@dataclass(slots=True)
class Vote:
    side: Stance
    cast: bool = False  # if not, it only stands where a vote could
    firm: bool = False  # plainly a ballot on the proposal
    bare: bool = False  # a plain number or thumb
    own: bool = False  # ticked or in the first person, so it counts even in a tally
    review: bool = False  # ACK, NACK or LGTM
    advisory: bool = False
    draft: str | None = None


class Withdrawal(NamedTuple):
    side: Stance | None  # None for "my vote"


class _Lead(NamedTuple):
    """What stands before a marker in its line."""

    line: str = ""
    sentence: str = ""
    clause: str = ""
    bulleted: bool = False
    opens_comment: bool = False


_NO_LEAD = _Lead()
_OPENING = _Lead(opens_comment=True)


def judge(marker: re.Match[str]) -> Vote | Withdrawal | None:
    """None for a marker that is only a word in a sentence."""
    kind = marker.lastgroup or ""
    word, end = marker[kind], marker.end()
    rest = marker.string[end : end + _REACH].partition("\n")[0]
    if not rest.strip() and (wrapped := wording.WRAPPED_NOTE.match(marker.string, end)):
        rest = " " + wrapped[1]
    lead = _lead(marker) if marker.start() else _OPENING
    if lead.line and (CELL in lead.line or lead.line[0] == "|" or lead.sentence.count('"') % 2):
        return None
    if lead.line.rstrip() == "[" and rest.lstrip().startswith("]"):
        lead, rest = _NO_LEAD, rest.lstrip()[1:]
    sequel = wording.SEQUEL.match(rest)
    assert sequel
    clause = lead.clause + "my " if kind == "noun" else lead.clause
    if (sequel.lastgroup == "withdrawn" and clause in ("", "my ")) or (
        clause and _withdraws(clause, lead, rest)
    ):
        return Withdrawal(None if word.lower() == "vote" else side_of(word))
    if kind in ("number", "ack", "lgtm"):
        return _judge_in_sentence(kind, word, lead, sequel)
    return None if kind == "noun" or clause else _judge_at_line_start(kind, word, lead, sequel)


def _lead(marker: re.Match[str]) -> _Lead:
    start = marker.start()
    above, _, line = marker.string[max(0, start - _REACH) : start].rpartition("\n")
    if bullet := wording.BULLET.match(line):
        line = line[bullet.end() :]
    elif wording.UNFINISHED.search(above.rstrip(" \t")[-12:]):
        line = above.rpartition("\n")[2] + " " + line
    line = line.translate(_PLAIN).lstrip()
    sentence = wording.SENTENCE_END.split(line)[-1].lower()
    words = _HYPHEN.sub(" ", wording.CLAUSE_END.split(sentence)[-1]).split()
    return _Lead(line, sentence, " ".join([*words, ""]), bool(bullet))


def _withdraws(clause: str, lead: _Lead, rest: str) -> bool:
    if "my " not in clause or not wording.WITHDRAWS.fullmatch(clause):
        return False
    return "?" not in rest and not wording.CONDITION.search(
        lead.sentence + wording.SENTENCE_END.split(rest)[0]
    )


def _judge_at_line_start(
    kind: str, word: str, lead: _Lead, sequel: re.Match[str]
) -> Vote | Withdrawal | None:
    """A slash command, a thumb or a bold word."""
    if kind == "bold":
        is_a_noun = wording.SUPPORT_AS_A_NOUN.match(sequel.string)
        return Vote(
            side_of(word), cast=not (lead.line or is_a_noun or sequel.lastgroup == "mention"), firm=True
        )
    if lead.line:
        return None
    if kind == "thumb":  # as a bullet, it heads one of a list of pros and cons
        cast = not lead.bulleted and sequel.lastgroup not in ("mention", "invitation", "other")
        return Vote(side_of(word), cast, bare=sequel.lastgroup != "from_me")
    if not wording.ENDS_A_COMMAND.match(sequel.string):
        return None
    return Withdrawal("support") if "-" in word else Vote("support", cast=True, firm=True)


def _judge_in_sentence(kind: str, word: str, lead: _Lead, sequel: re.Match[str]) -> Vote | None:
    """A number, an ACK or LGTM, which may stand anywhere."""
    side, follows, rest = side_of(word), sequel.lastgroup, sequel.string
    is_number = kind == "number"
    own = follows == "from_me"
    if lead.line and (box := wording.BOX.search(lead.line)):
        if (box["sign"] or box["inside"]).strip().lower() not in wording.TICKS:
            return None
        lead, own, follows = _NO_LEAD, True, "fitting"
    clause = lead.clause
    claimed = is_number and "my " in clause and bool(wording.CLAIMS.search(clause)) and not _is_denied(clause)
    draft = sequel["commit"]
    if draft:
        draft = None if is_number and draft.isdigit() else draft.lower()
    named = kind == "ack" and word.lower() not in ("ack", "nack")
    if kind == "ack" and follows != "other" and clause:  # "code review ACK", not "I tested ACK handling"
        named = named or bool(wording.KIND_OF_REVIEW.search(clause))
    # These are votes and nothing else, so they need only not be someone else's, or for later.
    unmistakable = own or claimed or named or draft is not None or follows == "binding"
    if lead.line and not claimed and not _may_be_cast(kind, word, lead, sequel, unmistakable):
        may_object = word == "NACK" and not (
            wording.DENIAL.search(clause) or wording.ALREADY_CAST.search(clause)
        )
        return Vote(side, review=True) if may_object else None

    if unmistakable or kind == "lgtm":
        cast = follows != "mention" and (named or follows != "invitation")
    elif is_number:
        starts_a_remark = follows == "sentence" and lead.opens_comment and side == "support"
        cast = starts_a_remark or (follows == "fitting" and not lead.bulleted)  # not in a list of numbers
    else:
        is_a_groan = word in ("ack", "Ack") and rest.rstrip(" \t") not in ("", ".")
        starts_a_remark = follows == "sentence" and lead.opens_comment and word == "NACK"
        cast = starts_a_remark or (follows == "fitting" and not is_a_groan)
    own = own or bool(clause and wording.FIRST_PERSON.search(clause))
    advisory = _may_be_advisory(clause + rest) and bool(wording.NON_BINDING.search(clause + rest))
    firm = unmistakable or (own and side == "support") or advisory or not is_number or "binding" in clause
    return Vote(side, cast, firm, not firm, own, not is_number, advisory, draft)


def _may_be_cast(kind: str, word: str, lead: _Lead, sequel: re.Match[str], unmistakable: bool) -> bool:
    """Whether the words before a marker in mid-line leave it the author's own vote, here and now."""
    clause = lead.clause
    if lead.line.endswith(("'", "“", "‘", "/")):
        return False
    if _is_denied(clause):
        return False
    if word == "+1" and not sequel.string.strip(" .!") and _went_well(lead.sentence):
        return True
    is_nack = kind == "ack" and side_of(word) == "oppose"  # "I'd NACK it" and "until then, NACK" object now
    introduces = wording.LOOKS_GOOD if kind == "lgtm" else wording.INTRODUCES
    if introduces.fullmatch(clause) or (is_nack and wording.WOULD.fullmatch(clause)):
        if not unmistakable and (wording.SUPPOSITION if is_nack else wording.CONDITION).search(lead.sentence):
            return False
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
    return not after_a_name and not wording.SOMEONE_ELSES.search(clause)


def _went_well(report: str) -> bool:
    return bool(wording.WENT_WELL.search(report)) and not (
        _is_denied(report) or wording.FUTURE.search(report)
    )


def _is_denied(clause: str) -> bool:
    return bool(wording.DENIAL.search(clause) or wording.CONDITION.search(clause))
