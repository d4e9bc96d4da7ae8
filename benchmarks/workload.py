"""The seeded stream of events that every benchmark uses."""

import random
from bisect import bisect
from functools import cache
from itertools import accumulate
from uuid import UUID

from ayes.core.state.encoding import to_json

THREADS = 10_000
AUTHORS = 100_000
PAGES = 50_000
BODY_BYTES = 300
LINK_SHARE = 0.25
EDIT_SHARE = DELETE_SHARE = 0.05

VOCABULARY = """
the of and to a in that is for it on with as was this be are not but by at from or we have an they which
would about there more when if so what can will all one their out up some could them than then other time
only new council budget proposal evidence school traffic survey costs residents support back report 2019 40%
long-term it's doesn't street, plan. however, data. why? figures, year. (roughly) well-known people change
public risk
"""
PROSE = " ".join(random.Random(0).choices(VOCABULARY.split(), k=200_000))
STANCES = ["support"] * 5 + ["oppose"] * 3 + ["neutral"] + [None] * 9
MARKERS = ["+1, ", "-1, ", "LGTM. ", "I agree, "] + [""] * 14  # for texts with no stance: a tenth of all
GROUPS = ["human", "agent", None, None]
TARGETS = 200_000
# All the terms that cost anything, and a deadline that no run reaches.
VOTE = {
    "rule": "apache-release",
    "draft": "rc2",
    "voters": [f"user-{number}" for number in range(0, AUTHORS, AUTHORS // 10)],
    "binding_groups": ["human"],
    "closes_at": "2099-01-01T00:00:00Z",
}


def terms(thread_id, version=1, **fields):
    return thread_id, to_json(
        {"type": "thread.updated", "thread_id": thread_id, "version": version, **fields}
    )


@cache
def _bounds(count):
    return list(accumulate(1 / rank for rank in range(1, count + 1)))


def skewed(rng, count):
    """A number below `count`, the nth drawn in proportion to 1/n."""
    bounds = _bounds(count)
    return bisect(bounds, rng.random() * bounds[-1])


class Workload:
    """Iterating gives (thread id, JSON) without end."""

    def __init__(self, seed=1, threads=THREADS, changes=True, votes=True, name="thread"):
        self.posts = 0
        self.marked = set()  # the threads that have had a stance marker
        self._rng = random.Random(seed)
        self._threads = threads
        self._changes = changes
        self._name = name
        self._without_terms = {f"{name}-{number}" for number in range(4, threads, 10)} if votes else set()
        self._next = None
        self._count = 0
        self._targets = []  # an even sample of all posts so far, so that old comments change too

    def __iter__(self):
        return self

    def __next__(self):
        """A tenth of the threads get a vote, just ahead of their first comment."""
        event, self._next = self._next or self._comment_event(), None
        if (thread_id := event[0]) in self._without_terms:
            self._without_terms.remove(thread_id)
            event, self._next = terms(thread_id, title=f"Release {thread_id}", **VOTE), event
        return event

    def _comment_event(self):
        self._count += 1
        draw = self._rng.random() if self._changes and self._targets else 1
        if draw >= EDIT_SHARE + DELETE_SHARE:
            event = {"type": "comment.posted", **(new := self._new_comment()), **self._text(new)}
        elif draw < EDIT_SHARE:
            old = self._rng.choice(self._targets)
            event = {"type": "comment.edited", **old, "version": self._count, **self._text(old)}
        else:
            old = self._rng.choice(self._targets)
            event = {
                "type": "comment.deleted",
                "thread_id": old["thread_id"],
                "comment_id": old["comment_id"],
            }
        return event["thread_id"], to_json(event)

    def _new_comment(self):
        rng = self._rng
        head = {
            "thread_id": f"{self._name}-{skewed(rng, self._threads)}",
            "comment_id": str(UUID(int=rng.getrandbits(128), version=4)),
            "author_id": f"user-{skewed(rng, AUTHORS)}",
            "created_at": 1_780_000_000_000 + self._count * 7,
            "group": rng.choice(GROUPS),
        }
        self.posts += 1
        if len(self._targets) < TARGETS:
            self._targets.append(head)
        elif (slot := rng.randrange(self.posts)) < TARGETS:
            self._targets[slot] = head
        return head

    def _text(self, head):
        rng = self._rng
        stance = rng.choice(STANCES)
        marker = "" if stance else rng.choice(MARKERS)
        if marker:
            self.marked.add(head["thread_id"])
        link = f" {self._link()}" if rng.random() < LINK_SHARE else ""
        start = PROSE.index(" ", rng.randrange(len(PROSE) - 2 * BODY_BYTES)) + 1
        prose = marker + PROSE[start : start + BODY_BYTES - len(link) - len(marker)]
        cut = prose.rindex(" ", 0, 200)
        return {"stance": stance, "body": prose[:cut] + link + prose[cut:]}

    def _link(self):
        page = skewed(self._rng, PAGES)
        match page % 10:
            case 0:
                return f"https://doi.org/10.1000/study.{page}"
            case 1:
                return f"https://arxiv.org/abs/2403.{page:05}v2"
            case 2 | 3:
                return f"[the report](https://www.example.org/reports/{page}/?utm_source=mail)"
        return f"https://site{page % 97}.example.com/news/2026/story-{page}"
