"""A thread's score and citation rows, worked out afresh from its live comments every time."""

import re
from collections import Counter, defaultdict
from datetime import datetime
from typing import NamedTuple

MARKERS = {"+1": "support", "-1": "oppose"}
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


def comment_of(event):
    body = event.get("body", "")
    inferred = None if event.get("stance") else MARKERS.get(body.partition("\n")[0])
    return Comment(
        datetime.fromisoformat(event["created_at"]),
        event["comment_id"],
        event["author_id"],
        event.get("stance") or inferred,
        bool(inferred),
        round(event.get("weight", 1) * 1000),
        event.get("group"),
        dict.fromkeys(event.get("cites", ())) | dict(_sources_in(body)),
    )


def _sources_in(body):
    """Only the spellings that the load uses. Each source comes with its link."""
    for number in re.findall(r"arXiv:(\d{4}\.\d{5})", body):
        yield f"arxiv:{number}", f"https://arxiv.org/abs/{number}"
    for doi in re.findall(r"doi:(10\.\S+)", body):
        yield f"doi:{doi.lower()}", f"https://doi.org/{doi.lower()}"
    for link, page in re.findall(r"(https?://(?:www\.)?(example\.org/\w+)\S*)", body):
        yield f"url:https://{page}", link


def score_of(comments, deleted):
    """`comments` are the live ones, sorted."""
    latest = {comment.author_id: comment for comment in comments if comment.stance}
    voices = sorted(comment for comment in latest.values() if comment.stance != "withdraw")
    groups = defaultdict(list)
    for voice in voices:
        if voice.group:
            groups[voice.group].append(voice)
    largest = sorted(groups, key=lambda name: (-len(groups[name]), name))[:16]
    tally, (support, opposition) = _tally(voices), _weights(voices)
    blockers = [voice for voice in voices if voice.stance == "block"][:10]
    return tally | {
        "type": "thread.scored",
        "score": abs(tally["net"]),
        "status": "deleted" if deleted else tally["status"],
        "support_share": round(support / (support + opposition), 6) if support + opposition else None,
        "groups": {name: _tally(groups[name]) for name in largest},
        "blockers": [{"author_id": voice.author_id, "comment_id": voice.comment_id} for voice in blockers],
        "comments": len(comments),
        "participants": len({comment.author_id for comment in comments}),
        "inferred": sum(voice.inferred for voice in voices),
        "sources": len({source for comment in comments for source in comment.sources}),
    }


def _weights(voices):
    support = sum(voice.thousandths for voice in voices if voice.stance == "support")
    return support, sum(voice.thousandths for voice in voices if voice.stance in AGAINST)


def _tally(voices):
    support, opposition = _weights(voices)
    counts = Counter(voice.stance for voice in voices)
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
        "voices": {stance: counts[stance] for stance in ("support", "oppose", "block", "neutral")},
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
        "first_comment_id": citing[0].comment_id if citing else None,
        "url": citing[0].sources[source] if citing else None,
    }
