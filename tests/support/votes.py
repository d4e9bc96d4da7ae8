"""Events of votes, and their right result, worked out from the docs the slow and obvious way."""

from collections import Counter
from fractions import Fraction

from tests.chaos.checker.votes import DEFAULTS, PRESETS
from tests.support.threads import AGAINST, comment, deletion, iso

STANCES = ("support", "oppose", "block", "neutral")
MIXED = "+1 to the idea, -1 to this patch"
# What each body says. An opinion is read only where there is no parent.
BODIES = {
    "+1": {"stance": "support", "bare": True},
    "LGTM": {"stance": "support"},
    "-1": {"stance": "oppose"},
    "+0": {"stance": "neutral"},
    "ACK abc123": {"stance": "support", "draft": "abc123"},
    "+1 (non-binding)": {"stance": "support", "binding": False},
    "I withdraw my +1.": {"stance": "withdraw"},
    "I agree": {"stance": "support", "opinion": True},
    "I disagree": {"stance": "oppose", "opinion": True},
    "Why?": {},
    MIXED: {"doubt": True},
}
DRAFTS = ["abc123", "ABC123def", "abc12", "rc1", "rc2"]


def terms(version=1, thread_id="t", **fields):
    return {"type": "thread.updated", "thread_id": thread_id, "version": version, **fields}


def closing(thread_id="t", **fields):
    return {"type": "thread.closed", "thread_id": thread_id, **fields}


def ruling(comment_id, stance, updated_at=2000, **fields):
    about = {"type": "comment.ruled", "thread_id": "t", "comment_id": str(comment_id), "stance": stance}
    return about | {"updated_at": updated_at, "by": "mira", "reason": "By mail"} | fields


def reading(comment_id, stance, updated_at=2000, **fields):
    return ruling(comment_id, stance, updated_at, by=None, reason=None, model="m", confidence=0.9) | fields


def random_rule(rng, early):
    parts = {
        "preset": rng.choice([*PRESETS]),
        "veto": rng.choice(["block", "oppose", "none"]),
        "quorum": rng.randrange(5),
        "min_support": rng.randrange(4),
        "share": rng.choice([0, 0.6, 1, "2/3", "50%", ">1/2", ">0"]),
        "of": rng.choice(["cast", "voters"]),
        "proposer_counts": rng.random() < 0.5,
    }
    rule = {name: part for name, part in parts.items() if rng.random() < 0.4}
    return rule | {"early": True} if early else rng.choice([rule, rule, parts["preset"]])


