"""A vote, worked out afresh from a thread's terms and live comments every time."""

import re
from collections import defaultdict
from datetime import datetime
from fractions import Fraction
from hashlib import blake2s

from tests.chaos.checker.scoring import (
    AGAINST,
    count_stances,
    last_stances,
    replaces,
    voices_of,
    weights_of,
    written,
)

LABELS = {"title", "url"}
TERMS = LABELS | {"proposer", "draft", "draft_since", "voters", "binding_groups", "closes_at", "rule"}
TERMS |= {"opens_at", "hold", "work_in_progress", "withdrawn"}
NAMELESS = "\0"  # starts what stands for an erased author in the terms
DEFAULTS = {
    "veto": "block",
    "quorum": 0,
    "min_support": 1,
    "share": ">1/2",
    "of": "cast",
    "proposer_counts": True,
    "early": False,
}
PRESETS = {
    "majority": {"veto": "none"},
    "two-thirds": {"veto": "none", "share": "2/3"},
    "apache-release": {"veto": "none", "min_support": 3},
    "apache-code": {"veto": "oppose", "min_support": 3, "share": 0},
    "lazy": {"veto": "oppose", "min_support": 0, "share": 0},
    "review": {"veto": "oppose", "share": 0, "proposer_counts": False},
}
VETOES = {"block": ("block",), "oppose": ("block", "oppose"), "none": ()}


def are_good_terms(event):
    """Knows only the faults that the load makes."""
    try:
        rule, _ = terms_in(event).get("rule") or (DEFAULTS, False)
    except (KeyError, ValueError):
        return False
    is_web_link = (event.get("url") or "http").startswith("http")
    are_known = event.keys() <= {*TERMS, "type", "thread_id", "version", "updated_at", "routine", "x_serial"}
    return are_known and is_web_link and rule.keys() == DEFAULTS.keys() and _fraction(rule["share"]) <= 1


def terms_in(event):
    """The fields that an update sets. One that it clears is None."""
    readers = dict.fromkeys(("opens_at", "closes_at", "draft_since"), datetime.fromisoformat)
    readers |= {"rule": _rule_of, "binding_groups": set}
    terms = {
        name: readers.get(name, lambda value: value)(event[name]) if event[name] else None
        for name in TERMS & event.keys()
    }
    if "voters" in event:
        terms["voters"] = None if event["voters"] == "everyone" else set(event["voters"])
    return terms


def _rule_of(rule):
    """All its parts, and whether it needs a list of voters."""
    parts = {"preset": rule} if isinstance(rule, str) else dict(rule)
    name = parts.pop("preset", None)
    return DEFAULTS | (PRESETS[name] if name else {}) | parts, name in ("apache-release", "apache-code")


def deadline_in(terms):
    opens_at, closes_at = terms.get("opens_at"), terms.get("closes_at")
    return None if opens_at and closes_at and closes_at < opens_at else closes_at


def provenance_of(word):
    read_from = "ruling" if word.ruling else "text" if word.inferred else "field"
    return (
        dict.fromkeys(("by", "reason", "model", "confidence"))
        | {"read_from": read_from}
        | (word.ruling or {})
    )


def hash_of(author_id):
    return blake2s(author_id.encode(), digest_size=16).hexdigest()


