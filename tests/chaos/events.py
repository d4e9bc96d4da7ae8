"""The events of a run, drawn from its seed. No two events of one comment differ in their content alone."""

import itertools
import json
import random
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.chaos.checker.scoring import MARKERS
from tests.chaos.terms import DRAFTS, SPOILED, Chair, time_at

LIVE_THREADS = 18
EVENTS_PER_GUEST = 250
EVENTS_PER_QUICK_VOTE = 250
_EARLY = {"type": "thread.updated", "version": 1, "rule": {"preset": "review", "early": True}}
_POST = {"comment_id": "c0", "author_id": "a0", "created_at": time_at(1)}
_RULING = {"type": "comment.ruled", "comment_id": "c0", "by": "the chair", "reason": "By mail"}
# Random terms so seldom pass early, or are voted on twice, that a short run might have no such vote.
QUICK_VOTES = (
    ("quick", _EARLY),
    ("quick", _POST | {"stance": "support"}),
    ("again", _EARLY),
    ("again", {"type": "thread.closed", "cancelled": True, "number": 1}),
    ("again", {"type": "thread.updated", "version": 2, "opens_at": time_at(0)}),
    ("again", _POST),
    ("again", _RULING | {"stance": "support", "updated_at": time_at(2)}),
)
STANCES = {"support": 10, "oppose": 5, "neutral": 2, "withdraw": 1, "block": 0.4, None: 10}
LINKS = (
    "arXiv:2309.1149{}",
    "arXiv:2309.1149{}v2",
    "doi:10.1000/Paper{}",
    "https://example.org/page{}",
    "http://www.example.org/page{}?utm_source=feed",
)
READING = {
    "parsed_positive_hypothesis_ids": ["H1", "H2"],
    "parsed_negative_hypothesis_ids": ["N1"],
    "parsed_success_criteria_hash": "ab12",
}
_FILLER = "Words that every codec can shrink. " * 4


class Message(NamedTuple):
    topic: str
    key: bytes
    value: bytes | None


def message_of(event):
    key = event.get("gate_id") or event.get("thread_id") or event["author_id"]
    return Message("echoes" if "gate_id" in event else "comments", key.encode(), json.dumps(event).encode())


def _guest(number):
    """No other id or field holds this text, so the checker can search for it."""
    return f"<guest {number}>"


@dataclass
class Thread:
    id: str
    size: int  # how many events it gets before it falls quiet
    has_terms: bool = False
    has_rulings: bool = False
    events: int = 0
    comments: list[dict] = field(default_factory=list)


