"""A vote, worked out afresh from a thread's terms and live comments every time."""

import re
from datetime import datetime
from fractions import Fraction

from tests.chaos.checker.scoring import count_stances, voices_of, weights_of, written

TERMS = ("title", "url", "proposer", "draft", "voters", "binding_groups", "closes_at", "rule", "hold")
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
        closing_time(event)
        rule = whole_rule(event.get("rule") or {})
    except (KeyError, ValueError):
        return False
    is_web_link = (event.get("url") or "http").startswith("http")
    return is_web_link and rule.keys() == DEFAULTS.keys() and _fraction(rule["share"]) <= 1


def closing_time(terms):
    return datetime.fromisoformat(terms["closes_at"]) if terms.get("closes_at") else None


def whole_rule(rule):
    parts = {"preset": rule} if isinstance(rule, str) else dict(rule)
    preset = PRESETS[parts.pop("preset")] if "preset" in parts else {}
    return DEFAULTS | preset | parts


class Vote:
    """`terms` have no cleared field, and `comments` are the live ones, sorted."""

    def __init__(self, terms, comments):
        self.rule = whole_rule(terms["rule"])
        self._terms = terms
        self._barred = None if self.rule["proposer_counts"] else terms.get("proposer")
        self._electorate = set(terms.get("voters", ())) - {self._barred}
        self.voices = {"binding": [], "advisory": [], "stale": []}
        for voice in voices_of(comments, closing_time(terms)):
            self.voices[self._standing(voice)].append(voice)
        self.awaited = sorted(self._electorate - {voice.author_id for voice in self.voices["binding"]})

    def summary(self):
        unmet, closes_at = self._unmet(), closing_time(self._terms)
        return {
            "passing": not unmet,
            "unmet": unmet,
            "result": None,
            "closes_at": closes_at and written(closes_at),
            "binding": count_stances(self.voices["binding"]),
            "advisory": count_stances(self.voices["advisory"]),
            "stale": len(self.voices["stale"]),
            "awaited": len(self.awaited) if "voters" in self._terms else None,
        }

    def _standing(self, voice):
        draft, voters, groups = (self._terms.get(name, ()) for name in ("draft", "voters", "binding_groups"))
        if voice.stance == "support" and voice.draft and draft and not _is_same_draft(voice.draft, draft):
            return "stale"
        binds = voice.author_id in voters or voice.group in groups if voters or groups else voice.binding
        return "binding" if binds and voice.author_id != self._barred else "advisory"

    def _unmet(self):
        rule, binding = self.rule, self.voices["binding"]
        supporters = [voice for voice in binding if voice.stance == "support"]
        support, opposition = weights_of(binding)
        cast, voters = (support, support + opposition), (len(supporters), len(self._electorate))
        met = {
            "veto": not any(voice.stance in VETOES[rule["veto"]] for voice in binding),
            "quorum": len(binding) >= rule["quorum"],
            "min_support": sum(voice.thousandths > 0 for voice in supporters) >= rule["min_support"],
            "share": _reaches(rule["share"], *(cast if rule["of"] == "cast" else voters)),
        }
        return [name for name, is_met in met.items() if not is_met]


def _is_same_draft(*drafts):
    short, long = sorted((draft.lower() for draft in drafts), key=len)
    are_hashes = all(re.fullmatch("[0-9a-f]{6,}", draft) for draft in (short, long))
    return long.startswith(short) if are_hashes else drafts[0] == drafts[1]


def _fraction(share):
    text = str(share).removeprefix(">")
    return Fraction(text.removesuffix("%")) / (100 if text.endswith("%") else 1)


def _reaches(share, part, whole):
    needed = _fraction(share)
    if not needed or not whole:
        return not needed
    return part > needed * whole if str(share).startswith(">") else part >= needed * whole
