"""A deployment with some of everything, and a subscriber that outlives its topics."""

import random

import orjson

from tests.support.cluster import until
from tests.support.gates import ROSTER, cancel, echoes, opening
from tests.support.http import items
from tests.support.threads import comment, final_results, random_events, recompute
from tests.support.votes import closing, terms

ANN = "ann-q7Xv0"  # who is erased
VOTES = [f"v{number}" for number in range(4)]
RANDOM_THREADS = 8


class Witness:
    """Each round leaves votes and gates. The next tries to overturn the decided, and ends the open."""

    def __init__(self, cluster):
        self.cluster, self.rounds = cluster, 0
        self.unsent = random_events(random.Random(1), 900, threads=RANDOM_THREADS)
        self.sent, self.rows, self.results = [], {}, {}
        self.naming_ann = None  # the records that did, before she was erased

    async def begin(self):
        """Gives the worker."""
        worker = await self.cluster.start_worker()
        for name in VOTES:
            voices = [comment(n, author, thread_id=name) for n, author in enumerate([ANN, "bo"])]
            await self.cluster.send(terms(1, name, rule="majority"), *voices, closing(name))
        await self.cluster.send(
            *(comment("a", ANN, "block", f"t{number}") for number in range(RANDOM_THREADS)),
            comment(1, thread_id="gone", cites=["rfc:1"]),
        )
        await self._await_decisions(VOTES)
        await self.cluster.send(
            {"type": "author.deleted", "author_id": ANN}, {"type": "thread.deleted", "thread_id": "gone"}
        )
        await self.go_on(worker)
        return worker

    async def comment(self):
        """Also for when no worker runs."""
        self.sent += (events := self.unsent[len(self.sent) :][:50])
        await self.cluster.send(*events)

    async def go_on(self, worker):
        if self.rounds:
            await self.check(worker)  # before any new event could hide what a repair left out
            await self._overturn_and_finish(self.rounds - 1)
        await self.comment()
        for number in range(4):
            name = f"{self.rounds}-{number}"
            await self.cluster.send(
                *(opening(f"cancelled{name}"), cancel(f"cancelled{name}")),
                *(opening(f"open{name}", timeout_seconds=3000), *echoes(ROSTER[:2], 0, f"open{name}")),
                *(terms(1, f"open{name}", rule="majority"), comment(1, thread_id=f"open{name}")),
            )
        self.rounds += 1
        await self.check(worker)

    async def _overturn_and_finish(self, last):
        for number, vote in enumerate(VOTES):
            over, name = f"cancelled0-{number}", f"open{last}-{number}"
            await self.cluster.send(
                *(opening(over), *echoes(gate_id=over), *echoes(ROSTER[2:], 0, name), closing(name)),
                *(comment(f"{last}-{n}", stance="oppose", thread_id=vote) for n in range(3)),
                *(closing(vote), comment(f"a{last}", ANN, "block", f"t{number}")),
                comment(2, thread_id="gone"),
            )
        await self._await_decisions([f"open{last}-{number}" for number in range(len(VOTES))])

    async def _await_decisions(self, names):
        tail = await self.cluster.tail("decisions")
        await tail.until(lambda tail: {key for (_, key), _ in _results("decisions", tail)}.issuperset(names))

    async def check(self, worker):
        await self.cluster.caught_up()
        served = {score["thread_id"]: score for score in await items(worker, "/v1/threads")}
        await self.cluster.caught_up()  # Folding may have appended to the input.
        held = {topic: await self.listen(topic) for topic in ("scores", "citations", "decisions", "gates")}

        # Whoever kept the highest revisions all along, and whoever subscribes only now.
        for rows in (self.rows.values(), held["scores"].events + held["citations"].events):
            scores, citations = final_results(rows)
            assert scores["gone"]["status"] == "deleted"
            assert ({n: s for n, s in scores.items() if n[0] == "t"}, citations) == recompute(self.sent)
            assert {scores[name]["vote"]["result"] for name in VOTES} == {"passed"}
        latest = held["scores"].latest()
        assert served == latest, (served, latest)

        wanted = {("decisions", name): "passed" for name in VOTES}
        for turn in range(self.rounds):
            for name in (f"{turn}-{number}" for number in range(4)):
                wanted["gates", f"cancelled{name}"] = "cancelled"
                if turn < self.rounds - 1:
                    wanted |= {("gates", f"open{name}"): "pass", ("decisions", f"open{name}"): "passed"}
        assert {key: e.get("route") or e["vote"]["result"] for key, e in self.results.items()} == wanted
        assert {key for topic in held for key, _ in _results(topic, held[topic])} == wanted.keys()

        naming = {(*_place(r), r.timestamp) for tail in held.values() for r in tail.records if _names_ann(r)}
        self.naming_ann = self.naming_ann or naming
        assert naming <= self.naming_ann
        await until(self._is_ann_forgotten)

    async def listen(self, topic):
        tail = await self.cluster.read(topic)
        for key, result in _results(topic, tail):
            # An erasure takes a name off a decision, and changes nothing else.
            kept = result | {"voices": None, "voices_truncated": None, "erased": None}
            assert self.results.setdefault(key, kept) == kept
        for row in tail.events if topic in ("scores", "citations") else ():
            assert self.rows.setdefault((row["thread_id"], row.get("source"), row["revision"]), row) == row
        return tail

    async def _is_ann_forgotten(self):
        facts = {(r.partition, r.key): r for r in (await self.cluster.read("threads-changelog")).records}
        return not any(map(_names_ann, facts.values()))


def _results(topic, tail):
    for record in tail.records if topic in ("decisions", "gates") else ():
        if (event := orjson.loads(record.value))["type"].endswith(".decided"):
            yield (topic, record.key.decode()), event


def _place(record):
    return record.topic, record.partition, record.offset


def _names_ann(record):
    return ANN.encode() in (record.value or b"")
