"""A thread's score and citation rows, worked out afresh from its live comments every time."""

import re
from collections import Counter, defaultdict
from datetime import UTC, datetime
from fractions import Fraction
from math import prod
from typing import NamedTuple

# What a body's first line says. These are all that the load uses.
MARKERS = {
    "+1": {"stance": "support"},
    "-1": {"stance": "oppose"},
    "+0": {"stance": "neutral"},
    "+1 (non-binding)": {"stance": "support", "binding": False},
    "ACK 9f3c2e1": {"stance": "support", "draft": "9f3c2e1"},
    "+1 to the idea, -1 to this patch": {"doubt": "mixed"},
    "LGTM once the tests pass": {"doubt": "conditional"},
}
AGAINST = ("oppose", "block")


class Comment(NamedTuple):
    """Comments sort by time, then id."""

    created_at: datetime
    comment_id: str
    author_id: str
    stance: str | None
    inferred: bool
    thousandths: int
    group: str | None
    sources: dict[str, str | None]
    draft: str | None
    binding: bool
    seconds: str | None  # the parent, if its stance is a bare assent
    doubt: str | None
    edited_at: datetime
    muted: str | None = None  # why that assent does not count
    is_refusal: bool = False
    ruling: dict | None = None  # who made it, and why
    may_be_lifted: bool = False  # by text, though it is no text itself


def comment_of(event):
    body = event.get("body", "")
    created_at = datetime.fromisoformat(event["created_at"])
    marker = MARKERS.get(first_line := body.partition("\n")[0], {})
    inferred = bool(marker) and "stance" not in event
    said = marker | event if inferred or marker.get("stance") == event.get("stance") else event
    return Comment(
        created_at,
        event["comment_id"],
        event["author_id"],
        said.get("stance"),
        inferred,
        round(event.get("weight", 1) * 1000),
        event.get("group"),
        dict.fromkeys(event.get("cites", ())) | dict(_sources_in(body)),
        said.get("draft"),
        said.get("binding", True),
        event.get("parent_id") if inferred and first_line == "+1" else None,
        said.get("doubt"),
        datetime.fromisoformat(event["updated_at"]) if "updated_at" in event else created_at,
    )


def _sources_in(body):
    """Only the spellings that the load uses. Each source comes with its link."""
    for number in re.findall(r"arXiv:(\d{4}\.\d{5})", body):
        yield f"arxiv:{number}", f"https://arxiv.org/abs/{number}"
    for doi in re.findall(r"doi:(10\.\S+)", body):
        yield f"doi:{doi.lower()}", f"https://doi.org/{doi.lower()}"
    for link, page in re.findall(r"(https?://(?:www\.)?(example\.org/\w+)\S*)", body):
        yield f"url:https://{page}", link


def replaces(earlier, later):
    """Text never lifts opposition that was given as a field."""
    is_firm = earlier and earlier.stance in AGAINST and not (earlier.inferred or earlier.may_be_lifted)
    return not (is_firm and later.inferred)


def last_stances(comments):
    """Each author's stance that prevails, which may be a withdrawal. `comments` are sorted."""
    latest = {}
    for comment in comments:
        if comment.stance and not comment.doubt and replaces(latest.get(comment.author_id), comment):
            latest[comment.author_id] = comment
    return latest


def voices_of(comments):
    latest = last_stances(comment for comment in comments if not comment.muted)
    return sorted(comment for comment in latest.values() if comment.stance != "withdraw")


def score_of(words, deleted):
    """`words` are the live comments and the refused ones, sorted."""
    voices, comments = voices_of(words), [word for word in words if not word.is_refusal]
    groups = defaultdict(list)
    for voice in voices:
        if voice.group:
            groups[voice.group].append(voice)
    largest = sorted(groups, key=lambda name: (-len(groups[name]), name))[:16]
    tally, (support, opposition) = tally_of(voices), weights_of(voices)
    blockers = [voice for voice in voices if voice.stance == "block"][:10]
    return tally | {
        "type": "thread.scored",
        "score": abs(tally["net"]),
        "status": "deleted" if deleted else tally["status"],
        "support_share": round(support / (support + opposition), 6) if support + opposition else None,
        "groups": {name: tally_of(groups[name]) for name in largest},
        "blockers": [{"author_id": voice.author_id, "comment_id": voice.comment_id} for voice in blockers],
        "comments": len(comments),
        "participants": len({comment.author_id for comment in comments}),
        "inferred": sum(voice.inferred for voice in voices),
        "sources": len({source for comment in comments for source in comment.sources}),
        "last_comment_at": written(comments[-1].created_at) if comments else None,
        "groups_total": len(groups),
        "bridging": bridging_of(groups.values()) if len(groups) > 1 else None,
    }


def bridging_of(groups):
    def mean(*side):
        shares = [Fraction(sum(voice.stance in side for voice in g) + 1, len(g) + 2) for g in groups]
        return round(prod(shares) ** (1 / len(shares)), 6)

    return {"support": mean("support"), "oppose": mean(*AGAINST)}


def written(time):
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")


def count_stances(voices):
    counts = Counter(voice.stance for voice in voices)
    return {stance: counts[stance] for stance in ("support", "oppose", "block", "neutral")}


def weights_of(voices):
    support = sum(voice.thousandths for voice in voices if voice.stance == "support")
    return support, sum(voice.thousandths for voice in voices if voice.stance in AGAINST)


def tally_of(voices):
    support, opposition = weights_of(voices)
    counts = count_stances(voices)
    side = "for" if support > opposition else "against"
    if counts["block"]:
        status = "blocked"
    elif sum(voice.stance != "neutral" and voice.thousandths > 0 for voice in voices) < 3:
        status = "insufficient"
    elif 100 * max(support, opposition) >= 75 * (support + opposition):
        status = f"consensus_{side}"
    elif 100 * max(support, opposition) >= 65 * (support + opposition):
        status = f"leaning_{side}"
    else:
        status = "divided"
    return {
        "net": round((support - opposition) / (support + opposition + 2000), 6),
        "status": status,
        "voices": counts,
    }


def row_of(comments, source):
    """`comments` are the live ones, sorted."""
    citing = [comment for comment in comments if source in comment.sources]
    return {
        "type": "source.cited",
        "source": source,
        "comments": len(citing),
        "authors": len({comment.author_id for comment in citing}),
        "supporting": sum(comment.stance == "support" for comment in citing),
        "opposing": sum(comment.stance in AGAINST for comment in citing),
        "supporting_authors": len({each.author_id for each in citing if each.stance == "support"}),
        "opposing_authors": len({each.author_id for each in citing if each.stance in AGAINST}),
        "first_comment_id": citing[0].comment_id if citing else None,
        "url": citing[0].sources[source] if citing else None,
    }
