"""The terms and closings of a run's votes. No two updates of one thread have the same rank."""

from datetime import UTC, datetime, timedelta

from tests.chaos.checker.inputs import home_of
from tests.chaos.checker.votes import PRESETS

DRAFTS = ("9f3c2e1", "9F3C2E1AB", "9f3c2", "rc2")
LAST_VOTE = "last vote "
LONGEST_VOTE_SECONDS = 6
RULE_PARTS = {
    "preset": list(PRESETS),
    "veto": ["block", "oppose", "none"],
    "quorum": [2, 5],
    "min_support": [0, 2, 4],
    "share": [0, 0.6, 1, "1/3", ">2/3", "75%"],
    "of": ["cast", "voters"],
    "proposer_counts": [True, False],
}
SPOILED = (
    {"rule": "plurality"},
    {"rule": {"quorom": 3}},
    {"rule": {"share": "3/2"}},
    {"closes_at": "soon"},
    {"close_at": "2026-03-02T00:00:00Z"},
    {"url": "ftp://example.org/"},
)
_START = datetime(2026, 3, 1, tzinfo=UTC)


def time_at(seconds):
    return (_START + timedelta(seconds=seconds)).isoformat()


class Chair:
    def __init__(self, draw, serials):
        self._random, self._serials = draw, serials
        self._latest_deadline = _START

    def update(self, thread):
        draw, serial = self._random, next(self._serials)
        recent = [comment["author_id"] for comment in thread.comments[-3:]]  # who may be erased
        authors = list(dict.fromkeys([*recent, *(f"a{n}" for n in range(thread.size // 2))]))
        fields = {  # each with the chance that it is set
            "rule": (0.6, self._rule()),
            "opens_at": (0.3, time_at(draw.randrange(1 + thread.events // 2))),
            "closes_at": (0.5, self._deadline(thread)),
            "voters": (0.25, draw.sample(authors, draw.randint(1, len(authors)))),
            "binding_groups": (0.15, draw.sample(["human", "team0", "team1"], 2)),
            "proposer": (0.3, draw.choice(authors[:4])),
            "draft": (0.3, draw.choice(DRAFTS)),
            "draft_since": (0.15, time_at(draw.randrange(thread.size))),
            "title": (0.3, f"Proposal {serial}"),
            "url": (0.2, f"https://example.org/{serial}"),
        }
        terms = {
            name: draw.choice(["everyone" if name == "voters" else "", []]) if draw.random() < 0.1 else value
            for name, (chance, value) in fields.items()
            if draw.random() < chance
        }
        for flag, chance in (
            ("hold", 0.15),
            ("work_in_progress", 0.05),
            ("withdrawn", 0.05),
            ("routine", 0.3),
        ):
            if draw.random() < chance:
                terms[flag] = draw.random() < 0.5
        at = {"updated_at": time_at(serial)}
        (order,) = draw.choices([at, at | {"version": draw.randrange(3)}, {"version": 3 + serial}], (4, 3, 1))
        return {"type": "thread.updated", "thread_id": thread.id, **order, **terms}

    def close(self, thread):
        cancelled = self._random.choice([{}, {"cancelled": False}, *[{"cancelled": True}] * 2])
        number = self._random.choice([{}, {}, {"number": 1}, {"number": 2}])
        return {"type": "thread.closed", "thread_id": thread.id, **cancelled, **number}

    def rule_on(self, thread):
        """The comment may be yet to come. An edit with a time may be earlier or later."""
        draw, serial = self._random, next(self._serials)
        return {
            "type": "comment.ruled",
            "thread_id": thread.id,
            "comment_id": f"c{draw.randrange(len(thread.comments) + 1)}",
            "stance": draw.choice(["support", "support", "oppose", "block", "neutral", "none", ""]),
            "updated_at": time_at(1000 + serial),
            "by": "the chair",
            "reason": f"Ruling {serial}",
        }

    def last_votes(self, partitions):
        """A partition's timers ring in order, so once these are decided no other is still to come."""
        terms = {"version": 1, "rule": "lazy", "closes_at": self._latest_deadline.isoformat()}
        names = (f"{LAST_VOTE}{n}" for n in self._serials)
        homed = [next(n for n in names if home_of(n, partitions) == home) for home in range(partitions)]
        return [{"type": "thread.updated", "thread_id": name, **terms} for name in homed]

    def _rule(self):
        draw = self._random
        if draw.random() < 0.5:
            return draw.choice(list(PRESETS))
        parts = {name: draw.choice(values) for name, values in RULE_PARTS.items() if draw.random() < 0.35}
        return parts | {"early": draw.random() < 0.5}

    def _deadline(self, thread):
        """Among the thread's comments, so that some are late; in a few seconds; or after the run."""
        draw, now = self._random, datetime.now(UTC).replace(microsecond=0)
        soon = now + timedelta(seconds=draw.randint(1, LONGEST_VOTE_SECONDS))
        self._latest_deadline = max(self._latest_deadline, soon)
        past, far = time_at(draw.randrange(thread.size)), now + timedelta(days=365)
        return draw.choices([past, soon.isoformat(), far.isoformat()], (2, 2, 1))[0]