class Vote:
    """`words` are the live comments and the refused ones, sorted."""

    def __init__(self, terms, words, awaits_update, number=1):
        self._number = number
        (self.rule, needs_list), self._terms, self._awaits_update = terms["rule"], terms, awaits_update
        self._voters, self._groups = terms.get("voters"), terms.get("binding_groups") or ()
        self._has_list = self._voters is not None or bool(self._groups)
        self._lacks_list = needs_list and not self._has_list and "voters" not in terms
        self._barred = None if self.rule["proposer_counts"] else terms.get("proposer")
        self._electorate = (self._voters or set()) - {self._barred}
        self._said = defaultdict(list)
        for word in words:
            if not terms.get("opens_at") or word.created_at >= terms["opens_at"]:
                self._said[word.author_id].append(word)
        cast = {author: self._cast(said) for author, said in sorted(self._said.items())}
        self._cast_by = {author: word for author, word in cast.items() if word and word.stance != "withdraw"}
        self.standings = {author: self._standing(word) for author, word in self._cast_by.items()}
        self._binding, self._unclear = self._with_standing("binding"), self._with_standing("unclear")
        self._awaited = self._electorate - {voice.author_id for voice in self._binding + self._unclear}
        self.unmet = self._unmet()

    def waits(self):
        return bool({"unclear", "voters"} & {*self.unmet}) and "withdrawn" not in self.unmet

    def passes_early(self):
        is_held = self._terms.get("hold") or self._terms.get("work_in_progress")
        if self.unmet or is_held or not self.rule["early"] or not _backers(self._binding):
            return False
        return self._has_share(self._binding + self._unclear, 1000 * len(self._awaited))

    def summary(self):
        opens_at, closes_at = self._terms.get("opens_at"), deadline_in(self._terms)
        return {
            "number": self._number,
            "opens_at": opens_at and written(opens_at),
            "passing": not self.unmet,
            "unmet": self.unmet,
            "result": None,
            "closes_at": closes_at and written(closes_at),
            "binding": count_stances(self._binding),
            "advisory": count_stances(self._with_standing("advisory")),
            "stale": len(self._with_standing("stale")),
            "unclear": len(self._unclear),
            "awaited": None if self._voters is None else len(self._awaited),
            "everyone_binds": not (self._has_list or self._lacks_list),
        }

    def roll_call(self):
        """The load's threads are too small for these lists to be cut."""
        voices = [
            {"author_id": v.author_id, "stance": stance, "standing": standing, "comment_id": v.comment_id}
            | {"weight": v.thousandths / 1000, **provenance_of(v)}
            for standing in ("binding", "stale", "advisory")
            for stance in ("block", "oppose", "support", "neutral")
            for v in self._with_standing(standing)
            if v.stance == stance
        ]
        unclear, voters = [voice.author_id for voice in self._unclear], self._voters or ()
        in_order = sorted(
            self._said, key=lambda name: (name not in unclear, name not in [*unclear, *voters], name)
        )
        return {
            "voices": voices,
            "awaited": sorted(name for name in self._awaited if not name.startswith(NAMELESS)),
            "unclear": unclear,
            "uncounted": [*filter(None, map(self._uncounted, in_order))],
        }

    def _uncounted(self, author):
        word, last, standing = self._cast_by.get(author), self._said[author][-1], self.standings.get(author)
        if standing == "binding" or (word == last and not word.doubt):
            return None
        if word and word.doubt:
            last, reason = word, word.doubt
        elif last.doubt or not last.stance:
            reason = last.doubt or ("ruled_out" if last.ruling else "no_marker")
        elif self._is_late(last):
            reason = "late"
        else:
            reason = last.muted or ("withdrawn" if last.stance == "withdraw" and not word else "outranked")
        if reason == "no_marker" and (standing or author not in (self._voters or ())):
            return None
        return {
            "author_id": author,
            "comment_id": last.comment_id,
            "reason": reason,
            "ruling": last.ruling and provenance_of(last),
        }

    def _with_standing(self, standing):
        return [word for author, word in self._cast_by.items() if self.standings[author] == standing]

    def _is_late(self, word):
        return bool(closes_at := deadline_in(self._terms)) and word.created_at > closes_at

    def _cast(self, said):
        """A clear vote ends an author's doubt even after the deadline."""
        word = self._latest([word for word in said if not self._is_late(word)])
        later = self._latest(said) if word and word.doubt else None
        return later if later and not later.doubt and self._is_late(later) else word

    def _latest(self, said):
        [word] = last_stances(w for w in said if w.muted != "under_an_objection").values() or [None]
        doubtful = max((w for w in said if w.doubt), default=None)
        if doubtful and (not word or (doubtful > word and replaces(word, doubtful))):
            return self._at_worst(doubtful, doubtful.doubt, word)
        if word and word.muted:
            return self._at_worst(word, word.muted, *voices_of(said))
        if word and word.stance not in AGAINST and not self._is_late(word):
            is_edited_late = self._is_late(word._replace(created_at=word.edited_at))
            return self._at_worst(word, "edited_late") if is_edited_late else word
        return word

    def _at_worst(self, word, doubt, earlier=None):
        """It binds, weighs and blocks if either it or the voice before it does."""
        earlier = earlier or word
        return word._replace(
            doubt=doubt,
            stance="block" if "block" in (word.stance, earlier.stance) else "oppose",
            thousandths=max(word.thousandths, earlier.thousandths),
            group=word.group if word.group in self._groups else earlier.group,
            binding=word.binding or earlier.binding,
        )

    def _standing(self, word):
        draft, since = self._terms.get("draft"), self._terms.get("draft_since")
        is_old = (
            draft and not is_same_draft(word.draft, draft)
            if word.draft
            else since and word.created_at < since
        )
        if word.stance == "support" and is_old:
            return "stale"
        is_listed = word.author_id in (self._voters or ()) or word.group in self._groups
        binds = is_listed if self._has_list else word.binding and not self._lacks_list
        if binds and self._barred not in (word.author_id, NAMELESS + hash_of(word.author_id)):
            return "unclear" if word.doubt else "binding"
        return None if word.doubt else "advisory"

    def _unmet(self):
        unmet = self._shortfalls(self._binding)
        passes_anyway = not unmet and not self._shortfalls(self._binding + self._unclear)
        could_pass = not self._shortfalls(
            self._binding + [v._replace(stance="support") for v in self._unclear]
        )
        return [
            *["voters"] * self._lacks_list,
            *unmet,
            *["unclear"] * (self._awaits_update or (could_pass and not passes_anyway)),
            *["withdrawn"] * bool(self._terms.get("withdrawn")),
        ]

    def _shortfalls(self, binding):
        met = {
            "veto": not any(voice.stance in VETOES[self.rule["veto"]] for voice in binding),
            "quorum": len(binding) >= self.rule["quorum"],
            "min_support": len(_backers(binding)) >= self.rule["min_support"],
            "share": self._has_share(binding),
        }
        return [name for name, is_met in met.items() if not is_met]

    def _has_share(self, binding, more_opposition=0):
        if self.rule["of"] == "voters":
            return _reaches(
                self.rule["share"], len(_backers(binding) & self._electorate), len(self._electorate)
            )
        support, opposition = weights_of(binding)
        return _reaches(self.rule["share"], support, support + opposition + more_opposition)


def _backers(voices):
    return {voice.author_id for voice in voices if voice.stance == "support" and voice.thousandths}


def is_same_draft(*drafts):
    short, long = sorted((draft.lower() for draft in drafts), key=len)
    is_hash = re.fullmatch("[0-9a-f]+", long) and (not long.isdigit() or len(long) >= 40)
    return long.startswith(short) if is_hash and len(short) >= 6 else drafts[0] == drafts[1]


def _fraction(share):
    text = str(share).removeprefix(">")
    return Fraction(text.removesuffix("%")) / (100 if text.endswith("%") else 1)


def _reaches(share, part, whole):
    needed = _fraction(share)
    if not needed or not whole:
        return not needed
    return part > needed * whole if str(share).startswith(">") else part >= needed * whole