def random_vote(rng, count, authors=6, early=False, doubts=True):
    """No two events tie on all but their content. Without `doubts` nobody is ever unclear."""
    bodies, parents = ([*BODIES], 0) if doubts else ([*BODIES][:-1], 4)
    names = [f"a{number}" for number in range(authors)]
    events = [terms(0, updated_at=1, rule=random_rule(rng, early))]
    for number in range(count):
        kind, comment_id = rng.random(), rng.randrange(count // 2 + 1)
        if kind < 0.12:
            fields = {
                "title": f"Title {number}",
                "proposer": rng.choice(names),
                "draft": rng.choice(DRAFTS),
                "voters": rng.sample(names, rng.randint(1, authors)),
                "binding_groups": [rng.choice("gh")],
                "closes_at": rng.randrange(5, 25),
                "rule": random_rule(rng, early),
            }
            some = {
                name: rng.choice([value] * 4 + [""]) for name, value in fields.items() if rng.random() < 0.3
            }
            if some.get("voters") == "":
                some["voters"] = rng.choice(["everyone", "everyone", []])
            if "draft" in some:
                some["draft_since"] = rng.choice(["", rng.randrange(1, 10)])
            events.append(terms(rng.randrange(3), updated_at=2 + rng.randrange(5) * count + number, **some))
        elif kind < 0.2:
            events.append(deletion(max(comment_id, parents), version=rng.randrange(3)))
        else:
            events.append(
                comment(
                    comment_id,
                    rng.choice(names),
                    rng.choice([*STANCES, "support", "withdraw", *[None] * 8]),
                    type="comment.edited",
                    created_at=rng.randrange(20),
                    updated_at=rng.choice([-(10**5)] * 5 + [100] * doubts)
                    + rng.randrange(5) * count
                    + number,
                    version=rng.randrange(3),
                    body=rng.choice([*bodies, "+1", "+1"]),
                    parent_id=rng.choice([None, str(rng.randrange(4))]),
                    weight=rng.choice([0, 0.1, 1, 1, 2.5]),
                    group=rng.choice([None, "g", "h"]),
                    draft=rng.choice([None, None, None, *DRAFTS]),
                    binding=rng.choice([None, None, True, False]),
                )
            )
    return events


def merged_terms(events):
    updates = [event for event in events if event["type"] == "thread.updated"]
    merged = {}
    for update in sorted(updates, key=lambda update: (update["version"], update.get("updated_at", 0))):
        merged |= update
    return {name: value for name, value in merged.items() if value != ""}


def words(events):
    """The live comments that speak of the vote, oldest first, less the assents to an objection."""
    latest = {}
    for event in sorted((event for event in events if "comment_id" in event), key=_precedence):
        latest[event["comment_id"]] = event
    read = {
        name: {"doubt": True} if "author_id" not in event else _read(event) for name, event in latest.items()
    }
    spoken = []
    for word in read.values():
        parent = word if word.get("bare") else {}
        for _ in read:  # which is enough steps to leave any chain of bare assents, unless it is a circle
            parent = read.get(parent["parent_id"], {}) if parent.get("bare") else parent
        if "author_id" in word and (word["stance"] or word["doubt"]) and parent.get("stance") not in AGAINST:
            spoken.append(word | {"doubt": word["doubt"] or parent.get("doubt")})
    return sorted(spoken, key=_place)


def ballots(events):
    return [word for word in words(events) if not word["doubt"]]


def _place(comment):
    return comment["created_at"], comment["comment_id"]


def _precedence(event):
    return event["version"], event["type"] == "comment.deleted", event.get("updated_at", 0)


def _read(event):
    text = BODIES[event["body"]]
    if text.get("opinion") and event["parent_id"]:
        text = {}
    event = event | {"doubt": None}
    if not event["stance"]:
        event |= {"inferred": True} | {
            name: text.get(name) for name in ("stance", "bare", "opinion", "doubt")
        }
    agrees = text.get("stance") == event["stance"]
    return event | {name: text.get(name) for name in ("draft", "binding") if agrees and event[name] is None}


def _prevailing(spoken):
    """Each author's last word, which may be a withdrawal."""
    held = {}
    for word in spoken:
        earlier = held.get(word["author_id"])
        if earlier and word.get("inferred") and not earlier.get("inferred") and earlier["stance"] in AGAINST:
            continue
        if earlier and word.get("opinion") and not earlier.get("opinion") and earlier["stance"] != "withdraw":
            continue
        held[word["author_id"]] = word
    return held


def voices(cast):
    return {author: voice for author, voice in _prevailing(cast).items() if voice["stance"] != "withdraw"}


def whole_rule(rule):
    rule = {"preset": rule} if isinstance(rule, str) else rule
    given = {name: part for name, part in rule.items() if name != "preset"}
    return DEFAULTS | PRESETS.get(rule.get("preset"), {}) | given


def _lacks_voters(merged):
    return "apache" in str(merged["rule"]) and merged.keys().isdisjoint(("voters", "binding_groups"))


def standing(voice, merged):
    if voice["created_at"] > merged.get("closes_at", float("inf")):
        return "late"
    drafts = [voice["draft"], merged.get("draft")]
    differ = all(drafts) and len(set(drafts)) > 1 and set(drafts) != {"abc123", "ABC123def"}
    is_early = not voice["draft"] and voice["created_at"] < merged.get("draft_since", 0)
    if voice["stance"] == "support" and (differ or is_early):
        return "stale"
    if voice["author_id"] == merged.get("proposer") and not whole_rule(merged["rule"])["proposer_counts"]:
        return "advisory"
    voters, groups = merged.get("voters", "everyone"), merged.get("binding_groups", [])
    if voters != "everyone" or groups:
        binds = (voters != "everyone" and voice["author_id"] in voters) or voice["group"] in groups
        return "binding" if binds else "advisory"
    return "advisory" if voice["binding"] is False or _lacks_voters(merged) else "binding"


def recount(events):
    """The score's `vote`, and each counted voice's stance and standing by author. Nobody may be unclear."""
    merged = merged_terms(events)
    if "rule" not in merged:
        return None, {}
    rule, has_list = whole_rule(merged["rule"]), merged.get("voters", "everyone") != "everyone"
    cast = voices(ballot for ballot in ballots(events) if standing(ballot, merged) != "late")
    standings = {author: (voice["stance"], standing(voice, merged)) for author, voice in cast.items()}
    binding = [voice for author, voice in cast.items() if standings[author][1] == "binding"]
    backers = {voice["author_id"] for voice in binding if voice["stance"] == "support" and voice["weight"]}
    voters = set(merged["voters"] if has_list else ())
    voters -= {None if rule["proposer_counts"] else merged.get("proposer")}
    counts = Counter(standings.values())

    def weight(*stances):
        return sum(Fraction(str(voice["weight"])) for voice in binding if voice["stance"] in stances)

    part, whole = weight("support"), weight("support", "oppose", "block")
    if rule["of"] == "voters":
        part, whole = len(backers & voters), len(voters)
    written = str(rule["share"])
    share = Fraction(written.strip(">%")) / (100 if "%" in written else 1)
    vetoing = {"block": ["block"], "oppose": ["block", "oppose"], "none": []}[rule["veto"]]
    met = {
        "voters": not _lacks_voters(merged),
        "veto": not any(voice["stance"] in vetoing for voice in binding),
        "quorum": len(binding) >= rule["quorum"],
        "min_support": len(backers) >= rule["min_support"],
        "share": written == "0"
        or (whole and (part > share * whole if ">" in written else part >= share * whole)),
    }
    vote = {
        "passing": all(met.values()),
        "unmet": [name for name in met if not met[name]],
        "number": 1,
        "result": None,
        "opens_at": None,
        "closes_at": iso(merged["closes_at"]) if "closes_at" in merged else None,
        **{kind: {stance: counts[stance, kind] for stance in STANCES} for kind in ("binding", "advisory")},
        "stale": counts["support", "stale"],
        "unclear": 0,
        "awaited": len(voters - {voice["author_id"] for voice in binding}) if has_list else None,
        "everyone_binds": not (has_list or "binding_groups" in merged or _lacks_voters(merged)),
    }
    return vote, standings