class Discussions:
    """Threads fall quiet, since a later event would cover up an output that was lost."""

    def __init__(self, seed):
        self._random = random.Random(f"{seed}/discussions")
        self._serials, self._calls = itertools.count(), itertools.count()
        self.chair = Chair(self._random, self._serials)
        self._threads = []
        self._guests = 1  # They write in every thread, and all but the last have been erased.
        self._live = [self._new_thread() for _ in range(LIVE_THREADS)]

    def next(self):
        draw, (quick, step) = self._random, divmod(next(self._calls), EVENTS_PER_QUICK_VOTE)
        if step < len(QUICK_VOTES):
            name, event = QUICK_VOTES[step]
            return self._numbered(event | {"thread_id": f"{name} {quick}"})
        if draw.random() < 1 / EVENTS_PER_GUEST:
            self._guests += 1
            return self._numbered({"type": "author.deleted", "author_id": _guest(self._guests - 2)})
        slot = draw.randrange(LIVE_THREADS)
        thread = draw.choice(self._threads) if draw.random() < 0.03 else self._live[slot]
        thread.events += 1
        if self._live[slot].events >= self._live[slot].size:
            thread, self._live[slot] = self._live[slot], self._new_thread()
            if draw.random() < 0.2:
                return self._numbered({"type": "thread.deleted", "thread_id": thread.id})
        if thread.has_terms and draw.random() < (0.5 if thread.events == 1 else 3 / thread.size):
            return self._numbered(self.chair.update(thread))
        if draw.random() < (0.5 if thread.has_terms else 0.1) / thread.size:
            return self._numbered(self.chair.close(thread))
        if thread.has_rulings and draw.random() < 0.15:
            return self._numbered(self.chair.rule_on(thread))
        kinds = (self._post, self._edit, self._delete)
        return self._numbered(draw.choices(kinds, (6, 3, 1) if thread.comments else (1, 0, 0))[0](thread))

    def last_words(self):
        """A comment on every second thread, whose score then shows any fact that a store has lost."""
        return [self._numbered(self._post(thread)) for thread in self._threads[::2]]

    def bad(self):
        draw = self._random
        post = self._numbered(self._post(Thread(draw.choice(self._live).id, 4)))
        post["comment_id"] = draw.choice(["c0", "c1", f"bad{post['x_serial']}"])
        post["created_at"] = time_at(draw.randrange(8) + post["x_serial"] / 10**6)  # so that no two tie
        good = message_of(post)
        update = {"type": "thread.updated", "thread_id": post["thread_id"], "x_serial": post["x_serial"]}
        spoiled = [
            update | {"rule": "lazy"},
            *(update | {"version": 10**9} | terms for terms in draw.sample(SPOILED, 3)),
            post | {"stance": "maybe"},
            post | {"weight": -1},
            post | {"type": "comment.liked"},
            post | {"type": "author.deleted"},
            post | {"type": "comment.edited"},
            post | {"thread_id": "x" * 257},
            {"thread_id": post["thread_id"], "x_serial": post["x_serial"]},
            {"gate_id": f"bad-{post['x_serial']}"},
            {"type": "gate.opened", "gate_id": f"bad-{post['x_serial']}", "executors": []},
        ]
        values = (good.value[:-1], b"\xff" + good.value, b"[%d]" % post["x_serial"])
        return draw.choice([*map(message_of, spoiled), *(good._replace(value=value) for value in values)])

    def _numbered(self, event):
        """The unknown field makes each event's bytes its own, so that the checker can follow it."""
        return event | {"x_serial": next(self._serials)}

    def _new_thread(self):
        name = self._random.choice(["t", "fil/é ", '"線"'])
        size, has_terms = self._random.choice([8, 20, 40, 130]), self._random.random() < 0.75
        self._threads.append(
            Thread(f"{name}{len(self._threads)}", size, has_terms, self._random.random() < 0.3)
        )
        return self._threads[-1]

    def _post(self, thread):
        comment = {
            "thread_id": thread.id,
            "comment_id": f"c{len(thread.comments)}",
            "author_id": self._author(thread),
            "created_at": time_at(self._random.randrange(thread.size)),
        }
        if self._random.random() < 0.4:  # to one of the first few, which may be yet to come
            parent = self._random.choice([n for n in range(4) if n != len(thread.comments)])
            comment["parent_id"] = f"c{parent}"
        thread.comments.append(comment)
        return comment | self._content(thread)

    def _author(self, thread):
        draw = self._random
        regular = f"a{draw.randrange(thread.size // 2)}"
        guests = _guest(self._guests - 1), _guest(draw.randrange(self._guests))
        return draw.choices([regular, *guests], (85, 12, 3))[0]

    def _edit(self, thread):
        number = next(self._serials)
        order = self._random.choice([{"version": number}, {"updated_at": time_at(1000 + number)}])
        return {"type": "comment.edited", **self._random.choice(thread.comments), **order} | self._content(
            thread
        )

    def _delete(self, thread):
        comment_id = self._random.choice(thread.comments)["comment_id"]
        version = self._random.choice([{}, {"version": next(self._serials)}])
        return {"type": "comment.deleted", "thread_id": thread.id, "comment_id": comment_id, **version}

    def _content(self, thread):
        draw = self._random
        marker = draw.choice([*MARKERS, "+1", "+1", "+1", "-1", "", "", "", ""])
        links = [draw.choice(LINKS).format(n) for n in draw.sample(range(4), draw.choice([0, 0, 1, 2]))]
        content = {
            "body": f"{marker}\n\n{_FILLER}{' and '.join(links)}",
            "stance": draw.choices(list(STANCES), list(STANCES.values()))[0],
            "weight": draw.choice([None, None, None, 0, 0.1, 2.5]),
            "group": draw.choice([None, "human", *[f"team{draw.randrange(thread.size // 4)}"] * 3]),
            "draft": draw.choice(DRAFTS) if draw.random() < 0.2 else None,
            "binding": draw.choice([True, False]) if draw.random() < 0.15 else None,
            "cites": ["thread:t0"] if draw.random() < 0.05 else None,
        }
        return {name: value for name, value in content.items() if value is not None}
