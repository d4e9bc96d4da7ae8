"""Comment events for tests, and their right result, worked out the slow and obvious way."""

from collections import Counter
from datetime import UTC, datetime
from fractions import Fraction
from statistics import geometric_mean

AGAINST = ("oppose", "block")
FROM_A_FIELD = {"read_from": "field", "by": None, "reason": None, "model": None, "confidence": None}
STANCES = ["support", "support", "oppose", "neutral", "block", "withdraw", None]


def comment(comment_id, author_id=None, stance="support", thread_id="t", **fields):
    return {
        "thread_id": thread_id,
        "comment_id": str(comment_id),
        "author_id": str(comment_id if author_id is None else author_id),
        "created_at": 1000,
        "stance": stance,
        **fields,
    }


def deletion(comment_id, thread_id="t", **fields):
    return {"type": "comment.deleted", "thread_id": thread_id, "comment_id": str(comment_id), **fields}


def random_events(rng, count, threads=2, authors=6, groups=3, sources=4):
    """Posts, edits and deletes. No two events of a comment tie on all but their content."""
    events = []
    for number in range(count):
        thread_id, comment_id = f"t{rng.randrange(threads)}", rng.randrange(count // 3 + 1)
        kind = rng.random()
        if kind < 0.15:
            events.append(deletion(comment_id, thread_id, version=rng.choice([None, 0, 1, 2])))
            continue
        pages = [f"https://example.org/{rng.randrange(sources)}" for _ in range(rng.choice([0, 0, 1, 2]))]
        events.append(
            comment(
                comment_id,
                rng.randrange(authors),
                rng.choice(STANCES),
                thread_id,
                type="comment.edited" if kind < 0.5 else "comment.posted",
                created_at=rng.randrange(-5, 20),
                updated_at=100 + rng.randrange(5) * count + number,
                version=rng.randrange(3),
                weight=rng.choice([0, 0.1, 1, 1, 2.5]),
                group=rng.choice([None, f"g{rng.randrange(groups)}"]),
                body=" and ".join(pages[:1]),
                cites=pages[1:],
            )
        )
    return events


def recompute(events, erased=()):
    """Each thread's score and each live citation row, less `type` and `revision`."""
    scores, rows = {}, {}
    for thread_id in {event["thread_id"] for event in events}:
        live = _live_comments([event for event in events if event["thread_id"] == thread_id])
        live = [c for c in live if c["author_id"] not in erased]
        voices = {c["author_id"]: c for c in live if c["stance"]}.values()
        voices = [voice for voice in voices if voice["stance"] != "withdraw"]
        sizes = Counter(voice["group"] for voice in voices if voice["group"])
        urls = {url for c in live for url in _urls(c)}
        whole = _score(voices)
        scores[thread_id] = whole | {
            "thread_id": thread_id,
            "score": abs(whole["net"]),
            "groups": {
                name: _without(_score([v for v in voices if v["group"] == name]), "support_share")
                for name in sorted(sizes, key=lambda name: (-sizes[name], name))[:16]
            },
            "blockers": [
                {"author_id": c["author_id"], "comment_id": c["comment_id"]}
                for c in live
                if c["stance"] == "block" and c in voices
            ][:10],
            "comments": len(live),
            "participants": len({c["author_id"] for c in live}),
            "inferred": 0,
            "modelled": 0,
            "proposal": None,
            "sources": len(urls),
            "sources_truncated": False,
            "title": None,
            "url": None,
            "last_comment_at": iso(live[-1]["created_at"]) if live else None,
            "groups_total": len(sizes),
            "bridging": _bridging([[v["stance"] for v in voices if v["group"] == name] for name in sizes]),
            "vote": None,
            "needs": [],
        }
        for url in urls:
            citing = [c for c in live if url in _urls(c)]
            rows[thread_id, f"url:{url}"] = {
                "thread_id": thread_id,
                "source": f"url:{url}",
                "comments": len(citing),
                "authors": len({c["author_id"] for c in citing}),
                "supporting": sum(c["stance"] == "support" for c in citing),
                "opposing": sum(c["stance"] in AGAINST for c in citing),
                "first_comment_id": citing[0]["comment_id"],
                "url": url,
                "supporting_authors": len({c["author_id"] for c in citing if c["stance"] == "support"}),
                "opposing_authors": len({c["author_id"] for c in citing if c["stance"] in AGAINST}),
            }
    return scores, rows


def final_results(outputs):
    """Published events, boiled down to the form that `recompute` gives."""
    scores, rows = {}, {}
    for event in sorted(outputs, key=lambda event: event["revision"]):
        table, key = (
            (rows, (event["thread_id"], event["source"]))
            if "source" in event
            else (scores, event["thread_id"])
        )
        table[key] = _without(event, "type", "revision")
    return scores, {key: row for key, row in rows.items() if row["comments"]}


def iso(seconds):
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


def _without(fields, *names):
    return {name: value for name, value in fields.items() if name not in names}


def _urls(event):
    return {event["body"], *event["cites"]} - {""}


def _live_comments(events):
    def precedence(event):
        if event["type"] == "comment.deleted":
            return (float("inf") if event["version"] is None else event["version"], 1, 0)
        return (event["version"], 0, event["updated_at"])

    winners = {event["comment_id"]: event for event in sorted(events, key=precedence)}.values()
    live = [event for event in winners if event["type"] != "comment.deleted"]
    return sorted(live, key=lambda event: (event["created_at"], event["comment_id"]))


def _bridging(groups):
    def mean(*side):
        return round(geometric_mean((sum(s in side for s in g) + 1) / (len(g) + 2) for g in groups), 6)

    return {"support": mean("support"), "oppose": mean(*AGAINST)} if len(groups) > 1 else None


def _score(voices):
    def weight(*stances):
        return sum(Fraction(str(voice["weight"])) for voice in voices if voice["stance"] in stances)

    ayes, noes = weight("support"), weight("oppose", "block")
    counts = Counter(voice["stance"] for voice in voices)
    if counts["block"]:
        status = "blocked"
    elif sum(voice["weight"] > 0 and voice["stance"] != "neutral" for voice in voices) < 3:
        status = "insufficient"
    else:
        share, side = max(ayes, noes) / (ayes + noes), "for" if ayes > noes else "against"
        strength = (
            "consensus" if share >= Fraction(75, 100) else "leaning" if share >= Fraction(65, 100) else None
        )
        status = f"{strength}_{side}" if strength else "divided"
    return {
        "net": round(float((ayes - noes) / (ayes + noes + 2)), 6),
        "status": status,
        "support_share": round(float(ayes / (ayes + noes)), 6) if ayes + noes else None,
        "voices": {stance: counts[stance] for stance in ("support", "oppose", "block", "neutral")},
    }
